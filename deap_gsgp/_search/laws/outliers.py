"""Refuse a formula that has grown only to pass through an outlier."""

import numpy as np

from .law_fit import LawFit, fit_law
from .law_rows import LawRows
from .tidying import tidy

_LEVERAGE = 0.9  # such a row may be all that a part of the formula rests on


def unswayed(front: list[LawFit], rows: LawRows) -> list[LawFit]:
    """The front, from its first member on that does not rest on one row."""
    for place, fit in enumerate(front):
        if not _chases_a_row(fit, front[place + 1 :], rows):
            return front[place:]
    return []


def _chases_a_row(fit: LawFit, cheaper: list[LawFit], rows: LawRows) -> bool:
    """Whether, but for one row that it follows wherever that lies, a cheaper formula would do."""
    leverages = fit.view().leverages
    if leverages.max() < _LEVERAGE or rows.n_rows < 8:
        return False
    kept = np.arange(rows.n_rows) != leverages.argmax()
    others = rows.derived(
        rows.columns[:, kept], rows.target[kept], rows.precisions[fit.noise_model][kept]
    )
    if others is None:  # they are all alike
        return True
    refits = [fit_law(tidy(each.formula), others, 0, 30) for each in (fit, *cheaper)]
    own, *rivals = (each.length if each else np.inf for each in refits)
    return min(rivals, default=np.inf) < own
