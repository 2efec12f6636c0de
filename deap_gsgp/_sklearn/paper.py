"""The paper's two climbers, SSHC and the SLM, as regressors and classifiers."""

from functools import partial
from typing import Any

from .._climb.stopping import EDV, TIE, Rule, SignalRatio
from .._data.training import TrainingData
from .._gsgp.methods import Recipe, method_of
from .._gsgp.operators import draw_step, is_optimal
from .._gsgp.samplers import check_layers, first_network, first_tree, sampleNeurons, sampleTrees
from .._gsgp.spaces import table_spaces
from .._search.running import OneClimb, Plan, Search
from .base import Climber, with_settings
from .tasks import Classifier, Regressor


@with_settings
class PaperMethod(Climber):
    """
    :param stop: "edv", "tie", "signal", a callable such as `Patience(20)`, a list, or None.
    :param threshold: The share below which "edv" and "tie" fire.
    :param standardize: Scale inputs and target. False is the published method exactly.
    :param prune: End the fit with `prune`, which keeps the terms that pay and refits their steps.
    """

    stop: Any = "edv"
    threshold: float = 0.25
    standardize: bool = True
    prune: bool = False
    max_iter: int = 1000

    def _check_settings(self) -> None:
        for name in ("standardize", "prune"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        super()._check_settings()

    def _named_rules(self, patience: int | None) -> dict[str, Rule]:
        return {"edv": EDV(self.threshold), "tie": TIE(self.threshold), "signal": SignalRatio()}


@with_settings
class PaperClimber(PaperMethod):
    """
    :param step: The mutation step, in standard deviations of the target (in its own units if not
        standardised; in log odds for classes), or "optimal".
    :param sample_size: The neighbours sampled in each generation.
    """

    step: float | str = 0.1
    sample_size: int = 100

    def _check_settings(self) -> None:
        if callable(self.step):
            raise TypeError('step must be a number or "optimal"; random steps need the toolbox.')
        if not is_optimal(self.step, "step") and draw_step(self.step, "step") <= 0:
            raise ValueError(f"step must be above 0, not {self.step}.")
        super()._check_settings()

    def _recipe(self, data: TrainingData) -> Recipe:
        raise NotImplementedError

    def _search(self, data: TrainingData, plan: Plan) -> Search:
        return OneClimb(data, partial(method_of, self._recipe(data)), plan, self.prune)


class TreeClimber(PaperClimber):
    def _recipe(self, data: TrainingData) -> Recipe:
        first = partial(first_tree, n=self.sample_size)
        return Recipe(
            table_spaces(data), first, partial(sampleTrees, n=self.sample_size, ms=self.step)
        )


@with_settings
class NeuronClimber(PaperClimber):
    """:param hidden_layers: Each move adds a neuron to every one of these."""

    hidden_layers: int = 1

    def _check_settings(self) -> None:
        check_layers(self.hidden_layers)
        super()._check_settings()

    def _recipe(self, data: TrainingData) -> Recipe:
        # On centred inputs, neurons with no bias fit only odd functions.
        options: Any = {"n": self.sample_size, "ls": self.step, "bias": data.standardizes}
        options["hidden_layers"] = self.hidden_layers
        first, sample = partial(first_network, **options), partial(sampleNeurons, **options)
        return Recipe(table_spaces(data), first, sample)


class SSHCRegressor(Regressor, TreeClimber):
    """The Semantic Stochastic Hill Climber: each move adds `step * (σ(R1) − σ(R2))`."""


@with_settings
class SLMRegressor(Regressor, NeuronClimber):
    """The Semantic Learning Machine: each move adds a neuron `step * tanh(w · x + b)`."""


@with_settings
class SSHCClassifier(Classifier, TreeClimber):
    """The Semantic Stochastic Hill Climber on class scores, under log loss."""


@with_settings
class SLMClassifier(Classifier, NeuronClimber):
    """The Semantic Learning Machine on class scores, under log loss."""
