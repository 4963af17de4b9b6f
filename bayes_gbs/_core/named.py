"""The policies that any job takes by name, and how a saved search holds them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bayes_gbs._core.choice import AtRandom, Choose, Greedy
from bayes_gbs._core.lookahead import Lookahead
from bayes_gbs._support.text import listing, quoted

GENERAL: dict[str, Choose] = {"information": Greedy(), "lookahead": Lookahead(), "random": AtRandom()}


def checked_policy(policy: Any, named: Mapping[str, Choose] = GENERAL) -> Choose:
    """The callable that a name stands for, or the user's own."""
    if isinstance(policy, str) and policy in named:
        return named[policy]
    if not callable(policy) or isinstance(policy, type):
        raise ValueError(
            f"policy must be one of {listing(list(named))} or a callable (belief, rng), not {quoted(policy)}"
        )
    return policy


def written_policy(policy: Choose | None) -> str | dict[str, Any] | None:
    """The name of one of the `GENERAL` policies, or for another effort its settings; None for any other policy."""
    if type(policy) is Lookahead and policy != Lookahead():
        return {"name": "lookahead", "effort": policy.effort}
    return next((name for name, general in GENERAL.items() if general == policy), None)


def read_policy(saved: Any) -> Any:
    """The ``policy`` argument that `written_policy` stands for. A job reads any other settings itself."""
    is_lookahead = isinstance(saved, dict) and saved.get("name") == "lookahead"
    return Lookahead(saved.get("effort", 1.0)) if is_lookahead else saved
