"""Everything that decides what the answer of a run means."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from typing import Any

ANSWERS = {"fail": True, "pass": False, "skip": None}
#: These are in every key, and the others only where they are set, so that a new option changes no saved key.
_ALWAYS = ("command", "build", "timeout", "on_timeout", "pattern")


@dataclass(frozen=True)
class Recipe:
    """A test, how it is prepared, and how its endings are read. By hand, the command is empty."""

    command: tuple[str, ...]
    #: For the shell, once after each checkout.
    build: str | None = None
    timeout: float | None = None
    #: Keys of `ANSWERS`. A crash may also "abort", and a mismatch is a failure without the pattern.
    on_timeout: str = "fail"
    pattern: re.Pattern[str] | None = None
    on_mismatch: str = "pass"
    on_crash: str = "abort"
    #: "time" or "output", if answers are numbers.
    measure: str | None = None
    #: Where the build and the command run, and what is copied in, as paths from the root of the work tree.
    folder: str = "."
    copies: tuple[str, ...] = ()
    #: A digest of those copies that are files, since an edited script is another test.
    copied: str = ""
    clean: bool = False
    in_place: bool = False

    @property
    def meaning(self) -> dict[str, Any]:
        """The recipe as JSON values, which are equal for two exactly when one may use the other's runs."""
        values = vars(self) | {"pattern": self.pattern and self.pattern.pattern}
        return {
            field.name: values[field.name]
            for field in fields(self)
            if field.name in _ALWAYS or values[field.name] != field.default
        }
