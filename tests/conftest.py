from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """Tests, and the processes that they start, never touch the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYES_GBS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real tables and reference values, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent: it holds other people's data, which the repository does not ship")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    """The exact reference cases of one kind."""
    import json

    cases = json.loads((shared / "reference_values.json").read_text())
    return lambda kind: [case for case in cases if case["kind"] == kind]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process; returns (status, stdout, stderr)."""
    import io

    from bayes_gbs._cli.main import main

    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file in a fresh folder, and return its path."""

    def write(content, name="table.csv"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
