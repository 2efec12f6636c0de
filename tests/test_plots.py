import io
import random

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

import deap_gsgp as gs

matplotlib.use("Agg")
X = np.random.default_rng(0).normal(size=(60, 2))
y = X[:, 0] - X[:, 1] ** 2


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def lines_of(ax):
    return {line.get_label().split(":")[0]: line for line in ax.lines}


def test_a_logbooks_errors_shares_and_stop():
    space = gs.SemanticSpace(gs.make_pset(2), X[:40], y[:40], holdout=(X[40:], y[40:]))
    _, log = gs.slm(space, 200, ls=0.1, stop=gs.TIE(), rng=random.Random(0))
    upper, lower = gs.plot_history(log).axes
    lines = lines_of(upper) | lines_of(lower)
    fields = {"training": "error", "holdout": "holdout_error", "TIE": "tie", "EDV": "edv"}
    for label, field in fields.items():
        np.testing.assert_array_equal(lines[label].get_ydata(), log.select(field))
    assert lines["stop"].get_xdata()[0] == log[-1]["gen"] < 200
    assert upper.get_title().startswith("TIE")


def test_an_estimators_history_and_predictions_on_given_axes():
    estimator = gs.SSHCRegressor(max_iter=5, stop=None, random_state=0).fit(X, y)
    figure, axes = pyplot.subplots(3)
    assert gs.plot_history(estimator, axes[:2]) is figure
    assert gs.plot_predictions(estimator, X, y, axes[2]) is figure
    np.testing.assert_array_equal(axes[0].lines[0].get_ydata(), estimator.history_["error"])
    points = axes[2].collections[0].get_offsets()
    np.testing.assert_array_equal(points, np.column_stack([y, estimator.predict(X)]))


def study(*runs):
    return pd.DataFrame(runs, columns=["dataset", "estimator", "history"])


def test_a_study_has_medians_and_quartiles_in_which_stopped_runs_keep_their_last_value():
    errors = [[9, 5, 1], [8], [7, 6, 2], [np.inf, 4, 3], [6, 3]]
    logs = [{"gen": range(len(e)), "error": e, "holdout_error": np.add(e, 1)} for e in errors]
    other = {"gen": [0, 10], "error": [2, 1], "size": [[1], [30]]}
    odd = r"_$\frac$"
    table = study(*(("a", "gp", log) for log in logs), ("a", "mean", None), (odd, odd, other))
    figure = gs.plot_history(table)
    training, holdout, second, empty = figure.axes
    assert training.lines[0].get_xydata().tolist() == [[0, 8], [1, 5], [2, 3]]
    assert holdout.lines[0].get_ydata().tolist() == [9, 6, 4]
    band = {tuple(point) for point in training.collections[0].get_paths()[0].vertices}
    assert band == {(0, 7), (0, 9), (1, 4), (1, 6), (2, 2), (2, 3)}
    assert [text.get_text() for text in second.get_legend().get_texts()] == [odd]
    assert not (second.title.get_parse_math() or second.get_legend().texts[0].get_parse_math())
    assert second.lines[0].get_color() != training.lines[0].get_color() and not empty.lines

    ax = pyplot.subplots()[1]
    with pytest.warns(UserWarning, match=r"\['gp'\] are not drawn"):
        assert gs.plot_history(table, ax, columns="size") is ax.figure
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [10, 30]]
    with pytest.raises(ValueError, match="need 4 axes, not 1"):
        gs.plot_history(table, ax)
    with pytest.raises(ValueError, match=r"logged \['sise'\].*'size'"):
        gs.plot_history(table, columns="sise")
    with pytest.raises(ValueError, match="add 'history' to the measures"):
        gs.plot_history(table.drop(columns="history"))


def test_a_classifier_gets_counts_and_its_labels_stay_text():
    labels = np.where(X[:, 0] > 0, r"$\frac$", "plain")
    estimator = gs.SLMClassifier(max_iter=2, random_state=0).fit(X, labels)
    figure = gs.plot_predictions(estimator, X, np.full(60, "plain"))
    figure.savefig(io.BytesIO())
    right = (estimator.predict(X) == "plain").sum()
    assert figure.axes[0].images[0].get_array().tolist() == [[0, 60 - right], [0, right]]


def test_the_front_is_drawn_as_it_is_listed():
    estimator = gs.SemanticRegressor(max_iter=5, random_state=0).fit(X, y + np.sin(5 * y))
    points = gs.plot_front(estimator).axes[0].lines[0].get_xydata()
    assert len(points) > 2
    np.testing.assert_array_equal(points, estimator.front_[["complexity", "error"]])


def test_bad_arguments_name_the_cause():
    estimator = gs.SLMRegressor(max_iter=1)
    with pytest.raises(NotFittedError):
        gs.plot_history(estimator)
    with pytest.raises(ValueError, match="logbook lacks"):
        gs.plot_history([{"gen": 0}])
    with pytest.raises(ValueError, match="60 rows but y has 59"):
        gs.plot_predictions(estimator.fit(X, y), X, y[1:])
    with pytest.raises(TypeError, match="has a front"):
        gs.plot_front(estimator)
