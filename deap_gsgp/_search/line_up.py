"""Which climbs the default search runs on a table, and their votes in the average."""

from collections.abc import Sequence, Set

from .._core.primitives import MAX, MIN, TANH
from .._data.training import Problem
from .._select.ensemble import Role
from .._settings import Settings
from .smooth.warps import has_outlier


def _count_climbs(problem: Problem, n_rows: int, settings: Settings) -> tuple[int, int]:
    """How many smooth climbs so many rows are worth, and how many a wide table."""
    n_formulas, n_inputs = len(problem.frame.offsets), len(problem.frame.features)
    budget = settings.row_budget if problem.loss.has_dispersion else settings.label_budget
    fewest = (
        settings.fewest_climbs - (n_rows > settings.ample_rows)
        if n_formulas <= settings.many_formulas
        else 1
    )
    usual = max(fewest, min(settings.most_climbs, budget // (n_rows * n_formulas)))
    wide = min(settings.wide_climbs // n_formulas, settings.wide_budget // n_inputs)
    return usual, wide if n_rows < settings.wide_rows * n_inputs else 0


def is_wide(problem: Problem, n_rows: int, settings: Settings) -> bool:
    usual, wide = _count_climbs(problem, n_rows, settings)
    return wide > usual


def line_up(problem: Problem, n_rows: int, functions: Set[int], settings: Settings) -> list[Role]:
    """The first climbs are those that do most good under a time limit."""
    n_formulas, is_large = len(problem.frame.offsets), n_rows > settings.climb_rows
    is_crowded = n_formulas > settings.many_formulas and n_rows * n_formulas > settings.most_scores
    patches: list[Role] = ["patches"] * (settings.patches.climbs - is_crowded)
    if problem.trends:  # only patches can keep to them
        if not {MIN, MAX} <= functions:
            raise ValueError(
                'monotonic_cst needs "min" and "max" among the functions, or max_length.'
            )
        return patches * 2
    if not {MIN, MAX} <= functions or n_rows < settings.wide_rows * len(problem.frame.columns):
        patches = []
    if patches and is_crowded:
        return [*patches, "ridge"]
    # Climbs on a wide table differ enough by their rows.
    is_soft = TANH in functions and not is_wide(problem, n_rows, settings)
    inputs = problem.table.inputs.columns[:, :: 1 + problem.rows.size // settings.climb_rows]
    second: Role = "softened" if is_soft and any(has_outlier(x, None) for x in inputs) else "terms"
    count = max(_count_climbs(problem, n_rows, settings))
    smooth: list[Role] = [second if place % 2 else "terms" for place in range(count)]
    # Tables of labels' effects do what a ridge regression on so many inputs would, and sooner.
    is_slow = patches and is_large and len(problem.frame.features) > settings.ridge_inputs
    ridge: list[Role] = [] if is_slow else ["ridge"]
    leaders = [*patches[:1], smooth[0]] if is_large else [smooth[0], *patches[:1]]
    return [*leaders, *smooth[1:], *patches[1:], "polynomial", *ridge]


def votes_of(roles: Sequence[Role], width: float, settings: Settings) -> list[float]:
    """`width` is the count of inputs for each observation."""
    n_smooth = max(sum(role not in ("ridge", "patches") for role in roles), 1)
    ridge = settings.ridge_votes * (1 + min(width, settings.widest)) * n_smooth
    return [{"ridge": ridge, "patches": settings.patches.votes}.get(role, 1.0) for role in roles]
