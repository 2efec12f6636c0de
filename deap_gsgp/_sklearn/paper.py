"""The paper's two climbers, SSHC and the SLM, as regressors and classifiers."""

from dataclasses import dataclass
from typing import Any

from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Stream
from .._climb.stopping import EDV, TIE, Rule
from .._deap.individual import SemanticTree
from .._deap.operators import draw_step, is_optimal
from .._deap.samplers import first_network, first_tree, sampleNeurons, sampleTrees
from .._deap.space import Space
from .._search.methods import Recipe
from .._search.problem import Problem
from .base import Climber
from .tasks import Classifier, Regressor


@dataclass(frozen=True)
class TreeRecipe:
    sample_size: int
    step: float | str

    def first(self, space: Space, rng: Stream, notes: dict[str, Any]) -> SemanticTree:
        return first_tree(self.sample_size, space, rng)

    def sample(
        self, individual: SemanticTree, space: Space, rng: Stream, notes: dict[str, Any]
    ) -> Neighborhood:
        return sampleTrees(individual, self.sample_size, space, self.step, rng=rng)


@dataclass(frozen=True)
class NeuronRecipe:
    sample_size: int
    step: float | str
    bias: bool

    def first(self, space: Space, rng: Stream, notes: dict[str, Any]) -> SemanticTree:
        return first_network(self.sample_size, space, self.step, self.bias, rng)

    def sample(
        self, individual: SemanticTree, space: Space, rng: Stream, notes: dict[str, Any]
    ) -> Neighborhood:
        return sampleNeurons(individual, self.sample_size, space, self.step, self.bias, rng)


class PaperClimber(Climber):
    def __init__(
        self,
        *,
        step: float | str = 0.1,
        stop: Any = "edv",
        threshold: float = 0.25,
        standardize: bool = True,
        max_iter: int = 1000,
        sample_size: int = 100,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """
        :param step: The mutation step, in standard deviations of the target (in its own units if
            not standardised; in log odds for classes), or "optimal".
        :param stop: "edv", "tie", a callable such as `Patience(20)`, a list of these, or None.
        :param threshold: The share below which "edv" and "tie" fire.
        :param standardize: Scale inputs and target. False is the paper's method exactly.
        :param max_iter: The most generations; under `warm_start`, in all.
        :param sample_size: The neighbours sampled in each generation.
        :param max_time: The most seconds for a call of `fit`, checked after each generation.
        :param warm_start: Go on from the fitted model, on the same data.
        :param n_jobs: Threads for large tables. The model does not depend on it.
        :param verbose: Show a progress bar on standard error.
        """
        self.step = step
        self.stop = stop
        self.threshold = threshold
        self.standardize = standardize
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _standardizes(self) -> bool:
        return bool(self.standardize)

    def _check_settings(self) -> None:
        if callable(self.step):
            raise TypeError('step must be a number or "optimal"; random steps need the toolbox.')
        if not is_optimal(self.step, "step") and draw_step(self.step, "step") <= 0:
            raise ValueError(f"step must be above 0, not {self.step}.")
        if self.standardize not in (True, False):
            raise TypeError(f"standardize must be True or False, not {self.standardize!r}.")
        super()._check_settings()

    def _check_loaded(self) -> None:
        state = self._state
        notes = [state.notes, *state.climbs[0].notes.values()]
        if len(state.climbs) > 1 or state.formulas or any(notes):
            raise ValueError("it has climbs, formulas or notes that this estimator never makes")

    def _named_rules(self) -> dict[str, Rule]:
        return {"edv": EDV(self.threshold), "tie": TIE(self.threshold)}


class PaperClassifier(Classifier, PaperClimber):
    def __init__(
        self,
        *,
        step: float | str = 0.1,
        stop: Any = "edv",
        threshold: float = 0.25,
        standardize: bool = True,
        class_weight: Any = None,
        max_iter: int = 1000,
        sample_size: int = 100,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """The settings are the regressor's, and `class_weight`: None, "balanced" or a dict."""
        super().__init__(
            step=step,
            stop=stop,
            threshold=threshold,
            standardize=standardize,
            max_iter=max_iter,
            sample_size=sample_size,
            max_time=max_time,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight


class TreeClimber(PaperClimber):
    def _recipes(self, problem: Problem) -> list[Recipe]:
        return [TreeRecipe(self.sample_size, self.step)]


class NeuronClimber(PaperClimber):
    def _recipes(self, problem: Problem) -> list[Recipe]:
        # On centred inputs, neurons with no bias fit only odd functions.
        return [NeuronRecipe(self.sample_size, self.step, bias=self._standardizes)]


class SSHCRegressor(Regressor, TreeClimber):
    """The Semantic Stochastic Hill Climber: each move adds `step * (σ(R1) − σ(R2))`."""


class SLMRegressor(Regressor, NeuronClimber):
    """The Semantic Learning Machine: each move adds a neuron `step * tanh(w · x + b)`."""


class SSHCClassifier(PaperClassifier, TreeClimber):
    """The Semantic Stochastic Hill Climber on class scores, under log loss."""


class SLMClassifier(PaperClassifier, NeuronClimber):
    """The Semantic Learning Machine on class scores, under log loss."""
