"""The one table of primitives, which feeds the evaluator, the model file and every export."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Protected division and logarithm give way at or below this magnitude.
PROTECTION = 1e-5

# The opcodes that are not primitives: an input column, a number, another node, a `Callee`.
INPUT, CONST, REF, CALL = range(4)


@dataclass(frozen=True)
class Primitive:
    """A built-in function in each of its forms.

    `sympy` takes a namespace of constructors and then the arguments, so that this table does
    not import sympy. The text forms are templates over the arguments {0}, {1} and {2}.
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
    opcode, arity = CALL + 1 + len(PRIMITIVES), 1 + ("{1}" in c) + ("{2}" in c)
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


def _gate(ufunc: np.ufunc, is_negated: bool, *operands: Any) -> Any:
    return (ufunc(*(np.greater(operand, 0) for operand in operands)) != is_negated) * 1.0


def _logic(name: str, ufunc: np.ufunc, tests: tuple[str, ...], is_negated: bool = False) -> int:
    """Define a gate, which gives 1 or 0 and takes an operand above 0 for true.

    `tests` is its name in sympy, and how Python, C, Excel and SQL join the operands' truths.
    """
    gate, python, c, excel, sql = tests
    truths = [f"{{{place}}} > 0" for place in range(ufunc.nin)]
    yes, no = (0, 1) if is_negated else (1, 0)

    def sympy(s: Any, *operands: Any) -> Any:
        cases = list(map(s.is_true, operands))
        if gate == "Xor":  # sympy's own would ask whether x <= 0, which a NaN fails too
            return s.Piecewise((no, s.And(*cases)), (yes, s.Or(*cases)), (no, True))
        return s.Piecewise((yes, getattr(s, gate)(*cases)), (no, True))

    # A spreadsheet ranks a NaN, which is empty text, above every number. N makes it 0.
    cells = [f"N({{{place}}})>0" for place in range(ufunc.nin)]
    return _define(
        name,
        partial(_gate, ufunc, is_negated),
        sympy,
        f"np.where({python.format(*truths)}, {yes}.0, {no}.0)",
        f"({c.format(*truths)} ? {yes}.0 : {no}.0)",
        f"IF({excel.format(*cells)},{yes},{no})",
        f"CASE WHEN {sql.format(*truths)} THEN {yes} ELSE {no} END",
    )


def fill(a: Any, b: Any) -> Any:
    return np.where(np.isnan(a), b, a)


def missing(a: Any) -> Any:
    return np.where(np.isnan(a), 1.0, 0.0)


def greater(a: Any, b: Any) -> Any:
    return np.where(a > b, 1.0, 0.0)


def equal(a: Any, b: Any) -> Any:
    return np.where(a == b, 1.0, 0.0)


def if_then_else(condition: Any, a: Any, b: Any) -> Any:
    return np.where(np.greater(condition, 0), a, b)[()]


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
    fill,
    sympy=lambda s, a, b: s.Piecewise((a, s.is_present(a)), (b, True)),
    python="np.where(np.isnan({0}), {1}, {0})",
    c="(isnan({0}) ? {1} : {0})",
    excel='IF({0}="",{1},{0}+0)',
    sql="COALESCE({0}, {1})",
)
MISSING = _define(
    "missing",
    missing,
    sympy=lambda s, a: s.Piecewise((0, s.is_present(a)), (1, True)),
    python="np.where(np.isnan({0}), 1.0, 0.0)",
    c="(isnan({0}) ? 1.0 : 0.0)",
    excel='IF({0}="",1,0)',
    sql="CASE WHEN {0} IS NULL THEN 1 ELSE 0 END",
)
EQUAL = _define(
    "equal",
    equal,
    sympy=lambda s, a, b: s.Piecewise((1, s.Eq(a, b)), (0, True)),
    python="np.where({0} == {1}, 1.0, 0.0)",
    c="({0} == {1} ? 1.0 : 0.0)",
    # An empty cell equals 0.
    excel='IF(AND({0}<>"",{0}={1}),1,0)',
    sql="CASE WHEN {0} = {1} THEN 1 ELSE 0 END",
)
GREATER = _define(
    "greater",
    greater,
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

# Excel's AND and OR would nest a third call in each gate, and it allows only 64 in all.
_BOTH = "And", "({}) & ({})", "{} && {}", "({})*({})", "{} AND {}"
_EITHER = "Or", "({}) | ({})", "{} || {}", "({})+({})", "{} OR {}"
_UNLIKE = "({}) != ({})", "({}) != ({})", "({})<>({})", "(({}) IS TRUE) <> (({}) IS TRUE)"
AND, NAND = (_logic(x, np.logical_and, _BOTH, x == "nand") for x in ("and_", "nand"))
OR, NOR = (_logic(x, np.logical_or, _EITHER, x == "nor") for x in ("or_", "nor"))
XOR = _logic("xor", np.logical_xor, ("Xor", *_UNLIKE))
NOT = _logic("not_", np.absolute, ("And", "{}", "{}", "{}", "{}"), is_negated=True)
IF = _define(
    "if_then_else",
    if_then_else,
    sympy=lambda s, a, b, c: s.Piecewise((b, s.is_true(a)), (c, True)),
    python="np.where({0} > 0, {1}, {2})",
    c="({0} > 0 ? {1} : {2})",
    excel="IF(N({0})>0,{1},{2})",
    sql="CASE WHEN {0} > 0 THEN {1} ELSE {2} END",
)
FLOOR = _define(
    "floor",
    np.floor,
    lambda s, a: s.floor(a),
    "np.floor({0})",
    "floor({0})",
    "INT({0})",
    "FLOOR({0})",
)
GATES = {PRIMITIVES[op].name: op for op in (AND, OR, NOT, XOR, NAND, NOR, IF)}

OPCODES = {primitive.name: opcode for opcode, primitive in PRIMITIVES.items()}
# The unprotected functions that a user's formula may hold, by their names in sympy.
SYMPY_FUNCTIONS = {"exp": EXP, "log": LN, "Abs": ABS, "Min": MIN, "Max": MAX} | {
    arc + name: OPCODES[arc + name]
    for arc in ("", "a")
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
ARITIES = (0,) * (CALL + 1) + tuple(primitive.arity for primitive in PRIMITIVES.values())


class Callee(Protocol):
    """What a CALL carries: a user's function, a lookup or a date's field, known by its name."""

    @property
    def name(self) -> str: ...

    @property
    def arity(self) -> int: ...

    @property
    def call(self) -> Callable[..., Array]: ...


@dataclass(frozen=True)
class UserFunction:
    """A primitive that the user wrote; `call` maps arrays to an array, row by row."""

    name: str
    arity: int
    call: Callable[..., Array]
