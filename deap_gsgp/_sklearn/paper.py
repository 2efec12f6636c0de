"""The paper's two climbers, SSHC and the SLM, as regressors and classifiers."""

from typing import Any

from .._climb.stopping import EDV, TIE, Rule
from .._deap.operators import draw_step, is_optimal
from .._search.problem import Problem, Training
from .._search.recipes import NeuronRecipe, TreeRecipe
from .._search.running import Plan, Search
from .base import Climber
from .tasks import Classifier, Regressor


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
    def _search(self, training: Training, plan: Plan) -> Search:
        problem = Problem(training, self.n_jobs)
        return Search(problem, [TreeRecipe(problem.spaces, self.sample_size, self.step)], plan)


class NeuronClimber(PaperClimber):
    def _search(self, training: Training, plan: Plan) -> Search:
        problem = Problem(training, self.n_jobs)
        # On centred inputs, neurons with no bias fit only odd functions.
        recipe = NeuronRecipe(problem.spaces, self.sample_size, self.step, self._standardizes)
        return Search(problem, [recipe], plan)


class SSHCRegressor(Regressor, TreeClimber):
    """The Semantic Stochastic Hill Climber: each move adds `step * (σ(R1) − σ(R2))`."""


class SLMRegressor(Regressor, NeuronClimber):
    """The Semantic Learning Machine: each move adds a neuron `step * tanh(w · x + b)`."""


class SSHCClassifier(PaperClassifier, TreeClimber):
    """The Semantic Stochastic Hill Climber on class scores, under log loss."""


class SLMClassifier(PaperClassifier, NeuronClimber):
    """The Semantic Learning Machine on class scores, under log loss."""
