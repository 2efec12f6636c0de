"""Treloar's Puromycin rows (1974), and scipy's fit to compare ours with."""

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

import deap_gsgp as gs

SATURATION = "Vmax*conc/(K + conc)"
CONC = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
RATE = np.array([76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200.0])
TREATED = pd.DataFrame({"conc": CONC})
# The second state is made up.
BOTH = pd.DataFrame({"conc": np.tile(CONC, 2), "state": np.repeat(["treated", "<b>un</b>"], 12)})
BOTH_RATES = np.r_[RATE, 0.75 * RATE + np.tile([4, -5, -3], 4)]


def saturation(conc, top, half):
    return top * conc / (half + conc)


def templated(template=SATURATION, **settings):
    """Its first starts are enough for an easy form."""
    quick = {"max_iter": 0, "sample_size": 30, "random_state": 0}
    return gs.SemanticRegressor(template=template, **quick | settings)


def assert_as_scipy(model, function, x, y, start=None, rtol=1e-4, **options):
    table = model.constants_
    values, covariance = curve_fit(function, x, y, start or table["value"], xtol=1e-13, **options)
    np.testing.assert_allclose(table["value"], values, rtol)
    np.testing.assert_allclose(table["std_error"], np.sqrt(covariance.diagonal()), 10 * rtol)
