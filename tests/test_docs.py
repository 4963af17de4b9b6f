"""Every example in the README, the docs and the docstrings runs, and what the docs name exists."""

import doctest
import importlib
import pkgutil
import re
from functools import reduce
from pathlib import Path

import jupytext
import numpy as np
import pytest
from PIL import Image

import bayes_gbs as gbs
from tests.manual import run_examples, shell
from tests.test_package import public_api

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKS = dict.fromkeys(["designs", "experiments", "time"], pytest.mark.optimised)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=MARKS.get(page.stem, ()), id=page.name) for page in PAGES[1:]]
)
def test_examples_run(page, tmp_path):
    """Those of the README run from an installed copy, in test_package.py."""
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert path.exists() and (not anchor or anchor in anchors)
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in tests] == []
    named = re.findall(
        r"`(algorithms|bounds|diagnostics|families|kernel|models|policies)\.([a-zA-Z]\w+)", text
    )
    assert [pair for pair in named if pair[1] != "py" and not hasattr(getattr(gbs, pair[0]), pair[1])] == []


@pytest.mark.slow
def test_docstring_examples():
    names = [found.name for found in pkgutil.walk_packages(gbs.__path__, "bayes_gbs.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 20 and not any(result.failed for result in results)


@pytest.mark.parametrize("source", sorted(ROOT.glob("notebooks/[0-9]*.py")), ids=lambda source: source.stem)
def test_notebooks_match_their_sources_and_hold_figures(source):
    written, executed = jupytext.read(source), jupytext.read(source.with_suffix(".ipynb"))
    assert [cell.source for cell in written.cells] == [cell.source for cell in executed.cells]
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output.get("name") == "stderr" for output in outputs)


@pytest.mark.slow
def test_the_reference_builds_strictly_and_describes_every_public_name(tmp_path):
    shell(f"sphinx-build -q -W '{ROOT}/docs/reference' .", tmp_path)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    entries = {entry.replace("bayes_gbs", "gbs") for entry in re.findall(r' id="(bayes_gbs[\w.]*)"', page)}

    def described(name):
        """By an entry of its own or of a public base class, or as an attribute in its class's docstring."""
        owner, _, member = name.rpartition(".")
        kind = reduce(getattr, owner.split(".")[1:], gbs)
        bases = [f"gbs.{base.__name__}.{member}" for base in getattr(kind, "__mro__", ())]
        listed = isinstance(kind, type) and re.search(rf"\b{member}\b", kind.__doc__)
        return {name, *bases} & entries or listed

    names = [line.partition("(")[0] for line in public_api() if line.startswith("gbs.")]
    assert [name for name in names if not described(name)] == []


@pytest.mark.optimised
@pytest.mark.slow
def test_the_first_command_draws_the_readmes_figure(tmp_path):
    command = re.search(r"bayes-gbs simulate .*", PAGES[0].read_text(encoding="utf-8"))[0]
    shell(command, tmp_path)
    drawn, shown = (
        Image.open(path) for path in (tmp_path / "error.png", ROOT / "docs/pictures/error_decay.png")
    )
    # Blurred, since another release of Matplotlib may move a label by a pixel.
    blurred = [np.ravel(picture.convert("L").reduce(10)) for picture in (drawn, shown)]
    assert np.corrcoef(blurred)[0, 1] > 0.9
    assert "Each question removes about 20." in (tmp_path / "output.log").read_text(encoding="utf-8")
