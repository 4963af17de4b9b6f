"""Writing a file whole or not at all."""

from __future__ import annotations

import os
from contextlib import suppress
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
