"""`SemanticSpace`: a user's table and primitive set, checked and bound to each other."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp

from .._core.checks import unknown_name
from .._core.primitives import PRIMITIVES, Array
from .._data.arrays import check_aligned, copy_inputs, copy_vector, copy_weights
from .._data.losses import LOG_LOSS, REGRESSION_LOSSES, Loss, SquaredError, regression_loss
from .._engine.threads import check_n_jobs
from .fitness import ZERO_ONE_LOSS
from .inputs import arranged, check_truths, encoded, labels_of, misplaced
from .language import Language, language_of, language_on
from .space import Space
from .vocabulary import BOOLEAN, REAL


class SemanticSpace(Space):
    """The training data of a run, checked and copied once.

    :param pset: The primitive set, with one argument for each column of `X`. Its domain says
        whether `X` and `y` hold numbers, truth values or labels.
    :param sample_weight: Counts as repeated rows. Rows of weight zero are dropped.
    :param holdout: `(X, y)` that are only watched: the logbook gets their `holdout_error`.
    :param n_jobs: Threads for large tables. The result does not depend on it.
    :param loss: "log_loss" for two classes, or any loss of `SemanticRegressor`, with its
        `quantile` or `power`. An individual's outputs are then scores: the log odds of
        `classes[1]`, or under "poisson", "gamma" and "tweedie" the logarithm of the mean.
    """

    #: Under "log_loss" and for rules, the labels of y in sorted order.
    classes: Any = None

    def __init__(
        self,
        pset: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        holdout: tuple[Any, Any] | None = None,
        n_jobs: int | None = None,
        loss: str | None = None,
        quantile: float | None = None,
        power: float | None = None,
    ) -> None:
        self._language = language = language_on(pset, X, y)
        check_n_jobs(n_jobs)
        check_aligned(X, y=y, sample_weight=sample_weight)
        self._loss = _named_loss(loss, {"quantile": quantile, "power": power}, language.domain)
        X = arranged(X, pset.arguments)
        self.pset, self.names = pset, labels_of(X)
        self._check_binding(pset.arguments)
        if labels := language.vocabulary.labels:
            self.codes = labels.learn(X, y)
            self.classes = labels.decoded(np.array(self.codes[-1]))
        matrix = encoded(X, language.vocabulary, "X", "the primitive set has")
        target, weights = (
            self._target(y, len(matrix), "y"),
            copy_weights(sample_weight, len(matrix)),
        )
        if weights is not None and not weights.all():
            self.kept = weights > 0
            target, weights = target[self.kept], weights[self.kept]
        self._loss.check(target)
        watched = None if holdout is None else self._watch(holdout, language, n_jobs)
        inputs = copy_inputs(matrix, None if self.kept is None else self.kept.nonzero()[0], n_jobs)
        super().__init__(language, inputs, target, weights, watched, n_jobs, self._loss)

    def _check_binding(self, arguments: list[str]) -> None:
        if name := misplaced(self.names or (), arguments):
            raise ValueError(
                f"{name!r} names a column of X and an argument of the primitive set in another "
                "place. Name every argument as its column before you make the space."
            )

    def _target(self, y: Any, n_rows: int, what: str) -> Array:
        vocabulary = self._language.vocabulary
        if vocabulary.labels:
            return copy_vector(vocabulary.labels.encoded_target(y, what), n_rows, what)
        if self._loss is not LOG_LOSS:
            target = copy_vector(y, n_rows, what)
            return check_truths(target, what) if vocabulary.domain == BOOLEAN else target
        from .._data.targets import two_classes  # pandas is slow to import

        self.classes, is_second = two_classes(y, self.classes, what)
        return copy_vector(is_second, n_rows, what)

    def _watch(self, holdout: Any, language: Language, n_jobs: int | None) -> Space:
        if not isinstance(holdout, tuple | list) or len(holdout) != 2:
            raise TypeError("holdout must be a pair (X, y).")
        check_aligned(holdout[0], y=holdout[1])
        X = arranged(holdout[0], language.vocabulary.arguments, self.names, "The holdout's X")
        matrix = encoded(X, language.vocabulary, "The holdout's X")
        inputs = copy_inputs(matrix, what="the holdout's X")
        target = self._target(holdout[1], inputs.columns.shape[1], "The holdout's y")
        self._loss.check(np.append(target, 1.0))  # a few rows may well hold no event
        return Space(language, inputs, target, n_jobs=n_jobs, loss=self._loss)

    @cached_property
    def fingerprint(self) -> str:
        loss, data = self._loss, super().fingerprint
        return data if isinstance(loss, SquaredError) else f"{data} {loss.name} {loss.level}"

    @property
    def language(self) -> Language:
        """That of the set as it is now."""
        if not self._language.describes(self.pset):
            self._check_binding(self.pset.arguments)
            language = language_of(self.pset)
            if (language.domain, language.is_packed) != (self.domain, self._language.is_packed):
                raise ValueError("The primitive set has changed its kind: make a new space.")
            self._language = language
        return self._language

    @property
    def compile_pset(self) -> Any:
        """A copy of the set in which `from_string` also finds what the operators add, such as σ."""
        extended, language = copy.copy(self.pset), self.language
        kind, spell = self.pset.ret, language.vocabulary.spell
        names = {spell(op): PRIMITIVES[op].arity for op in language.built_in}
        ours = {name: gp.Primitive(name, [kind] * count, kind) for name, count in names.items()}
        extended.mapping = ours | self.pset.mapping
        extended.context = language.forms() | self.pset.context
        return extended

    def __repr__(self) -> str:
        return f"<SemanticSpace of {self.n_rows} rows and {self.n_inputs} inputs>"


def _named_loss(name: Any, settings: dict[str, Any], domain: str) -> Loss:
    if domain != REAL:
        if given := [key for key, x in {"loss": name, **settings}.items() if x is not None]:
            raise ValueError(
                f"{given[0]} is for real outputs. In the {domain!r} domain the loss is the share "
                "of wrong rows."
            )
        return ZERO_ONE_LOSS
    names = [*REGRESSION_LOSSES, LOG_LOSS.name]
    if name is not None and (not isinstance(name, str) or name not in names):
        raise unknown_name("loss", name, names)
    if name != LOG_LOSS.name:
        return regression_loss(name, settings)
    if given := [key for key, level in settings.items() if level is not None]:
        raise ValueError(f'{given[0]} is for a regression, but the loss is "{name}".')
    return LOG_LOSS
