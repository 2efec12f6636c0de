"""What a DEAP primitive set means to the engine: how to read its trees and grow new ones."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from inspect import unwrap
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from deap import gp

from .._climb.randomness import Rng, draw_seed
from .._core import primitives as p
from .._core.checks import check_number
from .._core.graph import Node, Token, UnhashedNode, arity, from_tokens
from .._core.primitives import CALL, CONST, INPUT, PRIMITIVES
from .._engine.growth import DRAWN, Shape
from .._engine.samples import Trees
from .functions import FORMS, built_in_op, gates_among, token_of
from .rules import check_rule
from .seeded import Mutator
from .typed_trees import TypedGrower, is_typed
from .variants import Form
from .vocabulary import BOOLEAN, REAL, RULES, Vocabulary

DEFAULT_FUNCTIONS = {
    REAL: ("add", "sub", "mul", "div"),
    BOOLEAN: ("and_", "or_", "not_"),
    RULES: ("and_", "or_", "not_", "equal", "if_then_else"),
}
_MOST_MUTATORS = 64  # a user may draw the trees' shape anew for each child


@dataclass(frozen=True)
class UniformConstant:
    """An ephemeral constant that pickles, and that can follow an operator's `rng`."""

    low: float
    high: float

    def __call__(self, rng: Rng = None) -> float:
        return self.low + (self.high - self.low) * draw_seed(rng) / 2**63


