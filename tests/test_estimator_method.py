"""`standardize=False` against the paper's method in plain NumPy, given the same random draws."""

import numpy as np
import pytest

import deap_gsgp as gs
from deap_gsgp._climb.randomness import Stream, draw_seed
from deap_gsgp._core.primitives import ADD, DIV, INPUT, MUL, SIGMOID, SUB
from deap_gsgp._engine.neurons import random_weights
from deap_gsgp._gsgp.operators import random_terms
from deap_gsgp._gsgp.psets import ramped
from deap_gsgp._gsgp.variants import BARE_TREE, form_of

SAMPLE, SEED, THRESHOLD = 40, 5, 0.25
rng = np.random.default_rng(1)
X = rng.uniform(-2, 2, (70, 4))
y = 3 * X[:, 0] - X[:, 1] * X[:, 2] + rng.normal(size=70)


def divide(top, bottom):
    small = np.abs(bottom) <= 1e-5
    return np.where(small, 1.0, top / np.where(small, 1.0, bottom))


def value_of(tokens):
    op, item = next(tokens)
    if op == INPUT:
        return X[:, item]
    if op == SIGMOID:
        return 1 / (1 + np.exp(-np.maximum(value_of(tokens), -700)))
    binary = {ADD: np.add, SUB: np.subtract, MUL: np.multiply, DIV: divide}
    return binary[op](value_of(tokens), value_of(tokens))


def trees(gen):
    space, stream = gs.SemanticSpace(gs.make_pset(4), X, y), Stream(SEED, 0, gen)
    if gen == 0:
        sample = space.language.grow(SAMPLE, BARE_TREE, ramped(), stream)
    else:
        sample = random_terms(SAMPLE, space, form_of(None), None, 6, 0.5, stream)
    return np.array([value_of(sample.node(k).tokens()) for k in range(SAMPLE)])


def neurons(gen):
    weights = random_weights(draw_seed(Stream(SEED, 0, gen)), SAMPLE, 4, bias=False)
    return np.tanh(weights[:, :4] @ X.T)


def moved(current, changes, step):
    if step == "optimal":
        step = np.array([np.linalg.pinv(h[:, None]) @ (y - current) for h in changes])
    return current + step * changes


def rmse(semantics):
    return np.sqrt(np.mean((semantics - y) ** 2, axis=-1))


def deviation(semantics):
    return np.std(np.abs(semantics - y), axis=-1, ddof=1)


def climb(draw, step, stop, max_iter):
    first = draw(0) if draw is trees else moved(0.0, draw(0), step)
    current = first[rmse(first).argmin()]
    log = [{"error": rmse(current), "deviation": deviation(current), "tie": np.nan, "edv": np.nan}]
    while len(log) <= max_iter and not log[-1][stop] < THRESHOLD:
        neighbours = moved(current, draw(len(log)), step)
        improving = neighbours[rmse(neighbours) < rmse(current)]
        evener = np.sum(deviation(improving) < deviation(current))
        shares = {"tie": len(improving) / SAMPLE, "edv": evener / max(len(improving), 1)}
        if len(improving):
            current = improving[rmse(improving).argmin()]
        log.append({"error": rmse(current), "deviation": deviation(current), **shares})
    return current, log


@pytest.mark.parametrize(("step", "stop"), [(1, "edv"), (0.5, "tie"), ("optimal", "edv")])
@pytest.mark.parametrize(("kind", "draw"), [(gs.SSHCRegressor, trees), (gs.SLMRegressor, neurons)])
def test_the_whole_run_is_the_papers(kind, draw, step, stop):
    expected, log = climb(draw, step, stop, max_iter=60)
    settings = {"max_iter": 60, "sample_size": SAMPLE, "random_state": SEED}
    estimator = kind(step=step, stop=stop, standardize=False, **settings).fit(X, y)

    assert estimator.n_iter_ == len(log) - 1 > 1
    np.testing.assert_allclose(estimator.predict(X), expected, atol=1e-9)
    for name in ("error", "deviation", "tie", "edv"):
        np.testing.assert_allclose(estimator.history_[name], [row[name] for row in log], rtol=1e-9)
    fired = log[-1][stop] < THRESHOLD
    assert estimator.stop_reason_.startswith(stop.upper() if fired else "max_iter")


@pytest.mark.parametrize("kind", [gs.SSHCRegressor, gs.SLMRegressor])
def test_the_defaults_do_not_depend_on_units(kind):
    plain = kind(random_state=0, max_iter=60).fit(X, y)
    rescaled = X * [1e6, 1e-6, 1, 3] + [0, 1, -2000, 7]
    other = kind(random_state=0, max_iter=60).fit(rescaled, 1e9 * y - 4e10)
    assert plain.score(X, y) > 0.6
    np.testing.assert_allclose((other.predict(rescaled) + 4e10) / 1e9, plain.predict(X), atol=1e-4)
