"""The result of a fit, for a person or as JSON."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any

from .._core.substitution import used_inputs
from .._export.compact import complexity
from .._export.equations import write_equations
from .._export.formula import exact_formula, simplify
from .._export.naming import named_model
from .._export.rule_table import rule_table
from .._export.sympy_text import formula_text, to_text
from .._export.views import PlainView
from .._model.model import Model
from .._report.aims import aims_of
from .._report.assessment import Assessment, encoded_rows
from .._report.certainty import remarks_on, written_constants
from .._report.gains import Gains
from .._report.showing import agreement_of, facing, plain_view, short_of
from .._report.verdict import how_measured, verdict
from .._storage.saved_estimators import stored_columns
from .._tables.messages import listing, quote
from .question import Question
from .saved import origin_of
from .terminal import printable, show

_WIDTH = 100
_DISTANCE_ROWS = 2000
_COMMON = 0.7  # of the rows: a class with more is seldom the one that is looked for
# A formula past either limit would fill the screen; the first is known without simplifying it.
_MOST_NODES, _MOST_COMPLEXITY = 1500, 150
_NAMES = {
    "own": "formula",
    "boosting": "gradient boosting",
    "linear": "linear model",
    "constant": "constant",
}


@dataclass(frozen=True)
class Outcome:
    """The model to keep, and the assessment of a trial run on the rows that were not held back."""

    estimator: Any
    assessment: Assessment
    is_interrupted: bool
    saved_to: Path | None

    @property
    def stop_reason(self) -> str:
        reason = "Ctrl-C: the search was interrupted"
        return reason if self.is_interrupted else self.estimator.stop_reason_


def saved_equations(saved: Any) -> list[str]:
    """Of an estimator or an individual from a model file, for the class that --positive named."""
    origin = origin_of(saved)
    shown = facing(saved, origin.positive)
    model = named_model(shown, None, None)
    if model.is_rule:
        # As text, or pandas would round a number and cut a long tuple short.
        return rule_table(model).astype(str).to_string(index=False).split("\n")
    return write_equations(simplify(shown), model, origin.target or "y")


def discreet(notices: Sequence[str], question: Question, estimator: Any) -> list[str]:
    """For what may be passed on: without those that may quote a column that is not read."""
    read = {column.name for column in estimator.model_.columns if column.kind != "unused"}
    unread = {notice: set(question.quoting.get(notice, ())) - read for notice in notices}
    kept = [notice for notice, names in unread.items() if not names]
    if names := sorted(set().union(*unread.values())):
        kept.append(
            f"Notices on {listing(names)}, which it does not read, went only to the terminal."
        )
    return kept


def show_equation(equation: str) -> None:
    """Break lines only before a sign, and where fewest brackets are open."""
    pieces, indent = re.split(r"(?= [-−+] )", printable(equation)), "  "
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
    show(f"{task}, from {question.count():,} rows and {len(model.columns):,} input(s).")
    show(*aims_of(estimator, assessment.positive), f"Stopped by {outcome.stop_reason}", "")
    if len(split.test):
        _show_assessment(question, estimator, assessment)
    show(*verdict(assessment), "")
    _show_formulas(question, estimator, assessment)
    if len(model.classes or ()) > 2:
        show("The highest score names the class, and the scores' softmax gives the probabilities.")
    columns = encoded_rows(estimator, question.X)
    remarks = remarks_on(estimator, columns, question.y, question.own_sigma, assessment.coverage)
    if labels := _saved_labels(outcome):
        counts = ", ".join(f"{count:,} of {quote(name)}" for name, count in labels.items())
        remarks.append(f"The saved file names labels from the table: {counts}.")
    show(*[""] * bool(remarks), *remarks)


def _saved_labels(outcome: Outcome) -> dict[str, int]:
    columns = stored_columns(outcome.estimator) if outcome.saved_to else ()
    return {column.name: len(column.levels) for column in columns if column.levels}


def _show_assessment(question: Question, estimator: Any, assessment: Assessment) -> None:
    split, errors = assessment.split, assessment.errors
    held = f"{question.count(split.test):,} held-back rows, {split.description}"
    named = {name: errors[key] for key, name in _NAMES.items() if not math.isnan(errors[key])}
    show_errors(f"Error ({assessment.metric}) on {held}; lower is better:", named)
    show(*how_measured(assessment, estimator, question.count))
    if question.dates is not None and split.is_by_time:
        name = quote(str(question.dates.name))
        show(f"That tests a forecast, by {name}; --time none holds back rows at random.")
    if estimator.model_.classes is not None:
        _show_classes(assessment)


def _show_classes(assessment: Assessment) -> None:
    show(f"The formula names the right class on {assessment.accuracy:.1%} of the held-back rows.")
    show(f"Always naming the commonest would be right on {assessment.commonest_share:.1%}.")
    if unseen := [str(x) for x in assessment.trial.classes_ if x not in assessment.actual]:
        show(f"None of them is {listing(unseen)}, so these figures say nothing of that class.")
    aucs, label = assessment.aucs, _positive(assessment)
    if math.isfinite(aucs["own"]):
        what = "mean AUC over the classes" if label is None else f"AUC for {str(label)!r}"
        peers = [f"{_NAMES[key]} {aucs[key]:.3f}" for key in ("boosting", "linear") if key in aucs]
        show(f"Its {what} is {aucs['own']:.3f} ({', '.join(peers)}).")
    if (place := assessment.positive) is not None and label in assessment.actual:
        counts = assessment.confusion
        right, actual, named = counts[place, place], counts[place].sum(), counts[:, place].sum()
        found = f"{right:,} of the {actual:,} rows of {str(label)!r}"
        by_weight = ", by their weights" * bool(assessment.counts.max() > 1)
        at = f"At the cut-off of {assessment.cutoff:g} it" if assessment.cutoff else "It"
        show(f"{at} finds {found}, and wrongly names {named - right:,} more{by_weight}.")
    if assessment.gains:
        _show_gains(assessment.gains, str(label), assessment.cutoff)


def _show_gains(gains: Gains, label: str, cutoff: float | None) -> None:
    show(
        "",
        f"Gains for {label!r}, likeliest rows first:",
        "   rows  least chance    rate   found   lift",
    )
    for x in gains.table.itertuples():
        show(f"  {x.flagged:5.0%}  {x.least:12.3g}  {x.rate:6.1%}  {x.found:6.1%}  {x.lift:5.2f}")
    best = gains.at(gains.ks_cutoff)
    result = f"it finds {best.found:,} and wrongly names {best.false:,}"
    show(f"KS is {gains.ks:.3f}. At a cut-off of {best.cutoff:g} {result}.")
    advice = (
        f"The model keeps no cut-off: give predict --cutoff {cutoff:g} too."
        if cutoff
        else "--cutoff sets one, on fit and on predict."
    )
    show(advice + " To look for the rarer class, pass --positive." * (gains.rate > _COMMON), "")


def _positive(assessment: Assessment) -> Any:
    place = assessment.positive
    return None if place is None else assessment.trial.model_.classes[place]


def print_exact(estimator: Any) -> None:
    show("", "The exact formula:", *to_text(estimator).splitlines())


def _show_formulas(question: Question, estimator: Any, assessment: Assessment) -> None:
    """The formula if it fits on a screen, and a plain one too unless it is one."""
    short, saved = short_of(estimator, assessment), estimator
    estimator = facing(estimator, assessment.positive)
    sample = question.X.iloc[:: len(question.X) // _DISTANCE_ROWS + 1]
    model, shown = estimator.model_, []
    negligible = 1e-12 * assessment.constant_error if len(assessment.split.test) else 0.0
    is_small = model.is_literal or model.size <= _MOST_NODES
    view = plain_view(estimator, sample, assessment) if is_small else None
    if view is None or not (model.is_literal or view.complexity <= _MOST_COMPLEXITY):
        show("The formula is too long to read here; the export command writes it in full.")
    else:
        shown += _show_formula("Formula:", view, estimator, question.target, negligible)
    if not used_inputs(model.outputs):
        show("No column explains enough to earn a place in it.")
    elif short and short.is_the_model:
        show(f"Its length is {short.length}; --length on predict and export picks a shorter one.")
    elif short:
        title = f"A plain formula, which is another model (--length {short.length} picks it):"
        plain = facing(short.estimator, assessment.positive)
        view = plain_view(plain, sample, assessment)
        show("")
        shown += _show_formula(title, view, plain, question.target, negligible)
        show(agreement_of(saved, short.estimator, question.X, assessment).sentence)
        if not math.isnan(short.test_error):
            error = f"{assessment.metric} of {short.test_error:.5g}"
            show(f"Found again without the held-back rows, such a formula has a held-back {error}.")
    show(*_legend(" ".join(shown), model))


def _show_formula(
    title: str, view: PlainView, estimator: Any, target: str, negligible: float
) -> list[str]:
    """With its constants. It returns the equations."""
    show(title)
    lines = write_equations(view.formula, estimator.model_, target)
    for line in lines:
        show_equation(line)
    if view.distance > negligible:
        change = "Rounding and dropping its bounds" if view.is_unprotected else "Rounding"
        what = "predictions" if estimator.model_.classes is None else "probabilities"
        show(f"{change} moved its {what} by at most {view.distance:.2g} on the rows checked.")
    if rows := written_constants(estimator):
        names, values = (max(len(printable(row[k])) for row in rows) for k in (0, 1))
        show("Its constants and their standard errors, which take the form as given:")
        show(*(f"  {printable(x.name):<{names}}  {x.value:>{values}} ± {x.error}" for x in rows))
    return lines


def _legend(text: str, model: Model) -> list[str]:
    dates = [c.name for c in model.columns if c.kind == "date" and c.name in text]
    remarks = {
        "[...] is 1 where it holds, and 0 elsewhere.": re.search(" (is|>|<) ", text),
        "fill(x, v) is x, or v where x is missing.": "fill(" in text,
        "lookup(key; ...) is the entry for the key, or 0 if there is none.": "lookup(" in text,
        f"Dates ({', '.join(dates)}) count in days, from 1970-01-01.": bool(dates),
    }
    return [remark for remark, applies in remarks.items() if applies]


def print_json(question: Question, outcome: Outcome, notices: Sequence[str]) -> None:
    estimator, assessment = outcome.estimator, outcome.assessment
    model, short = estimator.model_, short_of(estimator, assessment)
    shown, new = facing(estimator, assessment.positive), assessment.new_groups
    result = {
        "target": question.target,
        "task": question.task,
        "rows": question.count(),
        "test_rows": question.count(assessment.split.test),
        "leave_one_out": assessment.split.is_leave_one_out,
        "folds": assessment.split.folds,
        "inputs": [column.name for column in model.columns],
        "classes": model.classes and list(model.classes),
        "loss": estimator._fitted.frame.loss.name,
        "quantile": getattr(estimator, "quantile", None),
        "metric": assessment.metric,
        "test_error": _finite(assessment.test_error),
        "constant_error": _finite(assessment.constant_error),
        "linear_error": _finite(assessment.errors["linear"]),
        "boosting_error": _finite(assessment.errors["boosting"]),
        "held_back": assessment.split.description,
        "new_groups": new and {**new._asdict(), "error": _finite(new.error)},
        "fold_errors": list(map(_finite, assessment.fold_errors)) or None,
        "positive": _positive(assessment),
        "test_auc": _finite(assessment.aucs.get("own", math.nan)),
        "test_ks": assessment.gains and assessment.gains.ks,
        "gains": assessment.gains and assessment.gains.table.to_dict("records"),
        "cutoff": assessment.cutoff,
        "interval_coverage": _finite(assessment.coverage),
        **_formula_and_constants(shown, model),
        "short_formula": None,
        "saved_labels": _saved_labels(outcome),
        "stop_reason": outcome.stop_reason,
        "notices": discreet(notices, question, estimator),
    }
    if short is not None:
        plain = facing(short.estimator, assessment.positive)
        agreement = agreement_of(estimator, short.estimator, question.X, assessment)
        result["short_formula"] = {
            **_formula_and_constants(plain, model),
            "text": plain.text(question.target),
            "complexity": complexity(plain.sympy()),
            "length": short.length,
            "test_error": _finite(short.test_error),
            "mean_difference": _finite(agreement.mean),
            "largest_difference": _finite(agreement.largest),
        }
    show(json.dumps(result, default=lambda scalar: scalar.item()))


def _formula_and_constants(shown: Any, model: Model) -> dict[str, Any]:
    """Scores come in the order of the `model`'s classes."""
    formula: Any = exact_formula(shown.model_)
    if model.classes is not None:
        formula = {label: formula[label] for label in model.classes}
    table = getattr(shown, "constants_", None)
    rows = () if table is None else table.itertuples()
    constants = {name: {"value": x, "std_error": _finite(error)} for name, x, error in rows}
    return {"formula": formula_text(formula), "constants": None if table is None else constants}


def _finite(error: float) -> float | None:
    """JSON has no infinity."""
    return float(error) if math.isfinite(error) else None
