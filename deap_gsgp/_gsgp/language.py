"""What a DEAP primitive set means to the engine: how to read its trees and grow new ones."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from deap import gp

from .._climb.randomness import Rng, draw_seed
from .._core import primitives as p
from .._core.checks import check_count, check_number
from .._core.graph import Node, Token, arity, from_tokens
from .._core.primitives import CALL, CONST, INPUT, PRIMITIVES, Array, UserFunction
from .._engine.growth import MAX_ARITY, Shape, grow
from .._engine.samples import Trees
from .variants import Form
from .vocabulary import Vocabulary

DEFAULT_FUNCTIONS = ("add", "sub", "mul", "div")

# Functions are recognised by identity, never by name: a user's "div" may protect differently.
_EQUIVALENTS: dict[Any, int] = {PRIMITIVES[op].numpy: op for op in p.TREE_FUNCTIONS.values()}
_EQUIVALENTS |= {operator.add: p.ADD, operator.sub: p.SUB, operator.mul: p.MUL, operator.neg: p.NEG}
_EQUIVALENTS |= {operator.abs: p.ABS, abs: p.ABS, math.fabs: p.ABS, min: p.MIN, max: p.MAX}
_EQUIVALENTS |= {math.exp: p.EXP, math.sin: p.SIN, math.cos: p.COS, math.tanh: p.TANH}
_BUILT_IN = {id(function): op for function, op in _EQUIVALENTS.items()}


@dataclass(frozen=True)
class UniformConstant:
    """An ephemeral constant that pickles, and that can follow an operator's `rng`."""

    low: float
    high: float

    def __call__(self, rng: Rng = None) -> float:
        return self.low + (self.high - self.low) * draw_seed(rng) / 2**63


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


def wrap_function(name: str, count: int, function: Callable[..., Any]) -> UserFunction:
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
    return UserFunction(name, count, partial(_on_arrays if takes_arrays else _row_by_row, function))


class Language:
    """The functions and terminals of a primitive set, in the engine's terms."""

    def __init__(
        self,
        arguments: Sequence[str],
        functions: Sequence[tuple[str, Token]] | None = None,
        constants: Sequence[Any] = (),
        context: dict[str, Any] | None = None,
    ) -> None:
        if functions is None:
            functions = [(name, (p.OPCODES[name], None)) for name in DEFAULT_FUNCTIONS]
        self.n_inputs = len(arguments)
        self.functions: dict[str, Token] = dict(functions)
        self._constants, self._context = constants, context or {}
        self._places = {name: place for place, name in enumerate(arguments)}
        tokens: list[Token] = [token for _, token in functions]
        self._calls = {row: item for row, (op, item) in enumerate(tokens) if op == CALL}
        self._table = np.array([(token[0], arity(token)) for token in tokens], np.int64)

        spellings = {
            op: f"gs_{primitive.name}"
            for op, primitive in PRIMITIVES.items()
            if primitive.name in self._places
            or self._context.get(primitive.name, primitive.numpy) is not primitive.numpy
        }
        spellings |= {op: name for name, (op, _) in functions if op != CALL}
        self.vocabulary = Vocabulary(tuple(arguments), spellings)

    def grow(self, count: int, form: Form, shape: Shape, rng: Rng) -> Trees:
        if not self.functions:
            raise ValueError("The primitive set has no functions to grow trees from.")
        n_terminals = self.n_inputs + len(self._constants)
        ops, args, ends = grow(draw_seed(rng), count, form.ops, self._table, n_terminals, shape)
        if form.numbers:
            args[ops == CONST] = form.numbers * count
        if self._constants:
            at = np.flatnonzero((ops == INPUT) & (args >= self.n_inputs))
            drawn = [self._constants[int(terminal) - self.n_inputs] for terminal in args[at]]
            ops[at], args[at] = CONST, [self._draw_constant(terminal, rng) for terminal in drawn]
        return Trees(ops, args, ends, self.n_inputs, self._calls, form.multiplies)

    def read(self, nodes: Iterable[Any]) -> Node:
        """The tree that these DEAP nodes spell."""
        return from_tokens(map(self._token, check_tree(nodes)))

    def _draw_constant(self, terminal: Any, rng: Rng) -> float:
        if isinstance(terminal, gp.MetaEphemeral):
            if isinstance(terminal.func, UniformConstant):
                return terminal.func(rng)
            terminal = terminal()
        return self._token(terminal)[1]

    def _token(self, node: Any) -> Token:
        if node.arity:
            return self._function(node)
        value = node.value if isinstance(node, gp.Terminal) else node.name
        if isinstance(value, str):
            if value in self._places:
                return INPUT, self._places[value]
            if value not in self._context:
                raise ValueError(f"The terminal {value!r} is not in the primitive set.")
            value = self._context[value]
        # A terminal function is called once, when its tree is read, and stays that constant.
        value = value() if callable(value) else value
        number = float(value) if isinstance(value, bool | np.bool_) else value
        return CONST, check_number(f"The terminal {node.name!r}", number)

    def _function(self, node: Any) -> Token:
        if node.name in self.functions:
            token = self.functions[node.name]
        else:
            ours = (op for op in PRIMITIVES if self.vocabulary.spell(op) == node.name)
            token = (next(ours, CONST), None)
        if node.arity != arity(token):
            raise ValueError(
                f"The primitive set has no function {node.name!r} of {node.arity} argument(s)."
            )
        return token


