"""``bayes-gbs bisect``: find the commit at which a test became flaky."""

from __future__ import annotations

import argparse
import os
import re
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayes_gbs._bisection.bisection import Bisection
from bayes_gbs._cli.dialogue import Dialogue, add_dialogue_arguments
from bayes_gbs._cli.output import note, print_json, say
from bayes_gbs._core.result import status_of
from bayes_gbs._git import resuming
from bayes_gbs._git.driver import Driver
from bayes_gbs._git.repository import Range, Repository
from bayes_gbs._git.trial import ANSWERS, Outcome, Recipe
from bayes_gbs._git.worktrees import Worktree, worktrees
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.text import counted, percent, quoted

_MOST_JOBS, _MOST_GROUPS, _MOST_MEMBERS = 256, 10, 20
_WORDS = dict.fromkeys(("fail", "failed", "f", "bad"), True) | dict.fromkeys(
    ("pass", "passed", "p", "good"), False
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --good REV [--bad REV] [options] [-- COMMAND...]"
    add = parser.add_argument
    add(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="the test: 0 passed, 125 untestable, 128 and above aborts, others failed; leave it out to test by hand",
    )
    add(
        "--good",
        action="append",
        required=True,
        metavar="REV",
        help="from before the change; may be repeated",
    )
    add("--bad", default="HEAD", metavar="REV", help="from after the change (default: HEAD)")
    add("--first-parent", action="store_true", help="blame a merge, not the commits that it brings in")
    add("--fresh", action="store_true", help="discard the saved runs of this search")

    add = parser.add_argument_group("running the test").add_argument
    add(
        "--build", metavar="SHELL", help="run once after each checkout; if it fails, the commit is untestable"
    )
    add("--timeout", type=float, metavar="SECONDS", help="end a run of the test after this long")
    add("--on-timeout", choices=ANSWERS, help="what such a run counts as (default: fail)")
    add("--pattern", metavar="REGEX", help="a failure counts as a pass unless a line of its output matches")
    add("--jobs", type=int, metavar="N", help="run this many tests at once, each in its own worktree")
    add(
        "--keep-ignored",
        action="store_true",
        help="keep ignored files between commits, for incremental builds",
    )
    add("--switch-cost", type=float, metavar="RUNS", help="what changing commit costs (default: measured)")

    add = parser.add_argument_group("what you believe").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--path", **repeated, help="favour the commits that touch this path; may be repeated")
    add("--path-weight", type=float, metavar="W", help="the weight of those commits (default: 10)")
    add("--prior", **repeated, metavar="REV=WEIGHT", help="one commit's weight, otherwise 1; may be repeated")
    add(
        "--least-difference",
        type=float,
        default=0.1,
        metavar="D",
        help="the smallest rise in the failure rate to look for; half of it from a rate of 0 (default: 0.1)",
    )
    add_dialogue_arguments(parser, confidence=0.95)


def run(args: argparse.Namespace) -> int:
    recipe, repository = _recipe(args), Repository()
    span = repository.between(args.good, args.bad, first_parent=args.first_parent)
    factor = 10 if args.path_weight is None else args.path_weight
    bisection = Bisection(
        span.history,
        confidence=0.95 if args.confidence is None else args.confidence,
        budget=args.budget,
        switch_cost=args.switch_cost or 0,
        seed=args.seed,
        prior=resuming.weights(repository, span, args.path, factor, args.prior),
        least_difference=args.least_difference,
    )
    key = resuming.key(span, recipe, args.first_parent)
    args.state = args.state or resuming.default_state(repository, key)
    with (
        _ending_on_signals(),
        resuming.resumed(bisection, args.state, key, fresh=args.fresh),
        worktrees(repository, args.jobs or 1, keep_ignored=args.keep_ignored) as trees,
    ):
        note(*span.notes, f"{counted(len(span.history.suspects), 'suspect')}; runs are saved in {args.state}")
        if bisection.history:
            note(f"Resuming after {counted(bisection.result.n_queries, 'run')}; --fresh starts again.")
        seconds = None
        if recipe.command:
            bisection.save(args.state)
            driver = Driver(bisection, args.state, args.switch_cost, lambda *run: _progress(bisection, *run))
            driver.run(repository, trees, recipe, span.base)
            seconds = driver.seconds
        else:
            _ByHand(bisection, args, repository, trees[0]).run()
    _report(bisection, repository, span, args, seconds)
    return 0


def _recipe(args: argparse.Namespace) -> Recipe:
    if os.name != "posix":
        raise ValueError("bisect needs process groups, which this system lacks; on Windows, run it under WSL")
    if args.command and (args.answer or args.undo):
        raise ValueError(
            "--answer and --undo are for testing by hand; leave them out, or leave out the command"
        )
    for name in "build", "timeout", "pattern", "jobs":
        if not args.command and getattr(args, name) is not None:
            raise ValueError(f"--{name} needs a test to run; add -- COMMAND...")
    if args.on_timeout is not None and args.timeout is None:
        raise ValueError("--on-timeout needs a time limit; add --timeout SECONDS")
    if args.path_weight is not None and not args.path:
        raise ValueError("--path-weight needs a path; add --path PATH")
    if args.jobs is not None:
        whole("--jobs", args.jobs, least=1, most=_MOST_JOBS)
    if args.timeout is not None:
        within("--timeout", args.timeout, 0, 1e9, "(]")
    try:
        pattern = None if args.pattern is None else re.compile(args.pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"--pattern {quoted(args.pattern)} is no regular expression ({error})") from None
    return Recipe(tuple(args.command), args.build, args.timeout, args.on_timeout or "fail", pattern)


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """The first signal unwinds the search. Later ones are dropped, so that they cannot cut the cleaning short."""

    def end(number: int, frame: Any) -> None:
        for other in previous:
            signal.signal(other, lambda *_: None)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # As nohup leaves it.
    in_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.getsignal(number) for number in numbers if in_main}
    try:
        for number in previous:
            signal.signal(number, end)
        yield
    except (KeyboardInterrupt, SystemExit):
        note("", "Every finished run is saved; the same command resumes.")
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _ByHand(Dialogue):
    help = "skip if it cannot be tested, undo, quit, or REV=ANSWER for any commit"

    def __init__(
        self, bisection: Bisection, args: argparse.Namespace, repository: Repository, tree: Worktree
    ):
        super().__init__(bisection, args)
        self.bisection, self.repository, self.tree = bisection, repository, tree

    def show(self, query: str) -> list[str]:
        moved = self.tree.commit != query
        if moved:
            self.tree.check_out(query)
        result, subject = self.bisection.result, self.repository.subjects([query])[query]
        return [
            *[f"Leading: {_standing(self.bisection)}"] * (result.n_queries > 0),
            f"Run {result.n_queries + 1}: {query[:12]} {subject}",
            f"  {'now' if moved else 'still'} checked out in {self.tree.path}",
            "  pass / fail",
        ]

    def query(self, text: str) -> str:
        commit = self.repository.commit(text)
        if commit not in self.bisection.initial.commits.numbers:
            raise ValueError(f"{quoted(text)} is outside this search; name a commit from the good to the bad")
        return commit

    def answer(self, query: str, text: str) -> bool:
        if text.lower() not in _WORDS:
            raise ValueError(f"{quoted(text)} is no answer; give pass, fail or skip")
        return _WORDS[text.lower()]


