"""The options of ``bayes-gbs bisect``, and which of them go together."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from bayes_gbs._console.dialogue import add_dialogue_arguments
from bayes_gbs._console.pictures import check_picture
from bayes_gbs._jobs.bisection.git.items import ONE, VARIABLE
from bayes_gbs._jobs.bisection.git.recipe import ANSWERS
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.disk import is_one_of

KEPT_WORKTREES = 3
_MOST_JOBS, _MOST_WORKTREES = 256, 64
_NEED_A_COMMAND = ("build", "timeout", "pattern", "jobs", "on_crash", "clean", "cwd", "worktrees")
#: An option, and another without which it means nothing.
_NEEDS = {"on_timeout": "timeout", "on_mismatch": "pattern", "path_weight": "path", "workflow": "earlier"}
#: An option, others that cannot go with it, and why.
_CLASHES = (
    (
        "list",
        "good bad first_parent path keep_ignored worktrees clean cwd copy in_place",
        "has no commits and no worktrees",
    ),
    ("in_place", "clean copy", "leaves your untracked files as they are"),
    ("measure", "rates least_difference on_mismatch", "has numbers and no failures"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (--good REV [--bad REV] | --list FILE) [options] [-- COMMAND...]"
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument
    add(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="the test: 0 passed, 125 untestable, 128 and above aborts, others failed; leave it out to test by hand",
    )
    add("--good", **repeated, metavar="REV", help="from before the change; may be repeated")
    add("--bad", metavar="REV", help="from after the change (default: HEAD)")
    add("--first-parent", action="store_true", help="blame a merge, not the commits that it brings in")
    add(
        "--list",
        type=Path,
        metavar="FILE",
        help="search these lines, oldest first; the command gets one as {} or $BISECT_ITEM, or all up to it as {...}",
    )
    add(
        "--direction",
        choices=("up", "down", "either"),
        default="up",
        help="how the failure rate or the number changed; down finds a fix (default: up)",
    )
    add(
        "--measure",
        choices=("time", "output"),
        help="follow the command's time, or the last number it prints",
    )
    add("--fresh", action="store_true", help="set aside the saved runs of this search, and reuse no others")
    add("--retry", action="store_true", help="try again the commits that were saved as untestable")
    add("--exit-code", action="store_true", help="exit with 1 unless one culprit is named")
    add("--plot", type=Path, metavar="FILE.png", help="draw the runs and each commit's probability")

    add = parser.add_argument_group("running the test").add_argument
    add(
        "--build", metavar="SHELL", help="run once after each checkout; if it fails, the commit is untestable"
    )
    add("--timeout", type=float, metavar="SECONDS", help="end a run of the test after this long")
    add("--on-timeout", choices=ANSWERS, help="what such a run counts as (default: fail)")
    add(
        "--pattern",
        metavar="REGEX",
        help="a failure counts only if a line of its output matches; with --measure output, where the number is",
    )
    add("--on-mismatch", choices=("skip", "pass"), help="what any other failure counts as (default: skip)")
    add("--on-crash", choices=("abort", "fail", "skip"), help="a signal, or 128 and above (default: abort)")
    add("--jobs", type=int, metavar="N", help="run this many tests at once, each in its own worktree")
    add("--switch-cost", type=float, metavar="RUNS", help="what changing commit costs (default: measured)")

    add = parser.add_argument_group("where it runs").add_argument
    add(
        "--cwd",
        metavar="FOLDER",
        help="run in the worktree's copy of this folder, such as . (default: the root)",
    )
    add(
        "--copy",
        **repeated,
        metavar="PATH",
        help="bring this into every checkout, such as .env; may be repeated",
    )
    add("--clean", action="store_true", help="after each run, put the worktree back as the build left it")
    add(
        "--keep-ignored",
        action="store_true",
        help="keep ignored files between commits, for incremental builds",
    )
    add(
        "--worktrees",
        type=int,
        metavar="N",
        help=f"the built worktrees that each job keeps (default: {KEPT_WORKTREES} with --build)",
    )
    add(
        "--in-place",
        action="store_true",
        help="check commits out in your own work tree, and then your branch",
    )

    add = parser.add_argument_group("what you believe").add_argument
    add("--path", **repeated, help="favour the commits that touch this path; may be repeated")
    add("--path-weight", type=float, metavar="W", help="the weight of those commits (default: 10)")
    add("--prior", **repeated, metavar="REV=WEIGHT", help="one commit's weight, otherwise 1; may be repeated")
    add(
        "--least-difference",
        type=float,
        metavar="D",
        help="a change in the failure rate that counts; so does a tripling that adds 0.03 of it (default: 0.1)",
    )
    add("--rates", type=float, nargs=2, metavar=("BEFORE", "AFTER"), help="a hint at the failure rates")
    add(
        "--earlier",
        **repeated,
        type=Path,
        metavar="FILE",
        help="results from CI, or a git bisect log, which also gives the range; may be repeated",
    )
    add("--workflow", **repeated, metavar="NAME", help="take only this workflow's or job's earlier results")
    add_dialogue_arguments(parser, confidence=0.95)


def check(args: argparse.Namespace) -> None:
    """Refuse what can be seen to be wrong before any file or repository is read."""

    def given(name: str) -> bool:
        value = getattr(args, name)
        return value is not None and value is not False and value != []

    if os.name != "posix":
        raise ValueError("bisect needs process groups, which this system lacks; on Windows, run it under WSL")
    if args.command and (args.answer or args.undo):
        raise ValueError(
            "--answer and --undo are for testing by hand; leave them out, or leave out the command"
        )
    for name in filter(given, () if args.command else _NEED_A_COMMAND):
        raise ValueError(f"{_flag(name)} needs a test to run; add -- COMMAND...")
    for name, needed in _NEEDS.items():
        if given(name) and not given(needed):
            raise ValueError(f"{_flag(name)} needs {_flag(needed)}; add that, or leave it out")
    for name, others, reason in _CLASHES:
        for other in filter(given, others.split() if given(name) else ()):
            raise ValueError(f"{_flag(name)} {reason}; leave out {_flag(other)}")
    for name, most in ("jobs", _MOST_JOBS), ("worktrees", _MOST_WORKTREES):
        if given(name) and whole(_flag(name), getattr(args, name), least=1, most=most) > 1 and args.in_place:
            raise ValueError(f"--in-place has only one work tree; leave out {_flag(name)}")
    if args.list and args.build and (args.jobs or 1) > 1:
        raise ValueError("the builds of a --list share one folder; leave out --jobs")
    if args.list and ONE in (args.build or "") and VARIABLE not in args.build:
        raise ValueError(f'an item is never put into the script of --build; read "${VARIABLE}" there')
    if args.measure == "time" and args.pattern is not None:
        raise ValueError("--measure time reads no output; leave out --pattern, or give --measure output")
    if args.measure and (args.on_timeout == "pass" or args.on_crash == "fail"):
        raise ValueError(
            "--measure has numbers and no passes or failures; let a timeout or a crash count as skip"
        )
    if args.timeout is not None:
        within("--timeout", args.timeout, 0, 1e9, "(]")
    if args.plot is not None:
        check_picture(args.plot)
        if is_one_of(args.plot, [args.list, args.state, *args.earlier]):
            raise ValueError(f"--plot would overwrite {args.plot}; name another file")
    if args.state is not None and is_one_of(args.state, [args.list, *args.earlier]):
        raise ValueError(f"--state would overwrite {args.state}; name another file")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
