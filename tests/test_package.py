"""The public names, the layers, and the package as it installs."""

import ast
import inspect
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path
from types import ModuleType

import pytest

import bayes_gbs as gbs
from tests.manual import run_examples, shell

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    ["_support", "_math", "models"],
    ["_core", "_inference", "_sheets", "bounds"],
    ["_finite", "_search", "families", "policies", "oracles", "examples"],
    ["_experiments", "_kernel", "kernel", "algorithms"],
    ["_simulation", "diagnostics", "plots", "_console"],
    ["_jobs"],
    ["_load", "_answers", "_cli", "__main__"],
]
#: These only list public names, some of which belong to a job.
FACADES = {Path("bayes_gbs", folder, "__init__.py") for folder in ("", "diagnostics", "plots")}
SOURCES = {Path("bayes_gbs", path.relative_to(ROOT)) for path in ROOT.glob("models/**/*.py")} | {
    path.relative_to(ROOT) for path in (ROOT / "bayes_gbs").rglob("*.py")
}


@cache
def parsed(source):
    return list(ast.walk(ast.parse(source.read_text(encoding="utf-8"))))


def folder_of(parts):
    """The top-level folder or module of a path within the package, or its job."""
    return "/".join(parts[: 2 if parts[0] == "_jobs" else 1])


def nodes(kind):
    """Every such node of the source, with its file and the folder or top-level module that holds it."""
    for path in sorted(SOURCES - FACADES):
        folder = folder_of(path.with_suffix("").parts[1:])
        source = ROOT / (Path(*path.parts[1:]) if folder == "models" else path)
        yield from ((path, folder, node) for node in parsed(source) if isinstance(node, kind))


def signature(function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(parameters))


def public_api():
    """A line for each public name, method and command-line option."""
    from bayes_gbs._cli.main import COMMANDS, _parser

    def lines(name, thing):
        if isinstance(thing, ModuleType):
            for member in sorted(thing.__all__):
                yield from lines(f"{name}.{member}", getattr(thing, member))
            return
        yield name + (signature(thing) if callable(thing) else "")
        for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
            owner = next(base for base in thing.__mro__ if member in vars(base))
            if (
                not member.startswith("_")
                and owner.__module__.startswith("bayes_gbs")
                and not member.endswith("_request")
            ):
                yield f"{name}.{member}" + (signature(value) if inspect.isfunction(value) else "")

    yield from lines("gbs", gbs)
    for command in COMMANDS:
        actions = _parser(command)._subparsers._group_actions[0].choices[command]._actions
        yield from (f"bayes-gbs {command} {option}" for action in actions for option in action.option_strings)


@pytest.mark.versions
def test_public_names_and_signatures_are_pinned():
    """A release may add lines and optional parameters to the file. It may never take any away."""
    assert list(public_api()) == (ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8").splitlines()


def test_imports_run_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path, own, node in nodes(ast.ImportFrom):
        for alias in node.names if node.module.startswith("bayes_gbs") else ():
            if (other := folder_of([*node.module.split(".")[1:], alias.name])) != "__version__":
                layers = [layer[folder.partition("/")[0]] for folder in (other, own)]
                assert layers[0] <= layers[1], f"{path} imports {node.module}"
                assert own == other or layers != [layer["_jobs"]] * 2, f"{path} imports another job"


def test_no_folder_touches_the_private_attributes_of_another():
    own = {(folder, node.name) for _, folder, node in nodes(ast.FunctionDef)}
    own |= {(folder, ast.unparse(node.target)) for _, folder, node in nodes(ast.AnnAssign)}
    uses = [
        use
        for use in nodes(ast.Attribute)
        if re.fullmatch(r"_(?!replace|asdict|fields)[a-z]\w*", use[2].attr)
    ]
    own |= {
        (folder, node.attr)
        for _, folder, node in uses
        if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    }
    assert len(uses) > 100
    uses = [
        use for use in uses if ast.unparse(use[2].value) not in ("self", "super()")
    ]  # Those of a subclass.
    assert [
        f"{path}: {ast.unparse(node)}" for path, folder, node in uses if (folder, node.attr) not in own
    ] == []


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for *_, node in nodes(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.versions
@pytest.mark.slow
def test_importing_changes_no_global_setting():
    code = """
import warnings, jax, matplotlib, numpy, logging, numpyro, arviz_base, arviz_stats, sklearn.svm, xarray, scipy.stats
def settings():
    handling = numpy.geterr(), list(warnings.filters), list(logging.root.handlers)
    return dict(jax.config.values), dict.copy(matplotlib.rcParams), handling
before = settings()
from bayes_gbs import *
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.versions
@pytest.mark.slow
@pytest.mark.parametrize(
    "first",
    [
        "bayes_gbs.diagnostics",
        "arviz_stats, numpyro.distributions, bayes_gbs; bayes_gbs.models.noisy_response",
    ],
)
def test_numpyro_is_whole_although_arviz_loads_it_lazily(first):
    code = f"import {first}; import numpyro.distributions, numpyro; numpyro.factor('x', 0.0)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.optimised
@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, origin):
    def run(*command, **options):
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    copy, site = tmp_path / "copy", tmp_path / "site"
    for folder in ("bayes_gbs", "models"):
        shutil.copytree(
            ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    git = (
        "git",
        "-C",
        copy,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    )
    (
        run(*git, "init"),
        run(*git, "add", "."),
        run(*git, "commit", "-m", "old"),
        run(*git, "commit", "--allow-empty", "-m", "new"),
    )
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-build-isolation", "--no-index")
    source = f"git+{copy.as_uri()}"
    if origin == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path, copy)
        (source,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(source) as wheel:
            assert {Path(name) for name in wheel.namelist() if name.endswith(".py")} == SOURCES
            assert {"bayes_gbs/py.typed", "bayes_gbs/__init__.pyi"} <= set(wheel.namelist())
    run(*pip, "install", *offline, "--target", site, source)
    assert {path.name for path in site.iterdir() if not path.name.endswith("dist-info")} == {
        "bayes_gbs",
        "bin",
    }

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(
        sys.executable, "-c", "import bayes_gbs; print(bayes_gbs.examples.MINERALS)", **outside
    )
    installed = {"environment": outside["env"], "commands": site / "bin"}
    assert shell("command -v bayes-gbs", tmp_path, **installed).startswith(str(site))
    printed = run_examples(ROOT / "README.md", tmp_path, **installed)
    assert "Question 1" in printed and (tmp_path / "key.html").stat().st_size
    assert re.search(r"^threshold = 0\.[678]\d .* confident: sure enough to stop$", printed, re.M)
    (tmp_path / "votes.csv").write_text("label,a,b\n1,1,0\n0,0,0\n0,0,1\n")
    for command in (
        ["ask", "example"],
        ["check", "example"],
        ["tree", "example"],
        ["page", "example"],
        ["select", "votes.csv", "--replay", "label"],
        *[["simulate", "example", "--trials", "10", "--steps", "2"]] * (origin == "wheel"),
    ):
        assert run(site / "bin" / "bayes-gbs", *command, "--json", **outside).startswith("{")
    (copy / "bayes_gbs").rename(copy / "moved")
    bisect = "bisect", "--good", "HEAD~1", "--bad", "HEAD", "--budget", "2", "--json", "--", "false"
    assert run(site / "bin" / "bayes-gbs", *bisect, **outside | {"cwd": copy}).startswith("{")
