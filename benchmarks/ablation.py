"""What the suites lose when a mechanism is switched off, or a setting is halved or doubled.

    python benchmarks/ablation.py [--settings] [--seeds N ...] [--jobs N] [WORD ...]

Each change runs the suites that can feel it, on the first seed. The unchanged search runs on all
the seeds, and the range of its figures is a seed's effect. A change is missed if some suite then
gets worse by more. Words pick the changes whose names hold one. The mechanisms take
about 45 minutes of one core, and `--settings` about 12 hours.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from suites import cases, figures, run_case

from deap_gsgp import _settings
from deap_gsgp._model.factors import FACTORS
from deap_gsgp._settings import CRITERION, ENSEMBLE, LAWS, PLAIN, ROWS, SMOOTH, SPLINES

ACCURATE = ("regression", "classes", "pmlb")
SHORT = ("short-regression", "short-classes", "short-truths")
LAW_SUITES = ("laws", "noisy-laws", "textbook", "noisy-textbook", "curves")
# The suites that each group of settings can move.
GROUPS = {
    "ROWS": (*ACCURATE, "grids", "short-regression"),
    "CLIMBS": (*ACCURATE, *SHORT),
    "SMOOTH": ACCURATE,
    "SPLINES": (*ACCURATE, "many-classes", "groups"),
    "BOOSTING": ACCURATE,
    "EFFECTS": ("groups", "forecasts"),
    "TRENDS": ("forecasts", "short-forecasts"),
    "ENSEMBLE": (*ACCURATE, "many-classes", "wide"),
    "CRITERION": (*ACCURATE, "few-rows", "truths", "noisy-laws"),
    "PLAIN": SHORT,
    "LAWS": LAW_SUITES,
    "TEMPLATES": ("templates",),
}


class Change(NamedTuple):
    suites: tuple[str, ...]
    applied: Callable[[], AbstractContextManager[Any]]


def setting(suites: tuple[str, ...], group: Any, **values: Any) -> Change:
    return Change(suites, partial(patch.multiple, group, **values))


def giving(suites: tuple[str, ...], function: str, result: Any) -> Change:
    """With a function of `_search` that does nothing but give this result."""
    return Change(suites, partial(patch, f"deap_gsgp._search.{function}", return_value=result))


def without_factor(suites: tuple[str, ...], name: str) -> Change:
    others = {key: kind for key, kind in FACTORS.items() if key != name}
    return Change(suites, partial(patch.dict, FACTORS, others, clear=True))


MECHANISMS = {
    "repeats of few levels are real": setting(("grids",), ROWS, few_values=0),
    "smooth: sines": without_factor(("pmlb",), "wave"),
    "smooth: extending old terms": setting(ACCURATE, SMOOTH, fresh=1.0),
    "smooth: favouring used inputs": setting(("pmlb",), SMOOTH, favour=0.0),
    "smooth: tuning new factors first": setting(ACCURATE, SMOOTH, tuned_factors=0),
    "smooth: more climbs on few rows": setting(("pmlb",), SMOOTH, row_budget=0),
    "joint screening": giving(("truths", "short-truths"), "choosing.hidden_interactions", []),
    "splines": setting(ACCURATE, SPLINES, climbs=0),
    "splines: changed parents": setting(("regression", "groups"), SPLINES, parent_odds=0.0),
    "splines: optimism of the residuals": setting(("regression", "pmlb"), SPLINES, freedom=0.0),
    "splines: batches beat chance": setting(("truths",), SPLINES, least_optimism=0.0),
    "splines: recurring inputs": setting(("classes",), SPLINES, recurrence=0.0),
    "splines: tables of effects": giving(("regression", "groups"), "splines.screening._tables", ()),
    "ensemble: the ridge regression": setting(("wide",), ENSEMBLE, ridge_votes=1e-9),
    "ensemble: kinship": setting(("regression",), ENSEMBLE, kinship=1.0),
    "criterion: odds on the average": setting(("few-rows",), CRITERION, few_rows=1e-3),
    "plain: leave-one-out price": setting(SHORT, PLAIN, wariness=0.0),
    "plain: saving for length": setting(("short-classes",), PLAIN, thrift=0.0),
    "plain: bounds": setting(("further-splits",), PLAIN, wild_ranges=np.inf),
    "plain: evening the noise": setting(("short-regression",), PLAIN, even_rows=1e-3),
    "splines: rival classes": setting(("many-classes",), SPLINES, rival_optimism=0.0),
    "laws: effort by the variogram": giving(LAW_SUITES, "laws.effort.noise_share", 1.0),
    "laws: parts": giving(LAW_SUITES, "laws.agenda.dearest_part", None),
    "plain: detours": setting(SHORT, PLAIN, detours=0),
    "plain: prior": setting(SHORT, PLAIN, prior=1e-3),
    "plain: widening the prior": setting(("two-classes",), PLAIN, prior_doubt=np.inf),
    "laws: symmetries": giving(LAW_SUITES, "laws.agenda.reductions", ()),
    "laws: pursuit": setting(("curves",), LAWS, pursued_terms=0),
}


def scaled_settings() -> Iterator[tuple[str, Change]]:
    for title, suites in GROUPS.items():
        group = getattr(_settings, title)
        for name in (name for name in dir(group) if not name.startswith("_")):
            for factor in (0.5, 2):
                old = np.array(getattr(group, name))
                scaled = old * factor
                new = (np.ceil(scaled).astype(int) if old.dtype.kind == "i" else scaled).tolist()
                value = tuple(new) if old.ndim else new
                yield f"{title}.{name} = {value}", setting(suites, group, **{name: value})


@cache
def changes() -> dict[str, Change]:
    return {"nothing": Change((), nullcontext), **MECHANISMS, **dict(scaled_settings())}


def _run(change: str, suite: str, case: str, seed: int) -> dict[str, Any]:
    with changes()[change].applied():
        return run_case(suite, case, seed)


def measured(change: str, suites: Any, seeds: list[int], jobs: int) -> pd.DataFrame:
    runs = [(suite, case, seed) for seed in seeds for suite in suites for case in cases(suite)]
    results = pd.DataFrame(Parallel(jobs)(delayed(_run)(change, *run) for run in runs))
    table = figures(results)
    # A share that holds is better when high, and an error when low.
    is_share = results.reindex(columns=["holds"])["holds"].groupby(results["suite"]).count() > 0
    return table.assign(sign=table.index.get_level_values("suite").map(1 - 2 * is_share))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--settings", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    listed = dict(scaled_settings()) if options.settings else MECHANISMS
    chosen = {name: x for name, x in listed.items() if any(w in name for w in options.words)}
    if not chosen:
        parser.error("no change has one of those words in its name")
    suites = dict.fromkeys(suite for change in chosen.values() for suite in change.suites)
    before = measured("nothing", suites, options.seeds, options.jobs)
    effects = before["figure"].groupby("suite").agg(np.ptp)
    for name, change in chosen.items():
        after = measured(name, change.suites, options.seeds[:1], options.jobs)
        losses = (after["sign"] * (after["figure"] - before["figure"])).dropna().droplevel("seed")
        seconds = after["seconds"].sum() / before["seconds"][after.index].sum()
        verdict = "missed" if (losses > effects[losses.index]).any() else "not missed"
        lost = ", ".join(f"{x} {loss:+.3f} (seed {effects[x]:.3f})" for x, loss in losses.items())
        print(f"{name}: {verdict}; {lost}; {seconds:.2f} of the time", flush=True)


if __name__ == "__main__":
    # Workers find the changes in a module that they can import.
    from ablation import main as imported

    imported()
