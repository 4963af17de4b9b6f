"""Writing a file whole or not at all, and one process at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def check_writable(path: Path) -> None:
    """Refuse a place where no file can go, before any work is spent on it."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: its folder does not exist")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot save to {path}: it is not a regular file; name a file")


def replace_file(path: Path, data: bytes | memoryview) -> None:
    """Write a draft beside ``path``, flush it to the disk, and rename it. A failure leaves ``path`` as it was."""
    path = path.resolve()
    check_writable(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, f"cannot save to {path} ({error.strerror}); it is unchanged") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock for ``path``, or refuse at once. It ends with the block, or with the process.

    The lock is on a hidden file, since ``path`` itself is replaced. Locking libraries leave that file behind,
    and take as long to import as a question takes to answer.
    """
    lock = path.with_name(f".{path.name}.lock")
    try:
        descriptor = _acquire(lock)
    except (BlockingIOError, FileExistsError):
        raise ValueError(f"{path} is in use by another process; wait for it, or name another file") from None
    except OSError as error:
        raise OSError(error.errno, f"cannot save to {path} ({error.strerror}); it is unchanged") from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def _acquire(lock: Path) -> int:
    if sys.platform == "win32":
        return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_RDWR | os.O_TEMPORARY)
    import fcntl

    while True:
        descriptor = os.open(lock, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(FileNotFoundError):  # The last holder may have removed the file that was opened.
                if os.path.samestat(os.fstat(descriptor), lock.stat()):
                    return descriptor
        except OSError:
            os.close(descriptor)
            raise
        os.close(descriptor)
