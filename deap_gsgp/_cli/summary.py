"""The result of a fit, for a person or as JSON."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any

from .._core.model import Model
from .._export.formula import Formula
from .._export.readable import PlainPrinter
from .._export.sympy_text import sympy_text
from .._export.views import PlainView
from .._report.assessment import Assessment
from .._tables.messages import listing
from .question import Question
from .terminal import printable, show

_WIDTH = 100
_DISTANCE_ROWS = 2000
# A formula past either limit would fill the screen; the first is known without simplifying it.
_MOST_NODES, _MOST_COMPLEXITY = 1500, 150


@dataclass(frozen=True)
class Outcome:
    """The model to keep, and the assessment of a trial run on the rows that were not held back."""

    estimator: Any
    assessment: Assessment
    is_interrupted: bool
    is_saved: bool

    @property
    def stop_reason(self) -> str:
        reason = "Ctrl-C: the search was interrupted"
        return reason if self.is_interrupted else self.estimator.stop_reason_


def formula_text(formula: Formula) -> str:
    """Text for `sympy.sympify`; for classes, a line for each score, after its first " = "."""
    if not isinstance(formula, dict):
        return sympy_text(formula)
    labels = (printable(str(label)).replace(" = ", r" \x3d ") for label in formula)
    return "\n".join(equations(dict(zip(labels, formula.values(), strict=True)), "", sympy_text))


def equations(formula: Formula, target: str, write: Callable[[Any], str]) -> list[str]:
    if not isinstance(formula, dict):
        return [f"{target} = {write(formula)}"]
    return [f"score({label}) = {write(score)}" for label, score in formula.items()]


def show_equation(equation: str) -> None:
    """Break lines only before a sign, and where fewest brackets are open."""
    pieces, indent = re.split(r"(?= [-+] )", printable(equation)), "  "
    depths = list(accumulate(piece.count("(") - piece.count(")") for piece in pieces))
    start = 0
    while start < len(pieces):
        lengths = accumulate(map(len, pieces[start:]), initial=len(indent))
        n_fitting = sum(1 for _ in takewhile(lambda length: length <= _WIDTH, lengths)) - 1
        last = min(reversed(range(start, start + max(n_fitting, 1))), key=depths.__getitem__)
        show(indent + "".join(pieces[start : last + 1]))
        start, indent = last + 1, " " * (5 + 2 * min(max(depths[last], 0), 8))


def show_errors(metric: str, errors: dict[str, float]) -> None:
    width = max(map(len, errors))
    show(metric, *(f"  {name:<{width}}  {error:.5g}" for name, error in errors.items()))


def print_summary(question: Question, outcome: Outcome) -> None:
    estimator, assessment = outcome.estimator, outcome.assessment
    model, split = estimator.model_, assessment.split
    task = f"{question.task.capitalize()} of {question.target!r}"
    if model.classes is not None:
        task += f" into {len(model.classes)} classes ({listing([*map(str, model.classes)])})"
    show(f"{task}, from {len(question.y):,} rows and {len(model.columns):,} input(s).")
    show(f"Stopped by {outcome.stop_reason}", "")
    errors = {
        "formula": assessment.test_error,
        "linear model": assessment.linear_error,
        "constant": assessment.constant_error,
    }
    held = f"{len(split.test):,} held-back rows, {split.description}"
    show_errors(f"Error ({assessment.metric}) on {held}; lower is better:", errors)
    if model.classes is not None:
        show(f"The formula names the right class on {assessment.accuracy:.1%} of them.")
    if not math.isfinite(assessment.test_error):
        show("The formula is undefined on some of them: use it only within the training range.")
    elif assessment.test_error >= assessment.constant_error > 0:
        show("The formula does no better than a constant there: do not rely on it.")
    show("")
    _show_formulas(question, estimator, assessment)
    if model.classes is not None:
        show("The highest score names the class, and the scores' softmax gives the probabilities.")


def print_exact(estimator: Any) -> None:
    show("", "The exact formula:", *formula_text(estimator.sympy()).splitlines())


def _show_formulas(question: Question, estimator: Any, assessment: Assessment) -> None:
    """The formula if it fits on a screen, and a short one too if it is hard to read."""
    model, member, shown = estimator.model_, assessment.short_member, []
    sample = question.X.iloc[:: len(question.X) // _DISTANCE_ROWS + 1]
    view = assessment.plain_view(estimator, sample) if model.size <= _MOST_NODES else None
    if view is None or view.complexity > _MOST_COMPLEXITY:
        show("The formula is too long to read here; the export command writes it in full.")
    else:
        shown += _show_view("Formula:", view, model, question.target)
    if member is not None and (short := assessment.short_estimator(view)) is not None:
        complexity, error = int(member["complexity"]), member["test_error"]
        title = f"A short formula, with a held-back {assessment.metric} of {error:.5g}:"
        show("")
        view = assessment.plain_view(short, sample)
        shown += _show_view(title, view, short.model_, question.target)
        flag = f"--max-complexity {complexity}"
        show(f"To fit one of this size on all rows and save it, pass {flag}.")
    show(*_legend(" ".join(shown), model))


def _show_view(title: str, view: PlainView, model: Model, target: str) -> list[str]:
    show(title)
    lines = equations(view.formula, target, PlainPrinter(model).doprint)
    for line in lines:
        show_equation(line)
    change = "Rounding and dropping its bounds" if view.is_unprotected else "Rounding"
    what = "predictions" if model.classes is None else "probabilities"
    show(f"{change} moved its {what} by at most {view.distance:.2g} on the rows checked.")
    return lines


def _legend(text: str, model: Model) -> list[str]:
    dates = [c.name for c in model.columns if c.kind == "date" and c.name in text]
    remarks = {
        "[...] is 1 where it holds, and 0 elsewhere.": " is " in text,
        "fill(x, v) is x, or v where x is missing.": "fill(" in text,
        f"Dates ({', '.join(dates)}) are days since 1970-01-01.": bool(dates),
    }
    return [remark for remark, applies in remarks.items() if applies]


def print_json(question: Question, outcome: Outcome, notices: Sequence[str]) -> None:
    estimator, assessment = outcome.estimator, outcome.assessment
    model, member = estimator.model_, assessment.short_member
    result = {
        "target": question.target,
        "task": question.task,
        "rows": len(question.y),
        "test_rows": len(assessment.split.test),
        "inputs": [column.name for column in model.columns],
        "classes": model.classes and list(model.classes),
        "metric": assessment.metric,
        "test_error": _finite(assessment.test_error),
        "constant_error": _finite(assessment.constant_error),
        "linear_error": _finite(assessment.linear_error),
        "formula": formula_text(estimator.sympy()),
        "short_formula": None,
        "stop_reason": outcome.stop_reason,
        "notices": list(notices),
    }
    if member is not None:
        result["short_formula"] = {
            "formula": formula_text(assessment.short_estimator().sympy()),
            "complexity": int(member["complexity"]),
            "test_error": _finite(member["test_error"]),
        }
    show(json.dumps(result, default=lambda scalar: scalar.item()))


def _finite(error: float) -> float | None:
    """JSON has no infinity."""
    return float(error) if math.isfinite(error) else None
