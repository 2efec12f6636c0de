"""Neurons as samples and as nodes, and the layers of the network that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numba import types

from .._core.graph import Node, UnhashedNode, apply, balanced_sum, constant, shared, variable
from .._core.lazy import lazy
from .._core.primitives import CONST, INPUT, MUL, TANH, Array
from .algebra import mix
from .compiling import kernel
from .evaluation import evaluate, run
from .growth import random_bits
from .program import Program, for_neurons
from .samples import Sample

MAX_LAYERS = 16
# A deep neuron reads so many of the layer before, or a generation's cost would keep growing.
_FAN_IN = 16


@kernel
def _draw(
    seed: int,
    words: Annotated[Any, types.uint64[::1]],
    halves: Annotated[Any, types.int32[::1]],
    weights: Annotated[Any, types.float32[::1]],
) -> None:
    """All three are the same memory."""
    for i in range(len(words)):
        words[i] = random_bits(seed, i + 1)
    for i in range(len(halves)):
        weights[i] = np.float32(halves[i]) * np.float32(2.0**-31)


def random_weights(seed: int, count: int, n_read: int, bias: bool) -> Any:
    """A row from U(−1, 1) for each neuron, with a bias or 0 last. Float32 holds them exactly."""
    words = np.empty(-(-count * (n_read + 1) // 2), np.uint64)
    _draw(seed, words, words.view(np.int32), drawn := words.view(np.float32))
    weights = drawn[: count * (n_read + 1)].reshape(count, -1)
    if not bias:
        weights[:, -1] = 0.0
    return weights


@lru_cache(maxsize=128)
def _blank(count: int, bias: bool, is_deep: bool) -> Node:
    """A neuron with no weights yet, over so many inputs or other neurons."""
    read = [shared(constant(0.0))] * count if is_deep else map(variable, range(count))
    return apply(TANH, balanced_sum([apply(MUL, 0.0, x) for x in read] + [constant(0.0)] * bias))


@lru_cache(maxsize=128)
def _places(count: int, bias: bool, is_deep: bool) -> Any:
    """Those of the weights among the blank's tokens."""
    return np.flatnonzero(np.frombuffer(_blank(count, bias, is_deep).ops, np.uint8) == CONST)


def _neuron(weights: Array, bias: bool, below: tuple[Node, ...] = ()) -> Node:
    """Over the neurons `below`, or else the inputs. The last of the weights is the bias."""
    kind = len(weights) - 1, bias, bool(below)
    blank = _blank(*kind)
    args = np.frombuffer(bytearray(blank.args))
    args[_places(*kind)] = weights[: len(weights) - 1 + bias]
    return UnhashedNode(blank.ops, args.tobytes(), below)


def _weights(term: Node, n_inputs: int) -> Array | None:
    """Undo `_neuron`, or return None if this term is no neuron."""
    ops, args = np.frombuffer(term.ops, np.uint8), np.frombuffer(term.args)
    count = len(term.parents) or n_inputs
    for bias in (False, True):
        if term.ops == _blank(count, bias, bool(term.parents)).ops:
            in_order = term.parents or np.array_equal(args[ops == INPUT], np.arange(n_inputs))
            return np.append(args[ops == CONST], [] if bias else [0.0]) if in_order else None
    return None


@dataclass(eq=False)
class Neurons(Sample):
    """tanh(w · x + b) for each row of `weights`, whose last column is b: zeros unless `bias`.

    Each member may have a neuron in `later` layers too. Such a layer is the older neurons that it
    reads, and a row of weights for each member: for those, for its own new neuron, and the bias.
    """

    weights: Array
    bias: bool
    later: Sequence[tuple[tuple[Node, ...], Array]] = ()

    def __len__(self) -> int:
        return len(self.weights)

    def node(self, index: int) -> Node:
        neuron = _neuron(self.weights[index], self.bias)
        for older, weights in self.later:
            neuron = _neuron(weights[index], self.bias, (*older, neuron))
        return neuron

    @lazy
    def _first_layer(self) -> Program:
        return for_neurons(self.weights)

    @property
    def program(self) -> Program | None:
        return None if self.later else self._first_layer

    def resident_program(self) -> Program | None:
        return None if self.later else for_neurons(self.weights, resident=True)

    def outputs(self, columns: Array) -> Array:
        outputs = run(self._first_layer, columns)
        read = [neuron for older, _ in self.later for neuron in older]
        known = evaluate(read, columns) if read else np.empty((0, columns.shape[1]))
        for older, weights in self.later:
            outputs *= weights[:, -2:-1]
            outputs += (
                mix(weights[:, :-2].astype(np.float64), known[: len(older)]) + weights[:, -1:]
            )
            outputs, known = np.tanh(outputs, out=outputs), known[len(older) :]
        return outputs


def newest_neurons(root: Node, n_layers: int, n_inputs: int) -> list[tuple[Node, ...]]:
    """The older neurons that a new one reads, in each layer after the first.

    There are none unless the latest mutation added a neuron as deep as this.
    """
    neuron, layers = root.parents[1] if root.is_step else None, list[tuple[Node, ...]]()
    while neuron is not None and neuron.parents and _weights(neuron, n_inputs) is not None:
        layers.insert(0, neuron.parents[1 - _FAN_IN :])
        neuron = neuron.parents[-1]
    return layers if len(layers) == n_layers - 1 else [()] * (n_layers - 1)


def layer_matrices(top: Sequence[Node], n_inputs: int) -> list[Array]:
    """Each layer's weights, with the biases as a last column; none if these make no network."""
    matrices: list[Array] = []
    while top:
        rows = [_weights(neuron, n_inputs) for neuron in top]
        if any(row is None for row in rows) or len({not neuron.parents for neuron in top}) > 1:
            return []
        below = list(dict.fromkeys(parent for neuron in top for parent in neuron.parents))
        places = {neuron: place for place, neuron in enumerate(below)}
        matrices.insert(0, np.zeros((len(top), len(below) + 1)) if below else np.array(rows))
        for whole, neuron, row in zip(matrices[0], top, rows, strict=True):
            if below:
                whole[[*map(places.__getitem__, neuron.parents), -1]] = row
        top = below
    return matrices
