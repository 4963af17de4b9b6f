"""The command ``bayes-gbs``. A subcommand is a module with ``add_arguments(parser)`` and ``run(args)``."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from bayes_gbs import __version__
from bayes_gbs._console.output import note

_TABLES = "_jobs.identification.commands"
#: Each command's module, and its summary.
COMMANDS = {
    "ask": (f"{_TABLES}.ask", "identify something from a table or a key, by answering questions"),
    "identify": (f"{_TABLES}.identify", "identify every row of a sheet of specimens, and write a CSV"),
    "check": (f"{_TABLES}.check", "show how a table was understood, and how well it can be searched"),
    "simulate": (f"{_TABLES}.simulate", "run many searches of a table and report how fast the error falls"),
    "tree": (f"{_TABLES}.tree", "print a table as an identification key"),
    "page": (f"{_TABLES}.page", "write a table or a key as one web page that works offline"),
    "bisect": ("_jobs.bisection.command", "find the commit at which a test became flaky, slow or fixed"),
    "select": ("_jobs.selection.command", "pick the best of many models with few labels"),
    "evaluate": ("_jobs.evaluation.command", "find the best of many models, prompts or agents in few runs"),
    "answers": ("_answers", "write the answers of any saved search for a spreadsheet"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Give the words after ``--`` to the option that the default ``after_dashes`` names, if there is one."""
        if (name := self.get_default("after_dashes")) is None or "--" not in args:
            return super().parse_known_args(args, namespace)
        dashes = args.index("--")
        namespace, unknown = super().parse_known_args(args[:dashes], namespace)
        setattr(namespace, name, args[dashes + 1 :])
        return namespace, unknown


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 130 if interrupted."""
    if arguments is None:
        # The process is ours. Collecting garbage at its end would add a tenth to a question.
        atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = _parser(arguments[0] if arguments else None).parse_args(arguments)
        status = args.run(args)
        sys.stdout.flush()
        return status
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except BrokenPipeError:  # The reader has gone, as after `| head`; keep Python's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        note("bayes-gbs: out of memory; use a smaller input, or allow more memory")
    except OSError as error:
        note(f"bayes-gbs: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    except ValueError as error:
        note(f"bayes-gbs: {error}")
    return 2


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen subcommand is imported, so that help is instant."""
    parser = _Parser(
        prog="bayes-gbs",
        description="Find the true hypothesis in the fewest noisy questions.",
        epilog="Try: bayes-gbs ask example",
    )
    parser.add_argument("--version", action="version", version=f"bayes-gbs {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False
        )
        if name == chosen:
            job = import_module(f"bayes_gbs.{module}")
            job.add_arguments(command)
            command.set_defaults(run=job.run)
            command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
