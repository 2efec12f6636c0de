"""`mutLocalSearch`: a mutation whose three constants are fitted (Castelli et al. 2015)."""

import numpy as np

from .._climb.randomness import Rng
from .._core.graph import apply, constant, shared
from .._core.mutations import Mutation
from .._core.primitives import ADD, MUL, Array
from .._engine.algebra import cross, times
from .individual import SemanticTree, become, memo_of
from .memos import derived_memo, fresh_memo, mutant_memo
from .operators import Generator, check_real, random_term
from .space import Space
from .variants import form_of

_NEWTON_STEPS, _HALVINGS = 8, 12
_COLLINEAR = 1e-12  # a direction that has less than this share of its energy left adds nothing
_FLAT = 1e-10  # outputs that vary by less than this share of their size only show their rounding


def mutLocalSearch(
    individual: SemanticTree,
    space: Space,
    bounded: bool = True,
    expr: Generator | None = None,
    max_depth: int = 6,
    leaf_probability: float | None = 0.5,
    rng: Rng = None,
    variant: str | None = None,
) -> tuple[SemanticTree]:
    """Turn T into `a + b * T + c * (σ(R1) − σ(R2))`, in place, by least squares.

    Under another loss, a, b and c lower that loss. The options are those of `mutGeometric`.
    """
    memo, form = memo_of(individual, space), form_of(variant, bounded)
    check_real(space, "mutLocalSearch")
    if form.multiplies:
        raise ValueError(f"mutLocalSearch adds its change, so it takes no variant {variant!r}.")
    term = random_term(space, form, expr, max_depth, leaf_probability, rng)
    change = fresh_memo(space, term)
    a, b, c = _fitted(space, memo.semantics, change.semantics, form.negligible)
    # Outputs that are not finite would survive a factor of 0.
    node = apply(ADD, a, apply(MUL, b, shared(individual._root))) if b else constant(a)
    memo = derived_memo(space, node, [memo] if b else [])
    if np.isfinite(change.semantics).all():
        node, memo = (mutation := Mutation(c, term)).on(node), mutant_memo(memo, mutation, change)
    become(individual, node, memo)
    return (individual,)


@np.errstate(all="ignore")
def _fitted(space: Space, outputs: Array, change: Array, negligible: float) -> list[float]:
    """By Newton's method from T itself. Under squared error its first step is exact."""
    loss, target = space._loss, space.target
    weights = np.ones(space.n_rows) if space.weights is None else space.weights
    given = np.array([np.ones(space.n_rows), outputs, change])
    given[~np.isfinite(given).all(axis=1)] = 0.0
    sizes = np.abs(given).max(axis=1) + 1e-300
    means = np.average(given / sizes[:, None], axis=1, weights=weights) * sizes
    means[0] = 0.0
    ranges = np.abs(given - means[:, None]).max(axis=1)
    ranges[ranges <= np.maximum(_FLAT * sizes, [0.0, 0.0, negligible])] = np.inf
    basis = (given - means[:, None]) / ranges[:, None]

    def error(steps: Array) -> float:
        return float(np.average(loss.deviances(target, scores(steps)), weights=weights))

    def scores(steps: Array) -> Array:
        return np.einsum("k,kn->n", steps, basis)

    # A wild T would leave its rounding in the residuals, so the best constant may start instead.
    own = np.array([means[1], ranges[1] if ranges[1] < np.inf else 0.0, 0.0])
    level = np.nan_to_num([loss.best_constants(target, space.weights)[0], 0, 0], posinf=0, neginf=0)
    steps = own if error(own) < error(level) else level
    for _ in range(1 if loss.name == "squared_error" else _NEWTON_STEPS):
        slopes, curvatures = loss.derivatives(target, scores(steps))
        gram = cross(basis * (weights * curvatures), basis)
        move = np.linalg.lstsq(gram, times(basis, weights * slopes), _COLLINEAR)[0]
        before, trials = error(steps), (steps + move / 2**k for k in range(_HALVINGS))
        steps = next((trial for trial in trials if error(trial) <= before), steps)
    a, b, c = (steps / ranges).tolist()
    return [a - b * means.item(1) - c * means.item(2), b, c]
