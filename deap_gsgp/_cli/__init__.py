"""The `deap-gsgp` command, a thin layer over the library."""

from .commands import app

__all__ = ["app"]
