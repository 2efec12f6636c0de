"""Summaries and significance tests of an experiment's table."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd
from scipy.stats import mannwhitneyu

_GROUPS = ["dataset", "estimator"]


def summarize_experiment(
    results: pd.DataFrame, measures: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Give each measure's median, mean, sample SD and count, by data set and estimator.

    `measures` defaults to every numeric one. The count leaves out runs that failed.
    """
    if measures is None:
        measures = [name for name in results.select_dtypes("number") if name != "split"]
    names = [measures] if isinstance(measures, str) else list(measures)
    _check_columns(results, names)
    return results.groupby(_GROUPS, sort=False)[names].agg(["median", "mean", "std", "count"])


def compare_estimators(results: pd.DataFrame, measure: str, alpha: float = 0.05) -> pd.DataFrame:
    """Test each pair of estimators on each data set by the two-sided Mann-Whitney U test.

    A row has the two names and medians, `u` for the first, `p`, `p_bonferroni` (p times the number
    of pairs on that data set, at most 1) and whether that is below `alpha`, as `significant`.
    Runs that failed are left out.
    """
    _check_columns(results, [measure])
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    rows = [
        {"dataset": name, **test}
        for name, runs in results.dropna(subset=measure).groupby("dataset", sort=False)
        for test in _pairwise_tests(runs, measure)
    ]
    if not rows:
        raise ValueError(f"No data set has values of {measure!r} for two estimators.")
    tests = pd.DataFrame(rows)
    pairs = tests.groupby("dataset")["p"].transform("size")
    tests["p_bonferroni"] = (tests["p"] * pairs).clip(upper=1)
    tests["significant"] = tests["p_bonferroni"] < alpha
    return tests


def _pairwise_tests(runs: pd.DataFrame, measure: str) -> list[dict[str, Any]]:
    samples = runs.groupby("estimator", sort=False)[measure]
    return [
        {"first": first, "second": second, "first_median": a.median(), "second_median": b.median()}
        | dict(zip(("u", "p"), mannwhitneyu(a, b, alternative="two-sided"), strict=True))
        for (first, a), (second, b) in combinations(samples, 2)
    ]


def _check_columns(results: pd.DataFrame, measures: list[str]) -> None:
    if absent := [name for name in _GROUPS if name not in results]:
        raise ValueError(f"The table lacks {absent}: pass the one that run_experiment returned.")
    numeric = list(results.select_dtypes("number"))
    for name in measures:
        if name not in numeric:
            raise ValueError(f"{name!r} is not one of the table's numeric columns, {numeric}.")
