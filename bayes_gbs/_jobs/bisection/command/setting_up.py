"""From the options to what is searched, how it is tested, and where."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from bayes_gbs._console.output import note
from bayes_gbs._jobs.bisection.command.options import KEPT_WORKTREES
from bayes_gbs._jobs.bisection.git import surroundings
from bayes_gbs._jobs.bisection.git.earlier import EarlierFile
from bayes_gbs._jobs.bisection.git.in_place import recover
from bayes_gbs._jobs.bisection.git.items import ONE, UP_TO, VARIABLE, ItemList
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.repository import Repository
from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._support.text import quoted


def subject_of(args: argparse.Namespace, files: Sequence[EarlierFile]) -> Subject:
    if args.list is not None:
        return ItemList(args.list, args.command)
    goods, bad, first_parent = args.good, args.bad, args.first_parent
    if not goods and (log := next((file.log for file in files if file.log), None)):
        goods, bad, first_parent = log.ends[0], bad or log.ends[1], first_parent or log.first_parent
    if not goods:
        raise ValueError(
            "name where to search: --good REV, or --list FILE, or a git bisect log with --earlier"
        )
    repository = Repository()
    recover(repository, note)
    span = repository.between(goods, "HEAD" if bad is None else bad, first_parent=first_parent)
    for good, base in span.merge_bases.items():
        note(
            f"The good commit {good[:12]} is no ancestor of the bad one; "
            f"the search starts from their merge base {base[:12]}."
        )
    return Commits(repository, span, first_parent=first_parent, keep_ignored=args.keep_ignored, warn=note)


def recipe_of(args: argparse.Namespace, subject: Subject) -> Recipe:
    try:
        pattern = None if args.pattern is None else re.compile(args.pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"--pattern {quoted(args.pattern)} is no regular expression ({error})") from None
    folder, copies = ".", []
    if isinstance(subject, Commits):
        folder, copies = _folder(args, subject), [subject.repository.within(p, "--copy") for p in args.copy]
    if any(path == "." or ".git" in Path(path).parts for path in copies):
        raise ValueError(
            "--copy takes neither the whole work tree nor .git; name the files that the test needs"
        )
    files = sorted({path for path in map(Path, args.copy) if path.is_file()}, key=Path.resolve)
    return Recipe(
        command=tuple(args.command),
        build=args.build,
        timeout=args.timeout,
        on_timeout=args.on_timeout or "fail",
        pattern=pattern,
        on_mismatch=args.on_mismatch or ("pass" if pattern is None or args.measure else "skip"),
        on_crash=args.on_crash or "abort",
        measure=args.measure,
        folder=folder,
        copies=tuple(sorted(set(copies))),
        copied="".join(sha256(path.read_bytes()).hexdigest() for path in files),
        clean=args.clean,
        in_place=args.in_place,
    )


def worktrees_per_job(args: argparse.Namespace) -> int:
    """How many worktrees each job keeps. Several are worth their room only if there is a build."""
    if args.worktrees is not None:
        return args.worktrees
    keeps = args.build and not (args.list or args.in_place)
    return KEPT_WORKTREES if keeps else 1


def warnings_of(args: argparse.Namespace, subject: Subject) -> list[str]:
    """What is likely to spoil the search. It is said at the start, and again if no culprit is found."""
    found = []
    if isinstance(subject, Commits) and not args.in_place:
        found += surroundings.leaks(subject.repository, args.command)
    words = " ".join([*args.command, args.build or ""])
    if args.list and args.command and not any(mark in words for mark in (ONE, UP_TO, VARIABLE)):
        found.append(f"The command has no {ONE} or {UP_TO}, so it must read the item from ${VARIABLE}.")
    if args.measure == "time" and (args.jobs or 1) > 1:
        found.append(
            "Warning: runs that are timed at once slow each other down; leave out --jobs for clean times."
        )
    return found


def _folder(args: argparse.Namespace, subject: Commits) -> str:
    """The folder to run in: the root, unless the user names another or the command is meant for the current one."""
    repository = subject.repository
    if args.cwd is not None:
        folder = repository.within(str(Path(args.cwd).resolve()), "--cwd")
        if not Path(args.cwd).is_dir():
            raise ValueError(f"--cwd {quoted(args.cwd)} is no folder; name one inside the work tree")
        return folder
    if not args.command or repository.top is None or (here := repository.within(".", "the folder")) == ".":
        return "."
    if surroundings.written_for_here([*args.command, args.build or ""], repository.top, subject.span.bad):
        note(f"The command names a file of {here}, so it runs there; --cwd chooses another folder.")
        return here
    note(f"The command runs at the root; --cwd . runs it in {here}.")
    return "."
