"""Primitive sets, and the generator of first trees."""

import inspect
import pickle
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from deap import gp

from .._climb.randomness import Rng
from .._core.checks import check_count, check_number, unknown_name
from .._core.primitives import CALL, CONST, INPUT, PRIMITIVES, TREE_FUNCTIONS, sigmoid
from .._data.arrays import MAX_COLUMNS
from .._engine.growth import Shape
from .language import DEFAULT_FUNCTIONS, UniformConstant, language_of
from .variants import BARE_TREE


def make_pset(n_inputs: int, functions: Iterable[Any] = (), constants: Any = None) -> Any:
    """Return a `gp.PrimitiveSet` with add, sub, mul and protected div over `n_inputs` inputs.

    :param functions: More functions. Each is a built-in name (neg, abs, square, sqrt, log, exp,
        sin, cos, tanh, sigmoid, aq, min, max), a function of your own, or a tuple
        `(function, arity)` or `(function, arity, name)`.
    :param constants: Ephemeral constants: a range `(low, high)`, True for `(-1, 1)`, or a
        function that returns a random number.
    """
    pset = gp.PrimitiveSet("MAIN", check_count("n_inputs", n_inputs, 1, MAX_COLUMNS))
    extra = [functions] if isinstance(functions, str) or callable(functions) else functions or ()
    for wanted in (*DEFAULT_FUNCTIONS, *extra):
        function, arity, name = _describe(wanted, len(pset.mapping))
        if name in pset.context and pset.context[name] is function:
            continue
        if name in pset.mapping or not name.isidentifier():
            raise ValueError(
                f"The function name {name!r} is taken or is no identifier; "
                "pass (function, arity, name) with another."
            )
        pset.addPrimitive(function, arity, name=name)
    if constants is not None and constants is not False:
        pset.addEphemeralConstant("constant", _ephemeral(constants))
    # gp.compile finds σ here, while random trees, which draw on pset.primitives, do not.
    pset.context.setdefault("sigmoid", sigmoid)
    language_of(pset)
    return pset


def _describe(wanted: Any, number: int) -> tuple[Callable[..., Any], int, str]:
    if isinstance(wanted, str):
        if wanted not in TREE_FUNCTIONS:
            raise unknown_name("function", wanted, TREE_FUNCTIONS)
        primitive = PRIMITIVES[TREE_FUNCTIONS[wanted]]
        return primitive.numpy, primitive.arity, wanted
    function, *details = wanted if isinstance(wanted, tuple) else (wanted,)
    if not callable(function) or len(details) > 2:
        raise TypeError(
            f"A function is a name, a callable or (callable, arity, name), not {wanted!r}."
        )
    own_name = getattr(function, "__name__", "")
    name = details[1] if details[1:] else own_name if own_name.isidentifier() else f"f{number}"
    arity = details[0] if details else _count_parameters(function, name)
    return function, check_count(f"The arity of {name!r}", arity, 1), name


def _count_parameters(function: Callable[..., Any], name: str) -> int:
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError as error:
        raise ValueError(f"Cannot tell the arity of {name!r}; pass (function, arity).") from error
    return sum(one.default is one.empty and one.kind < one.VAR_POSITIONAL for one in parameters)


def _ephemeral(constants: Any) -> Callable[[], float]:
    if callable(constants):
        try:
            pickle.dumps(constants)
        except (pickle.PicklingError, AttributeError, TypeError):
            from joblib import wrap_non_picklable_objects  # slow to import

            # DEAP pickles the function with the set, and with each constant in a tree.
            return wrap_non_picklable_objects(constants)
        return constants
    bounds = (-1, 1) if constants is True else constants
    if isinstance(bounds, Real | str) or len(bounds) != 2:
        raise TypeError(f"constants must be (low, high), True or a function, not {constants!r}.")
    low = check_number("The constants' low end", bounds[0])
    return UniformConstant(low, check_number("The constants' high end", bounds[1], low))


def ramped(min_depth: int = 1, max_depth: int = 6, leaf_probability: float | None = 0.5) -> Shape:
    return Shape(min_depth, max_depth, leaf_probability, full_probability=0.5)


def genHalfAndHalf(
    pset: Any,
    min_: int = 1,
    max_: int = 6,
    type_: Any = None,
    leaf_probability: float | None = 0.5,
    rng: Rng = None,
) -> list[Any]:
    """Return the DEAP nodes of a ramped half-and-half tree.

    The depth limit is drawn from `min_` to `max_`. Half of the trees are full. In the others each
    node, the root too, is a leaf with `leaf_probability` however many inputs there are, where
    DEAP's own generator gives ever smaller trees as inputs are added; None asks for Koza's rule,
    which does too. `type_` is accepted because DEAP's operators pass it.
    """
    language = language_of(pset)
    tree = language.grow(1, BARE_TREE, ramped(min_, max_, leaf_probability), rng).node(0)
    nodes = []
    for op, item in tree.tokens():
        if op == CONST:
            nodes.append(gp.Terminal(item, False, pset.ret))
        elif op == INPUT:
            nodes.append(pset.mapping[pset.arguments[item]])
        else:
            nodes.append(pset.mapping[item.name if op == CALL else language.vocabulary.spell(op)])
    return nodes
