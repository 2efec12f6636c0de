"""How a table was written down changes no conclusion, and the made truths are found."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deap_gsgp as gs
from deap_gsgp._fit.noise import noise_law

pytestmark = pytest.mark.usefixtures("shared_laws")

TRUTHS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "truths.py"))
MEANS = {
    "line": lambda X: 2 * X.a - X.b,
    "product": lambda X: X.a + 2 * X.b * X.c,
    "hinge": lambda X: 4 * np.maximum(X.a - 0.3, 0) + X.b,
    "labels": lambda X: X.a + 3 * (X.kind == "u"),
}


def units(X, y, rng):
    factors, scale = 10 ** rng.uniform(-6, 6, 4), 10 ** rng.uniform(-6, 6)
    return X * [*factors, 1], y * scale, None, lambda predicted: predicted / scale


def origins(X, y, rng):
    shifted = X.assign(**{name: X[name] + rng.choice([-40, 2000, 1e5]) for name in "abcd"})
    return shifted, y + 1000, None, lambda predicted: predicted - 1000


def single_precision(X, y, rng):
    return X.astype(dict.fromkeys("abcd", np.float32)), y.astype(np.float32), None, np.asarray


def table(mean, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    X["kind"] = rng.choice(list("uvw"), 300)
    return X, MEANS[mean](X).to_numpy() + 0.5 * rng.normal(size=300), rng


def fit(max_length, *data):
    return gs.SemanticRegressor(max_length=max_length, random_state=0).fit(*data)


def read_by(model):
    return {column.name for column in model.model_.columns if column.kind != "unused"}


@pytest.mark.parametrize("max_length", [None, 15])
@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("change", [units, origins, single_precision])
def test_units_origins_and_precision_change_no_conclusion(change, mean, max_length):
    X, y, rng = table(mean, len(change.__name__))
    numbers, new_y, _, undo = change(X.assign(kind=1.0), y, rng)
    new_X = numbers.assign(kind=X.kind)
    first, second = fit(max_length, X, y), fit(max_length, new_X, new_y)
    assert read_by(first) == read_by(second)
    # A fifth of the noise, which is about the error of either.
    assert np.std(first.predict(X) - undo(second.predict(new_X))) < 0.1


@pytest.mark.parametrize("max_length", [None, 15])
@pytest.mark.parametrize("mean", MEANS)
def test_the_order_of_rows_and_counts_for_repeats_change_nothing(mean, max_length):
    X, y, rng = table(mean, 0)
    counts = rng.integers(1, 4, 300)
    places = rng.permutation(np.repeat(np.arange(300), counts))
    counted, repeated = fit(max_length, X, y, counts), fit(max_length, X.iloc[places], y[places])
    np.testing.assert_allclose(counted.predict(X), repeated.predict(X), atol=1e-6)
    pd.testing.assert_frame_equal(counted.constants_, repeated.constants_)
    widths = (np.ptp(each.predict_interval(X), axis=1).mean() for each in (counted, repeated))
    assert next(widths) == pytest.approx(next(widths), rel=0.03)


@pytest.mark.parametrize("settings", [{}, {"max_length": 15}])
def test_the_made_truths_are_found(settings):
    cases = [(family, n) for family in TRUTHS["FAMILIES"] for n in (60, 300, 2000)]
    missed = [case for case in cases if not TRUTHS["trial"](*case, 0, 7, **settings)[1]]
    assert len(missed) <= 2, missed


@pytest.mark.parametrize("noise", [0.03, 0.1])
@pytest.mark.parametrize("shape", [lambda x: 2.0 * (x > 0.2), lambda x: 2 * (x - 0.2).clip(0)])
@pytest.mark.parametrize("seed", range(2))
def test_a_step_or_a_hinge_among_idle_columns_is_the_default_model(seed, shape, noise):
    rng = np.random.default_rng([seed, 500])
    X = rng.uniform(-2, 2, (500, 15))
    model = fit(None, X, shape(X[:, 0]) + noise * rng.normal(size=500))
    assert read_by(model) == {"x0"}
    assert np.std(model.predict(X) - shape(X[:, 0])) < noise / 4


def test_a_knot_keeps_its_place_when_the_link_changes():
    assert TRUTHS["trial"]("years", 2000, 1, 2, max_length=15)[1]


@pytest.mark.parametrize("seed", range(3))
def test_noise_grows_with_the_target_only_where_it_does(seed):
    rng = np.random.default_rng(seed)
    x, errors, weights = rng.uniform(-1.7, 1.7, 2000), rng.normal(size=2000), np.ones(2000)
    narrow_and_even, proportional = 50 + (x + 1.7) ** 3 / 4 + errors / 10, np.exp(x + errors / 5)
    assert noise_law(x[None], narrow_and_even, weights)[1] < 0.3
    assert noise_law(x[None], proportional, weights)[1] == pytest.approx(2, abs=0.6)
