"""Primitive sets, and the generator of first trees."""

import inspect
import random
from collections.abc import Callable, Iterable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from deap import gp

from .._climb.randomness import Rng, draw_seed
from .._core.checks import check_count, check_number, unknown_name
from .._core.primitives import ARITIES, EQUAL, GATES, TREE_FUNCTIONS
from .._data.arrays import MAX_COLUMNS
from .._engine.growth import Shape
from .compiled import offer
from .conditions import random_rule
from .functions import FORMS, picklable
from .labels import LabelCodes
from .language import DEFAULT_FUNCTIONS, GrownTree, UniformConstant, language_of
from .variants import BARE_TREE
from .vocabulary import BOOLEAN, DOMAINS, REAL, RULES

_NAMES = {REAL: TREE_FUNCTIONS, BOOLEAN: GATES, RULES: GATES | {"equal": EQUAL}}


def make_pset(
    n_inputs: int, functions: Iterable[Any] = (), constants: Any = None, domain: str = "real"
) -> Any:
    """Return a `gp.PrimitiveSet` with add, sub, mul and protected div over `n_inputs` inputs.

    :param functions: More functions. Each is a built-in name (neg, abs, square, sqrt, log, exp,
        sin, cos, tanh, sigmoid, aq, min, max), a function of your own, or a tuple
        `(function, arity)` or `(function, arity, name)`.
    :param constants: Ephemeral constants: a range `(low, high)`, True for `(-1, 1)`, or a
        function that returns a random number.
    :param domain: With "boolean" the functions are and_, or_ and not_, and you may add xor, nand,
        nor, if_then_else or your own. "rules" is for inputs and an output that are labels.
    """
    if not isinstance(domain, str) or domain not in DOMAINS:
        raise unknown_name("domain", domain, DOMAINS)
    has_constants = constants is not None and constants is not False
    pset = gp.PrimitiveSet("MAIN", check_count("n_inputs", n_inputs, 1, MAX_COLUMNS))
    extra = [functions] if isinstance(functions, str) or callable(functions) else functions or ()
    if (has_constants and domain != REAL) or (extra and domain == RULES):
        raise ValueError(
            f"A {domain!r} set takes no {'constants' if has_constants else 'functions'}."
        )
    pset.domain = domain
    if domain == RULES:
        pset.labels = LabelCodes([[] for _ in range(n_inputs + 1)])
    for wanted in (*DEFAULT_FUNCTIONS[domain], *extra):
        function, arity, name = _describe(wanted, len(pset.mapping), _NAMES[domain])
        if name in pset.context and pset.context[name] is function:
            continue
        if name in pset.mapping or not name.isidentifier():
            raise ValueError(
                f"The function name {name!r} is taken or is no identifier; "
                "pass (function, arity, name) with another."
            )
        pset.addPrimitive(picklable(function), arity, name=name)
    if has_constants:
        pset.addEphemeralConstant("constant", _ephemeral(constants))
    offer(pset, language_of(pset).forms())
    return pset


def _describe(
    wanted: Any, number: int, names: dict[str, int]
) -> tuple[Callable[..., Any], int, str]:
    if isinstance(wanted, str):
        if wanted not in names:
            raise unknown_name("function", wanted, names)
        return FORMS[names[wanted]], ARITIES[names[wanted]], wanted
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
        return picklable(constants)  # DEAP pickles it with the set, and with each constant
    bounds = (-1, 1) if constants is True else constants
    if isinstance(bounds, Real | str) or len(bounds) != 2:
        raise TypeError(f"constants must be (low, high), True or a function, not {constants!r}.")
    low = check_number("The constants' low end", bounds[0])
    return UniformConstant(low, check_number("The constants' high end", bounds[1], low))


@lru_cache(maxsize=32, typed=True)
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
    language, shape = language_of(pset), ramped(min_, max_, leaf_probability)
    labels = language.vocabulary.labels
    if language.typed:
        nodes = language.typed.tree(shape, random.Random(draw_seed(rng)), kind=type_)
    elif labels and not labels.known[-1]:
        raise ValueError("Rules take their labels from the data: make the SemanticSpace first.")
    else:
        codes = [range(len(own)) for own in labels.known] if labels else None
        tree = random_rule(codes, shape, rng) if codes else language.tree(BARE_TREE, shape, rng)
        # By the set's own nodes, even a gp.PrimitiveTree of them shows where it belongs.
        nodes = [
            pset.mapping.get(x.name, x) if x.arity or x.conv_fct is str else x
            for x in language.vocabulary.deap_nodes(tree.tokens())
        ]
    grown = GrownTree(nodes)
    grown.pset = pset
    return grown