def check_tree(nodes: Iterable[Any]) -> list[Any]:
    listed = list(nodes)
    open_places = 1
    for node in listed:
        if not isinstance(node, gp.Primitive | gp.Terminal):
            raise TypeError(f"A tree is made of DEAP primitives and terminals, not {node!r}.")
        open_places = open_places + node.arity - 1 if open_places > 0 else -1
    if open_places:
        raise ValueError("These nodes do not make exactly one tree in prefix order.")
    return listed


_KNOWN: WeakKeyDictionary[Any, tuple[Any, Language]] = WeakKeyDictionary()


def language_of(pset: Any) -> Language:
    """The set's language, made again only after the set has changed."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise TypeError(f"pset must be a gp.PrimitiveSet, not a {type(pset).__name__}.")
    edition = (pset.terms_count, pset.prims_count, pset.arguments)
    known = _KNOWN.get(pset)
    if known is None or known[0] != edition:
        known = _KNOWN[pset] = (*edition[:2], list(pset.arguments)), _translate(pset)
    return known[1]


def _translate(pset: Any) -> Language:
    if not pset.arguments or len(set(pset.arguments)) < len(pset.arguments):
        raise ValueError("The primitive set needs at least one argument, and distinct names.")
    functions: list[tuple[str, Token]] = []
    arguments = {id(pset.mapping[name]) for name in pset.arguments}
    constants = [node for node in pset.terminals[pset.ret] if id(node) not in arguments]
    for primitive in pset.primitives[pset.ret]:
        name, count = primitive.name, primitive.arity
        if name not in pset.context or any(kind is not pset.ret for kind in primitive.args):
            raise TypeError(
                f"The primitive {name!r} is an ADF or takes another type; semantic operators "
                "need plain functions from numbers to a number."
            )
        op = _BUILT_IN.get(id(pset.context[name]), CALL)
        if count == 0:
            constants.append(primitive)
        elif p.ARITIES[op] == count:
            functions.append((name, (op, None)))
        else:
            functions.append((name, (CALL, wrap_function(name, count, pset.context[name]))))
    return Language(pset.arguments, functions, constants, pset.context)


def language_behind(nodes: Sequence[Any]) -> Language | None:
    """The language of the set that these very nodes came from, if we have met that set.

    DEAP builds an individual from nodes alone, and they do not say where they belong.
    """
    for reference in _KNOWN.keyrefs():
        pset = reference()
        if pset is not None:
            keys = (node.name if node.arity else str(getattr(node, "value", "")) for node in nodes)
            if any(pset.mapping.get(key) is node for key, node in zip(keys, nodes, strict=True)):
                return language_of(pset)
    return None
