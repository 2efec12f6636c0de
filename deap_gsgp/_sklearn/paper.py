"""The paper's two climbers, SSHC and the SLM, as regressors and classifiers."""

from functools import partial
from typing import Any

from .._climb.stopping import EDV, TIE, Rule
from .._deap.operators import draw_step, is_optimal
from .._deap.samplers import first_network, first_tree, sampleNeurons, sampleTrees
from .._search.methods import Recipe
from .._search.problem import Problem
from .._search.running import OneClimb, Plan, Search
from .base import Climber, with_settings
from .tasks import Classifier, Regressor


@with_settings
class PaperClimber(Climber):
    """
    :param step: The mutation step, in standard deviations of the target (in its own units if not
        standardised; in log odds for classes), or "optimal".
    :param stop: "edv", "tie", a callable such as `Patience(20)`, a list of these, or None.
    :param threshold: The share below which "edv" and "tie" fire.
    :param standardize: Scale inputs and target. False is the paper's method exactly.
    """

    step: float | str = 0.1
    stop: Any = "edv"
    threshold: float = 0.25
    standardize: bool = True
    max_iter: int = 1000
    sample_size: int = 100

    def _check_settings(self) -> None:
        if callable(self.step):
            raise TypeError('step must be a number or "optimal"; random steps need the toolbox.')
        if not is_optimal(self.step, "step") and draw_step(self.step, "step") <= 0:
            raise ValueError(f"step must be above 0, not {self.step}.")
        if self.standardize not in (True, False):
            raise TypeError(f"standardize must be True or False, not {self.standardize!r}.")
        super()._check_settings()

    def _named_rules(self, patience: int | None) -> dict[str, Rule]:
        return {"edv": EDV(self.threshold), "tie": TIE(self.threshold)}


class TreeClimber(PaperClimber):
    def _search(self, problem: Problem, plan: Plan) -> Search:
        first = partial(first_tree, n=self.sample_size)
        sample = partial(sampleTrees, n=self.sample_size, ms=self.step)
        return OneClimb(problem, Recipe(problem.spaces, first, sample), plan)


class NeuronClimber(PaperClimber):
    def _search(self, problem: Problem, plan: Plan) -> Search:
        # On centred inputs, neurons with no bias fit only odd functions.
        options: Any = {"n": self.sample_size, "ls": self.step, "bias": problem.standardizes}
        first, sample = partial(first_network, **options), partial(sampleNeurons, **options)
        return OneClimb(problem, Recipe(problem.spaces, first, sample), plan)


class SSHCRegressor(Regressor, TreeClimber):
    """The Semantic Stochastic Hill Climber: each move adds `step * (σ(R1) − σ(R2))`."""


class SLMRegressor(Regressor, NeuronClimber):
    """The Semantic Learning Machine: each move adds a neuron `step * tanh(w · x + b)`."""


@with_settings
class SSHCClassifier(Classifier, TreeClimber):
    """The Semantic Stochastic Hill Climber on class scores, under log loss."""


@with_settings
class SLMClassifier(Classifier, NeuronClimber):
    """The Semantic Learning Machine on class scores, under log loss."""
