"""Results go to standard output; notices, progress and errors go to standard error."""

import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import typer

INTERRUPTED = 130
# Characters with which a table's text could recolour, reorder or overwrite the screen.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, with its control characters spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def show(*lines: str) -> None:
    for line in lines:
        try:
            typer.echo(printable(line))
        except OSError as error:
            _discard(sys.stdout)
            if not isinstance(error, BrokenPipeError):
                raise OSError(f"Cannot write to standard output: {error.strerror}.") from None


def tell(line: str) -> None:
    try:
        typer.echo(printable(line), err=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Let the work go on with no reader. What is still buffered would fail again at exit."""
    with suppress(OSError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class Notices(list[str]):
    """Prints each notice once, and keeps them for the report."""

    errors: tuple[str, ...] = ()
    #: What Ctrl-C would leave behind just now.
    if_interrupted = "Interrupted."

    def __call__(self, notice: str) -> None:
        if notice not in self:
            self.append(notice)
            tell(f"Note: {notice}")

    def attempt(self, step: Callable[..., object], *arguments: Any) -> bool:
        """Whether the step worked. If not, the command says so, goes on, and ends with status 1."""
        try:
            step(*arguments)
        except (ValueError, OSError, MemoryError) as error:
            if (message := _describe(error)) not in self.errors:
                self.errors += (message,)
                tell(f"Error: {message}")
            return False
        return True


@contextmanager
def reporting() -> Iterator[Notices]:
    """Turn the library's warnings into notices, and a user's mistake into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(raw := sys.stdout.buffer, io.FileIO):
            # Unbuffered, Python takes no notice of a write that a full disk cuts short.
            sys.stdout = open(raw.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    notices = Notices()
    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.simplefilter("ignore", FutureWarning)  # not about the user's table
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda message, *_, **__: notices(str(message))
            yield notices
            print(end="", flush=True)
    except BrokenPipeError:
        raise  # typer ends quietly, as `| head` expects.
    except (ValueError, OSError, MemoryError, KeyboardInterrupt) as error:
        # NumPy wraps an interrupt that reaches it while it reads a buffer's format.
        if KeyboardInterrupt in (type(error), type(error.__cause__)):
            tell(notices.if_interrupted)
            raise typer.Exit(INTERRUPTED) from None
        tell(f"Error: {_describe(error)}")
        try:
            print(end="", flush=True)
        except OSError:
            _discard(sys.stdout)
        raise typer.Exit(1) from None
    if notices.errors:
        raise typer.Exit(1)


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try fewer rows, or --ignore some columns."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


@contextmanager
def progress(title: str) -> Iterator[Callable[[Any], bool]]:
    """Yield a callback for `fit`. A search ends by itself, so there is no total to show."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    tell(title)
    console = Console(stderr=True)
    columns = SpinnerColumn("line"), TimeElapsedColumn(), TextColumn("{task.description}")
    # rich exits if it writes to a pipe that has lost its reader, and FORCE_COLOR would let it.
    hidden = console.quiet = not (console.is_terminal and console.file.isatty())
    with Progress(*columns, console=console, transient=True, disable=hidden) as display:
        task = display.add_task("starting", total=None)

        def update(now: Any) -> bool:
            display.update(task, description=f"generation {now.gen}, error {now.error:.5g}")
            return False

        yield update
