"""The result of a fit, for a person or as JSON."""

import json
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import sympy
import typer

from ..._export.formula import Formula
from ..._export.short import plainest_view
from ..assessment import READABLE_COMPLEXITY, Assessment, expecting_gaps
from ..tables.messages import listing
from .question import Question
from .terminal import printable, show

_WIDTH = 100
_DISTANCE_ROWS = 2000
# Past this many nodes, a formula would take long to simplify and fill the screen.
_LARGEST_SHOWN = 1500


def equations(formula: Formula, target: str) -> list[str]:
    if not isinstance(formula, dict):
        return [f"{target} = {formula_text(formula)}"]
    return [f"score({label}) = {formula_text(score)}" for label, score in formula.items()]


def formula_text(formula: Formula) -> str:
    """Every digit that is needed and no more; for classes, a line for each score."""
    if isinstance(formula, dict):
        return "\n".join(equations(formula, ""))
    return str(sympy.sstr(formula, full_prec=False))


def show_equations(formula: Formula, target: str) -> None:
    for equation in equations(formula, target):
        # Terms stay whole where they fit, by breaking lines at their signs first.
        lines, depth, start = ["  "], 0, 0
        text = printable(equation)
        for place, character in enumerate(f"{text} +"):
            depth += (character == "(") - (character == ")")
            if place == len(text) or (depth == 0 and text[place : place + 3] in (" + ", " - ")):
                if len(lines[-1]) + place - start > _WIDTH and start:
                    lines.append("     ")
                lines[-1] += text[start:place]
                start = place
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
    show_equations(view.formula, question.target)
    change = "Rounded, and without its bounds and guards" if view.is_unprotected else "Rounded"
    remarks = [f"{change}: within {view.distance:.2g} of the model on the table's rows."]
    remarks += _legend(view.formula, model)
    show(*(line for remark in remarks for line in textwrap.wrap(printable(remark), _WIDTH)))
    return view.complexity <= READABLE_COMPLEXITY


def _legend(formula: Formula, model: Any) -> list[str]:
    """What the numbers that stand for dates and categories mean."""
    scores = formula.values() if isinstance(formula, dict) else [formula]
    used = {symbol.name for score in scores for symbol in score.free_symbols}
    legend = []
    for column in (column for column in model.columns if column.name in used):
        if column.kind == "date":
            legend.append(f"{column.name} is in days since 1970-01-01.")
        elif column.kind == "category":
            codes = ", ".join(f"{code} = {level}" for code, level in enumerate(column.levels))
            legend.append(f"{column.name}: {codes}.")
    return legend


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