class Language:
    """The functions and terminals of a primitive set, in the engine's terms.

    It `is_packed` if it has only gates and Boolean inputs, so that a row takes one bit.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        functions: Sequence[tuple[str, Token]] | None = None,
        constants: Sequence[Any] = (),
        context: dict[str, Any] | None = None,
        typed: TypedGrower | None = None,
    ) -> None:
        if functions is None:
            functions = [(name, (p.OPCODES[name], None)) for name in DEFAULT_FUNCTIONS[REAL]]
        self.vocabulary, self.domain, self.typed = vocabulary, vocabulary.domain, typed
        self.arguments, self.n_inputs = list(vocabulary.arguments), len(vocabulary.arguments)
        self.functions: dict[str, Token] = dict(functions)
        # The builtins may hold an individual, and through its space the set itself.
        self.constants = constants
        self._context: dict[str, Any] = (context or {}) | {"__builtins__": None}
        self.may_be_boolean = False
        self.counts = 0, 0  # of the set's terminals and primitives, when it was read
        self._places = {name: place for place, name in enumerate(self.arguments)}
        tokens: list[Token] = [token for _, token in functions]
        self._calls = {row: item for row, (op, item) in enumerate(tokens) if op == CALL}
        self._table = np.array([(token[0], arity(token)) for token in tokens], np.int64)
        self._mutators: dict[tuple[Form, Shape], Mutator] = {}
        #: Whether a seed alone decides a random tree, which the kernels then evaluate.
        self.is_seeded = self.domain == REAL and not (typed or constants or self._calls)

        gates = p.GATES.values()
        self.is_packed = len(vocabulary.truths) == self.n_inputs and self.domain == BOOLEAN
        is_logic = self.domain == RULES or (self.is_packed and not typed)
        self.is_packed &= all(op in gates for op, _ in tokens)
        #: The primitives that its trees may hold, whether or not the set has them.
        self.built_in = [*gates] if is_logic or self.is_packed else [*PRIMITIVES]
        self.built_in += [p.EQUAL] * (self.domain == RULES)
        spellings = {
            op: f"gs_{primitive.name}"
            for op, primitive in PRIMITIVES.items()
            if primitive.name in self._places
            or self._context.get(primitive.name, FORMS[op]) is not FORMS[op]
        }
        vocabulary.spellings = spellings | {op: x for x, (op, _) in functions if op != CALL}
        vocabulary.language = self

    def describes(self, pset: Any) -> bool:
        counts = pset.terms_count, pset.prims_count
        return counts == self.counts and pset.arguments == self.arguments

    def forms(self) -> dict[str, Any]:
        """By name, what `gp.compile` needs for the primitives that the operators may add."""
        return {self.vocabulary.spell(op): FORMS[op] for op in self.built_in}

    def has_functions_of(self, pset: Any) -> bool:
        return all(pset.context.get(name) is self._context[name] for name in self.functions)

    def grow(self, count: int, form: Form, shape: Shape, rng: Rng) -> Trees:
        if self.typed:
            trees = [self.tree(form, shape, rng) for _ in range(count)]
            return Trees.of(trees, self.n_inputs, form.multiplies)
        ops, args, ends = self.mutator(form, shape).terms.many(draw_seed(rng), count)
        if self.constants:
            at = (ops == DRAWN).nonzero()[0]
            ops[at], args[at] = CONST, [self._draw_constant(x, rng) for x in args[at].tolist()]
        return Trees(ops, args, ends, self.n_inputs, self._calls, form.multiplies)

    def tree(self, form: Form, shape: Shape, rng: Rng) -> Node:
        """The one that `grow` would give."""
        if self.typed:
            source = random.Random(draw_seed(rng))
            trees = (self.typed.tree(shape, source) for _ in range(form.n_holes))
            return form.filled([*map(self.read, trees)])
        if self._calls:
            return self.grow(1, form, shape, rng).node(0)
        ops, args = self.mutator(form, shape).terms.one(draw_seed(rng))
        while self.constants and (at := ops.find(DRAWN)) >= 0:
            numbers = memoryview(args).cast("d")
            ops[at], numbers[at] = CONST, self._draw_constant(numbers[at], rng)
        return UnhashedNode(bytes(ops), bytes(args))

    def mutator(self, form: Form, shape: Shape) -> Mutator:
        if (mutator := self._mutators.get((form, shape))) is None:
            if not self.functions:
                raise ValueError("The primitive set has no functions to grow trees from.")
            if len(self._mutators) > _MOST_MUTATORS:
                self._mutators.clear()
            growth = self._table, self.n_inputs, len(self.constants), shape
            mutator = self._mutators[form, shape] = Mutator(form, growth)
        return mutator

    def read(self, nodes: Iterable[Any]) -> Node:
        """The tree that these DEAP nodes spell."""
        tokens: list[Token] = []
        for node in check_tree(nodes):
            column = tokens[-1][1] if tokens and tokens[-1][0] == INPUT else -1
            tokens.append(self._function(node) if node.arity else self._terminal(node, column))
        return from_tokens(check_rule(tokens) if self.domain == RULES else tokens)

    def with_ephemerals(self, nodes: Iterator[Any]) -> Iterator[Any]:
        """With each number that no fixed terminal has as an ephemeral, for `gp.mutEphemeral`."""
        kinds = [x for x in self.constants if isinstance(x, gp.MetaEphemeral)]
        fixed = [getattr(x, "value", None) for x in self.constants]
        for node in nodes:
            is_number = kinds and not node.arity and node.conv_fct is repr
            if is_number and node.ret is kinds[0].ret and node.value not in fixed:
                value, node = node.value, object.__new__(kinds[0])
                node.value = value
            yield node

    def _draw_constant(self, place: float, rng: Rng) -> float:
        terminal = self.constants[int(place)]
        if isinstance(terminal, gp.MetaEphemeral):
            if isinstance(terminal.func, UniformConstant):
                return terminal.func(rng)
            terminal = terminal()
        return self._terminal(terminal)[1]

    def _terminal(self, node: Any, column: int = -1) -> Token:
        value = node.value if isinstance(node, gp.Terminal) else node.name
        is_label = self.domain == RULES and getattr(node, "conv_fct", None) is repr
        if isinstance(value, str) and not is_label:
            if value in self._places:
                return INPUT, self._places[value]
            if value not in self._context:
                raise ValueError(f"The terminal {value!r} is not in the primitive set.")
            value = self._context[value]
        # A terminal function is called once, when its tree is read, and stays that constant.
        value = value() if callable(value) else value
        return CONST, self.number(f"The terminal {node.name!r}", value, column)

    def number(self, what: str, value: Any, column: int = -1) -> float:
        """Undo `Vocabulary.value`."""
        if self.vocabulary.labels:
            return self.vocabulary.labels.code(column, value)
        number = check_number(what, float(value) if isinstance(value, bool | np.bool_) else value)
        if self.is_packed and number not in (0, 1):
            raise ValueError(f"{what} is {value!r}, but a Boolean constant is 0 or 1.")
        return number

    def function(self, name: str) -> Token | None:
        ours = ((op, None) for op in self.built_in if self.vocabulary.spell(op) == name)
        return self.functions.get(name) or next(ours, None)

    def name_of(self, function: Any) -> str | None:
        known = ((name, self._context[name]) for name in self.functions)
        own = (name for name, x in known if x is function or unwrap(x) is function)
        op = built_in_op(function)
        return next(own, self.vocabulary.spell(op) if op in self.built_in else None)

    def _function(self, node: Any) -> Token:
        token = self.function(node.name)
        if token is None or node.arity != arity(token):
            raise ValueError(
                f"The primitive set has no function {node.name!r} of {node.arity} argument(s)."
            )
        return token


class GrownTree(list[Any]):
    """DEAP nodes with their set, which a lone constant or label would not give away."""

    pset: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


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


_KNOWN: WeakKeyDictionary[Any, Language] = WeakKeyDictionary()


def language_of(pset: Any) -> Language:
    """The set's language, made again only after the set has changed."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise TypeError(f"pset must be a gp.PrimitiveSet, not a {type(pset).__name__}.")
    known = _KNOWN.get(pset)
    if known is None or not known.describes(pset):
        # Individuals keep the vocabulary, and so follow the set as DEAP's trees do.
        vocabulary = known.vocabulary if known else Vocabulary(pset.arguments)
        known = _KNOWN[pset] = _translate(pset, vocabulary)
        known.counts = pset.terms_count, pset.prims_count
    return known


