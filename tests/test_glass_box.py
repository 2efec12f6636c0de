"""Models under `max_interaction`: their limit, their tables and their plots."""

import runpy
from itertools import combinations, product
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from exported import assert_same
from fitting import assert_same_fit
from matplotlib import pyplot
from test_explain import as_array, classes, noisy, scores, table

import deap_gsgp as gs
from deap_gsgp._model.limits import is_tabular
from deap_gsgp._search.splines.grid import FactorGrid

pytestmark = pytest.mark.filterwarnings("ignore:Column")
matplotlib.use("Agg")


def weights_in(index, values):
    """For each value, the weight of each of a table's rows, by the manual's rules."""
    known, is_missing = index[:-1], values.isna().to_numpy()
    if known.dtype == float:
        own = np.transpose([np.interp(values, known, x) for x in np.eye(len(known))])
    else:  # the last label stands for any other
        places = known.get_indexer(values)
        assert known.dtype == object or (places[~is_missing] >= 0).all()
        own = np.eye(len(known))[places]
    return np.column_stack([np.where(is_missing[:, None], 0, own), is_missing])


def from_tables(intercept, tables, X):
    total = np.full(len(X), intercept)
    for key, cells in tables.items():
        found = weights_in(cells.index, X[cells.index.name]) @ cells.to_numpy()
        if isinstance(key, tuple):
            assert key == (cells.index.name, cells.columns.name)
            found = found * weights_in(cells.columns, X[key[1]])
        total += found.sum(axis=1)
    return total


def assert_tables_are_the_model(model, X, effects=None):
    effects = model.effects() if effects is None else effects
    each = [*effects.values()] if np.ndim(model.intercept_) else [effects]
    found = [from_tables(*pair, X) for pair in zip(np.ravel(model.intercept_), each, strict=True)]
    expected = scores(model, X)
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-9 * np.abs(expected).max())


def strange_rows(X, rng):
    """Between and beyond the training values, with new gaps and labels."""
    rows = X.apply(lambda values: rng.permutation(values))
    numbers = X.select_dtypes("number").columns
    rows[numbers] = rows[numbers] * rng.uniform(-3, 3, (len(X), len(numbers)))
    rows["kind"] = rows["kind"].where(rng.random(len(X)) < 0.8, "new")
    return rows.mask(rng.random(X.shape) < 0.1)


CASES = {
    "squares": (gs.SemanticRegressor, {}, lambda *x: noisy(*x) + 3),
    "short": (gs.SemanticRegressor, {"max_length": 14}, lambda *x: np.exp(noisy(*x) / 2)),
    "monotone": (gs.SemanticRegressor, {"monotonic_cst": {"c": -1, "b": 1}}, noisy),
    "median": (gs.SemanticRegressor, {"loss": "absolute_error"}, noisy),
    "counts": (gs.SemanticRegressor, {"loss": "poisson"}, lambda x, rng: rng.poisson(np.exp(x))),
    "claims": (gs.SemanticRegressor, {"loss": "tweedie"}, lambda x, r: r.poisson(np.exp(x)) * 1.5),
    "two classes": (gs.SemanticClassifier, {"monotonic_cst": {"c": -1}}, classes(2)),
    "three classes": (gs.SemanticClassifier, {}, classes(3)),
}


