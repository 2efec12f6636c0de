"""`max_length` and `at_length`: what they promise of the formula, and how such a fit runs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from exported import count_length
from fitting import mixed_table, outputs, problem
from plain_tables import every_kind_of_column
from sklearn.datasets import load_iris, make_friedman1
from sklearn.utils.estimator_checks import check_estimator

import deap_gsgp as gs
from deap_gsgp._data.arrays import some_rows
from deap_gsgp._search.laws.finding import LawSearch

KINDS = [gs.SemanticRegressor, gs.SemanticClassifier]


def plain(X, y, length=25, kind=gs.SemanticRegressor, **settings):
    model = kind(max_length=length, random_state=0, **settings).fit(X, y)
    assert count_length(model.sympy()) <= length
    return model


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def real_table(folder, name, target):
    X = pd.read_csv(folder / "tables" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return X, X.pop(target)


def test_concrete_gains_strength_ever_more_slowly_and_never_has_none(shared_data):
    X, y = real_table(shared_data, "concrete", "compressive_strength")
    model = plain(X, y, 15)
    assert rmse(model, X, y) <= 7.46
    by_age = np.array([model.predict(X.assign(age=age)) for age in range(0, 731, 73)])
    gains = np.diff(by_age.mean(axis=1))
    assert by_age.min() > 0 and gains[0] > 10 and (gains >= 0).all()
    assert (np.diff(gains) <= 1e-9).all()


def test_six_symbols_describe_a_cars_fuel_economy(shared_data):
    X, y = real_table(shared_data, "auto_mpg", "mpg")
    assert rmse(plain(X, y, 6), X, y) <= 3.01


def test_wages_come_out_as_an_economist_writes_them(shared_data):
    X, y = real_table(shared_data, "cps1985", "wage")
    model = plain(X, y, 13)
    assert "exp(" in model.text() and "[gender is male]" in model.text()
    assert sympy.Symbol("education") in model.sympy().free_symbols
    worker = X.iloc[[0] * 5].assign(experience=np.arange(0, 50, 10), age=np.arange(18, 68, 10))
    raises = np.diff(np.log(model.predict(worker)))
    assert raises[0] > raises[-1] + 0.02 and (np.diff(raises) <= 1e-9).all()


def test_insurance_charges_jump_for_obese_smokers(shared_data):
    X, y = real_table(shared_data, "insurance", "charges")
    model = plain(X, y, 15)
    assert "[bmi > 30]" in model.text()
    people = X.iloc[[0] * 4].assign(bmi=[29.9, 30.1] * 2, smoker=["no", "no", "yes", "yes"])
    for_others, _, for_smokers = np.diff(model.predict(people))
    assert abs(for_others) < 100 and for_smokers > 12_000


@pytest.mark.parametrize("seed", range(3))
def test_gaps_add_one_term_at_most(seed):
    rng = np.random.default_rng(seed)
    a, s = rng.normal(size=1000), rng.choice(list("uvw"), 1000)
    X = pd.DataFrame({"a": np.where(rng.random(1000) < 0.07, np.nan, a), "s": s})
    model = plain(X, 2 * a + 3 * (s == "v") + rng.normal(size=1000))
    terms = [term for term in sympy.Add.make_args(model.sympy()) if not term.is_number]
    assert "·fill(a, 0)" in model.text() and "·[s is v]" in model.text()
    assert len(terms) == 2 + ("[a is missing]" in model.text())


def test_the_formula_has_round_numbers_shared_labels_and_its_largest_term_first():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(0, 60, 900), "region": rng.choice(list("ABCDE"), 900)})
    y = 0.05 * X["age"].clip(upper=20) - 3 * X["region"].isin(["B", "E"]) + rng.normal(0, 0.2, 900)
    model = plain(X, y - 1)
    assert model.text().startswith("y = −") and "·[region is B or E] + 0.0" in model.text()
    assert "·min(age, " in model.text() and count_length(model.sympy()) <= 7
    assert all(float(f"{x:.3g}") == x for x in map(float, model.sympy().atoms(sympy.Float)))
    assert r"\left[\text{region}\text{ is B or E}\right]" in model.latex()


def test_a_sum_of_amounts_is_divided_by_another():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(50, 400, (800, 3)), columns=["cement", "slag", "water"])
    y = (20 * X["cement"] + 15 * X["slag"]) / X["water"] - 40 + rng.normal(0, 8, 800)
    text = plain(X, y, 8).text()
    assert "cement" in text and "slag" in text and text.count("water") == 1 and ")/" in text


def test_a_sine_needs_a_real_period():
    rng = np.random.default_rng(0)
    hours = rng.integers(0, 24, 900)
    y = 2 * np.sin(2 * np.pi * hours / 24 + 1) + rng.normal(size=900)
    assert "sin(0.262·hour + " in plain(pd.DataFrame({"hour": hours}), y).text()
    X, y = make_friedman1(400, 6, noise=2.0, random_state=0)
    assert not plain(X, y).sympy().has(sympy.sin, sympy.tanh)


def test_a_postcode_is_measured_from_a_round_origin_and_gets_no_power():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.integers(90_000, 90_500, 500)})
    model = plain(X, 0.01 * (X["code"] - 90_200) + rng.normal(size=500))
    assert "·(code − 90" in model.text() and not model.sympy().has(sympy.Pow, sympy.log)
    assert max(abs(model.sympy().doit().subs("code", 90_200)), 0) < 0.5


@pytest.mark.parametrize("ranks", [[-1], [-2, -1], [-1, 57, 200, 311]])
def test_no_factor_rests_on_what_may_be_outliers(ranks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X[:, 0] + rng.normal(size=400)
    y[X[:, 1].argsort()[ranks]] += 15
    assert plain(X, y).sympy().free_symbols <= {sympy.Symbol("x0")}


@pytest.mark.parametrize("least", [0.0, 0.004, 3.0])
@pytest.mark.filterwarnings("ignore:.*missing value")
def test_a_positive_target_stays_so_on_any_sensible_row(least):
    X, y = every_kind_of_column()
    model = plain(X, y - y.min() + least)
    changes = [{"kind": "unseen"}, *({name: np.nan} for name in ("area", "depth", "kind"))]
    changes += [{name: x} for name in ("area", "visits", "depth") for x in (0, 3 * X[name].max())]
    changes += [{"heat": -20}, {"day": pd.Timestamp("2031-05-01")}]
    for change in changes:
        lowest = model.predict(X.assign(**change)).min()
        assert lowest > 0 if least else lowest >= 0


@pytest.mark.parametrize("length", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("classes", [0, 2, 6])
def test_any_length_is_kept(length, classes):
    kind = KINDS[classes > 0]
    X, y = problem(kind, 150, classes)
    model = plain(X, y if classes else np.abs(y) / 100 + 0.01, length, kind, max_iter=2)
    assert np.isfinite(outputs(model, X)).all()
    assert model.front_["plain"].all() and model.front_["length"].max() <= length


def test_several_classes_share_the_length():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = plain(X, y, 10, gs.SemanticClassifier)
    assert model.score(X, y) > 0.93 and model.text().count("score(") == 3
    assert plain(X, y == 2, 5, gs.SemanticClassifier).text().startswith("log odds(True) = ")


def test_a_law_is_returned_where_it_fits_the_length():
    X = np.random.default_rng(0).uniform(1, 4, (200, 3))
    y = X[:, 0] * np.sin(X[:, 1] * X[:, 2])
    assert plain(X, y, 5).text() == "y = x0·sin(x1·x2)"
    assert not plain(X, y, 2).sympy().has(sympy.sin)


def test_only_the_given_functions_are_used():
    X, y = every_kind_of_column()
    formula = plain(X.select_dtypes("number").dropna(axis=1), y, functions=[]).sympy()
    assert formula.free_symbols and formula.replace(sympy.Piecewise, lambda *_: 1).is_polynomial()


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_units_of_the_target_do_not_matter(scale):
    X, y = every_kind_of_column()
    assert plain(X, y * scale, 10).score(X, y * scale) > 0.85


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_or_constant_table_gives_a_constant(rows):
    X = np.arange(2.0 * rows).reshape(rows, 2)
    assert plain(X, np.full(rows, 5.123456789)).predict(X) == pytest.approx(5.123456789, rel=1e-14)
    assert plain(np.ones((6, 2)), np.arange(6.0)).sympy() == pytest.approx(2.5)


def test_a_true_line_stays_a_line_and_keeps_its_floor_only_within_reach():
    texts = []
    for rng in map(np.random.default_rng, range(6)):
        X = rng.uniform(0, 10, (200, 2))
        texts.append(plain(X, 50 + 2 * X[:, 0] + X[:, 1] + rng.normal(0, 4, 200), 8).text())
    assert sum("exp" in text for text in texts) <= 1
    X = rng.uniform(-1, 1, (600, 2))
    model = plain(X, 4.6 + X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 600), 8)
    assert model.predict([[2.8, -2.8]]) > 0


def test_an_inexact_law_gives_way_to_a_plain_formula_that_is_as_good():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 10, (300, 2))
    model = plain(X, 12.4 - 1.13 * X[:, 0] + 0.47 * X[:, 1] + rng.normal(0, 0.1, 300))
    assert model.model_.is_literal and model.predict([[15, 1]]) > 0
    waves = plain(X, np.sin(X[:, 0] * X[:, 1] / 9) + rng.normal(0, 0.02, 300))
    assert waves.sympy().has(sympy.sin)


def test_a_negative_cell_outside_the_sample_rules_out_a_bare_logarithm():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(3, 1.5, 9000).round(), rng.normal(size=9000)])
    y = 2 * np.log1p(X[:, 0]) + X[:, 1] - 5 + rng.normal(size=9000)
    X[np.setdiff1d(np.arange(9000), some_rows(9000, 5000))[0], 0] = -9
    assert plain(X, y, 12, max_iter=1).score(X, y) > 0.8


def test_a_start_on_many_columns_competes_as_a_law():
    X = np.random.default_rng(0).normal(size=(100, 45))
    y, start = 2 * np.sin(X[:, 0] * X[:, 1]), sympy.sympify("1.5*sin(x0*x1)")
    for length in (None, 6):
        assert gs.SemanticRegressor(start=start, max_length=length).fit(X, y).score(X, y) > 0.999


def test_an_exact_law_has_shorter_plain_formulas_beside_it():
    X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    y = 2 * X[:, 0] * X[:, 1] ** 2 + 3.3 * X[:, 1]
    assert gs.SemanticRegressor(random_state=0).fit(X, y).at_length(3).score(X, y) > 0.5


def test_a_warm_start_keeps_to_the_functions_that_it_is_given():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.abs(X[:, 0]) - 1 + np.random.default_rng(1).normal(0, 0.3, 300)
    model = plain(X, y, 8, warm_start=True)
    assert model.sympy().has(sympy.Abs)
    assert model.set_params(functions=[]).fit(X, y).sympy().is_polynomial()


def test_odd_names_are_quoted_and_days_are_written_as_dates():
    rng = np.random.default_rng(0)
    days, kinds = rng.integers(0, 400, 500), rng.choice(["north or east", "south", "west"], 500)
    X = pd.DataFrame({"km/h": rng.normal(size=500), "way": kinds})
    X["day"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    y = (
        X["km/h"]
        + 2 * (kinds == "north or east")
        - 0.03 * (days - 200).clip(0)
        + rng.normal(size=500)
    )
    model = plain(X, y, 9)
    assert '"km/h"' in model.text() and '[way is "north or east"]' in model.text()
    assert 'day − "2022-07-' in model.text() and r"\text{2022-07-" in model.latex()


def test_balanced_classes_that_no_column_tells_apart_have_scores_of_zero():
    model = plain(np.ones((15, 1)), np.arange(15) % 3, 2, gs.SemanticClassifier)
    assert set(model.sympy().values()) == {0}


def test_a_wide_table_keeps_the_columns_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 300))
    model = plain(X, 3 * X[:, 250] - 2 * X[:, 7] + rng.normal(size=150))
    assert set(map(str, model.sympy().free_symbols)) == {"x7", "x250"}


def test_pure_noise_seldom_gets_a_term():
    rngs = [np.random.default_rng(seed) for seed in range(8)]
    models = [plain(rng.normal(size=(200, 10)), rng.normal(size=200)) for rng in rngs]
    assert sum(len(model.sympy().free_symbols) for model in models) <= 3


def test_weights_count_as_repeats():
    X, y = every_kind_of_column(150)
    counts = np.random.default_rng(0).integers(0, 4, 150)
    weighted = gs.SemanticRegressor(max_length=10, random_state=0).fit(X, y, counts)
    repeated = plain(X.iloc[np.arange(150).repeat(counts)], y.repeat(counts), 10)
    assert weighted.text() == repeated.text()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_resumed_fit_equals_an_unbroken_one(classes, tmp_path):
    X, y = every_kind_of_column(200)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    whole = plain(X, y, 14, KINDS[classes > 0], max_iter=4, stop=None, n_jobs=2)
    callbacks = [gs.Checkpoint(tmp_path / "m.json", every=1), lambda now: now.gen == 2]
    type(whole)(**whole.get_params()).fit(X, y, callback=callbacks)
    resumed = gs.load(tmp_path / "m.json").set_params(warm_start=True, n_jobs=1).fit(X, y)
    assert resumed.model_ == whole.model_ and resumed.front_.equals(whole.front_)
    pd.testing.assert_frame_equal(resumed.history_, whole.history_)
    staged = list((whole.staged_predict_proba if classes else whole.staged_predict)(X))
    assert len(staged) == 5 and np.array_equal(staged[-1], outputs(whole, X))
    with pytest.raises(ValueError, match="began with max_length"):
        resumed.set_params(max_length=None).fit(X, y)


def test_an_interrupted_fit_keeps_a_finished_formula():
    def interrupt(now):
        raise KeyboardInterrupt

    model = gs.SemanticRegressor(max_length=8, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*mixed_table(), callback=interrupt)
    assert 1 < count_length(model.sympy()) <= 8 and model.model_.is_literal


@pytest.mark.parametrize("kind", KINDS)
def test_a_default_fit_holds_plain_formulas_and_its_file_keeps_them(kind, tmp_path):
    X, y = every_kind_of_column(300)
    model = kind(max_iter=5, random_state=0).fit(X, y if kind is KINDS[0] else y > np.median(y))
    gs.save(model, tmp_path / "m.json")
    front, loaded = model.front_, gs.load(tmp_path / "m.json")
    assert front["length"].tolist() == list(map(count_length, front["formula"]))
    assert front["plain"].any() and front["error"].is_monotonic_decreasing
    members = model.at_length(25).front_
    for size, error in members[["complexity", "error"]].to_numpy():  # on it, or beaten there
        assert front["error"][front["complexity"] <= size].min() <= error
    assert len(members) >= 3 and members["error"].is_monotonic_decreasing
    assert len(loaded.at_length(25).front_) >= 3
    for member in members.itertuples():
        # A file keeps no formula of a column that the model does not read.
        is_stored = member.formula in list(loaded.at_length(25).front_["formula"])
        for source in (model, pickle.loads(pickle.dumps(model)), *[loaded] * is_stored):
            short = source.at_length(member.length)
            assert short.sympy() == member.formula and short.max_length == max(member.length, 1)
        assert "tanh" not in short.text()
    gs.save(short, tmp_path / "short.json")
    assert gs.load(tmp_path / "short.json").text() == short.text()
    assert model.max_length is None


def test_a_model_from_the_first_release_says_that_it_has_no_plain_formula(request):
    model = gs.load(request.path.parent / "format_1" / "semantic_three_classes.json")
    with pytest.raises(ValueError, match="holds no plain formula"):
        model.at_length(20)


@pytest.mark.parametrize(("length", "error"), [(0, ValueError), (2.5, TypeError), ("9", TypeError)])
def test_a_wrong_length_is_named(length, error):
    with pytest.raises(error, match="max_length"):
        gs.SemanticRegressor(max_length=length).fit(*mixed_table())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_check_estimator_with_a_length(kind, monkeypatch):
    # The checks at the defaults run the same law search, which is most of their time.
    monkeypatch.setattr(LawSearch, "find", lambda *_, **__: [])
    results = check_estimator(kind(max_length=20, max_iter=2), on_fail=None)
    assert not {x["check_name"]: x["exception"] for x in results if x["status"] == "failed"}
