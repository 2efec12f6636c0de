"""From an additive classifier's tables to a points scorecard.

    python examples/scorecard.py

The loans are made up. 600 points stand for odds of 50 to 1 on repayment, and 20 more double them.
"""

import numpy as np
import pandas as pd

import deap_gsgp as gs

SCALE = 20 / np.log(2)
OFFSET = 600 - SCALE * np.log(50)


def made_up_loans(count=4000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.5, count).round(-1),
            "years in job": rng.exponential(6, count).round(),
            "home": rng.choice(["owner", "rented", "family"], count, p=[0.5, 0.35, 0.15]),
        }
    )
    odds = 2.2 + 1.4 * np.log(X["income"] / 3000) + 0.15 * X["years in job"].clip(upper=10)
    odds -= 0.9 * (X["home"] == "rented")
    X.loc[rng.random(count) < 0.05, "income"] = np.nan
    return X, odds + rng.logistic(size=count) > 0


def effects_on(table, values):
    """Labels are looked up, and numbers interpolated. The last row is for a missing value."""
    known, missing = table["effect"].iloc[:-1], table["effect"].iloc[-1]
    if known.index.dtype == float:
        return pd.Series(np.interp(values, known.index, known), values.index).fillna(missing)
    return values.map(known).where(values.notna(), missing).fillna(known.iloc[-1])


def main():
    X, is_repaid = made_up_loans()
    model = gs.SemanticClassifier(
        max_interaction=1, monotonic_cst={"income": 1, "years in job": 1}, random_state=0
    ).fit(X, is_repaid)

    start = round(OFFSET + SCALE * model.intercept_)
    print(f"Start from {start} points.")
    scores = pd.Series(start, X.index)
    for name, table in model.effects().items():
        is_number = pd.api.types.is_numeric_dtype(X[name])
        bands = pd.qcut(X[name], 8, duplicates="drop") if is_number else X[name]
        points = SCALE * effects_on(table, X[name])
        by_band = points.groupby(bands, dropna=False, observed=True)
        print("", by_band.mean().round().astype(int).to_string(), sep="\n")
        scores += by_band.transform("mean").round()

    exact = OFFSET + SCALE * model.decision_function(X)
    print(f"\nBands and rounding move a score by {abs(scores - exact).mean():.1f} on average.")
    return scores, exact


if __name__ == "__main__":
    main()
