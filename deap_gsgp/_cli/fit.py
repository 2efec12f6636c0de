"""`deap-gsgp fit`: measure a search on held-back rows, then run it on all rows."""

import os
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

import deap_gsgp as gs

from .._core.atomic import check_writable
from .._report.assessment import Assessment, measure
from .._report.leaks import leak_notices
from .._report.showing import short_of
from .._report.splits import Split, split_rows, take
from .._report.stability import RESAMPLES, Recurrence, stability
from .._search.running import WarmStartError
from .._search.templates.template_search import TooFewRowsError
from .._select.trimming import as_result
from .._tables import Options
from .._tables.messages import quote
from .identifiers import on_new_groups, repeated_identifier
from .keeping import error_on, place_for_unfinished
from .question import Question, read_question
from .request import FitRequest, MethodName, TaskName
from .saved import Origin, load_estimator
from .summary import Outcome, discreet, print_exact, print_json, print_summary
from .terminal import INTERRUPTED, Notices, progress, tell

_CHECKPOINT_SECONDS = 10
_QUICK_ROWS = 2000
_FAMILIES = {
    MethodName.semantic: "Semantic",
    MethodName.sshc: "SSHC",
    MethodName.slm: "SLM",
    MethodName.gsgp: "GSGP",
}


def run_fit(request: FitRequest, options: Options, notices: Notices) -> None:
    question = read_question(request, options, notices)
    outcome = search(question, request, notices)
    estimator, assessment = outcome.estimator, outcome.assessment
    for notice in leak_notices(estimator, question.X, question.y, assessment):
        notices(notice)
    if request.as_json:
        notices.attempt(print_json, question, outcome, notices)
    else:
        notices.attempt(print_summary, question, outcome)
        if request.out and not outcome.saved_to:
            notices.attempt(print_exact, estimator)
    if request.out:
        done = "Saved the model" if outcome.saved_to else "The model was not saved"
        tell(f"{done} to {outcome.saved_to or request.out}.")
    else:
        tell("The model was not saved; --out model.json keeps it for predict and export.")
    if outcome.saved_to not in (None, request.out):
        tell(f"{request.out} may hold a better one, so it and any report stay as they were.")
    elif request.report:
        # The figures need no backend, but matplotlib checks this one as it is imported.
        os.environ.pop("MPLBACKEND", None)
        from .._report.curve import Measurements
        from .._report.page import write_report  # matplotlib is slow to import

        recurrences = _recurrences(question, request, outcome, notices)
        write_report(
            request.report,
            estimator,
            question.X,
            assessment,
            target=question.target,
            notices=discreet(notices, question, estimator),
            stop_reason=outcome.stop_reason,
            measurements=Measurements(question.y.to_numpy(), question.own_sigma),
            recurrences=recurrences,
            count=question.count,
        )
        tell(f"Wrote the report to {request.report}.")
    if outcome.is_interrupted and not notices.errors:
        raise typer.Exit(INTERRUPTED)


def _recurrences(
    question: Question, request: FitRequest, outcome: Outcome, notices: Notices
) -> list[Recurrence] | None:
    """The stability of the plain formula's terms; None where it is not measured."""
    short, is_wanted = short_of(outcome.estimator, outcome.assessment), request.stability
    if is_wanted is None:
        is_wanted = len(question.y) <= _QUICK_ROWS and not request.max_time
    if outcome.is_interrupted or not (is_wanted and short and short.estimator.model_.is_literal):
        return None
    rows = question.X, question.y, question.precisions, outcome.assessment.split.blocks
    try:
        with progress(f"Refitting on {RESAMPLES} resamples; Ctrl-C skips this.") as update:
            return stability(
                short.estimator, *rows, callback=update, are_related=question.groups is not None
            )
    except KeyboardInterrupt:
        return None
    except ValueError as error:
        notices(f"The terms' stability is not shown, since a resample could not be fitted: {error}")
        return None


def _split(question: Question, request: FitRequest) -> Split:
    rows = partial(
        split_rows,
        question.y,
        classes=question.task == TaskName.classification,
        groups=question.groups,
        kinds=question.kinds,
        observations=question.observations,
        seed=request.seed,
        folds=request.folds,
        may_leave_one_out=True,
    )
    if question.dates is not None:
        with suppress(ValueError):  # as when the early rows have one class
            return rows(times=question.dates)
    return rows(times=question.times)


