"""Summaries and significance tests of an experiment's table."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd
from scipy.stats import mannwhitneyu

_GROUPS = ["dataset", "estimator"]
_TEST_COLUMNS = ["dataset", "first", "second", "first_median", "second_median", "u", "p"]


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
    rows = []
    for name, runs in results.dropna(subset=measure).groupby("dataset", sort=False):
        samples = runs.groupby("estimator", sort=False)[measure]
        for (first, a), (second, b) in combinations(samples, 2):
            u, p = mannwhitneyu(a, b, alternative="two-sided")
            rows.append((name, first, second, a.median(), b.median(), u, p))
    if not rows:
        raise ValueError(f"No data set has values of {measure!r} for two estimators.")
    tests = pd.DataFrame(rows, columns=_TEST_COLUMNS)
    pairs = tests.groupby("dataset")["p"].transform("size")
    tests["p_bonferroni"] = (tests["p"] * pairs).clip(upper=1)
    tests["significant"] = tests["p_bonferroni"] < alpha
    return tests


def _check_columns(results: pd.DataFrame, measures: list[str]) -> None:
    if absent := [name for name in _GROUPS if name not in results]:
        raise ValueError(f"The table lacks {absent}: pass the one that run_experiment returned.")
    numeric = list(results.select_dtypes("number"))
    for name in measures:
        if name not in numeric:
            raise ValueError(f"{name!r} is not one of the table's numeric columns, {numeric}.")
