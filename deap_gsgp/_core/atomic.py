"""Atomic writes, shared by everything that produces a file."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    return target


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, with its permissions, if the block succeeds."""
    target = check_writable(path)
    # The suffix is kept because some writers choose their format by it.
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        earlier = target.stat() if target.exists() else None
        # Private from the start: a reader who opened it once would outlast a later chmod.
        scratch.touch(0o600 if earlier else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if earlier:
            _inherit(scratch, earlier)
        os.replace(scratch, target)
    except OSError as error:
        named = type(error)(f"Cannot write {path}: {error.strerror or error}.")
        named.errno = error.errno
        raise named from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def _inherit(scratch: Path, earlier: os.stat_result) -> None:
    """As far as this user may, and the file system can. A mode means little without its owners."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(scratch, -1, earlier.st_gid)
            os.chown(scratch, earlier.st_uid, -1)
    with suppress(OSError):
        scratch.chmod(stat.S_IMODE(earlier.st_mode))