def search(question: Question, request: FitRequest, notices: Notices) -> Outcome:
    """Fit without the held-back rows and with them, save the model, and assess it."""
    split, started, outcome = _split(question, request), time.monotonic(), None
    for notice in split.notices:
        notices(notice)
    if split.turns is None:
        try:
            outcome = _search_twice(question, request, split, notices)
        except TooFewRowsError:
            split = split.unmeasured()
    outcome = outcome or _search_in_turn(question, request, split, notices)
    name = repeated_identifier(outcome.estimator)
    if name is None or outcome.is_interrupted or question.groups is not None:
        return outcome
    left = request.max_time and request.max_time - (time.monotonic() - started)
    limit = request.max_time and max(left or 0.0, request.max_time / 4) / 4
    try:
        with progress(f"Fitting again without some of {quote(name)}; Ctrl-C skips this.") as show:

            def fitted(places: Any) -> Any:
                estimator = _estimator(question, request, None).set_params(max_time=limit)
                return estimator.fit(**_rows(question, request, places), callback=show)

            new = on_new_groups(
                name, question.X, question.y, question.precisions, fitted, request.seed
            )
    except (KeyboardInterrupt, ValueError):
        notices(f"The error for new labels of {quote(name)} was not measured; --group does that.")
        return outcome
    return replace(outcome, assessment=replace(outcome.assessment, new_groups=new))


def _measure(question: Question, trial: Any, split: Split, fits: Any = ()) -> Assessment:
    X, y, weights = question.X, question.y, question.precisions
    return measure(
        trial, X, y, split, weights, fits, question.positive, question.counts, question.cutoff
    )


def _rows(question: Question, request: FitRequest, places: Any = slice(None)) -> dict[str, Any]:
    """The arguments of `fit`."""
    parts = {"X": question.X, "y": question.y}
    parts |= {"sample_weight": question.weights, "sigma": question.sigma}
    if request.method == MethodName.semantic and question.groups is not None:
        # A fit to one group has nothing to compare it with.
        parts["groups"] = question.groups if take(question.groups, places).nunique() > 1 else None
    return {name: take(part, places) for name, part in parts.items() if part is not None}


def _search_twice(
    question: Question, request: FitRequest, split: Split, notices: Notices
) -> Outcome:
    trial = _estimator(question, request, request.trial_checkpoint)
    final = _estimator(question, request, request.checkpoint)
    limit, started = request.max_time, time.monotonic()
    part, count = question.count(split.train), question.count()

    trial.max_time = limit and limit * part / (part + count)
    title = f"{question.task.capitalize()}: fitting on {part:,} of {count:,} rows."
    rows = _rows(question, request, split.train)
    # Its warnings would be about part of the table.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        is_finished = _fit(trial, rows, title, request.trial_checkpoint, notices)
    if not (is_finished or trial.__sklearn_is_fitted__()):
        raise KeyboardInterrupt
    final.max_time = limit and max(limit - (time.monotonic() - started), limit / 4)
    title = f"Fitting again on all {count:,} rows."
    is_finished = is_finished and _fit(
        final, _rows(question, request), title, request.checkpoint, notices
    )

    kept = final
    if not is_finished:
        fitted = (each for each in (final, trial) if each.__sklearn_is_fitted__())
        kept = min(fitted, key=partial(error_on, question))
        count = part if kept is trial else count
        notices(f"Interrupted: this is the best model so far, fitted on {count:,} rows.")
    saved_to = _save(kept, question, request, is_finished, notices)
    return Outcome(kept, _measure(question, trial, split), not is_finished, saved_to)


def _search_in_turn(
    question: Question, request: FitRequest, split: Split, notices: Notices
) -> Outcome:
    """Fit on all the rows, and then without each fold, or each row."""
    final, count = _estimator(question, request, request.checkpoint), question.count()
    limit, started, turns = request.max_time, time.monotonic(), split.turns or ()
    final.max_time = own = limit and limit / ((split.folds or 1) + 1)
    title = f"{question.task.capitalize()}: fitting on all {count:,} rows."
    is_finished = _fit(final, _rows(question, request), title, request.checkpoint, notices)
    if not (is_finished or final.__sklearn_is_fitted__()):
        raise KeyboardInterrupt
    if not is_finished:
        notices("Interrupted: this is the best model so far.")
    saved_to, fits = _save(final, question, request, is_finished, notices), list[Any]()
    left = limit and (limit - min(time.monotonic() - started, own or 0)) / max(len(turns), 1)
    part = "fold" if split.folds else "row"
    try:
        if is_finished and turns:
            with (
                progress(f"Fitting again without each {part} in turn; Ctrl-C skips this.") as show,
                warnings.catch_warnings(action="ignore", category=UserWarning),
            ):
                for turn in turns:
                    fit = _estimator(question, request, None).set_params(max_time=left)
                    fits.append(fit.fit(**_rows(question, request, turn.train), callback=show))
    except KeyboardInterrupt:
        notices(f"Interrupted: the fits without each {part} were skipped.")
    except ValueError as error:
        notices(f"A fit without one {part} failed. {error}")
    if not turns:
        notices("No row could be held back.")
    if len(fits) < len(turns):
        split, fits = split.unmeasured(), []
    return Outcome(final, _measure(question, final, split, fits), not is_finished, saved_to)


