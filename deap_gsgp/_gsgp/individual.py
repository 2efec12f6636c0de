"""The individual: a mutable handle on an immutable model, with its memoised semantics."""

import copy
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Self, cast

from deap import base, gp

from .._core.columns import Column
from .._core.expansion import describe_size, expand, height
from .._core.graph import Node, stored_size
from .._core.mutations import ADDS, MULTIPLIES, Mutation
from .._core.nested_sums import split_blocks
from .._core.primitives import Array
from .._engine.evaluation import evaluate
from .._engine.neurons import layer_matrices
from .._model.model import Model
from .compiled import call_for_compile
from .inputs import columns_for
from .language import GrownTree, Language, check_tree, language_behind, language_of
from .memos import Memo, fresh_memo, part_memo
from .parts import Block, refuse_edit, shown
from .space import Space
from .vocabulary import REAL, RULES, Vocabulary, format_nodes, is_rule

_SHORT = 60  # the most nodes that repr writes out
# Immutable, so that copies share them.
_SHARED = "_unread", "_node", "_vocabulary", "_names", "_memo", "_space"
_NO_VOCABULARY = Vocabulary(())


class FitnessMin(base.Fitness):
    """For the individuals that we make ourselves, since `deap.creator` is the user's."""

    weights = (-1.0,)


@lru_cache(maxsize=64)
def _is_plain_fitness(kind: Any) -> bool:
    """Whether DEAP would copy only its `wvalues`, into an object that has nothing else."""
    return getattr(kind, "__deepcopy__", None) is base.Fitness.__deepcopy__ and not vars(kind())


