"""A sample of change vectors, held as arrays; only the winner becomes a `Node`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from .._core.graph import Node, apply, balanced_sum, constant, variable
from .._core.primitives import CALL, CONST, INPUT, MUL, TANH, Array, UserFunction
from .evaluation import evaluate, run
from .program import Program, for_neurons, for_trees


class Sample(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def node(self, index: int) -> Node: ...

    @property
    @abstractmethod
    def program(self) -> Program | None:
        """None where a user's function keeps the sample out of the kernels."""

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
    functions: Mapping[int, UserFunction] = field(default_factory=dict)

    @classmethod
    def of(cls, nodes: Sequence[Node], n_inputs: int) -> "Trees":
        ops = np.frombuffer(b"".join([node.ops for node in nodes]), np.uint8)
        args = np.frombuffer(bytearray().join([node.args for node in nodes]))
        functions = dict(enumerate(function for node in nodes for function in node.functions))
        if functions:
            args[ops == CALL] = list(functions)
        return cls(ops, args, np.cumsum([len(node.ops) for node in nodes]), n_inputs, functions)

    @classmethod
    def of_inputs(cls, count: int) -> "Trees":
        """Each column as it is, for change vectors that are already evaluated."""
        return cls.of([variable(column) for column in range(count)], count)

    def __len__(self) -> int:
        return len(self.ends)

    def node(self, index: int) -> Node:
        span = slice(self.ends.item(index - 1) if index else 0, self.ends.item(index))
        ops, args = self.ops[span], self.args[span]
        if not self.functions:
            return Node(ops.tobytes(), args.tobytes())
        called = tuple(self.functions[int(key)] for key in args[ops == CALL])
        return Node(ops.tobytes(), np.where(ops == CALL, 0.0, args).tobytes(), (), called)

    @cached_property
    def program(self) -> Program | None:
        if self.functions and CALL in self.ops:
            return None
        return for_trees(self.ops, self.args, self.ends, self.n_inputs)


@lru_cache(maxsize=8)
def _blank_neuron(n_inputs: int, bias: bool) -> Node:
    products = [apply(MUL, 0.0, variable(column)) for column in range(n_inputs)]
    return apply(TANH, balanced_sum(products + [constant(0.0)] * bias))


class Neurons(Sample):
    """tanh(w · x + b) for each row of `weights`, whose last column is b: zeros unless `bias`."""

    def __init__(self, weights: Array, bias: bool) -> None:
        self.weights, self.bias = weights, bias

    def __len__(self) -> int:
        return len(self.weights)

    def node(self, index: int) -> Node:
        n_inputs = self.weights.shape[1] - 1
        blank = _blank_neuron(n_inputs, self.bias)
        args = np.frombuffer(bytearray(blank.args))
        slots = np.frombuffer(blank.ops, np.uint8) == CONST
        args[slots] = self.weights[index, : n_inputs + self.bias]
        return Node(blank.ops, args.tobytes())

    @cached_property
    def program(self) -> Program:
        return for_neurons(self.weights)


def neuron_weights(term: Node, n_inputs: int) -> Array | None:
    """The row of weights and bias that made this term, or None if it is no neuron."""
    ops, args = np.frombuffer(term.ops, np.uint8), np.frombuffer(term.args)
    for bias in (False, True):
        if term.ops == _blank_neuron(n_inputs, bias).ops:
            in_order = np.array_equal(args[ops == INPUT], np.arange(n_inputs))
            return np.append(args[ops == CONST], [] if bias else [0.0]) if in_order else None
    return None
