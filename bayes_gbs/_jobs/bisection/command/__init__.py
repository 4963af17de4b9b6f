"""``bayes-gbs bisect``: find the commit at which a test became flaky, slow or fixed."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from bayes_gbs._console.output import note, print_json
from bayes_gbs._console.pictures import save_picture
from bayes_gbs._jobs.bisection.command import options, setting_up
from bayes_gbs._jobs.bisection.command.by_hand import ByHand
from bayes_gbs._jobs.bisection.command.hints import hints
from bayes_gbs._jobs.bisection.command.options import add_arguments
from bayes_gbs._jobs.bisection.command.progress import progress
from bayes_gbs._jobs.bisection.command.report import Verdict
from bayes_gbs._jobs.bisection.command.signals import ending_on_signals
from bayes_gbs._jobs.bisection.git.driver import Driver
from bayes_gbs._jobs.bisection.git.earlier import EarlierFile
from bayes_gbs._jobs.bisection.git.logs import RunLogs
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.places import Bench, Workplace
from bayes_gbs._jobs.bisection.git.priors import weights
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.resuming import Past, Resumable, key
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._support.disk import claim
from bayes_gbs._support.packing import digest
from bayes_gbs._support.text import counted

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    options.check(args)
    subject, files = _read(args)
    recipe = setting_up.recipe_of(args, subject)
    prior = weights(subject, args.path, 10 if args.path_weight is None else args.path_weight, args.prior)
    named = args.state is not None
    name = key(subject.identity, recipe)
    if args.command or not named:
        subject.folder.mkdir(parents=True, exist_ok=True)
    args.state = args.state or subject.folder / f"{name}.json"
    warnings = setting_up.warnings_of(args, subject)
    per_job = setting_up.worktrees_per_job(args)
    with ending_on_signals(), claim(args.state), subject.places((args.jobs or 1) * per_job, recipe) as places:
        past = Past(subject, recipe, args.state, named=named, fresh=args.fresh)
        bisection = _started(args, subject, prior, past, files)
        note(f"{counted(len(subject.history.suspects), 'suspect')}; runs are saved in {args.state}")
        if bisection.history:
            note(f"Resuming after {counted(bisection.result.n_queries, 'run')}; --fresh starts again.")
        note(*past.notes, *(file.note for file in files), *warnings)
        _skip_as_logged(bisection, [] if args.retry else files)
        logs = seconds = None
        if args.command:
            stem = digest(str(args.state.resolve()))[:20] if named else name
            logs = RunLogs(subject.folder / f"{stem}.logs", fresh=args.fresh)
            seconds = _drive(bisection, args, subject, recipe, places, logs)
        else:
            ByHand(bisection, args, subject, places[0]).run()
    n_earlier = sum(len(file.results) for file in files) + sum(len(sitting.runs) for sitting in past.sittings)
    verdict = Verdict(bisection, subject)
    if args.json:
        paths = {"state": str(args.state), "logs": logs and str(logs.folder)}
        print_json(verdict.fields() | {"n_earlier": n_earlier, "seconds": seconds} | paths)
    else:
        verdict.say(n_earlier)
    if logs is not None and verdict.result.reason != "confident":
        note(*hints(bisection, recipe, logs, n_earlier), *warnings)
    if args.plot is not None:
        _plot(bisection, subject, args.plot)
    return int(args.exit_code and not verdict.names_a_culprit)


def _read(args: argparse.Namespace) -> tuple[Subject, list[EarlierFile]]:
    paths = {path.resolve(): path for path in args.earlier}.values()
    with tempfile.TemporaryDirectory() if paths else nullcontext("") as scratch:
        opened = [EarlierFile(path, Path(scratch)) for path in paths]
        files = list({file.content: file for file in opened}.values())
        if len(files) < len(opened):
            note("Files given to --earlier that are copies of each other count once.")
        subject = setting_up.subject_of(args, files)
        for file in files:
            file.read(subject, args.direction, args.workflow, numbers=args.measure is not None)
    return subject, files


def _started(
    args: argparse.Namespace,
    subject: Subject,
    prior: dict[str, float],
    past: Past,
    files: Sequence[EarlierFile],
) -> Resumable:
    if args.measure == "time":
        past.journal.unit = "s"
    answers = (answer for file in files for _, answer in file.results)
    past.journal.bare = args.measure == "output" and any(
        isinstance(answer, Measured) and not answer.unit for answer in answers
    )
    earlier: list[Any] = [
        (commit, past.journal.number(answer) if isinstance(answer, Measured) else answer)
        for file in files
        for commit, answer in file.results
    ]
    bisection = Resumable(
        subject.history,
        confidence=0.95 if args.confidence is None else args.confidence,
        budget=args.budget,
        switch_cost=args.switch_cost or 0,
        seed=args.seed,
        prior=prior,
        least_difference=0.1 if args.least_difference is None else args.least_difference,
        outcome="number" if args.measure else "failure",
        direction=args.direction,
        rates=args.rates and tuple(args.rates),
        earlier=earlier + past.sittings,
    )
    past.resume(bisection, retry=args.retry)
    return bisection


def _skip_as_logged(bisection: Resumable, files: Sequence[EarlierFile]) -> None:
    """Tell the commits that a ``git bisect`` skipped as untestable, unless they have been tried since."""
    tried = {commit for commit, _ in bisection.history} | {
        commit for file in files for commit, _ in file.results
    }
    for commit in dict.fromkeys(commit for file in files for commit in file.untestable):
        if commit not in tried:
            bisection.tell(commit, None)


def _drive(
    bisection: Resumable,
    args: argparse.Namespace,
    subject: Subject,
    recipe: Recipe,
    places: Sequence[Workplace],
    logs: RunLogs,
) -> dict[str, float | None]:
    jobs = args.jobs or 1
    benches = [Bench(places[job::jobs]) for job in range(jobs)]
    note(f"Each run's output is kept in {logs.folder}")
    bisection.save(args.state)
    driver = Driver(bisection, subject, args.state, args.switch_cost, partial(progress, bisection, subject))
    if len(places) > jobs == 1 and args.worktrees is None:
        driver.watch_builds(note)
    driver.run(benches, recipe, logs)
    return driver.seconds


def _plot(bisection: Resumable, subject: Subject, path: Path) -> None:
    from matplotlib.figure import Figure

    from bayes_gbs import plots

    figure = Figure(figsize=(10, 4), layout="constrained")
    labels = {name: subject.short(str(name)) for name in subject.history.names}
    plots.bisection(bisection, labels=labels, ax=figure.subplots())
    save_picture(figure, path)
    note(f"Saved the plot in {path}.")
