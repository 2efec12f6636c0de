"""The model graph as a table of plain tokens, checked before any kernel can see it."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .._core.calendar import STEPS, Field
from .._core.columns import zone_named
from .._core.graph import Node, Token, arity, from_tokens, in_order
from .._core.lookup import Lookup
from .._core.primitives import CALL, CONST, INPUT, OPCODES, PRIMITIVES, REF, TREE_FUNCTIONS, Callee
from .._gsgp.language import language_of
from .schema import NodeRows, SavedCall, SavedField, require

_LEAF = re.compile(r"([x@])([0-9]{1,9})")


class NodeWriter:
    """Numbers each distinct node once, after those that it refers to."""

    def __init__(self, rows: NodeRows, nodes: Sequence[Node] = ()) -> None:
        """It appends to the `rows`, which already hold these nodes."""
        self.rows, self._places = rows, {node: place for place, node in enumerate(nodes)}

    def add(self, roots: Sequence[Node]) -> list[int]:
        for node in in_order(roots, self._places):
            self.rows.append([self._spell(*token) for token in node.tokens()])
            self._places[node] = len(self.rows) - 1
        return [self._places[root] for root in roots]

    def _spell(self, op: int, item: Any) -> float | str | SavedCall:
        if op == CONST:
            if not math.isfinite(item):
                raise ValueError(f"The model holds the constant {item}, which cannot be saved.")
            return item
        if op in (INPUT, REF):
            return f"x{item}" if op == INPUT else f"@{self._places[item]}"
        return _write_call(item) if op == CALL else PRIMITIVES[op].name


def _write_call(callee: Callee) -> SavedCall:
    if isinstance(callee, Lookup):
        assert callee.starts[-1] == len(callee.values) - 1, "a zone's offsets are saved by name"
        return SavedCall("lookup", 1, values=callee.values.tolist())
    if isinstance(callee, Field):
        return SavedCall(callee.kind, 1, field=SavedField(callee.zone, callee.takes_missing))
    return SavedCall(callee.name, callee.arity)


def _read_field(kind: str, saved: SavedField) -> Field:
    require(kind in STEPS, f"this release has no field of a date called {kind[:40]!r}")
    if saved.zone is not None:
        zone_named(saved.zone)
    return Field(kind, saved.zone, saved.takes_missing)


class NodeReader:
    def __init__(self, rows: Iterable[Sequence[float | str | SavedCall]], pset: Any) -> None:
        self._functions = {} if pset is None else language_of(pset).functions
        self.nodes: list[Node] = []
        self._inputs_needed: list[int] = []
        for row in rows:
            self._read_row(row)

    def take(self, places: Sequence[int], n_inputs: int) -> tuple[Node, ...]:
        """The nodes at these places, each of which may read only `n_inputs` inputs."""
        needed = self._inputs_needed
        for place in places:
            require(place < len(needed), f"node {place} is out of range")
            require(needed[place] <= n_inputs, f"node {place} reads an input out of range")
        return tuple(self.nodes[place] for place in places)

    def _read_row(self, row: Sequence[float | str | SavedCall]) -> None:
        self._inputs_needed.append(0)
        tokens, open_places = [self._token(word) for word in row], 1
        for token in tokens:
            open_places = open_places + arity(token) - 1 if open_places > 0 else -1
        require(open_places == 0, f"node {len(self.nodes)} is not one whole tree")
        self.nodes.append(from_tokens(tokens))

    def _token(self, word: float | str | SavedCall) -> Token:
        if isinstance(word, float):
            return CONST, word
        if isinstance(word, SavedCall):
            return self._function(word)
        if word in OPCODES:
            return OPCODES[word], None
        leaf = _LEAF.fullmatch(word)
        require(leaf, f"node {len(self.nodes)} has the unknown token {word[:40]!r}")
        number, needed = int(word[1:]), self._inputs_needed
        if word[0] == "x":
            needed[-1] = max(needed[-1], number + 1)
            return INPUT, number
        require(
            number < len(self.nodes),
            f"node {len(self.nodes)} refers to node {number}, which is cyclic or out of range",
        )
        needed[-1] = max(needed[-1], needed[number])
        return REF, self.nodes[number]

    def _function(self, word: SavedCall) -> Token:
        if word.values is not None:
            return CALL, Lookup(word.values)
        if word.field is not None:
            return CALL, _read_field(word.call, word.field)
        token = self._functions.get(word.call)
        require(
            # A built-in function of that name may well protect differently.
            token is not None
            and arity(token) == word.arity
            and token[0] not in TREE_FUNCTIONS.values(),
            f"it uses your own function {word.call!r} of {word.arity} argument(s); pass pset= "
            "with a primitive set that has it",
        )
        return self._functions[word.call]
