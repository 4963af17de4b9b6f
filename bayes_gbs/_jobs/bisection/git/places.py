"""Where a commit or an item is built and tested, and the few such places that one worker keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path


class Workplace:
    """A folder that holds one commit at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: What it holds, and has built.
        self.commit: str | None = None

    def make(self, commit: str) -> None:
        """Do what only the first checkout needs."""

    def check_out(self, commit: str) -> None:
        self.commit = commit

    def discard(self) -> None:
        """Let the next checkout start from nothing, as far as that can be."""
        self.commit = None

    def check_complete(self, *, is_built: bool = True) -> None:
        """After any build: raise, or warn, if a part of the commit is still missing."""

    def words(self, command: Sequence[str]) -> Sequence[str]:
        """The test's command, for what is held."""
        return command

    def variables(self) -> Mapping[str, str]:
        """What the build and the test find in their environment."""
        return {}

    def remember(self) -> None:
        """Note the state to which `tidy` returns."""

    def tidy(self) -> None:
        """Take back what a run changed. If that takes a new build, `commit` is None afterwards."""


class Bench:
    """One worker's places. The one that was used longest ago gives way to a new commit."""

    def __init__(self, places: Sequence[Workplace]) -> None:
        self._places = list(places)

    @property
    def held(self) -> list[str]:
        """The commits that need no checkout and no build."""
        return [place.commit for place in self._places if place.commit is not None]

    def place_for(self, commit: str) -> Workplace:
        holding = [place for place in self._places if place.commit == commit]
        empty = [place for place in reversed(self._places) if place.commit is None]
        place = (holding or empty or self._places)[0]
        self._places.remove(place)
        self._places.append(place)
        return place

    def discard(self) -> None:
        """Keep nothing that was built."""
        for place in self._places:
            place.discard()
