"""The one table of primitives, which feeds the evaluator, the model file and every export."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Protected division and logarithm give way at or below this magnitude.
PROTECTION = 1e-5

# The opcodes that are not primitives: an input column, a number, another node, a user's function.
INPUT, CONST, REF, CALL = range(4)


@dataclass(frozen=True)
class Primitive:
    """A built-in function in each of its forms.

    `sympy` takes a namespace of constructors and then the arguments, so that this table does
    not import sympy. The text forms are templates over the arguments {0} and {1}.
    """

    name: str
    arity: int
    numpy: Callable[..., Any]
    sympy: Callable[..., Any]
    python: str
    c: str
    excel: str
    sql: str


PRIMITIVES: dict[int, Primitive] = {}


def _define(name: str, numpy: Any, sympy: Any, python: str, c: str, excel: str, sql: str) -> int:
    opcode, arity = CALL + 1 + len(PRIMITIVES), 2 if "{1}" in c else 1
    PRIMITIVES[opcode] = Primitive(name, arity, numpy, sympy, python, c, excel, sql)
    return opcode


def _infix(name: str, numpy: Callable[..., Any], sign: str, sympy: Callable[..., Any]) -> int:
    text = f"({{0}} {sign} {{1}})"
    return _define(name, numpy, sympy, text, text, text.replace(" ", ""), text[1:-1])


def _standard(name: str, spelling: str, capitals: str) -> int:
    """Define a function of one argument that sympy and C spell alike. NumPy says arcsin."""
    numpy = f"arc{spelling[1:]}" if spelling.startswith("a") else spelling
    texts = (f"{function}({{0}})" for function in (f"np.{numpy}", spelling, capitals, capitals))
    return _define(name, getattr(np, numpy), lambda s, a: getattr(s, spelling)(a), *texts)


def _extreme(name: str, numpy: np.ufunc, sign: str, sql: str, sympy: Callable[..., Any]) -> int:
    python, excel = f"np.{numpy.__name__}({{0}}, {{1}})", f"{name.upper()}({{0}},{{1}})"
    c = f"({{0}} {sign} {{1}} || isnan({{0}}) ? {{0}} : {{1}})"
    return _define(name, numpy, sympy, python, c, excel, f"{sql}({{0}}, {{1}})")


def protected_div(a: Any, b: Any) -> Any:
    tiny = np.abs(b) <= PROTECTION
    return np.where(tiny, 1.0, a / np.where(tiny, 1.0, b))[()]


def protected_log(a: Any) -> Any:
    return np.log(np.where(np.abs(a) <= PROTECTION, 1.0, np.abs(a)))


def protected_sqrt(a: Any) -> Any:
    return np.sqrt(np.abs(a))


def sigmoid(a: Any) -> Any:
    return np.exp(np.minimum(a, 0.0)) / (1.0 + np.exp(-np.abs(a)))


def analytic_quotient(a: Any, b: Any) -> Any:
    return a / np.sqrt(1.0 + b * b)


ADD = _infix("add", np.add, "+", lambda s, a, b: a + b)
SUB = _infix("sub", np.subtract, "-", lambda s, a, b: a - b)
MUL = _infix("mul", np.multiply, "*", lambda s, a, b: a * b)
DIV = _define(
    "div",
    protected_div,
    sympy=lambda s, a, b: s.pdivide(a, b),
    python=f"np.where(np.abs({{1}}) <= {PROTECTION}, 1.0, np.divide({{0}}, {{1}}))",
    c=f"(fabs({{1}}) <= {PROTECTION} ? 1.0 : {{0}} / {{1}})",
    excel=f"IF(ABS({{1}})<={PROTECTION},1,{{0}}/{{1}})",
    sql=f"CASE WHEN ABS({{1}}) <= {PROTECTION} THEN 1 ELSE {{0}} / {{1}} END",
)
NEG = _define("neg", np.negative, lambda s, a: -a, "(-{0})", "(- {0})", "(-{0})", "-{0}")
ABS = _define(
    "abs", np.abs, lambda s, a: s.Abs(a), "np.abs({0})", "fabs({0})", "ABS({0})", "ABS({0})"
)
SQUARE = _define(
    "square",
    np.square,
    lambda s, a: a**2,
    "np.square({0})",
    "({0} * {0})",
    "POWER({0},2)",
    "POWER({0}, 2)",
)
SQRT = _define(
    "sqrt",
    protected_sqrt,
    sympy=lambda s, a: s.sqrt(s.Abs(a)),
    python="np.sqrt(np.abs({0}))",
    c="sqrt(fabs({0}))",
    excel="SQRT(ABS({0}))",
    sql="SQRT(ABS({0}))",
)
LOG = _define(
    "log",
    protected_log,
    sympy=lambda s, a: s.plog(a),
    python=f"np.where(np.abs({{0}}) <= {PROTECTION}, 0.0, np.log(np.abs({{0}})))",
    c=f"(fabs({{0}}) <= {PROTECTION} ? 0.0 : log(fabs({{0}})))",
    excel=f"IF(ABS({{0}})<={PROTECTION},0,LN(ABS({{0}})))",
    sql=f"CASE WHEN ABS({{0}}) <= {PROTECTION} THEN 0 ELSE LN(ABS({{0}})) END",
)
EXP = _standard("exp", "exp", "EXP")
SIN = _standard("sin", "sin", "SIN")
COS = _standard("cos", "cos", "COS")
TANH = _standard("tanh", "tanh", "TANH")
SIGMOID = _define(
    "sigmoid",
    sigmoid,
    # sympy pulls constants out of exp, where they overflow; it leaves tanh alone.
    sympy=lambda s, a: (1 + s.tanh(a / 2)) / 2,
    python="(1.0 / (1.0 + np.exp(-{0})))",
    c="(1.0 / (1.0 + exp(- {0})))",
    excel="((1+TANH({0}/2))/2)",
    sql="(1 + TANH({0} / 2)) / 2",
)
AQ = _define(
    "aq",
    analytic_quotient,
    sympy=lambda s, a, b: a / s.sqrt(1 + b**2),
    python="({0} / np.sqrt(1.0 + np.square({1})))",
    c="({0} / sqrt(1.0 + {1} * {1}))",
    excel="({0}/SQRT(1+POWER({1},2)))",
    sql="{0} / SQRT(1 + POWER({1}, 2))",
)
MIN = _extreme("min", np.minimum, "<", "LEAST", lambda s, a, b: s.Min(a, b))
MAX = _extreme("max", np.maximum, ">", "GREATEST", lambda s, a, b: s.Max(a, b))

# Random trees may hold the primitives above. Those below serve laws and column encodings.
TREE_FUNCTIONS = {primitive.name: opcode for opcode, primitive in PRIMITIVES.items()}

QUOTIENT = _define(
    "quotient",
    np.divide,
    lambda s, a, b: a / b,
    "np.divide({0}, {1})",
    "({0} / {1})",
    "({0}/{1})",
    "{0} / {1}",
)
POWER = _define(
    "power",
    np.power,
    lambda s, a, b: a**b,
    "np.power({0}, {1})",
    "pow({0}, {1})",
    "POWER({0},{1})",
    "POWER({0}, {1})",
)
ROOT = _standard("root", "sqrt", "SQRT")
LN = _standard("ln", "log", "LN")
FILL = _define(
    "fill",
    lambda a, b: np.where(np.isnan(a), b, a),
    sympy=lambda s, a, b: s.Piecewise((a, s.is_present(a)), (b, True)),
    python="np.where(np.isnan({0}), {1}, {0})",
    c="(isnan({0}) ? {1} : {0})",
    excel='IF({0}="",{1},{0}+0)',
    sql="COALESCE({0}, {1})",
)
MISSING = _define(
    "missing",
    lambda a: np.where(np.isnan(a), 1.0, 0.0),
    sympy=lambda s, a: s.Piecewise((0, s.is_present(a)), (1, True)),
    python="np.where(np.isnan({0}), 1.0, 0.0)",
    c="(isnan({0}) ? 1.0 : 0.0)",
    excel='IF({0}="",1,0)',
    sql="CASE WHEN {0} IS NULL THEN 1 ELSE 0 END",
)
EQUAL = _define(
    "equal",
    lambda a, b: np.where(a == b, 1.0, 0.0),
    sympy=lambda s, a, b: s.Piecewise((1, s.Eq(a, b)), (0, True)),
    python="np.where({0} == {1}, 1.0, 0.0)",
    c="({0} == {1} ? 1.0 : 0.0)",
    # An empty cell equals 0.
    excel='IF(AND({0}<>"",{0}={1}),1,0)',
    sql="CASE WHEN {0} = {1} THEN 1 ELSE 0 END",
)
GREATER = _define(
    "greater",
    lambda a, b: np.where(a > b, 1.0, 0.0),
    sympy=lambda s, a, b: s.Piecewise((1, s.Gt(a, b)), (0, True)),
    python="np.where({0} > {1}, 1.0, 0.0)",
    c="({0} > {1} ? 1.0 : 0.0)",
    # A spreadsheet ranks a NaN, which is empty text, above every number.
    excel='IF(OR({0}="",{1}=""),0,IF({0}+0>{1}+0,1,0))',
    sql="CASE WHEN {0} > {1} THEN 1 ELSE 0 END",
)
TAN, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ACOSH, ATANH = (
    _standard(name, name, name.upper())
    for name in ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
)

OPCODES = {primitive.name: opcode for opcode, primitive in PRIMITIVES.items()}
# The unprotected functions that a user's formula may hold, by their names in sympy.
SYMPY_FUNCTIONS = {"exp": EXP, "log": LN, "Abs": ABS, "Min": MIN, "Max": MAX} | {
    arc + name: OPCODES[arc + name]
    for arc in ("", "a")
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
ARITIES = (0,) * (CALL + 1) + tuple(primitive.arity for primitive in PRIMITIVES.values())


@dataclass(frozen=True)
class UserFunction:
    """A primitive that the user wrote; `call` maps arrays to an array, row by row."""

    name: str
    arity: int
    call: Callable[..., Array]
