"""Running the examples of a page as a reader would."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def shell(script, folder, environment=os.environ, commands=None):
    """Run a block as a user's shell would, and leave nothing of it running. ``commands`` is first on the path."""
    path = os.pathsep.join(
        map(str, filter(None, [commands, Path(sys.executable).parent, os.environ["PATH"]]))
    )
    with open(folder / "output.log", "w+") as log:
        process = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=folder,
            env=environment | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            process.wait(timeout=400)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        printed = log.read()
    assert process.returncode == 0, f"{script}\n{printed}"
    return printed


def run_examples(page, folder, **options):
    """Its `bash` blocks, then its `python` blocks. Return what they print."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    # The README's two `sh` blocks install the package and run these tests, so `.ci/run` runs those.
    assert {language for language, _ in blocks} <= {
        "python",
        "bash",
        "text",
        *["sh"] * (page.name == "README.md"),
    }
    bash, python = (
        "\n".join(code for own, code in blocks if own == language) for language in ("bash", "python")
    )
    (folder / "page.py").write_text(python, "utf-8")
    return shell(bash, folder, **options) + shell("python page.py", folder, **options)
