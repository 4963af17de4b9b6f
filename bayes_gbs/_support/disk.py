"""Writing a file whole or not at all, and one process at a time."""

from __future__ import annotations

import errno
import glob
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

#: What a file system without locks answers, as some network and virtual ones are.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
#: A claim belongs to the whole process, whose threads take turns to write.
_claimed: set[Path] = set()
_turn = threading.RLock()


def is_one_of(path: Path, others: Iterable[str | Path | None]) -> bool:
    """Whether an existing file is among ``others``, under any name or link."""
    return path.exists() and any(other and Path(other).exists() and path.samefile(other) for other in others)


def seen_from(folder: Path, path: str | Path) -> str:
    """The way to a file that lies within a folder; of any other, only its name."""
    path = Path(path).resolve()
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name


def check_writable(path: Path) -> None:
    """Refuse a place where no file can go, before any work is spent on it."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: its folder does not exist")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot save to {path}: it is not a regular file; name a file")


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Keep other processes from saving to ``path``, or refuse at once. The claim ends if this process dies."""
    path = path.resolve()
    check_writable(path)
    with ExitStack() as held:
        if path not in _claimed:
            held.enter_context(_locked(path))
            _claimed.add(path)
            held.callback(_claimed.discard, path)
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """`claim` a file, and keep other threads too from saving meanwhile."""
    with _turn, claim(path):
        yield


def replace_file(path: Path, data: bytes | memoryview, *, private: bool = False) -> None:
    """Write a draft beside ``path``, flush it to the disk, and rename it. A failure leaves ``path`` as it was.

    Only its owner can read a ``private`` file. Any other keeps the mode that it had.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with writing(path):
        try:
            _remove_drafts(path)
            mode = 0o600 if private or path.exists() else 0o666
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # The file is new, or its file system has no modes.
                draft.chmod(mode if private else path.stat().st_mode)
            os.replace(draft, path)
        except OSError as error:
            raise _unsaved(path, error) from error
        finally:
            with suppress(OSError):
                draft.unlink()
        _sync(path.parent)


def _remove_drafts(path: Path) -> None:
    """Remove the drafts of saves that were killed. The caller holds the claim, so none is being written."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        if draft.name[len(path.name) + 2 : -4].isdecimal():
            with suppress(OSError):
                draft.unlink()


def _sync(folder: Path) -> None:
    """Flush a folder where the system can, so that a rename in it survives a power cut."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a lock on a hidden file beside ``path``, which is itself replaced."""
    from filelock import FileLock, Timeout

    hidden = path.with_name(f".{path.name}.lock")
    lock = FileLock(hidden, timeout=0, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(f"{path} is in use by another process; wait for it, or name another file") from None
    except OSError as error:
        # Without locks a save still goes ahead: it checks that the file is as it last saw it.
        if error.errno not in _NO_LOCKS:
            raise _unsaved(path, error) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Safe while it is held: filelock disowns a lock on a removed file.
            hidden.unlink()
        lock.release()


def _unsaved(path: Path, error: OSError) -> OSError:
    return OSError(error.errno, f"cannot save to {path} ({error.strerror}); it is unchanged")
