"""The words in which people and CI services say how a run ended."""

from __future__ import annotations

from bayes_gbs._support import notation

_FAILED = "fail failed fails failing failure f bad broken red ko ✗ ✘ ❌"
_PASSED = "pass passed passes passing success successful succeeded p good ok green fixed works working ✓ ✔ ✅"
_NEITHER = (
    "skip skipped untestable ? cancelled canceled aborted neutral pending queued running in_progress waiting created "
    "manual stale action_required startup_failure timed_out timeout error errored unstable not_built n/a na nan null -"
)
_MEANINGS = (
    dict.fromkeys(_FAILED.split(), True)
    | dict.fromkeys(_PASSED.split(), False)
    | dict.fromkeys(["", *_NEITHER.split()], None)
)


def failed(text: str) -> bool | None:
    """Whether the word says that the test failed; None if it says neither that nor that it passed."""
    return _MEANINGS.get(_word(text))


def says_nothing(text: str) -> bool:
    """Whether it is the word for a run that came to no result."""
    return _MEANINGS.get(_word(text), False) is None


def _word(text: str) -> str:
    return notation.key(text).replace(" ", "_")
