"""Odd and bad arrays, and what a fit must not depend on."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitting import assert_same_fit, each_estimator, each_regressor, outputs, problem, quick
from scipy import sparse

import deap_gsgp as gs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@each_estimator
@pytest.mark.parametrize("shape", ["constant columns", "duplicate columns", "two rows", "wide"])
def test_degenerate_tables_fit_without_warnings(kind, shape):
    X, y = problem(kind, rows=20)
    X, y = {
        "constant columns": (np.full_like(X, 7), y),
        "duplicate columns": (X[:, [0, 0, 1, 1]], y),
        "two rows": (X[:2], [0, 1]),
        "wide": (np.random.default_rng(0).normal(size=(6, 15)), [0, 1] * 3),
    }[shape]
    predicted = outputs(quick(kind).fit(X, y), X)
    assert len(predicted) == len(X) and np.isfinite(predicted).all()


@each_regressor
def test_a_constant_target_gives_the_constant_with_no_climb(kind):
    X, _ = problem(kind)
    estimator = quick(kind).fit(X, np.full(len(X), 0.1))
    assert (estimator.n_iter_, estimator.model_.size) == (0, 1)
    assert estimator.stop_reason_.startswith("constant target")
    assert (estimator.predict(100 * X) == 0.1).all()


def with_cell(X, value):
    X = X.astype(type(value) if isinstance(value, float) else object)
    X[4, 2] = value
    return X


@each_estimator
def test_bad_inputs_name_their_place_in_fit_and_predict(kind):
    X, y = problem(kind)
    fitted = quick(kind, max_iter=0).fit(X, y)
    faults = [
        (with_cell(X, -np.inf), ValueError, "Column 2 of X, row 4, holds infinity"),
        (with_cell(X, "n/a"), ValueError, "Column 2 of X, row 4, holds text"),
        (X[:0], ValueError, r"no rows.*\(0, 3\)"),
        (X[:, 0], ValueError, r"\(60,\)"),
        ([[1, 2, 3], [4, 5]], ValueError, "unequal lengths"),
        (with_cell(X, {}), TypeError, "Column 2 of X, row 4, holds a dict"),
        (sparse.csr_array(X), TypeError, "sparse"),
    ]
    for bad, error, words in faults:
        with pytest.raises(error, match=words):
            quick(kind).fit(bad, y)
        with pytest.raises(error, match=words):
            fitted.predict(bad)
    with pytest.raises(ValueError, match=r"\(59,\) and \(60, 3\)"):
        quick(kind).fit(X, y[1:])
    with pytest.raises(ValueError, match=r"y.* holds NaN"):
        quick(kind).fit(X, np.append(y[1:], np.nan))
    with pytest.raises(ValueError, match="2 features"):
        fitted.predict(X[:, :2])


@each_estimator
def test_huge_inputs_fit_and_save(kind, tmp_path):
    X, y = problem(kind)
    X = (X / 20 - 1) * 1e300
    estimator = quick(kind).fit(X, y)
    gs.save(estimator, tmp_path / "model.json")
    assert np.isfinite(outputs(estimator, X)).all()
    assert_same_fit(gs.load(tmp_path / "model.json"), estimator, X)


@each_regressor
@pytest.mark.parametrize("unit", [1e-12, 1e12, 1e300])
def test_tiny_and_huge_targets_fit_and_save(kind, unit, tmp_path):
    X, y = problem(kind)
    estimator = quick(kind).fit(X, y * unit)
    gs.save(estimator, tmp_path / "model.json")
    error = np.sqrt(np.mean((gs.load(tmp_path / "model.json").predict(X) / unit - y) ** 2))
    assert error < np.std(y) * 1.2
    assert np.isfinite(estimator.predict(100 * X)).all()


def test_overflow_is_an_error_that_names_the_cause():
    X, y = problem(gs.SSHCRegressor)
    with pytest.raises(ValueError, match=r"overflow.*standardize=True"):
        quick(gs.SSHCRegressor, standardize=False).fit(X, y * 1e300)
    square = quick(gs.SSHCRegressor, standardize=False, sample_size=500).fit(X, X[:, 0] * X[:, 1])
    with pytest.raises(ValueError, match="overflows or is undefined on row 1"):
        square.predict([[1, 1, 1], [1e300] * 3])


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_the_model_ignores_how_the_numbers_are_stored(kind):
    X, y = problem(kind, rows=30)
    expected = quick(kind).fit(X, y)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)  # read-only too
    forms = [
        (X.astype(np.float32, order="F"), pd.Series(y, index=range(len(y), 0, -1))),
        (X.astype(">f8"), y.astype(">i4")),
        (X.astype(np.uint8), pd.DataFrame({"y": y})),
        (np.repeat(X[::-1], 2, axis=1)[::-1, ::2], y.astype(np.float16)),
        (unaligned, y.astype(object)),
        (X.tolist(), y.tolist()),
        (pd.DataFrame(X).astype({0: "Int64", 1: object}), y),
    ]
    for inputs, target in forms:
        assert_same_fit(quick(kind).fit(inputs, target), expected, X)
        np.testing.assert_array_equal(outputs(expected, inputs), outputs(expected, X))


@each_estimator
@pytest.mark.parametrize("wrap", [np.asfortranarray, lambda X: pd.DataFrame(X, copy=False)])
def test_the_callers_arrays_are_neither_changed_nor_kept(kind, wrap):
    X, y = problem(kind, rows=30)
    given = np.asfortranarray(X), y.copy(), np.arange(1.0, 31)
    estimator = quick(kind).fit(wrap(given[0]), *given[1:])
    for array, original in zip(given, (X, y, np.arange(1.0, 31)), strict=True):
        np.testing.assert_array_equal(array, original)
    before = pickle.loads(pickle.dumps(estimator))
    for array in given:
        array[:] = 0
    assert_same_fit(estimator, before, X)


@each_estimator
def test_a_row_alone_equals_the_batch(kind):
    estimator = quick(kind).fit(*problem(kind, classes=3))
    X = np.random.default_rng(1).uniform(-10, 50, (531, 3))
    batch = outputs(estimator, X)
    for row in (0, 7, 255, 256, 530):
        np.testing.assert_array_equal(outputs(estimator, X[[row]])[0], batch[row])


@each_estimator
def test_no_training_rows_are_saved_or_pickled(kind, tmp_path):
    X, y = problem(kind, rows=2400)
    X += np.random.default_rng(2).random(X.shape)
    estimator = quick(kind).fit(pd.DataFrame(X), y)
    estimator.predict(X)
    gs.save(estimator, tmp_path / "model.json")
    pickled, saved = pickle.dumps(estimator), (tmp_path / "model.json").read_text()
    assert b"numpy" not in pickled or hasattr(estimator, "classes_")
    # Only single values remain: each column's extremes and median, and the search's thresholds.
    for kept in (
        [
            [any(v.astype(f).tobytes() in pickled for f in ("<f8", ">f8")) for v in r]
            for r in X[:99]
        ],
        [[repr(value) in saved for value in row] for row in X[:99].tolist()],
    ):
        assert np.sum(kept) <= 9 and not np.all(kept, axis=1).any()
    assert len(pickled) < X.nbytes


@each_estimator
def test_rows_of_weight_zero_are_dropped(kind):
    X, y = problem(kind)
    weights = np.arange(60) % 3
    X[weights == 0] = 1e9
    kept = weights > 0
    expected = quick(kind).fit(X[kept], y[kept], weights[kept])
    assert_same_fit(quick(kind).fit(X, y, weights), expected, X[kept])
    big_endian = pd.DataFrame(X.astype(">f8"))
    assert_same_fit(quick(kind).fit(big_endian, y, weights), expected, X[kept])


@pytest.mark.parametrize("kind", [gs.SSHCRegressor, gs.SLMRegressor, gs.SLMClassifier])
@pytest.mark.parametrize("step", [0.1, "optimal"])
def test_weights_act_as_repeated_rows(kind, step):
    X, y = problem(kind)
    weights = np.arange(60) % 4
    weighted = quick(kind, step=step, max_iter=8).fit(X, y, weights)
    repeated = quick(kind, step=step, max_iter=8).fit(X.repeat(weights, 0), y.repeat(weights))
    np.testing.assert_allclose(outputs(weighted, X), outputs(repeated, X), rtol=1e-7)
    pd.testing.assert_frame_equal(weighted.history_, repeated.history_, rtol=1e-7)


@each_regressor
def test_weights_of_one_over_y_squared_fit_relative_error(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (100, 1))
    y = np.exp(X[:, 0] + rng.normal(0, 0.4, 100))
    plain, relative = (quick(kind, max_iter=20).fit(X, y, w) for w in (None, 1 / y**2))
    assert np.mean((relative.predict(X) / y - 1) ** 2) < np.mean((plain.predict(X) / y - 1) ** 2)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([1, -1, 1], "negative in row 1"),
        ([0, 0, 0], "zero"),
        ([1, np.nan, 1], "NaN"),
        ([1], "3 r"),
        ([1, 1, 1e308], "row 2, past the limit"),
    ],
)
def test_bad_weights_are_refused(weights, words):
    with pytest.raises(ValueError, match=f"sample_weight.*{words}"):
        gs.SSHCRegressor().fit([[1], [2], [3]], [1, 2, 3], weights)
