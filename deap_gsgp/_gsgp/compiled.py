"""What `gp.compile` makes of an individual: a function that answers from the memo.

`gp.compile` evaluates `str(individual)`, and crossover doubles that text in every generation. So
it alone is given a short call, and a script's own evaluation function stays quick at any size.
"""

import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import gp

from .._engine.evaluation import evaluate
from .language import language_of

if TYPE_CHECKING:
    from .individual import SemanticTree

# Up to here the written-out formula compiles quickly, and Python can nest it.
_MOST_NODES, _MOST_HEIGHT = 20_000, 150
_PLAIN = int, float, str, np.generic, np.ndarray
_lock = threading.Lock()


def _is_short(individual: "SemanticTree") -> bool:
    return individual.size <= _MOST_NODES and individual.height <= _MOST_HEIGHT


def offer(pset: Any, names: dict[str, Any]) -> None:
    """Let `gp.compile` find these where the set lacks them, which leaves the names free.

    A function keeps the builtins that it was made with, so they are replaced and not changed.
    """
    with _lock:
        pset.context["__builtins__"] = (pset.context.get("__builtins__") or {}) | names


def call_for_compile(individual: "SemanticTree", pset: Any) -> str | None:
    """The text that stands for the individual, or None where its formula should."""
    vocabulary = individual._vocabulary
    if individual._unread or list(vocabulary.arguments) != pset.arguments:
        return None
    if vocabulary.language and not vocabulary.language.has_functions_of(pset):
        return None
    offer(pset, language_of(pset).forms())
    if individual._memo is None and _is_short(individual):
        return None
    name = f"gs_individual_{threading.get_ident()}"
    offer(pset, {name: _Function(individual, pset).call})
    return f"{name}({', '.join(pset.arguments)})"


class _Function:
    def __init__(self, individual: "SemanticTree", pset: Any) -> None:
        self._individual, self._pset = individual.__deepcopy__({}), pset
        self._places: dict[tuple[Any, ...], int] = {}
        self._outputs: list[Any] = []

    def __getstate__(self) -> None:
        """The set holds the latest one, which is no part of it."""

    def call(self, *row: Any) -> Any:
        try:
            return self._outputs[self._places[row]]
        except (KeyError, TypeError):
            return self._on_other(row)

    def _on_other(self, row: tuple[Any, ...]) -> Any:
        individual, is_scalar = self._individual, not any(map(np.ndim, row))
        memo, vocabulary, node = individual._memo, individual._vocabulary, individual._root
        if not all(isinstance(value, _PLAIN) for value in row):
            return self._written_out(*row)
        if memo and is_scalar and not self._outputs:
            self._outputs = vocabulary.decoded(np.concatenate(memo.outputs), node).tolist()
            self._places = memo.space.places
            return self.call(*row)
        if memo and not vocabulary.labels and all(map(np.array_equal, row, memo.space.columns)):
            outputs = individual.semantics.copy()
            return outputs if np.ndim(row[0]) else outputs.item()
        if self._is_short:
            return self._written_out(*row)
        values = np.broadcast_arrays(
            *(np.asarray(x, object if vocabulary.labels else float) for x in row)
        )
        table = np.reshape(values, (len(row), -1))
        columns = vocabulary.labels.encoded(table.T, "X").T if vocabulary.labels else table
        outputs = vocabulary.decoded(evaluate([node], columns)[0], node)
        return outputs.item() if is_scalar else outputs.reshape(values[0].shape)

    @cached_property
    def _is_short(self) -> bool:
        return _is_short(self._individual)

    @cached_property
    def _written_out(self) -> Any:
        return gp.compile(str(self._individual), self._pset)
