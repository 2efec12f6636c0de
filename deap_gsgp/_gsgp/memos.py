"""A model's outputs on a space. All that are due are worked out at once, when one is asked for."""

import struct
import weakref
from array import array
from collections import defaultdict
from collections.abc import Sequence
from ctypes import addressof, c_char
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.graph import Node
from .._core.mutations import Mutation
from .._core.nested_sums import combination
from .._core.primitives import REF, Array
from .._engine.growth import Grown
from .._engine.lanes import VECTOR_BYTES
from .._engine.program import for_trees
from .seeded import Mutator

if TYPE_CHECKING:
    from .space import Space

_REFERENCE, _pack = bytes([REF]), struct.Struct("d").pack
# Of the vectors that wait, and likewise of the parts' that are kept.
_MOST_BYTES, _MOST_VECTORS = 2**26, 4096
_FEWEST_PARTS = 256  # with room for fewer, a term is evaluated anew each time
_LONG = 8 * 4096  # bytes of a tree's arguments; many such trees would make too large a program
_first_byte: Any = c_char.from_buffer


class Lease(weakref.ref["Memo"]):
    """A memo's hold on its vector, which goes back to the space when the memo dies.

    A new vector costs page faults. A `__del__` would do the same, but might swallow a Ctrl-C.
    """

    __slots__ = ("vector",)
    vector: tuple[Array, int]


