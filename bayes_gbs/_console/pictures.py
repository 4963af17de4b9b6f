"""The file that ``--plot`` names."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

from bayes_gbs._support.disk import check_writable, replace_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURES = (".png", ".svg", ".pdf")


def check_picture(path: Path) -> None:
    """Refuse it before any work is spent."""
    check_writable(path)
    if path.suffix.lower() not in _PICTURES:
        raise ValueError(f"--plot must end in {', '.join(_PICTURES)}, not be {path}")


def save_picture(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=130)
    replace_file(path, picture.getvalue())