def _save(
    estimator: Any, question: Question, request: FitRequest, is_finished: bool, notices: Notices
) -> Path | None:
    """The model is saved first, so that nothing that follows can lose it."""
    estimator._state = as_result(estimator._state)  # the summary must offer no other formula
    if (path := request.out) and not is_finished:
        path = place_for_unfinished(path, estimator, question)
    if not (path and notices.attempt(gs.save, estimator, path)):
        return None
    unreported = f", but {request.report} is not its report" * bool(request.report)
    notices.if_interrupted = f"Interrupted. The model was saved to {path}{unreported}."
    return path


def _estimator(question: Question, request: FitRequest, checkpoint: Path | None) -> Any:
    role = "Regressor" if question.task == TaskName.regression else "Classifier"
    if request.method == MethodName.gsgp and question.task != TaskName.regression:
        raise ValueError("--method gsgp takes only a regression; for classes, use sshc or slm.")
    estimator = getattr(gs, _FAMILIES[request.method] + role)(random_state=request.seed)
    if request.method == MethodName.semantic:
        estimator.set_params(max_complexity=request.max_complexity, max_length=request.max_length)
        estimator.set_params(monotonic_cst=question.monotone, functions=request.function_names)
        estimator.set_params(max_interaction=request.max_interaction)
    else:
        estimator.set_params(prune=request.prune)
    if request.variant is not None:
        estimator.set_params(variant=None if request.variant.lower() == "none" else request.variant)
    if request.hidden_layers is not None:
        estimator.set_params(hidden_layers=request.hidden_layers)
    if request.template is not None:
        estimator.set_params(template=request.template, per_group=question.per_group)
    if request.loss_name:
        estimator.set_params(loss=str(request.loss_name), quantile=request.quantile)
        estimator.set_params(power=request.power)
    if checkpoint and checkpoint.exists():
        estimator = _resumed(estimator, checkpoint)
    origin = Origin(question.target, question.spelling, question.positive_place)
    estimator.metadata_ = origin.as_metadata()
    return estimator


def _resumed(fresh: Any, checkpoint: Path) -> Any:
    saved = load_estimator(checkpoint)
    # A loss has several spellings, and the fit itself refuses another.
    free = "warm_start", "max_time", "loss", "quantile", "power"
    own = {name: value for name, value in fresh.get_params().items() if name in free}
    if type(saved) is not type(fresh) or saved.get_params() | own != fresh.get_params():
        raise ValueError(_foreign(checkpoint, "other settings"))
    tell(f"Going on from {checkpoint}.")
    return saved.set_params(**own | {"warm_start": True})


def _foreign(checkpoint: Path | None, what: str) -> str:
    return f"{checkpoint} is from a fit with {what}. Delete it, or name another --checkpoint."


def _fit(
    estimator: Any, rows: dict[str, Any], title: str, checkpoint: Path | None, notices: Notices
) -> bool:
    """Whether the fit ran to its end."""
    saver = None
    if checkpoint and notices.attempt(check_writable, checkpoint):
        saver = gs.Checkpoint(checkpoint, seconds=_CHECKPOINT_SECONDS)

    def save_progress(now: Any) -> None:
        nonlocal saver
        if saver and not notices.attempt(saver, now):
            saver = None  # or it would be tried again in every generation

    is_finished, earlier = True, getattr(estimator, "_state", None)
    try:
        with progress(title) as update:
            estimator.fit(**rows, callback=[update, save_progress])
    except KeyboardInterrupt:
        is_finished = False
    except WarmStartError:
        raise ValueError(_foreign(checkpoint, "other data, or another loss")) from None
    if checkpoint and getattr(estimator, "_state", None) is not earlier:
        notices.attempt(gs.save, estimator.set_params(warm_start=True), checkpoint)
    estimator.set_params(warm_start=False)
    return is_finished