class Memo:
    """The outputs of a flat tree, and their errors.

    A reference in the tree has minus the address of another memo, which `sources` keeps alive.
    For a mutant whose trees are yet to grow, `ops` is its `Mutator` and `args` from `pack_mutant`.
    The vector has the training rows and then the holdout's, each from the start of a cache line.
    """

    __slots__ = ("__weakref__", "_lease", "_scores", "_semantics", "_vector", "address", "space")

    def __init__(self, space: "Space", ops: bytes | Mutator, args: bytes, sources: object) -> None:
        try:
            vector = space.idle.pop().vector
        except IndexError:
            memory = np.empty(space.vector_length)
            skipped = -(start := addressof(_first_byte(memory))) % VECTOR_BYTES
            vector = memory[skipped // 8 :], start + skipped
        lease = Lease(self, space.idle.append)
        self.space, lease.vector, (self._vector, self.address) = space, vector, vector
        self._lease: Lease | None = lease  # given up once a view may outlive the memo
        self._scores: list[float] | None = None  # empty once it is stored, if not yet measured
        self._semantics: Array | None = None
        if ops:
            if len(pending := space.pending) >= space.most_vectors or len(args) > _LONG:
                settle(space)
            pending.append((self, ops, args, sources))

    @classmethod
    def of(cls, space: "Space", *outputs: Array) -> "Memo":
        """For outputs that are known: on the training rows, and on the holdout if there is one."""
        memo = cls(space, b"", b"", ())
        for (rows, shift), values in zip(space.row_sets, outputs, strict=True):
            rows._scoring.write(memo._vector[shift:], values)
        space.pending.append((memo, _REFERENCE, _pack(-memo.address), ()))
        if len(space.pending) > space.most_vectors:
            settle(space)
        return memo

    def outputs_on(self, place: int) -> Array:
        """Read-only, on the training rows for 0 and on the holdout for 1."""
        if self._scores is None:
            settle(self.space)
        rows, shift = self.space.row_sets[place]
        self._lease, outputs = None, rows._scoring.read(self._vector[shift:])
        outputs.setflags(write=False)
        return outputs

    @property
    def semantics(self) -> Array:
        if self._semantics is None:
            outputs = self.outputs_on(0)
            if outputs.base is None:  # unpacked, it is 64 times as large
                return outputs
            self._semantics = outputs
        return self._semantics

    @property
    def outputs(self) -> list[Array]:
        return [self.outputs_on(place) for place in range(len(self.space.row_sets))]

    def scores(self) -> list[float]:
        """The error and the error deviation, and then those on the holdout."""
        if self._scores is None:
            settle(self.space)
        if not self._scores:
            sets = zip(self.space.row_sets, self.outputs, strict=True)
            self._scores = [x for (rows, _), own in sets for x in rows._scoring.measure(own)]
        return self._scores

    @property
    def error(self) -> float:
        return (self._scores or self.scores())[0]

    @property
    def deviation(self) -> float:
        return (self._scores or self.scores())[1]

    @property
    def measures(self) -> dict[str, float]:
        """What the logbook records of this model."""
        error, deviation, *held = self.scores()
        measures = {"error": error, "deviation": deviation}
        return measures | {"holdout_error": held[0]} if held else measures


def most_vectors(length: int) -> int:
    return max(1, min(_MOST_BYTES // (8 * length), _MOST_VECTORS))


def _trees(codes: Sequence[bytes | Mutator], numbers: Sequence[bytes]) -> Grown:
    """End to end and in order, since a tree may refer to the outputs of an earlier one."""
    kinds = [None if type(code) is bytes else code for code in codes]
    if kinds.count(kinds[0]) == len(kinds):
        return _trees_of(kinds[0], codes, numbers)
    groups: dict[Any, list[int]] = defaultdict(list)
    for place, kind in enumerate(kinds):
        groups[kind].append(place)
    ops, args, ends = zip(
        *(
            _trees_of(kind, [codes[at] for at in own], [numbers[at] for at in own])
            for kind, own in groups.items()
        ),
        strict=True,
    )
    lengths = np.concatenate([np.diff(own, prepend=0) for own in ends])
    places = np.concatenate(list(groups.values()))
    tokens = places.repeat(lengths).argsort(kind="stable")
    return (
        np.concatenate(ops)[tokens],
        np.concatenate(args)[tokens],
        lengths[places.argsort()].cumsum(),
    )


def _trees_of(mutator: Any, codes: Sequence[Any], numbers: Sequence[bytes]) -> Grown:
    if mutator:
        return mutator.trees(b"".join(numbers))
    ends = np.frombuffer(array("q", accumulate(map(len, codes))), np.int64)
    return np.frombuffer(b"".join(codes), np.uint8), np.frombuffer(b"".join(numbers)), ends


def settle(space: "Space") -> None:
    """Evaluate all that waits in one program. Until that has ended, it all still waits."""
    with space.lock:
        if not (batch := space.pending[:]):
            return
        memos, codes, numbers, _ = zip(*batch, strict=True)
        homes = np.frombuffer(array("q", [memo.address for memo in memos]), np.int64)
        program = for_trees(*_trees(codes, numbers), space.n_inputs)
        found = [rows._scoring.store(program, homes, shift) for rows, shift in space.row_sets]
        scores = (np.concatenate(found) if found[1:] else found[0]).T.tolist()
        if not all(map(len, found)):
            scores = [[]] * len(memos)
        for memo, own in zip(memos, scores, strict=True):
            memo._scores = own
        del space.pending[: len(batch)]


def fresh_memo(space: "Space", node: Node) -> Memo:
    """From the whole formula, unless it is a part that is kept."""
    if node.parents or node.functions or not space._scoring.can_store(node):
        return space.parts.get(node) or Memo.of(space, *space.evaluate(node))
    return Memo(space, node.ops, node.args, ())


def derived_memo(space: "Space", node: Node, sources: Sequence[Memo]) -> Memo:
    """From those of the node's parents."""
    args, at = bytearray(node.args), -1
    for source in sources:
        at = node.ops.index(REF, at + 1)
        args[8 * at : 8 * at + 8] = _pack(-source.address)
    return Memo(space, node.ops, bytes(args), sources)


def part_memo(space: "Space", node: Node) -> Memo:
    """For the bases and terms that deflation sums over and over, of which the latest are kept."""
    memo = space.parts.get(node)
    if memo is None and combination(node):  # such as a base that was rescaled
        parts = [keep_part(x, space.parts.get(x) or fresh_memo(space, x)) for x in node.parents]
        memo = derived_memo(space, node, parts)
    return keep_part(node, memo or fresh_memo(space, node))


def keep_part(node: Node, memo: Memo) -> Memo:
    parts = memo.space.parts
    with memo.space.lock:
        parts.pop(node, None)
        parts[node] = memo
        if len(parts) > memo.space.most_vectors:
            del parts[next(iter(parts))]
    return memo


def mutant_memo(base: Memo, mutation: Mutation, term: Memo | None = None) -> Memo:
    """`term` is the memo of the mutation's term, if that is at hand."""
    node = mutation.term
    if term is None and not (node.parents or node.functions):
        ops, args = mutation.prefix(node.ops, node.args)
    else:
        term = term or fresh_memo(base.space, node)
        ops, args = mutation.prefix(_REFERENCE, _pack(-term.address))
    return Memo(base.space, ops + _REFERENCE, args + _pack(-base.address), (base, term))


def rebuilt_memo(space: "Space", base: Node, mutations: Sequence[Mutation]) -> Memo:
    """From the memos of the parts. Undoing a mutation would leave other last bits."""
    space.deflates = True
    tokens, sources, has_room = [], [], space.most_vectors >= _FEWEST_PARTS
    for mutation in reversed(mutations):
        term = mutation.term
        if has_room or term.parents or term.functions:
            sources.append(part := part_memo(space, term))
            tokens.append(mutation.prefix(_REFERENCE, _pack(-part.address)))
        else:
            tokens.append(mutation.prefix(term.ops, term.args))
    sources.append(part := part_memo(space, base))
    ops, args = map(b"".join, zip(*tokens, (_REFERENCE, _pack(-part.address)), strict=True))
    return Memo(space, ops, args, sources)