class SemanticTree:
    """A formula that geometric semantic operators extend without evaluating it again.

    `content` is a tree of DEAP nodes in prefix order, or another SemanticTree. `pset` is needed
    only to use a tree from a set of your own before any SemanticSpace has been made from it.
    """

    __slots__ = (*_SHARED, "__dict__", "__weakref__")
    fitness: Any
    _unread: tuple[Any, ...]  # DEAP nodes that wait for a primitive set to give them meaning
    _node: Node | None
    _vocabulary: Vocabulary
    _names: tuple[str, ...] | None
    _memo: Memo | None
    _space: Space | None  # that of a block, whose memo is made when it is first wanted

    def __init__(self, content: Iterable[Any], pset: Any = None) -> None:
        if isinstance(content, SemanticTree):
            self._share(content)
            return
        self._node = self._names = self._memo = self._space = None
        self._vocabulary = _NO_VOCABULARY
        self._unread = tuple(check_tree(content))
        pset = content.pset if pset is None and isinstance(content, GrownTree) else pset
        language = language_behind(self._unread) if pset is None else language_of(pset)
        if language is not None:
            self._read(language)

    def _share(self, other: "SemanticTree") -> None:
        self._unread, self._node, self._vocabulary = other._unread, other._node, other._vocabulary
        self._names, self._memo, self._space = other._names, other._memo, other._space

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
    def semantics(self) -> Any:
        """The outputs, read-only, on the training rows of the space that it last met."""
        memo = memo_of(self, self._space) if self._space and not self._memo else self._memo
        if memo is None:
            raise ValueError("This individual has no semantics until it is evaluated on a space.")
        outputs = self._vocabulary.decoded(memo.semantics, self._root)
        outputs.setflags(write=False)
        return outputs

    def predict(self, X: Any) -> Any:
        """The outputs on the rows of `X`: numbers, truth values or labels, by the domain."""
        root, vocabulary = self._root, self._vocabulary
        return vocabulary.decoded(
            evaluate([root], columns_for(X, vocabulary, self._names))[0], root
        )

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

    def _step_of(self, mutation: Mutation) -> Any:
        is_real = mutation.kind in (ADDS, MULTIPLIES)
        return mutation.step if is_real else self._vocabulary.value(mutation.step, kind=bool)

    def _blocks(self) -> tuple[Block, ...]:
        """The mutations since the last crossover, oldest first. `rebuild` takes them back."""
        space, blocks = self._memo.space if self._memo else self._space, []
        for mutation in split_blocks(self._root)[1]:
            tree = remade(self, mutation.term)
            tree._space = space
            blocks.append(Block(self._step_of(mutation), tree, mutation.multiplies))
        return tuple(blocks)

    def _steps(self) -> Array:
        """The step of each of the `blocks`: a network's output weights."""
        return shown([*map(self._step_of, split_blocks(self._root)[1])])

    blocks, steps = property(_blocks, refuse_edit), property(_steps, refuse_edit)

    @property
    def weights(self) -> Array:
        """A network's input weights, of shape (neurons, inputs): the first of its `layers`."""
        return self.layers[0]

    @property
    def layers(self) -> list[Array]:
        """The weights into each hidden layer, of shape (its neurons, those of the layer before)."""
        return [shown(matrix[:, :-1]) for matrix in self._network()]

    @property
    def biases(self) -> list[Array]:
        """Those of each hidden layer's neurons; zeros unless they were made with `bias`."""
        return [shown(matrix[:, -1]) for matrix in self._network()]

    def _network(self) -> list[Array]:
        terms = [block.term for block in split_blocks(self._root)[1] if block.kind == ADDS]
        matrices = layer_matrices(terms, len(self._vocabulary.arguments))
        if not matrices:
            raise AttributeError("Only a network, made by slm or sampleNeurons, has weights.")
        return matrices

    def to_primitive_tree(self) -> Any:
        """The formula as a plain `gp.PrimitiveTree`."""
        return gp.PrimitiveTree(self._unread or self._vocabulary.deap_nodes(expand(self._root)))

    def __len__(self) -> int:
        return min(self.size, sys.maxsize)

    def __iter__(self) -> Iterator[Any]:
        if self._unread:
            return iter(self._unread)
        nodes, language = self._vocabulary.deap_nodes(expand(self._root)), self._vocabulary.language
        return language.with_ephemerals(nodes) if language else nodes

    def __str__(self) -> str:
        caller = sys._getframe(1)
        is_compiling = caller.f_code is gp.compile.__code__
        call = is_compiling and call_for_compile(self, caller.f_locals["pset"])
        return call or format_nodes(self)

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
        twin._share(self)
        for key, value in self.__dict__.items():
            # Most of a clone's time would go to the fitness's constructor.
            if _is_plain_fitness(kind := cast(Any, type(value))):
                setattr(twin, key, fitness := object.__new__(kind))
                fitness.wvalues = value.wvalues
            else:
                twin.__dict__[key] = copy.deepcopy(value, memo)
        return twin

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        # The memo would bring the whole data set along, and an ephemeral's class may not pickle.
        unread = tuple(
            gp.Terminal(node.value, False, node.ret)
            if isinstance(type(node), gp.MetaEphemeral)
            else node
            for node in self._unread
        )
        slots = {key: getattr(self, key) for key in _SHARED}
        return self.__dict__, slots | {"_memo": None, "_space": None, "_unread": unread}

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __getitem__(self, key: Any) -> Any:
        return list(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        """For DEAP's stock operators. It leaves one flat tree, with no blocks and no memo."""
        tree, language = gp.PrimitiveTree(iter(self)), self._vocabulary.language
        tree[key] = value
        node = language.read(tree) if language and not self._unread else None
        self._unread = () if node else tuple(check_tree(tree))
        self._node, self._memo, self._space = node, None, None

    def searchSubtree(self, begin: int) -> slice:
        return self.to_primitive_tree().searchSubtree(begin)

    @property
    def root(self) -> Any:
        """The first DEAP node."""
        return next(iter(self))


def new_individual(node: Node, vocabulary: Vocabulary, names: Any = None) -> SemanticTree:
    individual = object.__new__(SemanticTree)
    individual._unread, individual._vocabulary, individual._names = (), vocabulary, names
    become(individual, node, None)
    return individual


def memo_of(individual: SemanticTree, space: Space) -> Memo:
    """The individual's memo on this space, made now unless it is there already."""
    if not isinstance(individual, SemanticTree):
        hint = ': use creator.create("Individual", gs.SemanticTree, fitness=...)'
        raise TypeError(
            f"Semantic operators need a SemanticTree, not a {type(individual).__name__}"
            f"{hint * isinstance(individual, gp.PrimitiveTree)}."
        )
    memo = individual._memo
    if memo is not None and memo.space is space:
        return memo
    if not isinstance(space, Space):
        raise TypeError(f"space must be a SemanticSpace, not a {type(space).__name__}.")
    if memo is not None and memo.space.columns is space.columns and not space.holdout:
        individual._memo = Memo.of(space, memo.semantics)
        return individual._memo
    make = part_memo if individual._space is space else fresh_memo
    individual._memo = make(space, root_on(individual, space))
    individual._names = individual._names or space.names
    return individual._memo


def root_on(individual: SemanticTree, space: Space) -> Node:
    """The individual's formula, provided that it reads the inputs of this space."""
    individual._read(space.language)
    own, names, other = individual._vocabulary, individual._names, space.language.vocabulary
    if (n_inputs := len(own.arguments)) != space.n_inputs:
        raise ValueError(f"The individual takes {n_inputs} inputs; the space has {space.n_inputs}.")
    if own.domain != other.domain:
        raise ValueError(
            f"The individual's domain is {own.domain!r}, the space's {other.domain!r}."
        )
    for mine, theirs in ((names, space.names), (own.arguments, other.arguments)):
        if mine and theirs and list(mine) != list(theirs) and set(mine) == set(theirs):
            raise ValueError("The space has the individual's columns in another order.")
    if own.labels and other.labels and own.labels is not other.labels:
        if not own.labels.begins(other.labels):
            raise ValueError(
                "The space's primitive set has other labels than the individual: first make a "
                "space of the individual's training data from that set, or use predict."
            )
        individual._vocabulary = other
    return individual._root


def check_whole(space: Space, *individuals: SemanticTree) -> None:
    if space.domain == RULES and not all(is_rule(each._root) for each in individuals):
        raise TypeError("This individual is a condition, as a block's tree is, and gives no label.")


def become(individual: SemanticTree, node: Node, memo: Memo | None) -> None:
    individual._memo, individual._node, individual._space = memo, node, None


def remade(example: SemanticTree, node: Node, memo: Memo | None = None) -> SemanticTree:
    """A new individual of the example's class, with no fitness yet."""
    individual = example.__deepcopy__({})
    become(individual, node, memo)
    if hasattr(individual, "fitness"):
        del individual.fitness.values
    return individual


def _as_model(root: Node, vocabulary: Vocabulary, names: Sequence[str]) -> Model:
    labels, truths = vocabulary.labels, set(vocabulary.truths)
    columns = tuple(
        labels.column(at, name) if labels else Column(name, "boolean" if at in truths else "number")
        for at, name in enumerate(names)
    )
    known = tuple(map(tuple, labels.known)) if labels else ()
    if labels and is_rule(root):
        return Model(columns, (root,), answers=known[-1], is_rule=True, labels=known[:-1])
    answers = () if vocabulary.domain == REAL else (False, True)
    return Model(columns, (root,), answers=answers, labels=known[:-1])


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
        return _as_model(obj._root, obj._vocabulary, obj._names or obj._vocabulary.arguments)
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