def _translate(pset: Any, vocabulary: Vocabulary) -> Language:
    if not pset.arguments or len(set(pset.arguments)) < len(pset.arguments):
        raise ValueError("The primitive set needs at least one argument, and distinct names.")
    arguments = [pset.mapping[name] for name in pset.arguments]
    inputs = set(map(id, arguments))
    constants = [node for node in pset.terminals[pset.ret] if id(node) not in inputs]
    every = {x.name: x for own in pset.primitives.values() for x in own}.values()
    typed = TypedGrower(pset) if is_typed(pset, every) else None
    primitives = list(every) if typed else pset.primitives[pset.ret]
    if adf := next((x.name for x in primitives if x.name not in pset.context), None):
        raise TypeError(f"The primitive {adf!r} is an ADF; semantic operators need functions.")
    constants += [x for x in primitives if not x.arity]
    found = [(x, pset.context[x.name]) for x in primitives if x.arity]

    domain = getattr(pset, "domain", None)
    gates = None if domain or typed else gates_among(found)
    domain = domain or (BOOLEAN if pset.ret is bool or gates else REAL)
    truths = {bool} if typed or domain == REAL else {pset.ret}  # the types that hold truth values
    vocabulary.domain, vocabulary.labels = domain, getattr(pset, "labels", None)
    vocabulary.arguments, vocabulary.result = pset.arguments, pset.ret
    vocabulary.typed = {x.name: x for x in primitives} if typed else {}
    is_truth = [domain != RULES and x.ret in truths for x in arguments]
    vocabulary.truths = np.flatnonzero(is_truth).tolist()
    functions = [(x.name, token_of(x, own, truths)) for x, own in found]
    language = Language(vocabulary, functions, constants, pset.context, typed)
    language.may_be_boolean = gates == 0 and domain == REAL
    return language


def language_on(pset: Any, X: Any, y: Any) -> Language:
    """Functions that are all the user's own are gates only if the data is truth values."""
    language = language_of(pset)
    if language.may_be_boolean and all(np.isin(np.asarray(x), (0, 1)).all() for x in (X, y)):
        pset.domain, language.counts = BOOLEAN, (0, 0)  # so that it is read again
    return language_of(pset)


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
