"""``bayes-gbs evaluate``: find the best of many systems, gate a new one or score one, from few runs.

It keeps every run in a `ledger`, whatever its source, and builds a new search from that and the `question` at each
invocation. The `driver` takes `calls` from a `schedule`, and `setbacks` decides what follows one that fails.
`changes` notices another command, and `batches` hands runs out as files.
"""

from __future__ import annotations

import argparse
from contextlib import nullcontext
from pathlib import Path

from bayes_gbs._console.output import note
from bayes_gbs._console.running.signals import ending_on_signals
from bayes_gbs._jobs.evaluation.command import batches, options, question
from bayes_gbs._jobs.evaluation.command.changes import Provenance
from bayes_gbs._jobs.evaluation.command.driver import Dispatcher
from bayes_gbs._jobs.evaluation.command.example import simulated
from bayes_gbs._jobs.evaluation.command.ledger import Ledger
from bayes_gbs._jobs.evaluation.command.options import add_arguments
from bayes_gbs._jobs.evaluation.command.replay import replay
from bayes_gbs._jobs.evaluation.command.report import print_report
from bayes_gbs._jobs.evaluation.command.setbacks import Setbacks
from bayes_gbs._jobs.evaluation.command.template import Template
from bayes_gbs._jobs.evaluation.evaluation import Evaluation
from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.results import Results
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support.disk import claim
from bayes_gbs._support.text import counted

__all__ = ["add_arguments", "run"]

_STATUS_OF_A_GATE = {"not worse": 0, "not shown worse": 0, "worse": 1}
_UNDECIDED = 3


def run(args: argparse.Namespace) -> int:
    options.check(args)
    search = _replay(args) if args.replay or options.is_example(args) else _evaluate(args)
    return 0 if search.baseline is None else _STATUS_OF_A_GATE.get(search.verdict or "", _UNDECIDED)


def _replay(args: argparse.Namespace) -> Evaluation:
    scale, is_example = question.scale_of(args, {}), options.is_example(args)
    search, hindsight = replay(
        simulated(scale) if is_example else question.results_in(args.files, args, scale), args
    )
    print_report(search, args, {"simulated": is_example}, hindsight=hindsight)
    return search


def _evaluate(args: argparse.Namespace) -> Evaluation:
    path = args.state or options.DEFAULT_STATE
    sheets = {file: batches.batch_in(file, args) for file in args.files}
    # Files of scores alone are only reported on, and not mixed with whatever lies in the current folder.
    stands_alone = args.files and not (args.state or args.command or args.to or any(sheets.values()))
    saves = not stands_alone and bool(args.files or args.command or args.to or args.retry or args.fresh)
    with claim(path) if saves else nullcontext():
        ledger = Ledger(None if stands_alone else path, fresh=args.fresh)
        if ledger.options:
            n_runs = sum(entry.score is not None for entry in ledger.entries)
            note(f"Resuming {path} after {counted(n_runs, 'run')}; --fresh starts again.")
        scale = question.scale_of(args, ledger.options)
        ledger.admit(scale)
        results = _take_in(sheets, ledger, scale, args)
        if args.retry:
            ledger.retry()
        # No rerun will follow files alone, so a gate must not wait for one.
        usual = {"repeats": 1} if stands_alone else {}
        search = question.evaluation(usual | question.arguments(args, ledger.options, results))
        if not (args.files or args.command or args.to or ledger.options):
            raise ValueError(
                "there are no scores yet; add -- COMMAND... to run, --to FILE.csv, or a file of scores"
            )
        setbacks, tickets = None, []
        if args.command:
            setbacks = _run_command(search, ledger, scale, args)
        else:
            ledger.tell(search)
            if ledger.options and (n_failed := len(ledger.journal.failed)):
                note(f"There was no score in {counted(n_failed, 'run')}, which may be tried again.")
            if args.to is not None:
                tickets = batches.hand_out(search, ledger, scale, args)
            elif saves:
                ledger.begin_saving()
    fields = {
        "state": str(path) if saves or ledger.options else None,
        "batch": list(map(ledger.pair_of, tickets)),
        "out": ledger.pending,
    }
    print_report(search, args, fields, setbacks=setbacks)
    return search


def _take_in(
    sheets: dict[Path, Sheet | None], ledger: Ledger, scale: Scale, args: argparse.Namespace
) -> Results | None:
    """Add the files' scores to the ledger, and return those of the files that are no batches."""

    def say(source: object, n_given: int, n_new: int, n_replaced: int, n_blank: int = 0) -> None:
        counts = {
            "in place of earlier scores": n_replaced,
            "already known": n_given - n_new,
            "left blank": n_blank,
        }
        besides = "".join(f"; {count:,} {words}" for words, count in counts.items() if count)
        note(f"Took {counted(n_new, 'run')} from {source}{besides}.")

    for path, sheet in sheets.items():
        if sheet is not None:
            scores, blank = batches.filled_in(sheet, ledger, scale)
            say(path, len(scores), *ledger.take_batch(scores), len(blank))
    if not (others := [path for path, sheet in sheets.items() if sheet is None]):
        return None
    results = question.results_in(others, args, scale)
    source = others[0] if len(others) == 1 else counted(len(others), "file")
    say(source, len(results.runs), *ledger.take_results(results.runs, results.failed))
    return results


def _run_command(search: Evaluation, ledger: Ledger, scale: Scale, args: argparse.Namespace) -> Setbacks:
    systems, items = list(map(str, search.systems)), list(map(str, search.items))
    template = Template(args.command, args.batch)
    template.check(systems, items)
    provenance = Provenance(template, systems, items, ledger)
    provenance.settle(args)
    ledger.tell(search)
    ledger.begin_saving()
    note(
        f"{counted(len(systems), 'system')} on {counted(len(items), 'item')}; runs are saved in {ledger.path}"
    )
    with ending_on_signals():
        return Dispatcher(search, ledger, template, provenance, scale, args).run()
