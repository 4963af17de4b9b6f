"""From a repository to a bisection: its prior, and the file from which it resumes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bayes_gbs._bisection.bisection import Bisection, restore
from bayes_gbs._core import storage
from bayes_gbs._core.loop import retell
from bayes_gbs._git.repository import Range, Repository
from bayes_gbs._git.trial import Recipe
from bayes_gbs._support.checks import within
from bayes_gbs._support.disk import claim
from bayes_gbs._support.text import listing, quoted


def weights(
    repository: Repository, span: Range, paths: Sequence[str], factor: float, given: Sequence[str]
) -> dict[str, float]:
    """Each suspect's weight: as ``given`` in REV=WEIGHT, or else ``factor`` if it touches ``paths``, or else 1."""
    found = dict.fromkeys(map(str, span.history.suspects), 1.0)
    if paths:
        if not (touching := repository.touching(span, paths)):
            raise ValueError(f"no suspect touches {listing(paths)}; paths are taken from the current folder")
        found |= dict.fromkeys(touching, within("--path-weight", factor, 0, float("inf"), "[)"))
    for text in given:
        revision, _, number = text.rpartition("=")
        try:
            weight = within("the weight", float(number), 0, float("inf"), "[)")
        except ValueError:
            raise ValueError(f"--prior takes REV=WEIGHT, a number of 0 or more, not {quoted(text)}") from None
        if (commit := repository.commit(revision)) not in found:
            raise ValueError(
                f"{quoted(revision)} is no suspect; name a commit after the good and up to the bad"
            )
        found[commit] = weight
    return found


def key(span: Range, recipe: Recipe, first_parent: bool) -> str:
    """The same for two searches exactly when one may use the other's runs."""
    meaning = vars(recipe) | {"pattern": recipe.pattern and recipe.pattern.pattern}
    return hashlib.sha256(json.dumps([span.goods, span.bad, first_parent, meaning]).encode()).hexdigest()[:20]


def default_state(repository: Repository, name: str) -> Path:
    """Inside the git folder, where it is neither tracked nor in the way."""
    (folder := repository.common / "bayes-gbs").mkdir(exist_ok=True)
    return folder / f"{name}.json"


@contextmanager
def resumed(bisection: Bisection, path: Path, name: str, *, fresh: bool) -> Iterator[None]:
    """Tell a new ``bisection`` the runs saved in ``path``, which no other process may use meanwhile.

    Only the runs are taken over, so the prior and the limits can change from one sitting to the next.
    """
    with claim(path):
        bisection.initial.commits.key = name
        if path.exists() and fresh:
            bisection.save(path, overwrite=True)
        elif path.exists():
            saved = storage.read(path)
            if saved.kind != Bisection.kind or saved.settings.get("key") != name:
                raise ValueError(
                    f"{path} holds the search of other commits or another command; "
                    "name another file, or add --fresh to overwrite it"
                )
            with storage.blaming(path):
                retell(bisection, saved.told(restore(saved.settings).initial.queries), saved)
        yield