@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_the_tables_give_the_score_on_any_row(name, most, tmp_path):
    (kind, settings, target), (X, signal, rng) = CASES[name], table(most)
    X["flag"], X["code"] = rng.random(len(X)) < 0.3, rng.integers(5, size=len(X))
    y = target(signal + X["flag"] * X["a"].clip(0, 1) + 0.7 * (X["code"] == 2), rng)
    fitted = kind(max_interaction=most, random_state=most, max_iter=10, **settings).fit(X, y)
    gs.save(fitted, tmp_path / "model.json")
    model, rows = gs.load(tmp_path / "model.json"), strange_rows(X, rng)
    for each in (model, fitted.at_length(12)):
        assert_tables_are_the_model(each, pd.concat([X, rows]))
    tables = model.effects()[0] if name == "three classes" else model.effects()
    assert max(cells.shape[1] > 1 for cells in tables.values()) == (most == 2)
    # A difference across one more column than the limit is 0.
    for names in combinations(["a", "b", "c", "kind"], most + 1):
        corners = product([0, 1], repeat=most + 1)
        moved = ((x, {n: rows[n] for n, on in zip(names, x, strict=True) if on}) for x in corners)
        total = sum((-1) ** sum(x) * scores(model, X.assign(**own)) for x, own in moved)
        np.testing.assert_allclose(total, 0, atol=1e-10)
    for column, direction in settings.get("monotonic_cst", {}).items():
        rise = scores(model, rows.assign(**{column: rows[column] + 0.3})) - scores(model, rows)
        assert (direction * rise).min() > -1e-12


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("most", [1, 2])
def test_a_date_and_many_labels(most, zone):
    rng = np.random.default_rng(0)
    days, shops = np.divmod(np.arange(3000), 15)
    X = pd.DataFrame({"day": pd.date_range("2022-01-03", periods=200, tz=zone)[days]})
    X["shop"], X["price"] = [f"s{x}" for x in shops], rng.uniform(1, 2, 3000)
    X["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(90, size=3000), "D")
    sizes = rng.lognormal(0, 0.5, 15)[shops]
    y = sizes * (1 + days / 100 + (days % 7 > 4)) / X["price"] + rng.normal(0, 0.1, 3000) + 1
    model = gs.SemanticRegressor(max_interaction=most, random_state=0, max_iter=6).fit(X, y)
    later = X[-300:].assign(day=X["day"] + pd.DateOffset(days=30), shop="new")
    assert_tables_are_the_model(model, pd.concat([X, later]))
    assert all(len(key) <= most for key in model.effects() if isinstance(key, tuple))
    far = X[:50].assign(day=X["day"] + pd.Timedelta(days=900, minutes=5))
    assert_tables_are_the_model(model, far, model.effects(far))
    np.testing.assert_allclose(model.explain(later).sum(axis=1), model.predict(later))


def test_effects_are_centred_and_near_the_truth():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=[*"abc"])
    y = 5 + np.sin(3 * X["a"]) + (X["b"] + 1) * X["c"] + rng.normal(0, 0.1, 3000)
    model = gs.SemanticRegressor(max_interaction=2, random_state=0).fit(X, y)
    effects = model.effects()
    assert model.intercept_ == pytest.approx(model.explain(X)["base"][0])
    for key, truth in {"a": np.sin(3 * X["a"]), "c": X["c"], ("b", "c"): X["b"] * X["c"]}.items():
        assert (from_tables(0.0, {key: effects[key]}, X) - truth).std() < 0.04
    assert from_tables(0.0, {"a": effects["a"]}, X).mean() == pytest.approx(0, abs=1e-12)


def test_many_weak_effects_are_kept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5400, 30))
    y = X.sum(axis=1) / 6 + rng.normal(size=5400)
    model = gs.SemanticRegressor(max_interaction=1, random_state=0).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.36  # of 0.45


def test_a_short_formula_that_is_boosted_keeps_the_limit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 4, (30_000, 3)), columns=[*"abc"])
    y = X.sum(axis=1) + 3 * (X["a"] > 3.99) + rng.normal(size=30_000)
    model = gs.SemanticRegressor(max_interaction=1, random_state=0, max_iter=1).fit(X, y)
    assert_tables_are_the_model(model, X[:500] * 3 - 4)


def test_many_rows_keep_the_limit_when_they_are_refitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60_000, 3)), columns=[*"abc"])
    y = X.prod(axis=1) + X["a"] * X["b"] + np.sin(2 * X["c"]) + rng.normal(size=60_000)
    model = gs.SemanticRegressor(max_interaction=2, random_state=0, max_iter=3).fit(X, y)
    assert_tables_are_the_model(model, X[:500] * 2)


def test_a_resumed_fit_equals_an_unbroken_one(tmp_path):
    X, signal, rng = table(0)
    y, settings = noisy(signal, rng), {"max_interaction": 2, "random_state": 0, "stop": None}
    gs.save(gs.SemanticRegressor(max_iter=2, warm_start=True, **settings).fit(X, y), tmp_path / "m")
    resumed = gs.load(tmp_path / "m").set_params(max_iter=5).fit(X, y)
    assert_same_fit(resumed, gs.SemanticRegressor(max_iter=5, n_jobs=2, **settings).fit(X, y), X)
    with pytest.raises(ValueError, match="same data"):
        resumed.set_params(max_interaction=1).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_interaction": 3}, "1, 2 or None"),
        ({"max_interaction": 0}, "max_interaction"),
        ({"max_interaction": 1, "template": "k*a"}, "template fixes"),
        ({"max_interaction": 1, "functions": ["exp"]}, 'max_interaction needs "min"'),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, message):
    X, signal, _ = table(0)
    with pytest.raises(ValueError, match=message):
        gs.SemanticRegressor(**settings).fit(X, signal)


@pytest.fixture(scope="module")
def models():
    X, signal, rng = table(0, 2000)
    X["$place"] = [f"p{x}" for x in np.arange(2000) % 100]
    y = noisy(signal, rng) + np.where(np.arange(2000) % 100 == 77, 3, np.arange(2000) % 100 / 99)
    kinds = (gs.SemanticRegressor(max_interaction=x, random_state=0, max_iter=6) for x in (2, None))
    return X, *(kind.fit(X, y) for kind in kinds)


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


