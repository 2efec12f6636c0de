"""From twelve measurements to a law with error bars, and a plot of it.

    python examples/puromycin.py [puromycin.png]

The rows are the rates of an enzyme's reaction in cells treated with puromycin: M. A. Treloar,
M.Sc. thesis, Toronto 1974, as given by Bates and Watts, Nonlinear Regression Analysis, 1988.
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import deap_gsgp as gs

ROWS = pd.DataFrame(
    {
        "conc": np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2),
        "rate": [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200],
    }
)


def main(path="puromycin.png"):
    law = gs.SemanticRegressor(template="Vmax*conc/(K + conc)", random_state=0)
    law.fit(ROWS[["conc"]], ROWS["rate"])
    print(law.text("rate"), law.constants_, sep="\n")

    grid = pd.DataFrame({"conc": np.linspace(0.01, 1.2, 200)})
    low, high = law.predict_interval(grid, level=0.9).T
    # Each concentration was measured twice, which shows the noise without any law.
    noise = np.sqrt(ROWS.groupby("conc")["rate"].var().mean())
    title = ", ".join(f"{k} = {x:.4g} ± {error:.2g}" for k, x, error in law.constants_.itertuples())

    figure = Figure(figsize=(6, 4), layout="constrained")
    ax = figure.subplots()
    ax.fill_between(grid["conc"], low, high, alpha=0.2, label="90% of new measurements")
    ax.plot(grid["conc"], law.predict(grid), label=law.template)
    ax.errorbar(ROWS["conc"], ROWS["rate"], noise, fmt="ko", markersize=4, label="measured")
    ax.set(xlabel="concentration (ppm)", ylabel="rate (counts/min²)", title=title)
    ax.legend(loc="lower right")
    figure.savefig(path)
    return law


if __name__ == "__main__":
    main(*sys.argv[1:2])
