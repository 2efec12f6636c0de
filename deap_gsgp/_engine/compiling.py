"""How the kernels are compiled: once, on first use, and cached on disk."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.extending import register_jitable

inlined: Any = register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)


def reads(dtype: Any, dimensions: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel only reads; a writable one is accepted too."""
    return types.Array(dtype, dimensions, layout, readonly=True)


def kernel(*parameters: Any, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile for exactly these parameter types, so that no input causes a second compilation."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        settings = {"cache": True, "nogil": True, "no_cfunc_wrapper": True, **options}
        compiled = None

        def call(*arguments: Any) -> Any:
            nonlocal compiled
            if compiled is None:
                compiled = njit(parameters, error_model="numpy", **settings)(function)
            return compiled(*arguments)

        return call

    return decorate
