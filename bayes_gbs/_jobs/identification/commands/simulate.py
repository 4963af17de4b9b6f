"""``bayes-gbs simulate``: run many searches of a table and report how fast the error falls."""

from __future__ import annotations

import argparse
import logging
import math
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_gbs._console.output import aligned, note, print_json, say
from bayes_gbs._console.pictures import check_picture, save_picture
from bayes_gbs._finite import policies as rules
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.commands.tables import (
    add_table_arguments,
    rates,
    read_problem,
    reader_options,
)
from bayes_gbs._support.checks import within
from bayes_gbs._support.disk import check_writable, is_one_of
from bayes_gbs._support.text import percent

if TYPE_CHECKING:
    from xarray import DataTree

    from bayes_gbs._finite.certificate import Certificate

_THRESHOLDS, _N_THRESHOLDS = "thresholds", 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser, also=f", or {_THRESHOLDS!r} for the paper's {_N_THRESHOLDS} thresholds")
    add = parser.add_argument_group("the simulation").add_argument
    add("--true-noise", type=rates, metavar="P", help="the noise in the simulated answers (default: --noise)")
    add("--trials", type=int, default=2000, metavar="N", help="the number of searches (default: 2000)")
    add("--steps", type=int, metavar="N", help="the queries in each (default: 30, or all that can be asked)")
    add("--policy", choices=rules.NAMES, help="how to choose questions (default: as in Search)")
    add("--truth", metavar="NAME", help="the true row (default: drawn from the prior)")
    add(
        "--confidence",
        type=float,
        default=0.95,
        metavar="P",
        help="report stops at this probability (default: 0.95)",
    )
    add("--seed", type=int, default=0, help="the same seed gives the same trials (default: 0)")
    add("--plot", type=Path, metavar="FILE.png", help="draw the error and the odds against the truth")
    add("--save", type=Path, metavar="FILE.nc", help="save every trial as NetCDF")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def run(args: argparse.Namespace) -> int:
    within("--confidence", args.confidence, 0, 1, "(]")
    for path in filter(None, (args.plot, args.save)):
        check_writable(path)
        if is_one_of(path, [args.table]):
            raise ValueError(f"{path} is the table itself; name another file")
    if args.plot is not None:
        check_picture(args.plot)
    problem = _problem(args)

    from bayes_gbs import diagnostics
    from bayes_gbs._simulation.simulate import simulate

    most = 30 if problem.likelihood.repeatable else min(30, len(problem.queries))
    numbered = isinstance(problem.hypotheses, range) and (args.truth or "").isdecimal()
    with _executor(args.scheduler) as executor:
        trials = simulate(
            problem,
            steps=most if args.steps is None else args.steps,
            trials=args.trials,
            policy=args.policy,
            true_noise=args.true_noise,
            truth=int(args.truth) if numbered else args.truth,
            seed=args.seed,
            executor=executor,
        )
    certificate = _certificate(problem, trials["constant_data"]["rule"].item())
    summary = _summary(trials, certificate, args.confidence, problem.layout.pools is None)
    if args.json:
        print_json(summary)
    else:
        say(*_lines(summary))
    if args.save is not None:
        diagnostics.save(trials, args.save)
        note(f"Saved the trials in {args.save}.")
    if args.plot is not None:
        _plot(trials, certificate, args.plot)
        note(f"Saved the plot in {args.plot}.")
    return 0


def _problem(args: argparse.Namespace) -> Problem:
    if args.table != _THRESHOLDS or Path(args.table).is_file():
        return read_problem(args)
    from bayes_gbs.families import thresholds

    if unfit := [name for name in reader_options(args) if name != "noise"]:
        raise ValueError(
            f"--{unfit[0].replace('_', '-')} is for reading a table; the thresholds take only --noise"
        )
    return thresholds(_N_THRESHOLDS, noise=0.05 if args.noise is None else args.noise)


