"""The default search's error deviations and EDV shares, against NumPy."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import deap_gsgp as gs
from deap_gsgp._core.graph import constant
from deap_gsgp._engine.evaluation import evaluate
from deap_gsgp._gsgp.samplers import individual_on
from deap_gsgp._search.plain.climb import PlainClimb
from deap_gsgp._search.smooth import sampler as term_sampler
from deap_gsgp._search.smooth.smooth_fit import SmoothFit
from deap_gsgp._search.splines import screening
from deap_gsgp._sklearn.semantic import Semantic


@pytest.fixture(autouse=True)
def with_a_brief_search_for_laws(monkeypatch):
    monkeypatch.setattr(Semantic, "_is_hurried", True)


def table(seed, rows=200):
    """Heavy tails, so that some gains come from a few rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.abs(X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + X[:, 3] + 0.5 * rng.standard_t(3, rows)


def deviation(y, predicted):
    return np.std(np.abs(y - predicted), ddof=1)


def ridge(design, y, penalties):
    return np.linalg.solve(design @ design.T + np.diag(penalties), design @ y) @ design


def spy(monkeypatch, owner, name):
    """The arguments and the result of each call."""
    calls, function = [], getattr(owner, name)

    def watched(*arguments):
        calls.append((arguments, function(*arguments)))
        return calls[-1][1]

    monkeypatch.setattr(owner, name, watched)
    return calls


def check(neighborhood, expected, tolerance):
    """`expected` has the deviation of each improving neighbour."""
    improving = neighborhood.improving
    np.testing.assert_allclose(neighborhood.deviations[improving], expected, tolerance)
    assert np.isnan(neighborhood.deviations[~improving]).all()
    lower = np.sum(neighborhood.deviations < neighborhood.current_deviation)
    assert neighborhood.edv == lower / max(improving.sum(), 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_terms_deviation_is_that_of_the_refitted_sum(seed, monkeypatch):
    (X, y), calls = table(seed), spy(monkeypatch, term_sampler, "explore")
    space = gs.SemanticSpace(gs.make_pset(4), X, y)
    model, count = individual_on(space, constant(0.0)), 0
    for rng in np.random.default_rng(seed).spawn(3):
        found = gs.sampleTerms(model, 40, space, functions=[], rng=rng)
        (_, _, winner, base, moves), expected = calls[-1][1], []
        for place in np.flatnonzero(found.improving):
            fit = SmoothFit(moves.applied(place, base.terms), base.goal)
            target = fit.goal.objective.target - fit.goal.objective.offset
            fitted = ridge(fit.products, target, fit.priors * base.quadratic.dispersion)
            own = deviation(target, fitted) * fit.goal.unit
            expected.append(deviation(y, found.best.predict(X)) if place == winner else own)
        check(found, expected, 1e-6)
        assert found.current_deviation == pytest.approx(deviation(y, model.predict(X)))
        model, count = found.best or model, count + len(expected)
    assert count > 10


@pytest.mark.parametrize("seed", range(2))
def test_a_new_basis_functions_deviation_is_that_of_the_refitted_sum(seed, monkeypatch):
    (X, y), calls, counts = table(seed), spy(monkeypatch, screening, "_judged"), []

    def compare(now):
        if not calls:
            return
        (fit, entries, _), found = calls.pop()
        penalties = (
            np.append(fit.matrix.precisions, fit.design.precision) * fit.quadratic.dispersion
        )
        target, values, expected = fit.design.rows.target, [x for x, _ in entries.values()], []
        for place in np.flatnonzero(now.improving):
            fitted = ridge(
                np.vstack([fit.matrix.values, values[place]], dtype=float), target, penalties
            )
            is_the_move = place == found.merits.argmax()
            expected.append(
                y.std() * deviation(target, now.model.outputs if is_the_move else fitted)
            )
        check(now, expected, 1e-4)
        counts.append(len(expected))

    gs.SemanticRegressor(max_iter=3, random_state=seed).fit(X, y, callback=compare)
    assert sum(counts) > 20


@pytest.mark.parametrize("kind", ["amounts", "sizes", "classes"])
def test_a_plain_formulas_deviation_is_that_of_its_outputs(kind, monkeypatch):
    (X, y), calls = table(0), spy(monkeypatch, PlainClimb, "sample")
    y = {"amounts": y, "sizes": np.exp(y / 3), "classes": y > 1}[kind]
    estimator = gs.SemanticClassifier if kind == "classes" else gs.SemanticRegressor
    model = estimator(max_length=10, max_iter=1, random_state=0).fit(X, y)
    (method, *_), found = calls[0]
    met, expected = [each for each in method._drafts if each.length <= 10], []
    for place in np.flatnonzero(found.improving):
        (scores,) = evaluate(met[place].formula.scores, X.T.copy())
        signed = np.where(y, -np.log(expit(scores)), np.log(expit(-scores)))
        expected.append(np.std(signed, ddof=1) if kind == "classes" else deviation(y, scores))
    check(found, expected, 1e-6)
    assert len(expected) > 3 and model.history_["edv"][1] == found.edv > 0


def test_a_templates_deviations_are_those_of_its_starts():
    X, y = table(0)
    seen, y = [], np.sin(7 * X[:, 0] + 1) + y / 20
    template = gs.SemanticRegressor(template="a*sin(b*x0 + c)", sample_size=2, random_state=0)
    model = template.fit(X, y, callback=seen.append)
    for now, record in zip(seen, model.history_[1:].itertuples(), strict=True):
        assert np.isnan(now.deviations[~now.improving]).all()
        assert not now.tie or record.deviation in now.deviations
    assert record.deviation == pytest.approx(deviation(y, model.predict(X)), 1e-3)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_default_fit_shows_no_share_unless_it_is_read_which_changes_nothing(classes):
    X, y = table(0)
    y = np.digitize(y, [0.5, 1.5][: classes - 1]) if classes else y
    estimator, seen = gs.SemanticClassifier if classes else gs.SemanticRegressor, []

    def read(now):
        seen.append(now.edv)
        assert (
            now.logbook[-1]["edv"] == now.edv and not np.isnan(now.deviations[now.improving]).any()
        )

    unread, watched = (
        estimator(max_iter=3, random_state=0).fit(X, y, callback=each) for each in (None, read)
    )
    assert unread.model_.outputs == watched.model_.outputs
    assert unread.history_["edv"].isna().all() and watched.history_["edv"][1:].between(0, 1).all()
    assert len(set(seen)) > 2 and watched.history_["edv"][1] > 0.25
    for model, count in ((unread, 0), (watched, 1)):
        lines = gs.plot_history(model, Figure().subplots(2)).axes[1].lines
        assert sum(line.get_label().startswith("EDV") for line in lines) == count


def test_edv_stops_the_default_search_by_the_shares_that_it_records():
    model = gs.SemanticRegressor(stop="edv", random_state=0).fit(*table(1))
    for climb in pickle.loads(pickle.dumps(model))._fitted.members:
        *earlier, last = (record["edv"] for record in climb.records[1:])
        assert last < 0.25 <= min(earlier, default=1)