def _standing(bisection: Bisection) -> str:
    result = bisection.result
    if result.none_of_these > (result.probability or 0):
        return f"nothing changed ({percent(result.none_of_these)})"
    others = f" or {len(result.best) - 1:,} more" * (len(result.best) > 1)
    return f"{result.best[0][:12]}{others} ({percent(result.probability or 0)})"


def _progress(bisection: Bisection, commit: str, outcome: Outcome) -> None:
    number = "" if outcome.failed is None else f"run {bisection.result.n_queries}"
    note(f"{number:>8}  {commit[:12]} {outcome.why + ';':<11} leading: {_standing(bisection)}")


def _report(
    bisection: Bisection,
    repository: Repository,
    span: Range,
    args: argparse.Namespace,
    seconds: dict[str, float | None] | None,
) -> None:
    result, rates = bisection.result, bisection.rates()
    leaders = [] if result.reason == "no_fit" else bisection.belief.leaders(_MOST_GROUPS)
    subjects = repository.subjects([commit for group, _ in leaders for commit in group[:_MOST_MEMBERS]])
    tally = Counter(failed for _, failed in bisection.history)
    untestable = [bisection.belief.queries[commit] for commit in sorted(bisection.belief.closed)]
    if args.json:
        fields = {
            "rates": {side: rate._asdict() for side, rate in rates.items()},
            "candidates": [{"names": group, "probability": p} for group, p in leaders],
            "subjects": subjects,
            "untestable": untestable,
            "n_suspects": len(span.history.suspects),
            "query": bisection.ask(),
            "answers": bisection.history,
            "seconds": seconds,
            "state": str(args.state),
        }
        print_json(vars(result) | fields)
        return
    say(*_conclusion(bisection, leaders, subjects))
    if result.n_queries:
        labels = {"before": " throughout"} if result.reason == "no_fit" else {s: f" {s}" for s in rates}
        for side, label in labels.items():
            mean, low, high = rates[side]
            say(f"Failure rate{label}: {mean:.1%} (90% interval {low:.1%} to {high:.1%})")
    skipped = f", and {counted(len(untestable), 'untestable commit')}" * bool(untestable)
    status = "no_fit: nothing changed" if result.reason == "no_fit" else status_of(result)
    say(f"{counted(result.n_queries, 'run')}, {tally[True]:,} failed{skipped}; {status}")
    if result.reason == "no_fit" and args.command and not tally[False]:
        note("Every run failed, on the good commit too; check that the command works in a fresh checkout.")
    if result.reason == "no_fit" and args.command and not tally[True]:
        note("No run failed; if the failure is rare, lower --least-difference and the search goes on.")


