"""The public names, the layers, and the package as it installs."""

import ast
import inspect
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import ModuleType

import pytest

import bayes_gbs as gbs

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    ["_numerics", "models"],
    ["_geometry", "bounds"],
    ["_problems", "families", "examples"],
    ["_search", "policies", "algorithms", "oracles"],
    ["_jobs", "kernel"],
    ["diagnostics", "plots", "_load"],
    ["_cli", "__main__"],
]
SOURCES = {Path("bayes_gbs", path.relative_to(ROOT)) for path in ROOT.glob("models/*.py")} | {
    path.relative_to(ROOT) for path in (ROOT / "bayes_gbs").rglob("*.py")
}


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


def test_public_names_and_signatures_are_pinned():
    """A release may add lines and optional parameters to the file. It may never take any away."""
    assert list(public_api()) == (ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8").splitlines()


def test_type_checkers_see_the_names_that_load_lazily():
    tree = ast.parse((ROOT / "bayes_gbs" / "__init__.py").read_text())
    (checked,) = (node for node in tree.body if isinstance(node, ast.If))
    assert {alias.name for node in checked.body for alias in node.names} == set(gbs.__all__)


def test_imports_run_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in SOURCES - {Path("bayes_gbs/__init__.py")}:
        own = path.with_suffix("").parts[1:]
        source = ROOT / (Path(*path.parts[1:]) if own[0] == "models" else path)
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bayes_gbs"):
                for alias in (alias for alias in node.names if alias.name != "__version__"):
                    other = [*node.module.split(".")[1:], alias.name]
                    assert layer[other[0]] <= layer[own[0]], f"{path} imports {node.module}"
                    assert not own[0] == other[0] == "_jobs" or own[1] == other[1], (
                        f"{path} imports another job"
                    )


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


@pytest.mark.parametrize(
    "first", ["bayes_gbs.diagnostics", "arviz_stats, numpyro.distributions, bayes_gbs.models"]
)
def test_numpyro_is_whole_although_arviz_loads_it_lazily(first):
    code = f"import {first}, numpyro.distributions, numpyro; numpyro.factor('x', 0.0)"
    subprocess.run([sys.executable, "-c", code], check=True)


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
    run(*pip, "install", *offline, "--target", site, source)
    assert {path.name for path in site.iterdir() if not path.name.endswith("dist-info")} == {
        "bayes_gbs",
        "bin",
    }

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(
        sys.executable, "-c", "import bayes_gbs; print(bayes_gbs.examples.MINERALS)", **outside
    )
    (tmp_path / "votes.csv").write_text("label,a,b\n1,1,0\n0,0,0\n0,0,1\n")
    for command in (
        ["ask", "example"],
        ["check", "example"],
        ["tree", "example"],
        ["select", "votes.csv", "--replay", "label"],
        *[["simulate", "example", "--trials", "10", "--steps", "2"]] * (origin == "wheel"),
    ):
        assert run(site / "bin" / "bayes-gbs", *command, "--json", **outside).startswith("{")
    (copy / "bayes_gbs").rename(copy / "moved")
    bisect = "bisect", "--good", "HEAD~1", "--bad", "HEAD", "--budget", "2", "--json", "--", "false"
    assert run(site / "bin" / "bayes-gbs", *bisect, **outside | {"cwd": copy}).startswith("{")
