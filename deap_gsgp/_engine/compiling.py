"""How the kernels are compiled: once, on first use, and cached on disk where that is possible."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

from llvmlite import binding
from numba import config, njit, types
from numba.core import event
from numba.extending import register_jitable
from xxhash import xxh3_64

inlined: Any = register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)


def reads(dtype: Any, dimensions: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel only reads; a writable one is accepted too."""
    return types.Array(dtype, dimensions, layout, readonly=True)


def kernel(*parameters: Any, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile for exactly these parameter types, so that no input causes a second compilation.

    A kernel allocates nothing: each NumPy function in it would be compiled too.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = None

        def call(*arguments: Any) -> Any:
            nonlocal compiled
            if compiled is None:
                compiled = _compile(function, parameters, options)
            return compiled(*arguments)

        return call

    return decorate


def _compile(function: Any, parameters: tuple[Any, ...], options: dict[str, Any]) -> Any:
    # numba names a cache file after its function and watches only that function's source file.
    # With all else in the name, no file is stale and no two variants race for one index.
    named = FunctionType(function.__code__, function.__globals__)
    key = xxh3_64(f"{_surroundings()} {parameters}".encode()).hexdigest()
    named.__qualname__ = f"{function.__name__}_{key}"
    settings = {"cache": True, "nogil": True, "no_cfunc_wrapper": True, "_nrt": False, **options}
    with event.install_listener("numba:compile", _NOTICE):
        try:
            return njit(parameters, error_model="numpy", **settings)(named)
        except (RuntimeError, OSError, EOFError, UnpicklingError):  # no cache can be used
            return njit(parameters, error_model="numpy", **settings | {"cache": False})(named)


@cache
def _surroundings() -> str:
    """The processor, and all the source that a kernel can reach: import-linter holds it to this."""
    package = Path(__file__).parent.parent
    files = sorted([*package.glob("_core/*.py"), *package.glob("_engine/*.py")])
    source = xxh3_64(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{source} {config.CPU_NAME or binding.get_host_cpu_name()} {config.CPU_FEATURES}"


class _Notice(event.Listener):
    """Explains the wait, once, to a person at a terminal."""

    is_due = True

    def on_start(self, _: Any) -> None:
        if self.is_due and sys.stderr is not None and sys.stderr.isatty():
            print(
                "deap_gsgp is compiling its kernels for this machine. That takes several seconds, "
                "and later runs reuse them.",
                file=sys.stderr,
            )
        self.is_due = False

    def on_end(self, _: Any) -> None:
        pass


_NOTICE = _Notice()
