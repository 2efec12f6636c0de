"""The estimators among scikit-learn's checks and tools."""

import numpy as np
import pytest
from fitting import PAPER, each_estimator, outputs, problem, quick
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import deap_gsgp as gs


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@each_estimator
def test_check_estimator_at_the_defaults(kind):
    # No rule ends a population, and the checks fit hundreds of them.
    results = check_estimator(
        kind(max_iter=60) if kind is gs.GSGPRegressor else kind(), on_fail=None
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert sum(result["status"] == "passed" for result in results) > 50


@each_estimator
def test_a_pipeline_equals_its_steps(kind):
    X, y = problem(kind)
    pipeline = make_pipeline(MinMaxScaler(), quick(kind)).fit(X, y)
    scaled = MinMaxScaler().fit_transform(X)
    expected = outputs(quick(kind).fit(scaled, y), scaled)
    np.testing.assert_array_equal(outputs(pipeline, X), expected)


@pytest.mark.parametrize("kind", PAPER)
def test_a_grid_search_on_two_workers_equals_the_serial_one(kind):
    X, y = problem(kind)
    pipeline = make_pipeline(MinMaxScaler(), quick(kind))
    grid = {f"{kind.__name__.lower()}__step": [0.1, "optimal"]}
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(X, y)
        for n_jobs in (1, 2)
    )
    scores = serial.cv_results_["mean_test_score"]
    np.testing.assert_array_equal(parallel.cv_results_["mean_test_score"], scores)
    assert scores[0] != scores[1]


@each_estimator
def test_an_unfitted_estimator_says_so(kind, tmp_path):
    for use in (kind().sympy, lambda: kind().history_, lambda: gs.save(kind(), tmp_path / "m")):
        with pytest.raises(NotFittedError, match="call fit first"):
            use()


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"step": 0}, ValueError, "step must be above 0"),
        ({"step": "optimum"}, ValueError, "optimal"),
        ({"stop": "evd"}, ValueError, "Did you mean 'edv'"),
        ({"stop": gs.TIE}, TypeError, "stop takes a callable"),
        ({"stop": gs.ValidationStop()}, ValueError, "holdout"),
        ({"threshold": 25}, ValueError, "threshold must be from 0 to 1"),
        ({"max_iter": 2.5}, TypeError, "max_iter"),
        ({"sample_size": 0}, ValueError, "sample_size"),
        ({"max_time": -1}, ValueError, "max_time"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"random_state": "seed"}, TypeError, "random_state"),
        ({"standardize": "no"}, TypeError, "standardize"),
    ],
)
def test_a_bad_setting_is_named_and_the_fitted_model_kept(settings, error, words):
    X, y = problem(gs.SSHCRegressor)
    estimator = quick(gs.SSHCRegressor).fit(X, y)
    before = estimator.model_
    with pytest.raises(error, match=words):
        estimator.set_params(**settings).fit(X, y)
    assert estimator.model_ == before


def test_verbose_draws_a_bar_on_standard_error_only(capsys):
    X, y = problem(gs.SLMRegressor)
    quiet = quick(gs.SLMRegressor).fit(X, y)
    assert capsys.readouterr() == ("", "")
    loud = quick(gs.SLMRegressor, verbose=True).fit(X, y)
    printed = capsys.readouterr()
    assert printed.out == "" and "3/3" in printed.err
    assert loud.model_ == quiet.model_
