"""The individual: a mutable handle on an immutable model, with its memoised semantics."""

import copy
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, Self

import numpy as np
from deap import base, gp

from .._core.columns import Column
from .._core.expansion import describe_size, expand, height
from .._core.graph import Node, split_steps, stored_size
from .._core.mutations import split_mutations
from .._core.primitives import Array
from .._data.arrays import view_columns
from .._engine.evaluation import evaluate
from .._engine.neurons import layer_matrices
from .._model.model import Model
from .language import Language, check_tree, language_behind, language_of
from .space import Memo, Space, check_same_columns
from .vocabulary import Vocabulary, format_nodes

_SHORT = 60  # the most nodes that repr writes out
# Immutable, so that copies share them.
_SHARED = frozenset({"_unread", "_node", "_vocabulary", "_names", "_memo"})


class FitnessMin(base.Fitness):
    """For the individuals that we make ourselves, since `deap.creator` is the user's."""

    weights = (-1.0,)


class SemanticTree:
    """A formula that geometric semantic operators extend without evaluating it again.

    `content` is a tree of DEAP nodes in prefix order, or another SemanticTree. `pset` is needed
    only to use a tree from a set of your own before any SemanticSpace has been made from it.
    """

    fitness: Any
    _unread: tuple[Any, ...] = ()  # DEAP nodes that wait for a primitive set to give them meaning
    _node: Node | None = None
    _vocabulary = Vocabulary(())
    _names: tuple[str, ...] | None = None
    _memo: Memo | None = None

    def __init__(self, content: Iterable[Any], pset: Any = None) -> None:
        if isinstance(content, SemanticTree):
            self.__dict__.update({key: getattr(content, key) for key in _SHARED})
            return
        self._unread = tuple(check_tree(content))
        language = language_behind(self._unread) if pset is None else language_of(pset)
        if language is not None:
            self._read(language)

    def _read(self, language: Language) -> None:
        if self._node is None:
            self._node, self._unread = language.read(self._unread), ()
            self._vocabulary = language.vocabulary

    @property
    def _root(self) -> Node:
        if self._node is None:
            raise ValueError(
                "This individual does not know its primitive set yet: evaluate it on a "
                "SemanticSpace, or make it with pset=."
            )
        return self._node

    @property
    def semantics(self) -> Array:
        """The outputs, read-only, on the training rows of the space that it last met."""
        if self._memo is None:
            raise ValueError("This individual has no semantics until it is evaluated on a space.")
        return self._memo.semantics

    def predict(self, X: Any) -> Array:
        """The outputs on the rows of `X`."""
        root = self._root
        check_same_columns(X, self._names, len(self._vocabulary.arguments))
        return evaluate([root], view_columns(X))[0]

    @property
    def size(self) -> int:
        """The nodes of the formula written out; `len` is the same, up to `sys.maxsize`."""
        return len(self._unread) or self._root.size

    @property
    def stored_size(self) -> int:
        """The nodes held in memory, where a shared ancestor counts once."""
        return len(self._unread) or stored_size([self._root])

    @property
    def height(self) -> int:
        """The height of `to_primitive_tree()`, in which sums and products are balanced."""
        return gp.PrimitiveTree(self._unread).height if self._unread else height(self._root)

    @property
    def steps(self) -> Array:
        """The step of each mutation since the last crossover: a network's output weights."""
        return np.array([mutation.step for mutation in split_mutations(self._root)[1]])

    @property
    def weights(self) -> Array:
        """A network's input weights, of shape (neurons, inputs): the first of its `layers`."""
        return self.layers[0]

    @property
    def layers(self) -> list[Array]:
        """The weights into each hidden layer, of shape (its neurons, those of the layer before)."""
        return [matrix[:, :-1] for matrix in self._network()]

    @property
    def biases(self) -> list[Array]:
        """Those of each hidden layer's neurons; zeros unless they were made with `bias`."""
        return [matrix[:, -1] for matrix in self._network()]

    def _network(self) -> list[Array]:
        terms = [term for _, term in split_steps(self._root)[1]]
        matrices = layer_matrices(terms, len(self._vocabulary.arguments))
        if not matrices:
            raise AttributeError("Only a network, made by slm or sampleNeurons, has weights.")
        return matrices

    def to_primitive_tree(self) -> Any:
        """The formula as a plain `gp.PrimitiveTree`."""
        return gp.PrimitiveTree(iter(self))

    def __len__(self) -> int:
        return min(self.size, sys.maxsize)

    def __iter__(self) -> Iterator[Any]:
        if self._unread:
            return iter(self._unread)
        return map(self._vocabulary.deap_node, expand(self._root))

    def __str__(self) -> str:
        return format_nodes(self)

    def __repr__(self) -> str:
        content = str(self) if self.size <= _SHORT else f"of {describe_size(self.size)} nodes"
        return f"<{type(self).__name__} {content}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SemanticTree):
            return NotImplemented
        if self._unread or other._unread:
            return self.size == other.size and str(self) == str(other)
        return self._node == other._node

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        for key in self.__dict__.keys() - _SHARED:
            twin.__dict__[key] = copy.deepcopy(self.__dict__[key], memo)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        # The memo would bring the whole data set along, and an ephemeral's class may not pickle.
        unread = tuple(
            gp.Terminal(node.value, False, node.ret)
            if isinstance(type(node), gp.MetaEphemeral)
            else node
            for node in self._unread
        )
        return {**self.__dict__, "_memo": None, "_unread": unread}

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def _refuse_edit(self, *_: Any) -> NoReturn:
        raise TypeError(
            "A SemanticTree cannot be indexed or edited by DEAP's stock operators, which would "
            "leave its memo stale. Use mutGeometric, cxGeometric or mutDeflate, or work on "
            "to_primitive_tree()."
        )

    __getitem__ = __setitem__ = __delitem__ = _refuse_edit
    searchSubtree = insert = append = extend = _refuse_edit

    @property
    def root(self) -> Any:
        """The first DEAP node."""
        return next(iter(self))