def _conclusion(
    bisection: Bisection, leaders: list[tuple[Any, float]], subjects: dict[str, str]
) -> list[str]:
    result = bisection.result
    unchanged = percent(result.none_of_these)
    if result.reason == "no_fit":
        least = bisection.belief.rate_prior.least_difference
        return [
            f"No commit is to blame ({unchanged}): the failure rate did not rise "
            f"by {100 * least:g} points, or from 0 to {100 * least / 2:g}%."
        ]

    def lines(group: tuple[str, ...], probability: float) -> list[str]:
        shown = [f"{commit} {subjects[commit]}" for commit in group[:_MOST_MEMBERS]]
        shown += [f"{len(group) - _MOST_MEMBERS:,} more"] * (len(group) > _MOST_MEMBERS)
        return [f"  {'or' if i else percent(probability):>6}  {line}" for i, line in enumerate(shown)]

    if result.reason == "confident":
        together = "one of these, which only untestable commits could separate" * (len(result.best) > 1)
        return [f"The first bad commit is {together}".rstrip() + ":", *lines(*leaders[0])]
    hidden = "Untestable commits hide the answer, so no" if result.reason == "exhausted" else "So far, no"
    rest = 1 - result.none_of_these - sum(probability for _, probability in leaders)
    return [
        f"{hidden} commit is blamed. The remaining suspects:",
        *(line for leader in leaders for line in lines(*leader)),
        *[f"  {percent(rest):>6}  all the other commits"] * (rest > 1e-6),
        f"  {unchanged:>6}  nothing changed",
    ]
