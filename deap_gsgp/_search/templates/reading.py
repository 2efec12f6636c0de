"""What a template's names mean on a table: columns, constants and unknown functions."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.columns import Column
from ..._core.graph import Node, variable
from ..._core.substitution import used_inputs
from ..._model.parsing import FUNCTION_NAMES, parse, suggestion

_LOOKALIKE = 0.74  # one wrong letter in four


class Unknown(NamedTuple):
    """A constant, with a value for each label if it has a `column`; or a function."""

    name: str
    arguments: tuple[Node, ...] = ()
    column: int | None = None


class Template(NamedTuple):
    """`shape` reads the columns, and unknown k as input ~k."""

    shape: Node
    unknowns: list[Unknown]
    #: The columns that it reads as numbers.
    numbers: list[int]
    notices: list[str]

    @property
    def columns(self) -> list[int]:
        return sorted({*self.numbers, *(x.column for x in self.unknowns if x.column is not None)})

    def warn(self) -> None:
        for warning in self.notices:
            warnings.warn(warning, stacklevel=2)


class _TableNames:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = {column.name: place for place, column in enumerate(columns)}
        self._described, self.unknowns, self.read = columns, list[Unknown](), set[int]()

    def _unknown(self, unknown: Unknown) -> Node:
        if unknown not in self.unknowns:
            if any(unknown.name == other.name for other in self.unknowns):
                raise ValueError(
                    f"The template uses {unknown.name!r} in two ways. An unknown function takes "
                    "the same arguments wherever it stands, and a product needs its *."
                )
            self.unknowns.append(unknown)
        return variable(~self.unknowns.index(unknown))

    def value(self, name: str) -> Node:
        if (place := self.columns.get(name)) is None:
            return self._unknown(Unknown(name))
        if self._described[place].kind in ("category", "unused"):
            raise ValueError(
                f"The template computes with column {name!r}, which holds no numbers. To give a "
                "constant a value for each label, use per_group."
            )
        self.read.add(place)
        return variable(place)

    def call(self, name: str, arguments: list[Node]) -> Node:
        inputs, hint = used_inputs(arguments), suggestion(name, FUNCTION_NAMES, 0.66)
        has_only_columns = bool(inputs) and inputs[0] >= 0
        if name in self.columns:
            raise ValueError(f"In the template, column {name!r} lacks a * before its bracket.")
        is_short = re.fullmatch(r".\d*(_.*)?", name)
        if has_only_columns and (is_short or not (hint or _is_special(name))):
            return self._unknown(Unknown(name, tuple(arguments)))
        if is_short:
            raise ValueError(
                f"The template's unknown function {name!r} must take columns, and no constants: "
                "the search finds those inside it. If it is a constant, it lacks a * after it."
            )
        raise ValueError(
            f"The template has no function {name!r}.{hint} It may use {', '.join(FUNCTION_NAMES)}, "
            "and unknown functions of columns, such as f(a, b)."
        )


def _is_special(name: str) -> bool:
    """Whether the user probably meant a function of mathematics, such as erf."""
    import sympy.functions  # slow to import

    names = {each.lower() for each in sympy.functions.__all__} | {"round", "ceil", "expm1", "log1p"}
    return name.rpartition(".")[2].lower() in names


def _warning(name: str, columns: Sequence[str]) -> str | None:
    """T0 beside a column T is a constant, but cnoc beside conc is likely a slip."""
    is_numbered = re.compile(r"x\d+").fullmatch
    if is_numbered(name) and all(map(is_numbered, columns)):
        hint = f" The columns are {columns[0]} to {columns[-1]}."
    else:
        others = [each for each in columns if each not in name or len(each) > 3 < len(name)]
        others = [each for each in others if not re.fullmatch(rf"{re.escape(each)}[_\d].*", name)]
        hint = suggestion(name, others, _LOOKALIKE) if len(name) > 1 else ""
    return f"The template's {name!r} is no column, so it is a constant.{hint}" if hint else None


def read_template(template: Any, per_group: Any, columns: Sequence[Column]) -> Template:
    names, listed = _TableNames(columns), [column.name for column in columns]
    shape = parse(template, names)
    constants = {x.name: at for at, x in enumerate(names.unknowns) if not x.arguments}
    notices = list(filter(None, (_warning(name, listed) for name in constants)))
    if not isinstance(per_group, Mapping | None):
        raise TypeError(f'per_group must be a dict such as {{"Vmax": "state"}}, not {per_group!r}.')
    for name, column in (per_group or {}).items():
        if (name := str(name)) not in constants:
            raise ValueError(
                f"per_group names {name!r}, which is no constant of the template."
                f"{suggestion(name, list(constants))} Its constants are {', '.join(constants)}."
            )
        if (column := str(column)) not in listed:
            raise ValueError(f"per_group names no column: {column!r}.{suggestion(column, listed)}")
        names.unknowns[constants[name]] = Unknown(name, column=names.columns[column])
    read = Template(shape, names.unknowns, sorted(names.read), notices)
    if not read.columns:
        raise ValueError(
            f"The template reads no column: it has only {', '.join(constants) or 'numbers'}, and "
            f"the columns are {', '.join(listed[:20])}{', ...' * (len(listed) > 20)}."
            + "".join(f" {warning}" for warning in notices)
        )
    return read
