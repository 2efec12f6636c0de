"""The result of a fit, for a person or as JSON."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import typer
from sympy.printing.str import StrPrinter

from ..._export.formula import Formula
from ..._export.latex import level_of
from ..._export.short import plainest_view
from ..._expressions.model import Model
from ..assessment import READABLE_COMPLEXITY, Assessment, expecting_gaps
from ..tables.messages import listing
from .question import Question
from .terminal import printable, show

_WIDTH = 100
_DISTANCE_ROWS = 2000
# Past this many nodes, a formula would take long to simplify and fill the screen.
_LARGEST_SHOWN = 1500


def formula_text(formula: Formula) -> str:
    """Every digit that is needed and no more; for classes, a line for each score."""
    write = StrPrinter({"full_prec": False}).doprint
    lines = equations(formula, "", write) if isinstance(formula, dict) else [write(formula)]
    return "\n".join(map(printable, lines))


def equations(formula: Formula, target: str, write: Callable[[Any], str]) -> list[str]:
    if not isinstance(formula, dict):
        return [f"{target} = {write(formula)}"]
    return [f"score({label}) = {write(score)}" for label, score in formula.items()]


def show_equation(equation: str) -> None:
    """Break lines only before a sign, so that no number or name is split."""
    first, *rest = re.split(r"(?= [-+] )", printable(equation))
    lines = [f"  {first}"]
    for piece in rest:
        if len(lines[-1]) + len(piece) > _WIDTH:
            lines.append("     ")
        lines[-1] += piece
    show(*lines)


def show_errors(metric: str, errors: dict[str, float]) -> None:
    width = max(map(len, errors))
    show(metric, *(f"  {name:<{width}}  {error:.5g}" for name, error in errors.items()))


def print_summary(question: Question, estimator: Any, assessment: Assessment) -> None:
    model, split = estimator.model_, assessment.split
    task = f"{question.task.capitalize()} of {question.target!r}"
    if model.classes is not None:
        task += f" into {len(model.classes)} classes ({listing([*map(str, model.classes)])})"
    show(f"{task}, from {len(question.y):,} rows and {len(model.columns):,} input column(s).")
    show(f"Stopped by {estimator.stop_reason_}", "")
    errors = {
        "formula": assessment.test_error,
        "linear model": assessment.linear_error,
        "constant": assessment.constant_error,
    }
    held = f"{len(split.test):,} held-back rows ({split.description})"
    show_errors(f"{assessment.metric} on {held}; lower is better:", errors)
    if model.classes is not None:
        show(f"The formula names the right class on {_accuracy(assessment):.1%} of them.")
    if assessment.test_error >= assessment.constant_error > 0:
        show("The formula does no better than a constant there: do not rely on it.")
    show("")
    is_readable = _show_formula("Formula", estimator, question, assessment)
    if not is_readable and (member := assessment.short_member) is not None:
        complexity = int(member["complexity"])
        title = (
            f"A short formula, with a held-back {assessment.metric} of {member['test_error']:.5g}"
        )
        show("")
        _show_formula(title, assessment.trial.at_complexity(complexity), question, assessment)
        show(f"To fit and save one of this size, pass --max-complexity {complexity}.")
    if model.classes is not None:
        show("The highest score names the class, and the scores' softmax gives the probabilities.")


def _show_formula(title: str, estimator: Any, question: Question, assessment: Assessment) -> bool:
    """Print the formula if it fits on a screen, and say whether it is short enough to read."""
    model = estimator.model_
    if model.size > _LARGEST_SHOWN:
        show(
            f"The formula is too long to read ({model.size:,.0f} nodes); export writes it in full."
        )
        return False
    with expecting_gaps():
        columns = estimator._columns(question.X.iloc[:: len(question.X) // _DISTANCE_ROWS + 1])
    view = plainest_view(model, columns, assessment.negligible_distance)
    show(f"{title}:")
    lines = equations(view.formula, question.target, _PlainPrinter(model).doprint)
    for line in lines:
        show_equation(line)
    change = "Rounded, and without its bounds and guards" if view.is_unprotected else "Rounded"
    show(f"{change}: within {view.distance:.2g} of the model on the table's rows.")
    show(*_legend(" ".join(lines), model))
    return view.complexity <= READABLE_COMPLEXITY


class _PlainPrinter(StrPrinter):
    """Writes the cases that categories and gaps bring in words, as the report does."""

    def __init__(self, model: Model) -> None:
        super().__init__({"full_prec": False})
        self._model = model

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        (value, case), (otherwise, _) = expr.args
        if isinstance(case, sympy.Eq):
            level = level_of(case, self._model)
            return f"[{case.lhs} is {case.rhs if level is None else level}]"
        if value == 0:
            return f"[{case.lhs} is missing]"
        return f"fill({case.lhs}, {self._print(otherwise)})"


def _legend(text: str, model: Model) -> list[str]:
    dates = [c.name for c in model.columns if c.kind == "date" and c.name in text]
    remarks = {
        "[...] is 1 where it holds, and 0 elsewhere.": " is " in text,
        "fill(x, v) is x, or v where x is missing.": "fill(" in text,
        f"Dates ({', '.join(dates)}) are days since 1970-01-01.": bool(dates),
    }
    return [remark for remark, applies in remarks.items() if applies]


def _accuracy(assessment: Assessment) -> float:
    return float((assessment.actual == assessment.predicted).mean())


def print_json(
    question: Question, estimator: Any, assessment: Assessment, notices: Sequence[str]
) -> None:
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
        "stop_reason": estimator.stop_reason_,
        "notices": list(notices),
    }
    if member is not None:
        complexity = int(member["complexity"])
        result["short_formula"] = {
            "formula": formula_text(assessment.trial.at_complexity(complexity).sympy()),
            "complexity": complexity,
            "test_error": _finite(member["test_error"]),
        }
    typer.echo(json.dumps(result, default=lambda scalar: scalar.item()))


def _finite(error: float) -> float | None:
    """JSON has no infinity."""
    return float(error) if math.isfinite(error) else None
