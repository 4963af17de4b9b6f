"""What a bisection prints as its result."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._console.output import say
from bayes_gbs._core.result import Result, status_of
from bayes_gbs._jobs.bisection.findings import not_reproduced
from bayes_gbs._jobs.bisection.git.resuming import Resumable
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._jobs.bisection.git.trial import UNMEASURED, UNRELATED
from bayes_gbs._jobs.bisection.numbers import NumberBelief
from bayes_gbs._support.text import counted, percent
from bayes_gbs.models._constants.bisection import LEAST_RATIO
from bayes_gbs.models._constants.resampling import ASPECTS, is_slow

_MOST_GROUPS, _MOST_MEMBERS = 10, 20
#: A finding is put in words from this probability.
_WORTH_SAYING = 0.9
_FINDINGS = {
    "bursts": "Runs come in spells ({}), so each tells less; look for state that outlasts a run, or try --clean.",
    "uneven": "The rate varies among the {noun}s on one side ({}); confirm with more runs on each side of the change.",
    "drift": "The machine drifts during the search ({}); a quieter one would take fewer runs.",
    "second_change": "There is a second change ({}); search each side of the first again, as a range of its own.",
    "opposite": "The {quantity} {went} ({}); add --direction {other} to search for that, from the saved runs.",
}


class Verdict:
    """The result of a search, as JSON fields or in words."""

    def __init__(self, bisection: Resumable, subject: Subject) -> None:
        self._bisection, self._subject, self._journal = bisection, subject, bisection.journal
        self.result: Result = bisection.result
        if self._journal.gave_up and self.result.reason == "running":
            self.result = replace(self.result, reason="exhausted")
        self._leaders = [] if self.result.reason == "no_fit" else bisection.belief.leaders(_MOST_GROUPS)
        self._titles = subject.titles([name for group, _ in self._leaders for name in group[:_MOST_MEMBERS]])
        self._untestable = [bisection.belief.queries[commit] for commit in sorted(bisection.belief.closed)]
        self._numbers = bisection.outcome == "number"
        self._unreproduced = not_reproduced(bisection.belief)

    @property
    def names_a_culprit(self) -> bool:
        return self.result.reason == "confident" and len(self.result.best) == 1

    def fields(self) -> dict[str, Any]:
        bisection, endings = self._bisection, self._journal.endings
        sides = bisection.levels() if self._numbers else bisection.rates()
        estimates = {side: estimate._asdict() for side, estimate in sides.items()}
        for side, median in self._medians.items():
            estimates[side]["median"] = median
        return vars(self.result) | {
            "rates": None if self._numbers else estimates,
            "levels": estimates if self._numbers else None,
            "unit": self._journal.unit or None,
            "findings": bisection.findings(),
            "candidates": [{"names": group, "probability": p} for group, p in self._leaders],
            "subjects": self._titles,
            "untestable": self._untestable,
            "n_suspects": len(self._subject.history.suspects),
            "n_unrelated": endings.get(UNRELATED, 0),
            "n_unmeasured": endings.get(UNMEASURED, 0),
            "gave_up": self._journal.gave_up,
            "query": None if self._journal.gave_up else bisection.ask(),
            "answers": bisection.history,
        }

    def say(self, n_earlier: int) -> None:
        say(*self._conclusion())
        if self._unreproduced is not None:
            say(self._unreproduced)
        elif self.result.n_queries + n_earlier:
            say(*self._aspect() + self._levels() if self._numbers else self._rates())
        say(*self._findings(), self._tally(n_earlier))

    def _conclusion(self) -> list[str]:
        result, noun, unchanged = self.result, self._subject.noun, percent(self.result.none_of_these)
        if self._journal.gave_up:
            cause = (
                "Every build failed" if set(self._journal.endings) == {"unbuilt"} else "Runs give no answer"
            )
            return [f"{cause}, so no {noun} is blamed. Mend that, and the same command tries them again."]
        if result.reason == "no_fit":
            return [self._no_change()]
        if result.reason == "confident":
            rose = self._bisection.direction == "up" and not self._numbers
            together = ""
            if len(result.best) > 1:
                together = f" one of these, which only untestable {noun}s could separate"
            return [
                f"The first {'bad' if rose else 'changed'} {noun} is{together}:",
                *self._lines(*self._leaders[0]),
            ]
        cause = "So far, no"
        if result.reason == "exhausted":
            hidden = self._untestable and not self._bisection.findings().get("uneven", 0) >= 0.5
            cause = (
                f"Untestable {noun}s hide the answer" if hidden else "More runs cannot separate the suspects"
            )
            cause += ", so no"
        rest = 1 - result.none_of_these - sum(probability for _, probability in self._leaders)
        return [
            f"{cause} {noun} is blamed. The remaining suspects:",
            *(line for leader in self._leaders for line in self._lines(*leader)),
            *([f"  {percent(rest):>6}  all the other {noun}s"] if rest > 1e-6 else []),
            f"  {unchanged:>6}  {self._if_none('no change that way')}",
        ]

    def _if_none(self, if_opposite: str) -> str:
        """What it means that there is no culprit."""
        if self._unreproduced is not None:
            return "the failure does not show here"
        return if_opposite if _is_opposite(self._bisection) else "nothing changed"

    def _lines(self, group: tuple[str, ...], probability: float) -> list[str]:
        shown = [f"{name} {self._titles[name]}".rstrip() for name in group[:_MOST_MEMBERS]]
        if len(group) > _MOST_MEMBERS:
            shown.append(f"{len(group) - _MOST_MEMBERS:,} more")
        return [f"  {'or' if i else percent(probability):>6}  {line}" for i, line in enumerate(shown)]

    def _no_change(self) -> str:
        direction = self._bisection.direction
        verb = {"up": "rise", "down": "fall", "either": "change"}[direction]
        if self._unreproduced is not None:
            return f"No {self._subject.noun} is blamed."
        start = f"No {self._subject.noun} is to blame ({percent(self.result.none_of_these)})"
        if self._numbers or _is_opposite(self._bisection):
            return f"{start}: the {self._quantity} did not {verb}."
        least = 100 * self._bisection.least_difference
        return f"{start}: the failure rate did not {verb} by {least:g} points, or {LEAST_RATIO}-fold."

    @property
    def _quantity(self) -> str:
        return "number" if self._numbers else "failure rate"

    def _sides(self) -> dict[str, str]:
        """The estimates to show, each with its label."""
        if self.result.reason == "no_fit" and not _is_opposite(self._bisection):
            return {"before": "throughout"}
        return {"before": "before", "after": "after"}

    def _rates(self) -> list[str]:
        rates, line = self._bisection.rates(), "Failure rate {}: {:.1%} (90% interval {:.1%} to {:.1%})"
        return [line.format(label, *rates[side]) for side, label in self._sides().items()]

    @property
    def _medians(self) -> dict[str, float]:
        belief = self._bisection.belief
        return belief.medians if isinstance(belief, NumberBelief) else {}

    def _aspect(self) -> list[str]:
        """A line on what the culprit may have changed, with what the runs on each side showed of that."""
        belief = self._bisection.belief
        if self.result.reason != "confident" or not isinstance(belief, NumberBelief):
            return []
        numbers, bad = belief.sided_numbers()
        if bad.all() or not bad.any():
            return []
        spans = [float(np.ptp(np.quantile(numbers[side], [0.25, 0.75]))) for side in (~bad, bad)]
        widths = [_rounded(span, span, "") for span in spans]
        slow = is_slow(numbers)
        shares = [slow[side].mean() for side in (~bad, bad)]
        unit = f" {self._journal.unit}".rstrip()
        said = {
            "level": "the level ({})",
            "spread": "the spread ({}): the middle half of the runs spans {widths[0]}{unit} before and "
            "{widths[1]}{unit} after",
            "share": "the share of slow runs ({}): {shares[0]:.0%} before and {shares[1]:.0%} after",
        }
        likely = [
            said[aspect].format(_short_of_sure(probability), widths=widths, shares=shares, unit=unit)
            for probability, aspect in sorted(zip(belief.aspects, ASPECTS, strict=True), reverse=True)
            if probability > 1 - _WORTH_SAYING
        ]
        return [f"What changed is {'; or '.join(likely)}."]

    def _levels(self) -> list[str]:
        """A line for each level and for the change, with its median and interval."""
        levels = {
            side: (self._medians[side], low, high)
            for side, (_, low, high) in self._bisection.levels().items()
        }
        sides = self._sides()
        if not all(math.isfinite(value) for level in levels.values() for value in level):
            return []
        unit = f" {self._journal.unit}".rstrip()

        def shown(side: str, sign: str = "") -> str:
            width = levels[side][2] - levels[side][1]
            median, low, high = (_rounded(value, width, sign) for value in levels[side])
            return f"{median}{unit} (90% interval {low} to {high})"

        lines = [f"Level {label}: {shown(side)}" for side, label in sides.items()]
        if "after" in sides:
            lines.append(f"Change: {shown('change', '+')}")
            before, least, _ = levels["before"]
            if least > 0:
                shares = (value / before for value in levels["change"])
                lines[-1] += ", or {:+.1%} ({:+.1%} to {:+.1%})".format(*shares)
        return lines

    def _findings(self) -> list[str]:
        went, other = ("fell", "down") if self._bisection.direction == "up" else ("rose", "up")
        words = {"noun": self._subject.noun, "quantity": self._quantity, "went": went, "other": other}
        found = self._bisection.findings()
        return [
            sentence.format(_short_of_sure(found[name]), **words)
            for name, sentence in _FINDINGS.items()
            if found.get(name, 0) >= _WORTH_SAYING
        ]

    def _tally(self, n_earlier: int) -> str:
        result, endings = self.result, self._journal.endings
        parts = [counted(result.n_queries, "run")]
        if not self._numbers:
            parts.append(f"{sum(answer is True for _, answer in self._bisection.history):,} failed")
        extras = {
            "{} without the pattern": (endings.get(UNRELATED, 0), "failure"),
            "{} without a number": (endings.get(UNMEASURED, 0), "other run"),
            "{}": (n_earlier, "earlier result"),
            "and {}": (len(self._untestable), f"untestable {self._subject.noun}"),
        }
        parts += [form.format(counted(count, noun)) for form, (count, noun) in extras.items() if count]
        status = status_of(result)
        if result.reason == "no_fit":
            status = f"no_fit: {self._if_none('it changed the other way')}"
        elif self._journal.gave_up:
            status = f"{result.reason}: nothing can be tested"
        return f"{', '.join(parts)}; {status}"


def _is_opposite(bisection: Resumable) -> bool:
    """Whether a change the other way is at least as likely as not, so that "nothing changed" would mislead."""
    return bisection.findings().get("opposite", 0) >= 0.5


def _short_of_sure(probability: float) -> str:
    """A percentage that is not 100% even where rounding has made the probability 1."""
    return percent(min(probability, 1 - 1e-9))


def _rounded(value: float, width: float, sign: str) -> str:
    """A value as text, to the second digit of its interval's width."""
    places = 1 - math.floor(math.log10(max(width, abs(value) * 1e-9) or 1))
    return f"{value:{sign},.{max(places, 0)}f}" if places <= 9 and abs(value) < 1e15 else f"{value:{sign}.4g}"
