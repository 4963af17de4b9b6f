"""What the tests of ``bayes-gbs evaluate`` share."""

import json
from pathlib import Path

import pytest

#: Any sound belief soon finds that "good" always passes and the others never do.
SCORE = 'test "$EVAL_SYSTEM" = good && echo 1 || echo 0'
ITEMS = [f"q{number}" for number in range(1, 41)]
TWO = "--systems", "bad", "good", "--items", *ITEMS, "--repeats", 1


def sh(script=SCORE):
    """The end of a command line. Each call first adds its system and item to the file ``calls``."""
    return "--", "sh", "-c", f'echo "$EVAL_SYSTEM $EVAL_ITEM" >> calls; {script}'


def calls():
    return [tuple(line.split(" ", 1)) for line in Path("calls").read_text().splitlines()]


def saved(path="evaluation.json"):
    """Each (system, item, score) in the history of a state file."""
    return [(*entry["query"], entry["answer"]) for entry in json.loads(Path(path).read_text())["history"]]


class Evaluate:
    """Runs the command in this process. ``notes`` is what it last wrote to standard error."""

    def __init__(self, cli):
        self._cli = cli

    def text(self, *arguments, status=0):
        found, out, self.notes = self._cli("evaluate", *arguments)
        assert found == status, self.notes
        return out

    def __call__(self, *arguments, status=0):
        return json.loads(self.text("--json", *arguments, status=status))

    def refuses(self, *arguments):
        assert self.text(*arguments, status=2) == ""
        return self.notes


@pytest.fixture(name="evaluate")
def in_a_new_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Evaluate(cli)
