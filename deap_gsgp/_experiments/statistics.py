"""Summaries and significance tests of an experiment's table."""

import math
import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import chi2, mannwhitneyu, studentized_range, wilcoxon

_GROUPS = ["dataset", "estimator"]
_TEST_COLUMNS = ["dataset", "first", "second", "first_median", "second_median", "u", "p"]
_PAIRED_COLUMNS = ["shared_splits", "w", "p_wilcoxon"]
# Up to this many splits SciPy tries every choice of signs if there are ties, for a second a pair.
_ENUMERATED = 13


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


def compare_estimators(
    results: pd.DataFrame,
    measure: str,
    alpha: float = 0.05,
    *,
    rank: Literal["lowest", "highest"] | None = None,
) -> pd.DataFrame:
    """Test each pair of estimators on each data set, or with `rank` rank them over the data sets.

    A pair's row has the two names and medians, and then, all two-sided and without failed runs:

    - Mann-Whitney's `u` for the first, `p`, `p_bonferroni` (p times the number of pairs on that
      data set, at most 1) and whether that is below `alpha`, as `significant`.
    - `a12`, Vargha and Delaney's chance that the first's value is the higher; a tie counts half.
    - Wilcoxon's signed-rank test on the `shared_splits` that both finished: `w`, `p_wilcoxon`,
      `p_wilcoxon_holm` (corrected for the same pairs) and `significant_wilcoxon`.

    `rank` says which median is the best on a data set, "lowest" or "highest". There is then a row
    for each estimator, best first, with its `mean_rank`, and in every row the count of `datasets`,
    Friedman's `chi2`, `p` and `significant`, and Nemenyi's `critical_difference` at `alpha`.
    """
    _check_columns(results, [measure])
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    if rank is None:
        return _pairwise_tests(results, measure, alpha)
    if rank not in ("lowest", "highest"):
        raise ValueError(
            f"rank must say which {measure!r} is the best, 'lowest' or 'highest', not {rank!r}."
        )
    return _friedman(_medians(results, measure).rank(axis=1, ascending=rank == "lowest"), alpha)


def _pairwise_tests(results: pd.DataFrame, measure: str, alpha: float) -> pd.DataFrame:
    rows, paired = [], []
    for name, runs in results.dropna(subset=measure).groupby("dataset", sort=False):
        for (first, one), (second, other) in combinations(runs.groupby("estimator", sort=False), 2):
            a, b = one[measure], other[measure]
            u, p = mannwhitneyu(a, b, alternative="two-sided")
            rows.append((name, first, second, a.median(), b.median(), u, p))
            paired.append((u / (len(a) * len(b)), *_signed_ranks(one, other, measure)))
    if not rows:
        raise ValueError(f"No data set has values of {measure!r} for two estimators.")
    tests = pd.DataFrame(rows, columns=_TEST_COLUMNS)
    pairs = tests.groupby("dataset")["p"].transform("size")
    tests["p_bonferroni"] = (tests["p"] * pairs).clip(upper=1)
    tests["significant"] = tests["p_bonferroni"] < alpha
    tests = tests.join(pd.DataFrame(paired, columns=["a12", *_PAIRED_COLUMNS]))
    tests["p_wilcoxon_holm"] = tests.groupby("dataset")["p_wilcoxon"].transform(_holm)
    tests["significant_wilcoxon"] = tests["p_wilcoxon_holm"] < alpha
    return tests


def _signed_ranks(one: pd.DataFrame, other: pd.DataFrame, measure: str) -> tuple[int, float, float]:
    untested = 0, math.nan, math.nan
    # In tables that were put together, a split's number may not say which runs belong together.
    if "split" not in one or not (one["split"].is_unique and other["split"].is_unique):
        return untested
    a, b = (runs.set_index("split")[measure].astype(float) for runs in (one, other))
    a, b = a.align(b, join="inner")
    differences = (a - b).where(a != b, 0.0)  # two infinite errors are a tie
    if differences.empty:
        return untested
    is_few = len(differences) <= _ENUMERATED or not differences.any()
    w, p = _exact_signed_ranks(differences) if is_few else wilcoxon(differences)
    return len(differences), w, p


def _exact_signed_ranks(differences: pd.Series) -> tuple[float, float]:
    ranks = differences[differences != 0].abs().rank()
    w = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    chances = np.ones(1)  # of each sum of ranks under random signs, in steps of a half
    for halves in (2 * ranks).astype(int):
        chances = (np.pad(chances, (0, halves)) + np.pad(chances, (halves, 0))) / 2
    return w, min(2 * chances[: int(2 * w) + 1].sum(), 1.0)


def _holm(p: pd.Series) -> pd.Series:
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _medians(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each data set on which every estimator has a value."""
    medians = results.groupby(_GROUPS, observed=True)[measure].median().unstack()
    complete = medians.dropna()
    if min(complete.shape) < 2:
        raise ValueError(
            f"Ranks need two or more estimators, and two or more data sets on which all of them "
            f"have a value of {measure!r}. There are {complete.shape[1]} and {len(complete)}."
        )
    if left_out := list(medians.index.difference(complete.index)):
        message = f"The ranks leave out {left_out}, where some estimator has no {measure!r}."
        warnings.warn(message, stacklevel=3)
    return complete


def _friedman(ranks: pd.DataFrame, alpha: float) -> pd.DataFrame:
    # This form allows for ties, as SciPy's does, and also takes two estimators.
    n, k = ranks.shape
    centred = ranks.to_numpy(float) - (k + 1) / 2
    statistic = (k - 1) * np.sum(centred.sum(axis=0) ** 2) / (np.sum(centred**2) or 1.0)
    p = chi2.sf(statistic, k - 1)
    critical = studentized_range.isf(alpha, k, np.inf) * math.sqrt(k * (k + 1) / (12 * n))
    table = ranks.mean().sort_values(kind="stable").reset_index(name="mean_rank")
    return table.assign(
        datasets=n, chi2=statistic, p=p, significant=p < alpha, critical_difference=critical
    )


def _check_columns(results: pd.DataFrame, measures: list[str]) -> None:
    if absent := [name for name in _GROUPS if name not in results]:
        raise ValueError(f"The table lacks {absent}: pass the one that run_experiment returned.")
    numeric = list(results.select_dtypes("number"))
    for name in measures:
        if name not in numeric:
            raise ValueError(f"{name!r} is not one of the table's numeric columns, {numeric}.")
