"""A model as a Python module that needs only NumPy."""

from collections.abc import Iterable
from typing import Any

from .._core.columns import TRUTHS
from .._core.graph import used_inputs
from .naming import named_model, plain_label
from .rendering import render
from .statements import Dialect, Statements, Templates

_PYTHON = Dialect("Python", example="np.cbrt({0})", infinity="np.inf", nan="np.nan", longest=200)


def to_python(
    obj: Any,
    names: Iterable[Any] | None = None,
    *,
    pset: Any = None,
    functions: Templates | None = None,
) -> str:
    """Source of a module with `predict(X)` that needs only NumPy; see `to_sympy` for arguments.

    `X` holds the raw columns: rows in the training order, or a DataFrame or dict that is read
    by name. A classifier adds `predict_proba(X)`. `functions` maps the name of each function
    that you wrote to a NumPy template, such as `"np.cbrt({0})"`.
    """
    model = named_model(obj, names, pset)
    inputs = [f"x[{place}]" for place in range(len(model.columns))]
    used = {place: model.columns[place] for place in used_inputs(model.outputs)}
    return render(
        __package__,
        "module.py.jinja",
        columns=model.columns,
        used=used,
        truths=TRUTHS,
        kinds={column.kind for column in used.values()},
        classes=model.classes and [plain_label(label) for label in model.classes],
        program=Statements(model.filling_outputs(), _PYTHON, inputs, "t{}".format, functions),
    )
