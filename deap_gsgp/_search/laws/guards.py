"""What a law must pass: it uses only the allowed functions, and is defined between the rows."""

from collections.abc import Container

import numpy as np

from ..._core import primitives as ops
from .form import Call, Factor, Formula, Term, all_terms
from .law_rows import Rows
from .trees import evaluate_all

_MIXES = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9])[:, None]


def is_allowed(factor: Factor, functions: Container[int]) -> bool:
    """`functions` holds the protected opcodes by which users name division, root and logarithm."""
    base, power = factor
    op = base.op if isinstance(base, Call) else ops.ADD
    return (
        (ops.LOG if op == ops.LN else op) in functions
        and (power >= 0 or ops.DIV in functions)
        and (power % 1 == 0 or ops.SQRT in functions)
    )


def is_allowed_formula(formula: Formula, functions: Container[int]) -> bool:
    return all(is_allowed(each, functions) for term in all_terms(formula) for each in term.factors)


def is_defined_between_rows(formula: Formula, rows: Rows) -> bool:
    """Look along lines between rows for a pole, or for a root or logarithm of a negative number."""
    rows.spend(500, 2)
    factors = [factor for term in all_terms(formula) for factor in term.factors]
    divisors: list[Formula] = [
        (Term(1.0, (Factor(base),)),) for base, power in factors if power < 0
    ]
    divisors += [base.terms for base, _ in factors if isinstance(base, Call) and base.op == ops.LN]
    radicands: list[Formula] = [
        (Term(1.0, (Factor(base),)),) for base, power in factors if power % 1
    ]
    watched = [*divisors, *radicands, formula]
    on_rows = evaluate_all(watched, rows.columns)
    # Trouble is likeliest near the rows that come closest to it.
    closest = np.abs(on_rows[:-1]).argmin(axis=1).tolist()
    ends = rows.columns[:, : rows.settings.law_rows]
    partners = [np.roll(ends, shift, axis=1) for shift in (1, 2)]
    partners += [rows.columns[:, [row]] for row in dict.fromkeys(closest)]
    start = ends[:, None]
    points = np.hstack([start + _MIXES * (partner[:, None] - start) for partner in partners])
    between = evaluate_all(watched, points.reshape(rows.n_inputs, -1))
    for seen, unseen in zip(on_rows[: len(divisors)], between, strict=False):
        sign = np.sign(seen[0])
        if not 0 < rows.settings.pole_margin * (sign * seen).min() <= (sign * unseen).min():
            return False
    return bool(np.isfinite(between).all())
