"""A model as source code: a Python module that needs only NumPy, or C."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from .._core.columns import OTHER_LEVEL, SEVERAL_ZONES, SPACES, TRUTHS, Column
from .._core.lookup import Lookup
from .._core.substitution import used_inputs
from .._gsgp.labels import are_mixed
from .._model.model import Model
from .naming import ColumnNames, named_model, plain_label
from .rendering import render
from .statements import Dialect, Statements, Templates
from .text_language import DEEPEST, Text, TextLanguage

_PYTHON = partial(TextLanguage, Dialect("Python", "np.cbrt({0})", DEEPEST, 200), "np.inf", "np.nan")
_C = partial(TextLanguage, Dialect("C", "erf({0})", DEEPEST, 200), "INFINITY", "NAN")

_LOOK_UP = """\
/* A table has n starts and then n values. This is the value of the last start that x reaches. */
static double look_up(double x, const double *table, long n)
{
    long low = -1, high = n;
    while (high - low > 1) {
        const long middle = (low + high) / 2;
        if (table[middle] <= x)
            low = middle;
        else
            high = middle;
    }
    return low < 0 ? 0.0 : table[n + low];
}

"""
_CLASSIFIER = """
static int first_highest(const double *s)
{{
    int best = 0;
    for (int k = 1; k <= {last}; k++)
        if (s[k] > s[best])
            best = k;
    return best;
}}

/* Writes each class's probability to p[0] ... p[{last}]. */
void predict_proba(const double *x, double *p)
{{
    double total = 0.0;
    scores(x, p);
    const double highest = p[first_highest(p)];
    for (int k = 0; k <= {last}; k++) {{
        p[k] = exp(p[k] - highest);
        total += p[k];
    }}
    for (int k = 0; k <= {last}; k++)
        p[k] /= total;
}}

