"""Reading what ``git bisect log`` prints."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from bayes_gbs._jobs.bisection.git.repository import FULL_ID
from bayes_gbs._support.text import quoted

_STEP = re.compile(r"^\s*git[ -]bisect\s+(\S+)(.*)", re.MULTILINE)
_COMMENT = re.compile(rf"\s*# (\S+): \[({FULL_ID})\]")
_TERM = re.compile(r"--term-(old|good|new|bad)(?:=(.*))?")


@dataclass
class BisectLog:
    """The marks of one ``git bisect``, each a revision with "old", "new" or "skip"."""

    marks: list[tuple[str, str]] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=lambda: {"old": "good", "new": "bad"})
    first_parent: bool = False
    #: How many of the marks came with ``start``.
    n_given: int = 0

    @property
    def ends(self) -> tuple[list[str], str | None]:
        """The good commits and the bad one with which it began. Any later mark may be luck."""
        goods = list[str]()
        bad = None
        for place, (revision, side) in enumerate(self.marks):
            if goods and bad and place >= self.n_given:
                break
            if side == "old":
                goods.append(revision)
            bad = bad or (revision if side == "new" else None)
        return goods, bad


def is_log(text: str) -> bool:
    return _STEP.search(text) is not None


def read_log(path: Path, text: str) -> BisectLog:
    """Parse a log. Commands count, as in ``git bisect replay``; only comments say what ``start`` meant by HEAD."""
    log = BisectLog()
    commented = []
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _COMMENT.match(line):
            commented.append(comment[2])
        elif step := _STEP.match(line):
            try:
                words = shlex.split(step[2], comments=True)
            except ValueError:
                raise ValueError(
                    f"{path}, line {number}: a quotation mark is never closed; close it"
                ) from None
            sides = {"skip": "skip", "old": "old", "new": "new"} | {
                term: side for side, term in log.terms.items()
            }
            if step[1] == "start":
                log = _started(words, commented)
            elif step[1] in sides and words:
                if step[1] in log.terms:  # These two are terms without being declared.
                    log.terms = {side: side for side in log.terms}
                log.marks += [(word, sides[step[1]]) for word in words]
            elif step[1] != "terms":
                raise ValueError(
                    f"{path}, line {number}: {quoted(line.strip())} marks no commit; give what git bisect log prints"
                )
            commented = []
    return log


def _started(words: list[str], commented: list[str]) -> BisectLog:
    """The log as ``git bisect start`` begins it, from that command's ``words`` and the commits ``commented`` above."""
    log = BisectLog(first_parent="--first-parent" in words)
    revisions = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if term := _TERM.fullmatch(word):
            log.terms["old" if term[1] in ("old", "good") else "new"] = term[2] or next(rest, "")
        elif not word.startswith("--"):
            revisions.append(word)
    # Without "--", the words after the revisions are paths. They have no comment.
    revisions = commented[-len(revisions) :] if commented and revisions else revisions
    log.marks = [(revision, "old" if place else "new") for place, revision in enumerate(revisions)]
    log.n_given = len(revisions)
    return log
