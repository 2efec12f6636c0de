"""Run a fit's climbs, one after another or through joblib."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from .._climb.loop import Climb, advance
from .._climb.neighborhood import Neighborhood
from .._climb.stopping import Rule, TimeLimit
from .methods import OneFormula
from .state import FitState


class MaxTime(TimeLimit):
    __name__ = "max_time"


class Interrupted:
    """Ends the climbs that other threads are still running once `fit` has raised."""

    raised = False

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return self.raised


@dataclass(frozen=True)
class Plan:
    max_iter: int
    sample_size: int
    started: float

    def is_done(self, climb: Climb) -> bool:
        return climb.stopped_by is not None or climb.gen >= self.max_iter


def _copy_notes(climb: Climb) -> dict[str, Any]:
    return {formula: own.copy() for formula, own in climb.notes.items()}


@contextmanager
def _whole_generations(climb: Climb) -> Iterator[Rule]:
    """Yield a callback; on an exception, forget what the unfinished generation has noted."""
    gen, notes = climb.gen, _copy_notes(climb)

    def keep(_: Neighborhood) -> None:
        nonlocal gen, notes
        gen, notes = climb.gen, _copy_notes(climb)

    try:
        yield keep
    except BaseException:
        if climb.gen == gen:
            climb.notes = notes
        raise


def _run_climb(
    method: OneFormula, plan: Plan, rules: list[Rule], callbacks: Sequence[Rule], owner: Any = None
) -> tuple[Climb, list[Rule]]:
    climb = method.climb
    if climb.records:
        current = method.resume()
    else:
        current = method.first()
        climb.begin(method, current, plan.sample_size * len(method.spaces))
    if not climb.records[-1]["error"] < float("inf"):
        raise ValueError(
            "The training errors overflow, so no model can be ranked: the inputs or the target "
            "are too large. Rescale them, or use standardize=True."
        )
    limit = ("max_iter", plan.max_iter)
    with _whole_generations(climb) as keep:
        watchers = [keep, *callbacks]
        advance(climb, current, method, limit, rules, watchers, lambda _: owner, plan.started)
    return climb, rules


def run_climbs(
    state: FitState,
    methods: Sequence[OneFormula],
    rules: list[list[Rule]],
    plan: Plan,
    callbacks: Sequence[Rule],
    owner: Any,
) -> None:
    """Advance `state.climbs`, each under its own rules. Callbacks keep them in this thread."""
    if len(methods) > 1 and not callbacks and effective_n_jobs(owner.n_jobs) > 1:
        state.counted, interrupted = len(methods), Interrupted()
        jobs = zip(methods, rules, strict=True)
        try:
            results = Parallel(owner.n_jobs, prefer="threads")(
                delayed(_run_climb)(method, plan, own, [interrupted]) for method, own in jobs
            )
        finally:
            interrupted.raised = True
        state.climbs[:], rules[:] = zip(*results, strict=True)
    else:
        for place, method in enumerate(methods):
            _run_climb(method, plan, rules[place], callbacks, owner)
            if not plan.is_done(method.climb):
                break  # paused; a climb just begun would only dilute the finished ones
            state.counted = max(state.counted, place + 1)
    paused = [climb for climb in state.climbs if climb.records and not plan.is_done(climb)]
    last = paused[0] if paused else max(state.members, key=lambda climb: climb.gen)
    state.stop_reason = str(last.stop_reason)


@contextmanager
def progress_bar(verbose: Any, title: str, max_iter: int) -> Iterator[list[Rule]]:
    """Yield the callbacks that draw a bar on standard error: none unless `verbose`."""
    if not verbose:
        yield []
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns: tuple[Any, ...] = (
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        "{task.fields[error]}",
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=max_iter, error="")
        yield [lambda now: progress.update(task, completed=now.gen, error=f"error {now.error:.5g}")]
