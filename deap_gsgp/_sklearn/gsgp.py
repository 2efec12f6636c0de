"""A population under geometric semantic operators, as a regressor."""

from functools import partial
from typing import Any

from .._core.checks import check_count, check_number, check_sample_size
from .._data.training import TrainingData
from .._engine.growth import Shape
from .._gsgp.population.evolution import Breeding, Evolution
from .._gsgp.spaces import table_spaces
from .._gsgp.variants import form_of
from .._search.running import OneClimb, Plan, Search
from .base import with_settings
from .paper import PaperMethod
from .tasks import Regressor

_MORAGLIO_CROSSOVER = 0.3


@with_settings
class GSGPRegressor(Regressor, PaperMethod):
    """SLIM, or Moraglio's GSGP: `eaSemantic` with tournaments, a whole generation at a time.

    :param variant: "SLIM+SIG2", "SLIM+SIG1" or "SLIM+ABS", or one of these with `*`, as in
        `mutGeometric`. None is Moraglio's GSGP, which crosses and never deflates.
    :param population_size: The individuals in each generation.
    :param p_inflate: The share of a SLIM variant's mutations that add a term; the rest remove one.
    :param p_crossover: The share of children that are crossovers, and not mutants. By default 0
        for a SLIM variant, and 0.3 for None.
    :param step: The mutation step, a range `(low, high)` from which each is drawn, or "optimal".
    :param tournament_size: The individuals that compete to be each parent.
    :param elitism: The best individuals that go on unchanged.
    :param max_depth: Of the random trees, whose root has the depth 0.
    :param leaf_probability: That a node of a random tree is a leaf. None is Koza's rule.
    """

    variant: str | None = "SLIM+SIG2"
    population_size: int = 100
    p_inflate: float = 0.3
    p_crossover: float | None = None
    step: Any = (0.0, 1.0)
    tournament_size: int = 2
    elitism: int = 1
    max_depth: int = 6
    leaf_probability: float | None = None
    stop: Any = None
    _sample_setting = "population_size"

    @property
    def _multiplies(self) -> bool:
        return form_of(self.variant).multiplies

    @property
    def _centres(self) -> bool:
        """An ABS change is the same for R and −R, so it cannot follow a trend through 0."""
        return not (self.standardize and form_of(self.variant).is_even)

    def _check_settings(self) -> None:
        super()._check_settings()
        self._breeding()

    def _breeding(self) -> Breeding:
        size, is_slim = self._sample_size, self.variant is not None
        if check_count("elitism", self.elitism, 0) >= size:
            raise ValueError(
                f"elitism={self.elitism} leaves no room for children in a population of {size}."
            )
        p_inflate = check_number("p_inflate", self.p_inflate, 0, 1)
        usual = 0.0 if is_slim else _MORAGLIO_CROSSOVER
        p_crossover = usual if self.p_crossover is None else self.p_crossover
        return Breeding(
            size=size,
            elitism=self.elitism,
            tournament_size=check_sample_size("tournament_size", self.tournament_size),
            form=form_of(self.variant),
            p_crossover=check_number("p_crossover", p_crossover, 0, 1),
            p_inflate=p_inflate if is_slim else 1.0,
            steps=self._steps(),
            shape=Shape(self.max_depth, self.max_depth, self.leaf_probability),
            starts_level=self.standardize,
        )

    def _steps(self) -> tuple[float, float] | None:
        if isinstance(self.step, str) and self.step == "optimal":
            return None
        ends = self.step if isinstance(self.step, tuple | list) else (self.step, self.step)
        if len(ends) != 2 or isinstance(self.step, str) or callable(self.step):
            raise TypeError(
                f'step must be a number, a range (low, high) or "optimal", not {self.step!r}.'
            )
        low = check_number("step", ends[0], 0)
        if check_number("The high end of step", ends[1], low) == 0:
            raise ValueError(f"step must be above 0, not {self.step}.")
        return low, float(ends[1])

    def _search(self, data: TrainingData, plan: Plan) -> Search:
        method = partial(Evolution, table_spaces(data)[0], self._breeding())
        return OneClimb(data, method, plan, self.prune)
