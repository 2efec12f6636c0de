"""`python -m deap_gsgp` is the `deap-gsgp` command."""

from ._cli import app

if __name__ == "__main__":
    app(prog_name="deap-gsgp")
