"""What an individual shows of its inside. None of it can be edited in place."""

from typing import Any, NamedTuple, NoReturn

import numpy as np


class Block(NamedTuple):
    """A mutation: it adds `step * tree`, or if it `is_factor` multiplies by `1 + step * tree`.

    In a Boolean function or a rule, `tree` is a condition and `step` the output where it holds.
    """

    step: Any
    tree: Any
    is_factor: bool = False


def refuse_edit(*_: Any) -> NoReturn:
    raise TypeError(
        "An individual's steps, weights and blocks cannot be changed in place. Make a new one: "
        "gs.rebuild(individual, [block._replace(step=...) for block in individual.blocks], space)."
    )


class _Shown(np.ndarray):
    """It names `rebuild` when it is written to. What is computed from it is a plain array."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self.flags.writeable:
            refuse_edit()
        super().__setitem__(key, value)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, _Shown) and not x.flags.writeable for x in options.get("out", ())):
            refuse_edit()
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce_ex__(protocol)


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Shown) else value


def shown(values: Any) -> Any:
    array = np.array(values).view(_Shown)
    array.setflags(write=False)
    return array
