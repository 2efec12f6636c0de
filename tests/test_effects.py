"""Tables of labels' effects, and fits for new groups, against known truths and statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_tweedie_deviance, root_mean_squared_error
from sklearn.model_selection import GroupKFold, cross_val_score

import deap_gsgp as gs
from deap_gsgp._core.substitution import used_inputs

pytestmark = pytest.mark.filterwarnings("ignore:Column .*unseen label")


def labelled(seed, n_labels, n_rows):
    """Labels of very unequal counts, a measure, and each row's true effect."""
    rng = np.random.default_rng(seed)
    odds = rng.gamma(2.0, size=n_labels)
    codes = rng.choice(n_labels, n_rows, p=odds / odds.sum())
    X = pd.DataFrame({"label": [f"g{code}" for code in codes], "x": rng.normal(size=n_rows)})
    return X, rng.normal(size=n_labels)[codes], rng


def each_label(X):
    return pd.DataFrame({"label": sorted(set(X.label)), "x": 0.0})


@pytest.mark.parametrize("seed", range(3))
def test_the_effects_are_those_of_a_mixed_model(seed):
    X, effects, rng = labelled(seed, 150, 900)
    y = 1 + 2 * X.x + 0.7 * effects + rng.normal(size=len(X))
    mixed = smf.mixedlm("y ~ x", X.assign(y=y), groups=X.label).fit()
    rows = each_label(X)
    expected = np.array([mixed.random_effects[label].iloc[0] for label in rows.label])
    model = gs.SemanticRegressor(random_state=seed).fit(X, y)
    found = model.predict(rows) - model.predict(rows[:1].assign(label="new"))
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_a_thousand_labels_do_no_worse_than_their_means():
    X, effects, rng = labelled(0, 1000, 40_000)
    y = effects + rng.normal(0, 0.5, len(X))
    model = gs.SemanticRegressor(random_state=0).fit(X[["label"]], y)
    means = pd.Series(y).groupby(X.label).transform("mean")
    errors = [root_mean_squared_error(effects, x) for x in (model.predict(X[["label"]]), means)]
    assert errors[0] <= errors[1]
    assert len(model.model_.columns[0].levels) == X.label.nunique()