def test_only_a_glass_box_has_tables(models):
    X, glass, other = models
    assert not hasattr(other, "intercept_")
    with pytest.raises(ValueError, match="max_interaction=1 or 2"):
        other.set_params().effects()
    namespace = {}
    exec(gs.to_python(glass), namespace)
    assert_same(namespace["predict"](X), glass.predict(X))


@pytest.mark.parametrize("which", [1, 2])
def test_the_plots_show_the_model(models, which):
    X, model = models[0], models[which]
    figure = gs.plot_effects(model)
    figure.canvas.draw()
    axes = {ax.get_title("left"): ax for ax in figure.axes}
    x, y = axes["a"].lines[0].get_data()
    rng = np.random.default_rng(0)
    drawn = X.apply(lambda values: rng.permutation(values))
    means = [model.predict(drawn.assign(a=value)).mean() for value in x[::20]]
    np.testing.assert_allclose(y[::20], means - model.predict(drawn).mean(), atol=0.05)
    assert axes["a"].collections and axes["b"].get_xlabel() == "dotted: a missing value"
    labels = [tick.get_text() for tick in axes["$place (88 more labels)"].get_yticklabels()]
    assert len(labels) == 12 and labels[-1] == "p77"
    assert ("joint effect" in axes) == (which == 1)


def test_a_waterfall_runs_from_the_base_to_the_prediction(models):
    X, _, model = models
    found = model.explain(X[3:4]).iloc[0]
    for row in (X[3:4], X.iloc[3], X.iloc[3].to_dict()):
        (ax,) = gs.plot_effects(model, row).axes
        assert ax.patches[0].get_x() == pytest.approx(found["base"])
        assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(found.sum())
        assert ax.get_yticklabels()[0].get_text().startswith(found[:-1].abs().idxmax() + " = ")
    for row, error in ((3, TypeError), (X[:2], ValueError)):
        with pytest.raises(error, match="iloc"):
            gs.plot_effects(model, row)
    with pytest.raises(TypeError, match="SemanticRegressor"):
        gs.plot_effects(gs.SSHCRegressor(max_iter=1).fit(X[["a"]], X["c"]))


def test_plots_of_classes_dates_and_a_constant():
    X, signal, rng = table(0)
    X["day"] = pd.date_range("2020-01-01", periods=len(X), freq="7h", tz="Asia/Tokyo")
    y = classes(3)(signal + X.index / 100 * X["a"].clip(0, 1), rng)
    model = gs.SemanticClassifier(max_interaction=2, random_state=0, max_iter=6).fit(X, y)
    figure = gs.plot_effects(model)
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["0", "1", "2"]
    (ax,) = gs.plot_effects(model, X[:1]).axes
    assert ax.get_xlabel() == f"score of {model.predict(X[:1])[0]}"
    assert as_array(model.explain(X)).shape == (len(X), 6, 3)
    flat = gs.SemanticRegressor(max_interaction=1).fit(X, np.ones(len(X)))
    assert (flat.effects(), flat.intercept_, gs.plot_effects(flat).axes) == ({}, 1, [])


def test_the_scorecard_example_is_near_its_model():
    example = runpy.run_path(Path(__file__).parent.parent / "examples" / "scorecard.py")
    points, exact = example["main"]()
    assert (points % 1 == 0).all() and np.abs(points - exact).mean() < 0.2 * exact.std()


@pytest.mark.parametrize("most", [1, 2])
def test_screening_passes_just_the_factors_that_keep_a_term_tabular(most, monkeypatch):
    own, checked = FactorGrid.may_join, []

    def may_join(grid, parent):
        allowed, constraints = own(grid, parent), grid._design.constraints
        for place in range(len(checked) % 7, len(allowed), 7):
            product = (*parent, grid.factor(place, False))
            # A ramp's round ends lie a little within those by which it is screened.
            assert is_tabular(product, constraints) or not allowed[place]
        checked.append(allowed.any())
        return allowed

    monkeypatch.setattr(FactorGrid, "may_join", may_join)
    X, signal, rng = table(0)
    gs.SemanticRegressor(max_interaction=most, max_iter=3, random_state=0).fit(
        X, noisy(signal, rng)
    )
    assert sum(checked) > 20


@pytest.mark.parametrize("start", ["1559-01-01", "2261-03-01"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_table_of_dates_may_lie_centuries_away(start, zone):
    days = pd.date_range(start, periods=600, unit="s", tz=zone and "UTC")
    X = pd.DataFrame({"day": days.tz_convert(zone) if zone else days})
    y = 2.0 * (days.day_of_week > 4) + np.random.default_rng(0).normal(0, 0.1, len(X))
    model = gs.SemanticRegressor(max_interaction=1, random_state=0).fit(X, y)
    table = model.effects()["day"].to_numpy().ravel()
    assert len(table) > len(X) and np.ptp(table) == pytest.approx(2, abs=0.1)
