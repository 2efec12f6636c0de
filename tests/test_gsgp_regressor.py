"""`GSGPRegressor`: its arrays against its members' formulas, and its runs against each other."""

import pickle

import numpy as np
import pytest
from fitting import assert_same_fit, problem
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from toolboxes import VARIANTS

import deap_gsgp as gs
from deap_gsgp._core.numpy_evaluator import evaluate_with_numpy
from deap_gsgp._gsgp.population import part_store
from deap_gsgp._gsgp.population.evolution import Population

X, y = problem(gs.GSGPRegressor)
KINDS = [{"variant": name} for name in [*VARIANTS, None]]
KINDS += [{"variant": "SLIM*ABS", "p_crossover": 0.3, "standardize": False, "elitism": 0}]
KINDS.insert(0, {"variant": None, "step": "optimal"})
KINDS.insert(-1, {"variant": "SLIM*SIG1", "step": "optimal", "p_crossover": 0.1})
each_kind = pytest.mark.parametrize("settings", KINDS, ids=str)


def small(**settings):
    usual = {"population_size": 12, "max_iter": 15, "p_inflate": 0.6, "max_depth": 3}
    return gs.GSGPRegressor(random_state=0, **usual | settings)


@each_kind
def test_every_members_errors_are_those_of_its_formula(settings, monkeypatch):
    sample, checked = Population.sample, []

    def checking(self, *arguments, **options):
        brood = sample(self, *arguments, **options)
        checked.append((self.members, self.scores, self.space))
        return brood

    monkeypatch.setattr(Population, "sample", checking)
    model = small(**settings).fit(X, y)
    assert len(checked) == 15
    for members, scores, space in checked[::2]:
        misses = np.abs(evaluate_with_numpy(list(members), space.columns) - space.target)
        expected = np.sqrt(np.mean(misses**2, axis=1)), misses.std(axis=1, ddof=1)
        np.testing.assert_allclose(scores, expected, rtol=1e-9)
    errors = [root_mean_squared_error(y, stage) for stage in model.staged_predict(X)]
    np.testing.assert_allclose(model.history_["error"], errors)
    assert errors[-1] < errors[0]
    assert model.history_["size"].iloc[-1] == model.model_.size


@each_kind
def test_a_fit_resumed_from_a_file_or_a_pickle_equals_an_unbroken_one(settings, tmp_path):
    whole, path = small(**settings).fit(X, y), tmp_path / "fit.json"
    part = small(**settings, max_iter=9).fit(X, y, callback=gs.Checkpoint(path, every=4))
    for paused in (gs.load(path), pickle.loads(pickle.dumps(part))):
        assert_same_fit(paused.set_params(max_iter=15, warm_start=True).fit(X, y), whole, X)


@pytest.mark.parametrize("settings", KINDS[-3:], ids=str)
def test_the_model_does_not_depend_on_room_for_the_terms(settings, monkeypatch):
    roomy = small(**settings).fit(X, y)
    monkeypatch.setattr(part_store, "_MOST_BYTES", 0)
    assert_same_fit(small(**settings).fit(X, y), roomy, X)


def test_the_signal_ratio_reads_outputs_that_were_not_stored(monkeypatch):
    def signals(since):
        seen = []
        small().fit(X, y, callback=lambda now: seen.append(now.gen >= since and now.signal))
        return seen[6:]

    late = signals(7)
    monkeypatch.setattr(part_store, "_MOST_BYTES", 0)
    assert late == pytest.approx(signals(1))


def test_the_deviation_of_nearly_equal_errors_keeps_its_digits():
    model = small(standardize=False).fit(X, y + 1e8)
    deviations = [np.std(y + 1e8 - stage, ddof=1) for stage in model.staged_predict(X)]
    np.testing.assert_allclose(model.history_["deviation"], deviations, rtol=1e-6)


def test_the_model_does_not_depend_on_threads():
    rows, target = problem(gs.GSGPRegressor, rows=40_000)
    fits = [small(max_iter=4, p_crossover=0.3, n_jobs=n).fit(rows, target) for n in (1, 2)]
    assert_same_fit(*fits, X)


def test_deflation_keeps_models_small():
    lean, fat = (small(p_inflate=share, max_iter=60).fit(X, y).model_.size for share in (0.2, 1))
    assert 3 * lean < fat


def test_a_product_fits_a_target_of_either_sign():
    target = y - y.mean()
    assert small(variant="SLIM*SIG2", max_iter=100).fit(X, target).score(X, target) > 0.5


@pytest.mark.parametrize("sign", "+*")
def test_the_abs_variants_learn_as_well_as_the_sigmoid_ones(sign):
    rows, target = make_friedman1(1000, noise=1, random_state=0)
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)

    def score(change):
        model = gs.GSGPRegressor(variant=f"SLIM{sign}{change}", max_iter=300, random_state=0)
        return model.fit(rows[:500], target[:500]).score(rows[500:], target[500:])

    assert score("ABS") > max(score("SIG1"), score("SIG2")) - 0.1


@pytest.mark.parametrize("stop", ["tie", "edv"])
def test_a_semantic_rule_stops_it(stop):
    model = small(stop=stop, max_iter=500, step=0.1).fit(X, y)
    shares = model.history_[stop]
    assert model.stop_reason_.startswith(stop.upper())
    assert shares.iloc[-1] < 0.25 <= shares.iloc[:-1].min()


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"variant": "SLIM+SIG"}, ValueError, "Did you mean"),
        ({"population_size": 1}, ValueError, "leaves no room"),
        ({"p_inflate": 2}, ValueError, "p_inflate must be from 0 to 1"),
        ({"step": "best"}, TypeError, r"range \(low, high\)"),
        ({"step": (1, 0)}, ValueError, "high end of step"),
        ({"tournament_size": 0}, ValueError, "tournament_size"),
        ({"max_depth": 40}, ValueError, "17"),
    ],
)
def test_a_bad_setting_is_named(settings, error, words):
    with pytest.raises(error, match=words):
        small(**settings).fit(X, y)