def new_individual(node: Node, vocabulary: Vocabulary, names: Any = None) -> SemanticTree:
    individual = object.__new__(SemanticTree)
    individual._node, individual._vocabulary, individual._names = node, vocabulary, names
    return individual


def memo_of(individual: SemanticTree, space: Space) -> Memo:
    """The individual's memo on this space, made now unless it is there already."""
    if not isinstance(individual, SemanticTree):
        raise TypeError(
            f"Semantic operators need a SemanticTree, not a {type(individual).__name__}: use "
            'creator.create("Individual", gs.SemanticTree, fitness=...).'
        )
    memo = individual._memo
    if memo is not None and memo.space is space:
        return memo
    if not isinstance(space, Space):
        raise TypeError(f"space must be a SemanticSpace, not a {type(space).__name__}.")
    if memo is not None and memo.space.columns is space.columns and not space.holdout:
        individual._memo = space.memoize(memo.outputs)
        return individual._memo
    individual._memo = space.memoize(space.evaluate(root_on(individual, space)))
    individual._names = individual._names or space.names
    return individual._memo


def root_on(individual: SemanticTree, space: Space) -> Node:
    """The individual's formula, provided that it reads the inputs of this space."""
    individual._read(space.language)
    n_inputs, names = len(individual._vocabulary.arguments), individual._names
    if n_inputs != space.n_inputs:
        raise ValueError(f"The individual takes {n_inputs} inputs; the space has {space.n_inputs}.")
    if names and space.names and names != space.names and set(names) == set(space.names):
        raise ValueError("The space has the individual's columns in another order.")
    return individual._root


def become(individual: SemanticTree, node: Node, outputs: Array, space: Space) -> None:
    """Point the individual at `node`, whose outputs the caller has worked out."""
    individual._memo, individual._node = space.memoize(outputs), node


def model_of(obj: Any, pset: Any = None) -> Model:
    """The model of an individual, a fitted estimator, or a `gp.PrimitiveTree` with its `pset`."""
    if isinstance(obj, Model):
        return obj
    if isinstance(obj, gp.PrimitiveTree):
        obj = SemanticTree(obj, pset)
        if obj._unread:
            raise ValueError("A gp.PrimitiveTree needs its primitive set: pass pset=.")
    if isinstance(obj, SemanticTree):
        if pset is not None:
            obj._read(language_of(pset))
        root, names = obj._root, obj._names or obj._vocabulary.arguments
        return Model(tuple(map(Column, names)), (root,))
    model = getattr(obj, "model_", None)
    if isinstance(model, Model):
        return model
    if hasattr(obj, "fit") and type(obj).__module__.startswith("deap_gsgp"):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(obj).__name__} is not fitted yet: call fit first.")
    raise TypeError(
        "Expected a SemanticTree, a gp.PrimitiveTree or a fitted deap_gsgp estimator, "
        f"not a {type(obj).__name__}."
    )