def test_crossed_and_nested_labels_all_get_their_effects():
    rng = np.random.default_rng(0)
    pupil, item = rng.integers(600, size=6000), rng.integers(300, size=6000)
    codes = {"pupil": pupil, "item": item, "school": pupil // 4}
    truth = sum(rng.normal(size=600)[each] for each in codes.values())
    X = pd.DataFrame(codes).astype(str).radd("g")
    model = gs.SemanticRegressor(random_state=0).fit(X, truth + rng.normal(0, 0.5, 6000))
    # Least squares on the 900 effects that can be told apart would leave 0.5 · √(900/6000).
    assert root_mean_squared_error(truth, model.predict(X)) < 0.2


def test_a_curve_is_found_beside_labels_of_few_rows():
    X, effects, rng = labelled(0, 800, 3000)
    X["z"] = rng.normal(size=len(X))
    truth = effects + np.sin(2 * X.x) + X.x * X.z
    model = gs.SemanticRegressor(random_state=0).fit(X, truth + rng.normal(0, 0.1, len(X)))
    assert root_mean_squared_error(truth, model.predict(X)) < 0.1


def test_each_label_gets_a_slope_where_they_differ():
    X, effects, rng = labelled(1, 60, 2400)
    slopes = X.label.map(dict(zip(sorted(set(X.label)), rng.normal(size=60), strict=False)))
    truth = effects + slopes * X.x
    model = gs.SemanticRegressor(random_state=0).fit(X, truth + rng.normal(0, 0.5, len(X)))
    assert root_mean_squared_error(truth, model.predict(X)) < 0.16


@pytest.mark.parametrize(
    "settings",
    [{"loss": "absolute_error"}, {"quantile": 0.9}, {"loss": "poisson"}, {"loss": "gamma"}],
    ids=str,
)
def test_the_effects_are_shrunk_under_every_loss(settings):
    X, effects, rng = labelled(2, 200, 4000)
    truth = 0.5 * effects + 0.3 * X.x
    if settings.get("loss") in ("poisson", "gamma"):
        mean = np.exp(truth)
        y = rng.poisson(mean) if settings["loss"] == "poisson" else mean * rng.gamma(2, 0.5, len(X))
        scale = np.log
    else:
        y, scale = truth + rng.normal(size=len(X)), np.asarray
        truth = truth + 1.2816 * ("quantile" in settings)
    model = gs.SemanticRegressor(random_state=0, **settings).fit(X, y)
    # Without the labels it would be 0.5.
    assert root_mean_squared_error(truth, scale(model.predict(X))) < 0.3


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_get_effects_too(n_classes):
    X, effects, rng = labelled(3, 200, 8000)
    chances = softmax([0 * effects, 1.5 * effects + X.x, -effects][:n_classes], axis=0).T
    y = (rng.random(len(X))[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    model = gs.SemanticClassifier(random_state=0).fit(X[:6000], y[:6000])
    own, best = (log_loss(y[6000:], x) for x in (model.predict_proba(X[6000:]), chances[6000:]))
    assert own < best + 0.02 * n_classes


def test_counts_give_the_effects_of_repeated_rows():
    X, effects, rng = labelled(4, 50, 300)
    X, y = X[["label"]], (effects + rng.normal(size=300)).round()
    counts = rng.integers(1, 4, 300)
    weighted = gs.SemanticRegressor(random_state=0).fit(X, y, counts)
    repeated = gs.SemanticRegressor(random_state=0).fit(
        X.loc[X.index.repeat(counts)], y.repeat(counts)
    )
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-4)


def test_partitions_give_the_table_that_one_frame_does():
    X, effects, rng = labelled(5, 700, 5000)
    y = effects + X.x + rng.normal(size=len(X))
    parts = dd.from_pandas(X.assign(y=y), npartitions=4)
    whole = gs.SemanticRegressor(random_state=0).fit(X, y)
    parted = gs.SemanticRegressor(random_state=0).fit(parts[["label", "x"]], parts.y)
    np.testing.assert_allclose(parted.predict(X), whole.predict(X), atol=0.02)


def test_a_new_label_gets_a_wider_interval_that_holds():
    X, effects, rng = labelled(6, 400, 3000)
    model = gs.SemanticRegressor(random_state=0).fit(X, X.x + effects + rng.normal(0, 0.5, 3000))
    known = X.x + effects + rng.normal(0, 0.5, 3000)
    new = X.x + rng.normal(0, np.hypot(1, 0.5), 3000)
    for rows, y in ((X, known), (X.assign(label="new"), new)):
        low, high = model.predict_interval(rows).T
        assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.94


def test_a_class_of_workers_is_charged_by_its_credibility(shared_data):
    table = pd.read_csv(shared_data / "small/workers_comp.csv").query("PR > 0")
    X, rate, is_early = table[["CL"]].astype("category"), table.LOSS / table.PR, table.YR <= 5
    model = gs.SemanticRegressor(power=1.5, random_state=0)
    model.fit(X[is_early], rate[is_early], table.PR[is_early])
    predicted, weights = model.predict(X[~is_early]), table.PR[~is_early]
    assert (
        mean_tweedie_deviance(rate[~is_early], predicted, sample_weight=weights, power=1.5) < 0.0132
    )


def patients(seed, count=40, rows=20, effect=0.0):
    """Five columns are noise that is constant for a patient, but for the first's `effect`."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rows)
    X = pd.DataFrame(rng.normal(size=(count, 5))[groups], columns=list("abcde"))
    X.insert(0, "x", rng.normal(size=len(groups)))
    y = X.x + effect * X.a + rng.normal(size=count)[groups] + rng.normal(0, 0.2, len(groups))
    return X, y, groups


@pytest.mark.parametrize("max_length", [None, 25])
def test_noise_that_is_constant_in_a_group_gets_no_term(max_length):
    read, held = [], []
    for seed in range(6):
        X, y, groups = patients(seed)
        model = gs.SemanticRegressor(max_length=max_length, random_state=seed)
        read.append(used_inputs(model.fit(X, y, groups=groups).model_.outputs))
        X, y, _ = patients(100 + seed, 2000, 1)
        low, high = model.predict_interval(X).T
        held.append(np.mean((low <= y) & (y <= high)))
    assert read.count([0]) >= 5
    assert 0.85 < np.mean(held) < 0.95


@pytest.mark.parametrize(("count", "effect"), [(4, 0.0), (6, 0.0), (6, 20.0)])
def test_columns_that_could_fit_a_few_groups_do_not_hide_their_variance(count, effect):
    read, held = [], []
    for seed in range(10):
        X, y, groups = patients(seed, count, 40, effect)
        model = gs.SemanticRegressor(random_state=seed).fit(X, y, groups=groups)
        read.append(used_inputs(model.model_.outputs))
        X, y, _ = patients(100 + seed, 2000, 1, effect)
        low, high = model.predict_interval(X).T
        held.append(np.mean((low <= y) & (y <= high)))
    assert read.count([0, 1] if effect else [0]) >= 9
    assert np.mean(held) > 0.78


def test_a_real_effect_between_groups_keeps_its_term_and_gets_a_groups_error():
    X, y, groups = patients(0, effect=1.5)
    model = gs.SemanticRegressor(max_length=25, random_state=0).fit(X, y, groups=groups)
    assert used_inputs(model.model_.outputs) == [0, 1]
    (error,) = model.constants_.std_error.filter(like="·a")
    assert 0.7 < error * 40**0.5 < 1.5


@pytest.mark.parametrize("seed", range(2))
def test_standard_errors_are_clustered_as_in_statsmodels(seed):
    X, y, groups = patients(seed, 150, 6, effect=1.0)
    model = gs.SemanticRegressor(template="c0 + c1*x + c2*a").fit(X, y, groups=groups)
    design = sm.add_constant(X[["x", "a"]])
    expected = sm.OLS(y, design).fit(cov_type="cluster", cov_kwds={"groups": groups})
    found = model.constants_.loc[["c0", "c1", "c2"]]
    np.testing.assert_allclose(found.value, expected.params, rtol=1e-6)
    np.testing.assert_allclose(found.std_error, expected.bse, rtol=0.03)


def test_a_class_that_is_one_for_a_whole_group_is_not_memorised():
    X, _, groups = patients(0, 60)
    y = np.random.default_rng(0).random(60) < expit(2 * X.a[::20].to_numpy())
    model = gs.SemanticClassifier(random_state=0).fit(X, y[groups], groups=groups)
    new = patients(1, 3000, 1)[0]
    truth = np.random.default_rng(1).random(3000) < expit(2 * new.a)
    assert log_loss(truth, model.predict_proba(new)) < 0.62


def test_groups_are_routed_by_scikit_learn():
    X, y, groups = patients(0, 12, 10)
    seen = []

    class Watched(gs.SemanticRegressor):
        def fit(self, X, y, groups=None):
            seen.append(len(set(groups)))
            return super().fit(X, y, groups=groups)

    with sklearn.config_context(enable_metadata_routing=True):
        for kind in (gs.SemanticRegressor, Watched):
            model = kind(max_length=5, random_state=0).set_fit_request(groups=True)
            scores = cross_val_score(model, X, y, cv=GroupKFold(2), params={"groups": groups})
            assert np.isfinite(scores).all()
    assert seen == [6, 6]


def test_groups_may_be_any_labels_and_come_with_partitions():
    X, y, groups = patients(0, 20, 5)
    names, settings = pd.Series(groups).map("p{:02}".format), {"max_length": 8, "random_state": 0}
    expected = gs.SemanticRegressor(**settings).fit(X, y, groups=groups).constants_
    parts = dd.from_pandas(X.assign(y=y, name=names), npartitions=3)
    for given in ((X, y, names.tolist()), (parts[list(X)], parts.y, parts["name"])):
        found = gs.SemanticRegressor(**settings).fit(*given[:2], groups=given[2]).constants_
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("groups", "error", "words"),
    [
        ("patient", TypeError, "must hold the values"),
        ([1, 2, 3], ValueError, r"shape \(3,\), but X has 6 rows"),
        ([1, 1, 2, None, 2, 2], ValueError, "lacks a value in row 3"),
        ([7] * 6, ValueError, "at least two different values"),
    ],
)
def test_bad_groups_are_refused(groups, error, words):
    with pytest.raises(error, match=words):
        gs.SemanticRegressor().fit(np.arange(6.0)[:, None], np.arange(6.0), groups=groups)


def test_grouped_constants_get_base_levels_and_a_glms_errors(shared_data):
    table = pd.read_csv(shared_data / "small/insurance_cells.csv", dtype={"District": "category"})
    grouped = {"d": "District", "g": "Group", "a": "Age"}
    model = gs.SemanticRegressor(template="exp(d + g + a)", per_group=grouped, loss="poisson")
    model.fit(table[[*grouped.values()]], table.Claims / table.Holders, table.Holders)
    form, poisson = "Claims ~ 0 + District + Group + Age", sm.families.Poisson()
    expected = smf.glm(form, table, family=poisson, exposure=table.Holders).fit(scale="X2")
    np.testing.assert_allclose(model.constants_.value, expected.params, atol=1e-6)
    np.testing.assert_allclose(model.constants_.std_error, expected.bse, rtol=1e-4)


def test_grouped_factors_get_a_base_level_of_one():
    rng = np.random.default_rng(0)
    u, v = rng.integers(3, size=(2, 60))
    X = pd.DataFrame({"u": u, "v": v}).astype(str).radd("g")
    y = np.array([2.0, 3.0, 5.0])[u] * np.array([1.0, 0.5, 4.0])[v] + rng.normal(0, 0.01, 60)
    model = gs.SemanticRegressor(template="p*q", per_group={"p": "u", "q": "v"}).fit(X, y)
    np.testing.assert_allclose(model.constants_.value, [2, 3, 5, 0.5, 4], rtol=0.01)
    assert np.isfinite(model.constants_.std_error).all()


@pytest.mark.parametrize("has_date", [False, True])
def test_large_labels_and_an_idle_date_do_not_cost_a_classifier_its_curves(has_date):
    distances = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        codes, effects = rng.integers(14, size=8000), rng.normal(0, 0.7, (2, 14))
        x = rng.normal(size=(3, 8000)) + effects[1, codes]
        odds = effects[0, codes] + np.sin(2 * x[0]) + x[1] * (x[2] > 0)
        X = pd.DataFrame(x.T, columns=[*"abc"]).assign(job=pd.Categorical(codes))
        y, ages = rng.random(8000) < expit(odds), rng.integers(1000, size=8000)
        X = X.assign(day=np.datetime64("2020-01-01") + ages) if has_date else X
        model = gs.SemanticClassifier(random_state=0).fit(X[:5000], y[:5000])
        assert "lookup(job; " in model.text()
        distances.append(np.std(model.decision_function(X[5000:]) - odds[5000:]))
    assert max(distances) < 0.36  # the best plain formula is over 0.5 away


@pytest.mark.parametrize("max_length", [None, 12])
def test_without_a_table_the_file_names_only_the_common_labels(max_length, tmp_path):
    rng = np.random.default_rng(0)
    names = np.where(rng.random(4000) < 0.3, "walk-in", rng.integers(900, size=4000).astype(str))
    X = pd.DataFrame({"name": np.char.add("guest ", names), "x": rng.normal(size=4000)})
    y = X.x + 3 * (names == "walk-in") + rng.normal(size=4000)
    model = gs.SemanticRegressor(max_length=max_length, random_state=0).fit(X, y)
    gs.save(model, path := tmp_path / "model.json")
    assert path.read_text().count('"guest ') == 101 >= gs.to_python(model).count("guest 1")
    X.loc[0, "name"] = "a newcomer"
    with pytest.warns(UserWarning, match="rare or unseen"):
        for method in ("predict", "predict_interval"):
            np.testing.assert_array_equal(*(getattr(x, method)(X) for x in (model, gs.load(path))))
        assert model.predict(X[:1])[0] == pytest.approx(X.x[0], abs=0.15)


def test_labels_within_groups_are_left_out():
    rng, wards = np.random.default_rng(0), np.arange(1200) % 60
    X = pd.DataFrame({"ward": pd.Categorical(wards), "x": rng.normal(size=1200)})
    y = X.x + rng.normal(size=60)[wards] + rng.normal(0, 0.3, 1200)
    with pytest.warns(UserWarning, match="'ward' is left out: new groups"):
        model = gs.SemanticRegressor(random_state=0).fit(X, y, groups=wards // 2)
    assert model.model_.columns[0].kind == "unused"