@contextmanager
def _executor(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError:
        raise ValueError("--scheduler needs Dask; install this package with its extra [dask]") from None
    with ExitStack() as stack:
        logging.disable()  # Dask logs tracebacks. What goes wrong is said in one line instead.
        stack.callback(logging.disable, logging.NOTSET)
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except OSError:
            raise ValueError(
                f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
            ) from None
        try:
            if not client.nthreads():
                note(f"Waiting for a worker; start one with `dask worker {address}`.")
            yield client.get_executor()
        except KilledWorker:
            raise ValueError(
                "a chunk of trials keeps killing its Dask worker; give the workers more memory"
            ) from None
        except (ClosedClientError, OSError):
            raise ValueError(
                f"the Dask scheduler at {address} stopped before the trials were done; start it, and try again"
            ) from None
        finally:
            with suppress(Exception):  # Closing fails in many ways once the scheduler has gone.
                client.close()


def _certificate(problem: Problem, policy: str) -> Certificate | None:
    """The problem's certificate, but only where Theorem 4 could apply, since the linear program takes time."""
    from bayes_gbs._finite.certificate import certify

    possible = policy == "modified_sgbs" and problem.likelihood.repeatable and not problem.none_of_these
    return certify(problem) if possible and problem.likelihood.plus() is not None else None


def _summary(
    trials: DataTree, certificate: Certificate | None, confidence: float, lemma_applies: bool
) -> dict[str, Any]:
    from bayes_gbs import diagnostics

    decay = diagnostics.decay(trials, certificate)
    stops = diagnostics.stops(trials, confidence).mean()
    return {
        "trials": trials["posterior"].sizes["draw"],
        "steps": trials["posterior"].sizes["step"] - 1,
        "policy": trials["constant_data"]["rule"].item(),
        **{
            name: decay[name].values
            for name in (
                "error",
                "error_mcse",
                "log_C",
                "fitted_rate",
                "fitted_rate_se",
                "steady",
                "theorem4_rate",
            )
        },
        "confidence": confidence,
        **{name: float(stops[name]) for name in ("confident", "queries", "probability", "right")},
        "supermartingale": bool(diagnostics.supermartingale(trials)["holds"]) if lemma_applies else None,
    }


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    steps = summary["steps"]
    yield f"{summary['trials']:,} simulated searches with the policy {summary['policy']}:"
    shown = sorted({*range(0, steps, math.ceil(steps / 12) or 1), steps})
    rows = [(step, f"{summary['error'][step]:.2%}", f"± {summary['error_mcse'][step]:.2%}") for step in shown]
    yield from aligned([("questions", "wrong", ""), *rows])
    if math.isfinite(rate := summary["fitted_rate"]) and not summary["steady"]:
        yield f"The error falls ever more slowly, to {summary['error'][steps]:.2%}; no one rate describes it."
    elif math.isfinite(rate):
        promise = (
            f"; Theorem 4 promises {summary['theorem4_rate']:.1%}"
            if math.isfinite(summary["theorem4_rate"])
            else ""
        )
        yield f"Each question removes about {rate:.1%} (± {summary['fitted_rate_se']:.1%}) of the error{promise}."
    yield (
        f"Stopping at {100 * summary['confidence']:g}% takes {summary['queries']:.1f} questions on average, and "
        f"{percent(summary['confident'])} of searches get there."
    )
    yield f"Searches claim {percent(summary['probability'])} on average, and {percent(summary['right'])} are right."
    if summary["supermartingale"] is False:
        yield "The answers are noisier than the search assumes, so it can be too sure: raise --noise."


def _plot(trials: DataTree, certificate: Certificate | None, path: Path) -> None:
    from matplotlib.figure import Figure

    from bayes_gbs import plots

    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A run without errors has nothing to show on a log scale.
        plots.error_decay(trials, certificate, ax=left)
        plots.log_C(trials, ax=right)
        save_picture(figure, path)
