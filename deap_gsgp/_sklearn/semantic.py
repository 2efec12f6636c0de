"""The default search, as a regressor and a classifier."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from inspect import cleandoc
from typing import Any, Self

import numpy as np
import pandas as pd

from .._climb.stopping import EDV, Rule, SignalRatio
from .._core.checks import check_count, check_number
from .._core.primitives import Array
from .._data.constraints import Constraints, read_directions
from .._data.frames import as_pandas, find_columns
from .._data.partitions import is_dask
from .._data.training import TrainingData
from .._data.weighing import without_gaps
from .._explain.measuring import background_of
from .._search.choosing import Configuration
from .._search.entry import search_for
from .._search.functions import read_functions
from .._search.running import Plan, Search
from .._search.smooth.sampler import Stagnation
from .._search.templates.reading import read_template
from .._select.state import FitState, Uncertainty
from .._select.uncertainty import interval_columns, intervals, uncertainties
from .base import with_settings
from .explanations import Explanations
from .sizes import SizeLimit, front_table
from .tasks import Classifier, Regressor

_GROUPS = """
:param groups: A label for each row. Rows of one group are related, and new rows will come from
    new groups."""


def _with_groups(doc: str | None) -> str:
    parameters, gap, rest = cleandoc(doc or "").rpartition("\n\n")
    return parameters + _GROUPS + gap + rest


@with_settings
class Semantic(Explanations):
    """
    :param max_complexity: The most items in `sympy.preorder_traversal(self.sympy())`.
    :param max_length: Fit one plain formula or law of at most this length: its mentions of
        columns, plus its numbers other than 0, 1 and −1.
    :param functions: The names, such as "sin", that the formula may use beside + − ×.
    :param monotonic_cst: Such as `{"age": 1}`: on any row, the prediction never falls (1) or
        rises (−1) with that column. For two classes it is the odds of the second.
    :param max_interaction: 1 or 2: the score is a sum of effects of single columns, or of those
        and of pairs, which `effects()` gives as tables.
    :param stop: "tie", which here is a `Stagnation` that suits each climb; "edv"; a callable;
        a list; or None.
    """

    max_complexity: int | None = None
    max_length: int | None = None
    functions: Iterable[str] | None = None
    monotonic_cst: Any = None
    max_interaction: int | None = None
    stop: Any = "tie"
    max_iter: int = 100
    sample_size: int = 120
    _samples = True
    #: Whether the search for laws stops at the easy ones, as in one of many refits.
    _is_hurried = False

    def _check_settings(self) -> None:
        for name in ("max_complexity", "max_length"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        if (
            self.max_interaction is not None
            and check_count("max_interaction", self.max_interaction, 1) > 2
        ):
            raise ValueError(f"max_interaction must be 1, 2 or None, not {self.max_interaction}.")
        read_functions(self.functions)
        super()._check_settings()
        if any(isinstance(rule, SignalRatio) for rule in self._rules()):
            raise ValueError(
                "SignalRatio serves SSHC, the SLM and GSGPRegressor. The default search tunes each "
                'neighbour to the residuals, so stop it with "tie" or "edv".'
            )

    def _conclude(self, search: Search) -> None:
        state = self._fitted
        state.uncertainties = state.uncertainties or uncertainties(search.noise, state)
        state.background = background_of([member.model for member in state.front], search.data)

    def _uncertainty(self, error: type[Exception], what: str) -> Uncertainty:
        if not (state := self._fitted).uncertainties:
            raise error(
                f"This model holds no {what}: it is a checkpoint, its fit was interrupted, or an "
                "earlier release saved it. Fit it again."
            )
        return state.uncertainty

    @property
    def constants_(self) -> pd.DataFrame:
        """The `value` and `std_error` of each number of a model that is one formula, by name.

        The errors take the formula's form as given.
        """
        from .._export.constants import constants_table  # sympy is slow to import

        covariance = self._uncertainty(AttributeError, "standard errors").covariance
        member = self._fitted.candidates[self._fitted.chosen]
        if len(member.scores) > 1:
            raise AttributeError("constants_ needs one formula, and this has one for each class.")
        if covariance is None:
            what = "an average of several" if member.is_average else "a long climb's"
            raise AttributeError(
                f"constants_ needs one short formula, and this model is {what}. Use "
                "at_length(25).constants_, or fit with max_length or a template."
            )
        return constants_table(member.model, covariance)

    def _named_rules(self, patience: int | None) -> dict[str, Rule]:
        return {"tie": Stagnation(patience) if patience else Stagnation(), "edv": EDV()}

    def _search(self, data: TrainingData, plan: Plan) -> Search:
        directions = read_directions(self.monotonic_cst, columns := data.table.columns)
        data.constraints = Constraints(directions, self.max_interaction, columns)
        configuration = Configuration(
            functions=read_functions(self.functions),
            limit=SizeLimit(self.max_complexity, self.max_length) or None,
            max_length=self.max_length,
            start=getattr(self, "start", None),
            template=getattr(self, "template", None),
            per_group=getattr(self, "per_group", None),
            is_hurried=self._is_hurried,
        )
        return search_for(data, plan, configuration)

    @property
    def front_(self) -> pd.DataFrame:
        """Each model that no smaller one equals, smallest first.

        It has their `complexity`, training `error`, `formula` and `length`, and whether each is
        `plain`: a plain formula or a law. Under `max_length` it has only those, by their length.
        """
        return self._front().drop(columns="member")

    def _front(self) -> pd.DataFrame:
        members = self._fitted.candidates
        return front_table(members, self.max_length is not None and self._holds_plain())

    def _holds_plain(self) -> bool:
        return any(member.is_short for member in self._fitted.candidates)

    def at_complexity(self, n: int) -> Self:
        """A fitted copy that holds the best member of `front_` with a complexity of at most n."""
        return self._within(SizeLimit(check_count("n", n, 1), None))

    def at_length(self, n: int) -> Self:
        """A fitted copy that holds the best plain formula or law with a length of at most n."""
        limit = SizeLimit(None, check_count("n", n, 0))  # the formula 0 has no length
        if not self._holds_plain():
            raise ValueError(
                "This model holds no plain formula: it is a checkpoint or a saved copy from "
                "at_complexity, max_time cut it short, or an earlier release saved it. Fit it "
                "again."
            )
        return self._within(limit)

    def _within(self, limit: SizeLimit) -> Self:
        twin = copy.copy(self)
        twin._state, twin.max_complexity = self._fitted.within(limit), limit.complexity
        if limit.length is not None:
            twin.max_length = max(limit.length, 1)
        elif self._fitted.ensemble is not None:
            twin.max_length = None
        return twin


@with_settings
class SemanticRegressor(Regressor, Semantic):
    """The default search: accurate without tuning, and its result is a formula.

    :param start: A sympy expression in the columns' names. Its constants are refitted, and the
        search goes on from it.
    :param template: Text such as "Vmax*conc/(K + conc)", or sympy. The form is kept. A name that
        is no column is a constant to find, and a call such as f(a, b) is a part to search for.
    :param per_group: Such as `{"Vmax": "state"}`: that constant of the template has a value for
        each label of that column.
    :param loss: What the fit minimises: "squared_error", "absolute_error", "quantile", or with a
        log link "poisson", "gamma" or "tweedie". For claims, y is the rate and `sample_weight`
        the exposure. None is the loss that `quantile` or `power` implies, or "squared_error".
    :param quantile: For that loss, the share of the target that should lie below the prediction.
    :param power: For "tweedie", from 1 to 3, or else 1.5: the variance grows as the mean to this
        power.
    """

    start: Any = None
    template: Any = None
    per_group: Mapping[str, str] | None = None
    loss: str | None = None
    quantile: float | None = None
    power: float | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        callback: Any = None,
        sigma: Any = None,
        groups: Any = None,
    ) -> Self:
        return self._fit(X, y, sample_weight, callback, sigma, groups)

    fit.__doc__ = _with_groups(Regressor.fit.__doc__)

    def _check_settings(self) -> None:
        if self.template is None and self.per_group:
            raise ValueError("per_group names constants of a template, but there is no template.")
        for name in (
            ("start", "monotonic_cst", "max_interaction") if self.template is not None else ()
        ):
            if getattr(self, name) is not None:
                raise ValueError(f"A template fixes the form, so it cannot be given with {name}.")
        super()._check_settings()

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, earlier: FitState | None, groups: Any = None
    ) -> TrainingData:
        data = super()._training_data(X, y, sample_weight, earlier, groups)
        if self.template is None:
            return data
        columns = data.table.columns
        read = read_template(self.template, self.per_group, columns).numbers
        if not (gapped := {at: columns[at].name for at in read if columns[at].had_missing}):
            return data
        # A median in the place of a measurement would bias the constants.
        return super()._training_data(X, y, without_gaps(X, gapped, sample_weight), earlier, groups)

    def _in_groups(self, X: Any, encoded: Array) -> Array:
        """A template has no value for a label that has no constant of its own."""
        model = self.model_
        for place, is_known in model.formula.known_groups(encoded) if model.formula else ():
            if not is_known.all():
                labels = find_columns(as_pandas(X), model.columns)[place]
                label = labels.iloc[row := is_known.argmin()]
                raise ValueError(
                    f"Row {row} has the label '{label}' in column {model.columns[place].name!r}, "
                    "for which per_group found no value: it was not in the training rows."
                )
        return encoded

    def _rows(self, X: Any, out: Array | None = None) -> Array:
        return self._in_groups(X, super()._rows(X, out))

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """A lower and an upper bound for each row, which hold a new y with the chance `level`."""
        if check_number("level", level, 0, 1) in (0, 1):
            raise ValueError(f"level must lie between 0 and 1, not at {level}.")
        if self._uncertainty(ValueError, "intervals").residuals is None:
            raise ValueError(
                "The fit left no row over to show the noise, so there are no intervals. Give it "
                "more rows, or sigma."
            )
        if is_dask(X):
            work = partial(SemanticRegressor.predict_interval, level=level)
            return self._by_partition(X, work, np.empty((0, 2)))
        columns = self._in_groups(X, self._columns(X, interval_columns(self._fitted)))
        return self._finite(intervals(self._fitted, columns, level).T).T


@with_settings
class SemanticClassifier(Classifier, Semantic):
    """The default search on class scores, under log loss."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, callback: Any = None, groups: Any = None
    ) -> Self:
        return self._fit(X, y, sample_weight, callback, groups=groups)

    fit.__doc__ = _with_groups(Classifier.fit.__doc__)
