"""A sample of change vectors, held as arrays; only the winner becomes a `Node`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._core.graph import Node, UnhashedNode, variable
from .._core.primitives import CALL, Array, Callee
from .evaluation import evaluate, run
from .program import Program, for_trees


class Sample(ABC):
    #: Whether a member's change vector is its outputs times those of the model.
    multiplies: bool = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def node(self, index: int) -> Node: ...

    @property
    @abstractmethod
    def program(self) -> Program | None:
        """None where a user's function or a deep network keeps the sample out of the kernels."""

    @abstractmethod
    def resident_program(self) -> Program | None:
        """As `program`, for slots that hold each input and its σ beforehand."""

    def outputs(self, columns: Array) -> Array:
        """A matrix with a row for each member; callers keep the columns short."""
        if self.program is None:
            return evaluate([self.node(index) for index in range(len(self))], columns)
        return run(self.program, columns)


@dataclass(eq=False)
class Trees(Sample):
    """Flat trees end to end, with no references; a CALL's argument is its key in `functions`."""

    ops: NDArray[np.uint8]
    args: Array
    ends: NDArray[np.int64]
    n_inputs: int
    functions: Mapping[int, Callee] = field(default_factory=dict)
    multiplies: bool = False

    @classmethod
    def of(cls, nodes: Sequence[Node], n_inputs: int, multiplies: bool = False) -> "Trees":
        ops = np.frombuffer(b"".join([node.ops for node in nodes]), np.uint8)
        args = np.frombuffer(bytearray().join([node.args for node in nodes]))
        functions = dict(enumerate(function for node in nodes for function in node.functions))
        if functions:
            args[ops == CALL] = list(functions)
        ends = np.cumsum([len(node.ops) for node in nodes])
        return cls(ops, args, ends, n_inputs, functions, multiplies)

    @classmethod
    def of_inputs(cls, count: int, multiplies: bool = False) -> "Trees":
        """Each column as it is, for change vectors that are already evaluated."""
        return cls.of([variable(column) for column in range(count)], count, multiplies)

    def __len__(self) -> int:
        return len(self.ends)

    def node(self, index: int) -> Node:
        span = slice(self.ends.item(index - 1) if index else 0, self.ends.item(index))
        ops, args = self.ops[span], self.args[span]
        if not self.functions:
            return UnhashedNode(ops.tobytes(), args.tobytes())
        called = tuple(self.functions[int(key)] for key in args[ops == CALL])
        return Node(ops.tobytes(), np.where(ops == CALL, 0.0, args).tobytes(), (), called)

    def resident_program(self) -> Program | None:
        if self.functions:
            return None
        return for_trees(self.ops, self.args, self.ends, self.n_inputs, resident=True)

    @cached_property
    def program(self) -> Program | None:
        if self.functions and CALL in self.ops:
            return None
        return for_trees(self.ops, self.args, self.ends, self.n_inputs)
