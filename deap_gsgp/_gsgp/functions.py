"""A primitive set's functions: which of them are built in, and how the others are called."""

import math
import operator
import pickle
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._core import primitives as p
from .._core.checks import check_count
from .._core.graph import Token
from .._core.primitives import CALL, PRIMITIVES, Array, UserFunction
from .._engine.growth import MAX_ARITY


def nand(a: Any, b: Any) -> Any:
    return np.logical_not(np.logical_and(a, b))


def nor(a: Any, b: Any) -> Any:
    return np.logical_not(np.logical_or(a, b))


#: Each primitive as `gp.compile` should find it. A gate gives truth values, as a user's own does.
FORMS: dict[int, Callable[..., Any]] = {op: each.numpy for op, each in PRIMITIVES.items()}
FORMS |= {p.AND: np.logical_and, p.OR: np.logical_or, p.XOR: np.logical_xor, p.NOT: np.logical_not}
FORMS |= {p.NAND: nand, p.NOR: nor}

# Functions are recognised by identity, never by name: a user's "div" may protect differently.
_EQUIVALENTS: dict[Any, int] = {FORMS[op]: op for op in (*p.TREE_FUNCTIONS.values(), p.EQUAL)}
_EQUIVALENTS |= {operator.add: p.ADD, operator.sub: p.SUB, operator.mul: p.MUL, operator.neg: p.NEG}
_EQUIVALENTS |= {operator.abs: p.ABS, abs: p.ABS, math.fabs: p.ABS, min: p.MIN, max: p.MAX}
_EQUIVALENTS |= {math.exp: p.EXP, math.sin: p.SIN, math.cos: p.COS, math.tanh: p.TANH}
_EQUIVALENTS |= {operator.eq: p.EQUAL, operator.gt: p.GREATER}
_BUILT_IN = {id(function): op for function, op in _EQUIVALENTS.items()}
_GATES = [operator.and_, operator.or_, operator.xor, operator.not_]
_GATES += [FORMS[op] for op in p.GATES.values() if op != p.IF]
_MOST_TABLED = 8  # the operands of a function whose truth table is written out


def built_in_op(function: Any) -> int:
    return _BUILT_IN.get(id(function), CALL)


def _computes(function: Callable[..., Any], count: int) -> bool:
    """Whether it makes a new number of numbers, as no gate does."""
    operands = [3.0 + 2 * place for place in range(count)]
    with suppress(Exception), np.errstate(all="ignore"):  # & and | take no floats
        return function(*operands) not in (0, 1, *operands)
    return False


def gates_among(functions: Sequence[tuple[Any, Any]]) -> int | None:
    """In a set with no types, the count of the well-known gates; None if it cannot be Boolean."""
    own = [(x.arity, f) for x, f in functions if not any(f is gate for gate in _GATES)]
    has_logic = len(own) < len(functions) or any(id(f) not in _BUILT_IN for _, f in own)
    can_be = has_logic and not any(_computes(function, count) for count, function in own)
    return len(functions) - len(own) if can_be else None


def token_of(primitive: Any, function: Callable[..., Any], truths: Set[type]) -> Token:
    """`truths` are the set's types that hold truth values."""
    name, count = primitive.name, primitive.arity
    if {*primitive.args, primitive.ret} <= truths and function is not p.equal:
        return _boolean_token(name, count, function)
    op = built_in_op(function)
    if count == 3 and primitive.args[0] is bool and _only_chooses(function):
        op = p.IF
    return (op, None) if p.ARITIES[op] == count else (CALL, _wrapped(name, count, function))


def _only_chooses(function: Callable[..., Any]) -> bool:
    first, second = object(), object()
    with suppress(Exception):  # it computes with them
        return function(True, first, second) is first and function(False, first, second) is second
    return False


def picklable(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError, TypeError):
        from joblib import wrap_non_picklable_objects  # slow to import

        wrapper = wrap_non_picklable_objects(function)
        wrapper.__wrapped__ = function
        return wrapper
    return function


def _looked_up(table: Array, *operands: Array) -> Array:
    return table[tuple((operand > 0).astype(np.intp) for operand in operands)]


def _boolean_token(name: str, count: int, function: Callable[..., Any]) -> Token:
    """A function of truth values is known by its truth table, whoever wrote it."""
    check_count(f"The arity of {name!r}", count, 1, _MOST_TABLED)
    rows = list(product((False, True), repeat=count))
    try:
        table = [function(*row) for row in rows]
    except Exception as error:
        raise TypeError(f"The primitive {name!r} must take truth values, but: {error}") from error
    for row, value in zip(rows, table, strict=True):
        if np.ndim(value) or value not in (0, 1):
            raise TypeError(f"The primitive {name!r} gives {value!r} for {row}, not a truth value.")
    for op in p.GATES.values():
        if p.ARITIES[op] == count and np.array_equal(FORMS[op](*np.transpose(rows)), table):
            return op, None
    values = np.array(table, np.float64).reshape((2,) * count)
    return CALL, UserFunction(name, count, partial(_looked_up, values))


def _on_one_row(function: Callable[..., Any], *operands: float) -> float:
    try:
        value = function(*operands)
    except (ArithmeticError, ValueError):
        return math.nan  # outside its domain, as NumPy would have it
    return math.nan if isinstance(value, complex) else float(value)


def _row_by_row(function: Callable[..., Any], *operands: Array) -> Array:
    rows = (operand.tolist() for operand in operands)
    return np.fromiter(map(partial(_on_one_row, function), *rows), np.float64, len(operands[0]))


def _on_arrays(function: Callable[..., Any], *operands: Array) -> Array:
    # Copies, because the function may write to its arguments, which can be the data itself.
    return np.array(function(*(operand.copy() for operand in operands)), np.float64)


def _wrapped(name: str, count: int, function: Callable[..., Any]) -> UserFunction:
    """Try the function now, and call it on whole arrays only if that equals row by row."""
    check_count(f"The arity of {name!r}", count, 1, MAX_ARITY)
    probe = [np.roll([0.0, 0.5, -1.25, 2.0, 1e-9, 3.5, -0.75], shift) for shift in range(count)]
    whole = np.empty(0)
    with np.errstate(all="ignore"):
        with suppress(Exception):  # any failure on arrays just means that it takes scalars
            whole = _on_arrays(function, *probe)
        takes_arrays = whole.shape == probe[0].shape
        try:
            by_row = _row_by_row(function, *probe)
        except Exception as error:
            if not takes_arrays:
                raise TypeError(
                    f"The primitive {name!r} must map {count} number(s) to a number, but: {error}"
                ) from error
            by_row = whole
    defined = ~np.isnan(by_row)
    takes_arrays = takes_arrays and np.allclose(whole[defined], by_row[defined])
    call = partial(_on_arrays if takes_arrays else _row_by_row, picklable(function))
    return UserFunction(name, count, call)
