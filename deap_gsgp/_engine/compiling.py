"""How the kernels are compiled: once, on first use, and cached on disk where that is possible."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from threading import current_thread, main_thread
from types import FunctionType
from typing import Annotated, Any, get_args

from llvmlite import binding
from numba import config, njit, types
from numba.core import event
from numba.extending import register_jitable
from xxhash import xxh3_64

inlined: Any = register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)


def reads(dtype: Any, dimensions: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel only reads; a writable one is accepted too."""
    return types.Array(dtype, dimensions, layout, readonly=True)


Vector = Annotated[Any, reads(types.float64)]
Matrix = Annotated[Any, reads(types.float64, 2)]
SINGLES = reads(types.float32, 2)
Singles = Annotated[Any, SINGLES]
OutSingles = Annotated[Any, types.float32[:, ::1]]
OutVector = Annotated[Any, types.float64[::1]]
OutMatrix = Annotated[Any, types.float64[:, ::1]]
Indices = Annotated[Any, reads(types.int64)]
OutIndices = Annotated[Any, types.int64[::1]]
IndexTable = Annotated[Any, reads(types.int64, 2)]
Opcodes = Annotated[Any, reads(types.uint8)]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def kernel(function: Any, fastmath: Any = False, **chosen: Any) -> Callable[..., Any]:
    """Compile for exactly one signature, so that no input causes a second compilation.

    A parameter's type is its annotation, unless it is `chosen` here. A kernel allocates nothing:
    each NumPy function in it would be compiled too.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            hints = (item for item in function.__annotations__.items() if item[0] != "return")
            kinds = (chosen.get(x) or _SCALARS.get(hint) or get_args(hint)[1] for x, hint in hints)
            compiled = _uninterrupted(partial(_compile, function, tuple(kinds), fastmath))
        return compiled(*arguments)

    return call


# Enough to vectorise sums, while NaN and infinity keep their meaning.
summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


def _uninterrupted(load: Callable[[], Any]) -> Any:
    """Ctrl-C would leave numba half loaded. It reaches only the main thread, which just waits."""
    if current_thread() is not main_thread() or not main_thread().is_alive():
        return load()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(load).result()


def _compile(function: Any, parameters: tuple[Any, ...], fastmath: Any) -> Any:
    # numba names a cache file after its function and watches only that function's source file.
    # With all else in the name, no file is stale and no two variants race for one index.
    named = FunctionType(function.__code__, function.__globals__)
    key = xxh3_64(f"{_surroundings()} {parameters}".encode()).hexdigest()
    named.__qualname__ = f"{function.__name__}_{key}"
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
    with event.install_listener("numba:compile", _NOTICE):
        try:
            return njit(parameters, fastmath=fastmath, cache=True, **options)(named)
        except (RuntimeError, OSError, EOFError, UnpicklingError):  # no cache can be used
            return njit(parameters, fastmath=fastmath, **options)(named)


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
