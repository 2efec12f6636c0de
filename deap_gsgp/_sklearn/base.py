"""What every estimator shares: checking its input, running a search, and holding the result."""

import copy
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from inspect import cleandoc
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from .._climb.randomness import draw_seed
from .._climb.stopping import Criterion, Rule, as_rules, check_rules
from .._core.checks import check_count, check_number, check_sample_size, unknown_name
from .._core.columns import Column, only
from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._data.arrays import as_matrix, column_names
from .._data.encoding import encode, unfilled
from .._data.frames import as_pandas, check_labels
from .._data.partitions import heading, in_memory, is_dask, map_lazily, paired, read_partitions
from .._data.source import read_source
from .._data.targets import Amounts, Task
from .._data.training import TrainingData
from .._data.weighing import weigh_by_sigma
from .._engine.evaluation import evaluate
from .._engine.threads import check_n_jobs, one_blas_thread
from .._model.model import Model
from .._search.fingerprint import SAMPLED, UNCENTRED
from .._search.running import Plan, Search
from .._select.state import FitState
from .._select.trimming import needs_no_others, trimmed

Kind = TypeVar("Kind")


@dataclass_transform(kw_only_default=True)
def with_settings(kind: type[Kind]) -> type[Kind]:
    """Make a constructor from the class's fields and its bases', and join their descriptions."""
    kind = dataclass(kw_only=True, eq=False, repr=False)(kind)
    docs = (cleandoc(base.__doc__ or "").partition(":param") for base in kind.__mro__)
    kind.__init__.__doc__ = "\n".join(mark + rest for _, mark, rest in docs if mark)
    return kind