/* The number of the likeliest class, or NAN if a score is no number. */
double predict(const double *x)
{{
    double s[{last} + 1];
    scores(x, s);
    for (int k = 0; k <= {last}; k++)
        if (!isfinite(s[k]))
            return NAN;
    return first_highest(s);
}}
"""


def to_python(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Templates | None = None
) -> str:
    """Source of a module with `predict(X)` that needs only NumPy; see `to_sympy` for arguments.

    `X` holds the raw columns: rows in the training order, or a DataFrame or dict that is read
    by name. A classifier adds `predict_proba(X)`. `functions` maps the name of each function
    that you wrote to a NumPy template, such as `"np.cbrt({0})"`.
    """
    model = named_model(obj, names, pset)
    program, tables = _program(model, _PYTHON, functions, "_look_up({{0}}, *_TABLES[{}])")
    used = {place: model.columns[place] for place in used_inputs(model.outputs)}
    return render(
        __package__,
        "module.py.jinja",
        columns=model.columns,
        used=used,
        truths=TRUTHS,
        spaces=SPACES,
        several_zones=SEVERAL_ZONES,
        required=_required(model),
        kinds={column.kind for column in used.values()},
        classes=model.classes and [plain_label(label) for label in model.classes],
        answers=list(model.answers),
        are_mixed=are_mixed(model.answers),
        program=program,
        tables=[(_listed(x.starts), _listed(x.values)) for x in tables],
    )


def to_c(
    obj: Any, names: ColumnNames = None, *, pset: Any = None, functions: Templates | None = None
) -> str:
    """C99 source of `double predict(const double *x)`, with the arguments of `to_sympy`.

    The opening comment lists the inputs, each category's codes and the classes. A missing value
    is NaN. A classifier's `predict` returns the class's number, and it adds
    `void predict_proba(const double *x, double *p)`. A rule returns its label's number.
    `functions` maps the name of each function that you wrote to a C template, such as `"erf({0})"`.
    """
    model = named_model(obj, names, pset)
    program, tables = _program(model, _C, functions, "look_up({{0}}, table_{0}, {1})")
    body = ["(void)x;", *(f"const double {name} = {code};" for name, code in program.assignments)]
    lacks = " || ".join(f"isnan(x[{place}])" for place in _required(model))
    if model.classes is None:
        signature, ending = "double predict(const double *x)", ""
        body += [f"if ({lacks}) return NAN;"] * bool(lacks)
        body.append(f"return {program.results[0]};")
    else:
        signature = "static void scores(const double *x, double *s)"
        ending = _CLASSIFIER.format(last=len(model.classes) - 1)
        body += [f"s[{place}] = {code};" for place, code in enumerate(program.results)]
        body += [f"if ({lacks}) s[0] = NAN;"] * bool(lacks)
    comment = "".join(f" * {line}".rstrip() + "\n" for line in _legend(model))
    statements = "".join(f"    {line}\n" for line in body)
    data = "".join(
        f"static const double table_{at}[] = {{\n{_listed([*x.starts, *x.values])}\n}};\n\n"
        for at, x in enumerate(tables)
    )
    head = f"/*\n{comment} */\n#include <math.h>\n\n{_LOOK_UP * bool(tables)}{data}"
    return f"{head}{signature}\n{{\n{statements}}}\n{ending}"


def _required(model: Model) -> list[int]:
    """The columns in which `predict` refuses NaN, which a test or NaN**0 would hide."""
    return [at for at, x in enumerate(model.columns) if x.is_required and x.low is not None]


def _program(
    model: Model, language: partial[TextLanguage], functions: Templates | None, call: str
) -> tuple[Statements[Text], list[Lookup]]:
    """`call` makes a lookup's template from the table's number and its length."""
    inputs, tables = [f"x[{place}]" for place in range(len(model.columns))], dict[Lookup, int]()

    def keep(table: Lookup) -> str:
        return call.format(tables.setdefault(table, len(tables)), len(table.values))

    program = Statements(model.filling_outputs(), language(inputs, "t{}".format, keep), functions)
    return program, [*tables]


def _listed(values: Iterable[float]) -> str:
    numbers = [repr(float(value)) for value in values]
    lines = (", ".join(numbers[at : at + 6]) for at in range(0, len(numbers), 6))
    return ",\n".join(f"    {line}" for line in lines)


def _legend(model: Model) -> list[str]:
    lines = ["A model exported by deap_gsgp. Link with -lm, and do not use -ffast-math.", ""]
    for place, column in enumerate(model.columns):
        is_read = column.kind != "unused"
        lines.append(
            f"x[{place}]  " + (_quoted(column.name) + _note(column) if is_read else "not read")
        )
        lines += [f"    {code}: {_quoted(level)}" for code, level in enumerate(column.levels)]
    if any(column.levels for column in model.columns):
        lines += ["", "A label that is not listed takes the code of the only one that it equals"]
        lines += ["but for letter case, outer spaces, and zeros at the end of a decimal."]
    if any(column.fill is not None or column.levels for column in model.columns):
        lines += ["", "A missing value is NAN."]
    if model.classes is not None:
        lines.append("")
        lines += [f"class {place}: {_quoted(label)}" for place, label in enumerate(model.classes)]
    if model.answers:
        lines.append("")
        lines += [f"result {place}: {_quoted(x)}" for place, x in enumerate(model.answers)]
    return lines


def _note(column: Column) -> str:
    has_zone = column.zone not in (None, SEVERAL_ZONES)
    return {
        "number": "",
        "boolean": ", 1 for true and 0 for false",
        "date": ", in days since 1970-01-01 in UTC"
        + f", fitted on times in {_quoted(column.zone)}" * has_zone,
        "category": f", by these codes, or {OTHER_LEVEL:g} for any other label",
    }[column.kind]


def _quoted(label: Any) -> str:
    """The label on one line, unable to end a comment, open one or form a trigraph."""
    risky = r"\*(?=/)|(?<=/)\*|\?(?=\?)"
    return re.sub(risky, lambda sign: rf"\x{ord(sign[0]):x}", repr(plain_label(label)))
