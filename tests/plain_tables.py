"""A table that is offered every plain factor, and random formulas over it."""

import numpy as np
import pandas as pd

import deap_gsgp as gs
from deap_gsgp._fit.noise_model import NoiseModel
from deap_gsgp._model.factors import FACTORS
from deap_gsgp._model.sum_of_products import Term
from deap_gsgp._search.column_choice import promising_columns
from deap_gsgp._search.functions import read_functions
from deap_gsgp._search.plain.plain_rows import PlainRows
from deap_gsgp._settings import PLAIN

EVERY_KIND = {name for name, kind in FACTORS.items() if kind.offers}


def every_kind_of_column(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.lognormal(4, 0.6, n),
            "visits": rng.poisson(2, n),
            "heat": rng.uniform(2, 30, n),
            "depth": np.where(rng.random(n) < 0.15, np.nan, rng.normal(12, 3, n)),
            "kind": rng.choice(["a", "b", "c", "d"], n),
            "member": rng.random(n) < 0.4,
            "hour": np.arange(n) % 24,
            "month": 1 + rng.permutation(n) % 12,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n), "D"),
        }
    )
    score = 0.5 * np.log(X["area"]) + 0.4 * X["member"] + 0.03 * X["heat"].clip(upper=18)
    return X, np.exp(score + rng.normal(0, 0.1, n)).to_numpy()


def plain_rows(X, y, classes):
    estimator = gs.SemanticClassifier() if classes else gs.SemanticRegressor()
    problem = estimator._training_data(X, y, None, None)
    places = promising_columns(problem, PLAIN.most_columns)
    return PlainRows(NoiseModel(problem), places, read_functions(None), 10_000, evens=False)


def random_formula(stock, seed, smooth=False):
    """Six small terms. The seeds from 0 to 5 use every kind between them, and share factors."""
    rng, rows, kinds = np.random.default_rng(seed), stock.rows, sorted(EVERY_KIND)
    kinds = [x for x in kinds if "log" in x or "power" in x or x == "hour"] if smooth else kinds
    factors = []
    for place in range(4 * seed, 4 * seed + 4):
        own = [x for x in stock.factors if x.kind == kinds[place % len(kinds)]]
        factor = own[rng.integers(len(own))]
        if factor.rules.has_labels and len(labels := rows.summaries[factor.subject].labels) > 3:
            factor = factor.at(*labels[1:3])
        factors.append(factor)
    products = [(x,) for x in factors]
    products += [(x, factors[0]) for x in factors[1:] if x.column != factors[0].column][:2]
    start = rows.level(rows.links[-1 if smooth else seed % len(rows.links)])
    pairs = list(zip(start.terms, np.add(start.coefficients, 0.01), strict=True))
    for product in products:
        size = rows.unit_of(start) / np.abs(rows.product(product)).max()
        term = Term(int(rng.integers(rows.n_scores)), tuple(sorted(product)))
        pairs.append((term, rng.uniform(-0.5, 0.5) * size))
    return start.with_terms(pairs)