@with_settings
class Climber(BaseEstimator):
    """A method supplies `_search` and `_named_rules`; a task `_task`.

    :param max_iter: The most generations of a climb; under `warm_start`, in all.
    :param max_time: The most seconds for a call of `fit`, checked after each generation.
    :param warm_start: Go on from the fitted model, on the same data.
    :param n_jobs: Threads for large tables and for several climbs. The model is the same for any.
    :param verbose: Show a progress bar on standard error.
    """

    if TYPE_CHECKING:  # each method has its own defaults for these
        stop: Any
        max_iter: int
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False
    _sample_setting: ClassVar[str] = "sample_size"
    #: Whether the search holds only samples of many rows.
    _samples: ClassVar[bool] = False

    @property
    def _sample_size(self) -> int:
        """The models that a generation scores."""
        return getattr(self, self._sample_setting)

    @property
    def _multiplies(self) -> bool:
        """Whether the model is a product, which needs a target that stays above 0."""
        return False

    @property
    def _centres(self) -> bool:
        """Whether scaled inputs have the mean 0. A warm start keeps the scaling that it had."""
        return True

    def _search(self, data: TrainingData, plan: Plan) -> Search:
        raise NotImplementedError

    def _named_rules(self, patience: int | None) -> dict[str, Rule]:
        """The rules that `stop` may name, for a climb with that `Search.patience`."""
        raise NotImplementedError

    def _task(self) -> Task:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, callback: Any = None) -> Self:
        """Fit on an array of numbers, or on a DataFrame that may have NaNs, labels and dates.

        It may be one of pandas, polars, pyarrow or Dask.

        :param sample_weight: Counts as repeated rows. Rows of weight zero are dropped.
        :param callback: A callable or a list of them, such as a `Checkpoint`. Each gets every
            generation's `Neighborhood`, and ends the fit by returning true.

        An interrupted fit leaves the earlier model, or else the best so far if it beats a constant.
        """
        return self._fit(X, y, sample_weight, callback)

    def _fit(
        self, X: Any, y: Any, weights: Any, callback: Any, sigma: Any = None, groups: Any = None
    ) -> Self:
        started, unit = time.time(), None
        self._check_settings()
        callbacks = as_rules(callback, "callback")
        earlier = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        X, y, weights, sigma, groups = paired(
            X, y=y, sample_weight=weights, sigma=sigma, groups=groups
        )
        X = X if is_dask(X) and self._samples else as_pandas(in_memory(X))
        if sigma is not None and isinstance(task := self._task(), Amounts):
            weights, unit = weigh_by_sigma(sigma, weights, X, task.loss)
        data = self._training_data(X, y, weights, earlier, groups)
        data.sigma_unit = unit
        limits = self.max_iter, self._sample_size, self.max_time, self.n_jobs
        seed = earlier.seed if earlier else self._seed()
        with one_blas_thread():
            search = self._search(data, Plan(*limits, seed, started, earlier))
        before = dict(self.__dict__)
        try:
            rules = self._own_rules(search)
            self._hold(search.state, column_names(X) is not None)  # for callbacks to see
            with one_blas_thread():
                with _progress_bar(self.verbose, type(self).__name__, self.max_iter) as bar:
                    search.run(rules, bar + callbacks, self)
                self._conclude(search)
        except BaseException as error:
            # The earlier model is back in one step, before a second Ctrl-C can come.
            unfinished, self.__dict__ = self.__dict__, before
            may_replace = search.plan.earlier or not self.__sklearn_is_fitted__()
            with suppress(Exception):
                # A ValueError says that there is no such model as was asked for.
                if may_replace and not isinstance(error, ValueError) and search.salvage():
                    self.__dict__ = unfinished
            raise
        return self

    def _hold(self, state: FitState, has_names: bool) -> None:
        """Become the estimator of that fit. scikit-learn takes only text for names."""
        names = np.array([column.name for column in state.frame.columns], object)
        self._state, self.n_features_in_, self.feature_names_in_ = state, len(names), names
        if not has_names:
            del self.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _conclude(self, search: Search) -> None:
        """Whatever else needs the rows once the search has ended."""

    def _check_settings(self) -> None:
        check_count("max_iter", self.max_iter, 0)
        check_sample_size(self._sample_setting, self._sample_size)
        check_n_jobs(self.n_jobs)
        if self.max_time is not None:
            check_number("max_time", self.max_time, 0)
        check_rules(self._rules(), False, getattr(self, "step", None))

    def _rules(self, patience: int | None = None) -> list[Rule]:
        named = self._named_rules(patience)

        def resolve(rule: Any) -> Any:
            if isinstance(rule, str) and rule.lower() not in named:
                raise unknown_name("stopping rule", rule, named)
            return named[rule.lower()] if isinstance(rule, str) else rule

        given = self.stop if isinstance(self.stop, list | tuple) else [self.stop]
        return as_rules([resolve(rule) for rule in given if rule is not None], "stop")

    def _own_rules(self, search: Search) -> list[list[Rule]]:
        """A copy of the rules for each climb; a warm start goes on with a user's stateful ones."""
        given, copies = getattr(self, "_copied_rules", ([], []))
        rules, state, n_climbs = self._rules(), search.state, len(search.state.climbs)
        theirs = [rule for rule in rules if not isinstance(rule, Criterion)]
        unchanged = list(map(id, theirs)) == list(map(id, given)) and len(copies) == n_climbs
        if not (state.members and unchanged):
            copies = [copy.deepcopy(theirs) for _ in range(n_climbs)]
        # Ours keep no state, and are made anew because settings such as `threshold` may change.
        self._copied_rules: Any = theirs, copies
        each = (self._rules(search.patience(place)) for place in range(n_climbs))
        ours = ([rule for rule in rules if isinstance(rule, Criterion)] for rules in each)
        return [first + own for first, own in zip(ours, copies, strict=True)]

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, earlier: FitState | None, groups: Any = None
    ) -> TrainingData:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        given = X, y, sample_weight, groups, self._task(), earlier.frame.columns if earlier else ()
        return TrainingData(
            read_partitions(*given) if is_dask(X) else read_source(*given, self.n_jobs),
            self.n_jobs,
            samples=self._samples,
            standardizes=bool(getattr(self, "standardize", True)),
            centres=not earlier.fingerprint.startswith(UNCENTRED) if earlier else self._centres,
            is_product=self._multiplies,
            # A fit from a file of format 1 scaled its inputs by all the rows, however many.
            scales_by_all=earlier is not None and not earlier.fingerprint.startswith(SAMPLED),
        )

    def _seed(self) -> int:
        if self.random_state is None:
            return secrets.randbits(63)
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            return draw_seed(self.random_state)
        if not isinstance(self.random_state, Integral):
            raise TypeError(
                "random_state must be None, a whole number or a NumPy generator, "
                f"not {self.random_state!r}."
            )
        return check_count("random_state", self.random_state, 0)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    @property
    def _fitted(self) -> FitState:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._state

    @property
    def model_(self) -> Model:
        """The formula over the raw columns; `size` counts its tree nodes."""
        return self._fitted.model

    @property
    def n_iter_(self) -> int:
        """The generations run, not counting generation 0."""
        return self._fitted.gen

    @property
    def stop_reason_(self) -> str:
        """The name of what ended the fit, a colon, and why."""
        return self._fitted.stop_reason

    @property
    def history_(self) -> pd.DataFrame:
        """For each generation: `gen`, `nevals`, `error`, `deviation`, `tie` and `edv`.

        `GSGPRegressor` adds the `size` of its best individual.
        """
        return self._fitted.history

    def sympy(self) -> Any:
        """The simplified formula that `predict` computes; for a classifier, each class's score."""
        from .._export.formula import simplify  # sympy is slow to import

        return simplify(self.model_)

    def text(self, target: str = "y") -> str:
        """The formula as an equation to read, with labels by name; for classes, one for each."""
        from .._export.equations import write_equations

        return "\n".join(write_equations(self.sympy(), self.model_, target))

    def latex(self) -> Any:
        """The formula as LaTeX."""
        from .._export.latex import to_latex

        return to_latex(self.model_)

    def _beside(self, X: Any, y: Any, sample_weight: Any) -> list[Any]:
        """y, the predictions and the weights, in memory."""
        X, y, weights = paired(X, y=y, sample_weight=sample_weight)
        return [as_pandas(in_memory(each)) for each in (y, self.predict(X), weights)]

    def _check_columns(self, X: Any, columns: Sequence[Column]) -> None:
        is_frame = isinstance(X, pd.DataFrame)
        if is_frame:
            check_labels(X, columns)
        elif hasattr(X, "toarray") or np.asarray(X, getattr(X, "dtype", object)).ndim != 2:
            as_matrix(X)  # it names the fault better than scikit-learn does
        if not (is_frame and columns[0].is_named):
            validate_data(self, X, skip_check_array=True, reset=False)

    def _columns(self, X: Any, columns: Sequence[Column] = (), out: Array | None = None) -> Array:
        """X as the model's columns read it, or as those given do."""
        X, columns = as_pandas(in_memory(X)), columns or self.model_.columns
        self._check_columns(X, columns)
        encoded = encode(X, columns, out)
        for name, is_missing in unfilled(encoded, columns).items():
            raise ValueError(f"Column {name!r} holds NaN in row {is_missing.argmax()}.")
        return encoded

    def _rows(self, X: Any, out: Array | None = None) -> Array:
        """X encoded, if the model has a value for each row."""
        return self._columns(X, out=out)

    def _outputs(self, X: Any) -> Array:
        columns = self._rows(X)
        return self._finite(evaluate(self.model_.outputs_for(columns), columns, self.n_jobs))

    def _finished(self, X: Any, finish: Callable[[Array], Any]) -> Any:
        """What `finish` makes of the outputs; for a Dask table, as an array yet to be computed."""
        if not is_dask(X):
            return finish(self._outputs(X))
        like = finish(np.empty((len(self.model_.outputs), 0)))
        return self._by_partition(X, lambda alone, part: finish(alone._outputs(part)), like)

    def _alone(self, X: Any) -> Self:
        """A small copy for the partitions of a Dask table, whose columns it checks."""
        alone = copy.copy(self)
        self._check_columns(heading(X), self.model_.columns)
        alone._state = self._fitted.model_alone()
        return alone

    def _by_partition(self, X: Any, work: Callable[[Any, Any], Any], like: Any) -> Any:
        """`work` gets a small copy of the estimator and some rows. `like` is its result on none."""
        return map_lazily(partial(work, self._alone(X)), X, like)

    def _staged_outputs(self, X: Any) -> Iterator[Array]:
        state = self._fitted
        state = trimmed(state, self.warm_start) if needs_no_others(state) else state
        if any(climb.records and not climb.stages for climb in state.climbs):
            raise ValueError(
                "This model's file left out its generations, which read columns that it does not. "
                "To keep them, set warm_start=True before saving."
            )
        read = state.climbed_columns.union(used_inputs(self.model_.outputs))
        columns = self._columns(X, only(state.frame.columns, read))
        return map(self._finite, state.staged_outputs(columns, self.n_jobs))

    @staticmethod
    def _finite(outputs: Array) -> Array:
        finite = np.isfinite(outputs).all(axis=0)
        if not finite.all():
            raise ValueError(
                f"The formula overflows or is undefined on row {finite.argmin()} of X, whose "
                "values are too large or too far outside the training range."
            )
        return outputs


@contextmanager
def _progress_bar(verbose: Any, title: str, max_iter: int) -> Iterator[list[Rule]]:
    """Yield the callbacks that draw a bar on standard error: none unless `verbose`."""
    if not verbose:
        yield []
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns: Any = *Progress.get_default_columns()[:2], MofNCompleteColumn(), "{task.fields[note]}"
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=max_iter, note="")
        yield [lambda now: progress.update(task, completed=now.gen, note=f"error {now.error:.5g}")]
