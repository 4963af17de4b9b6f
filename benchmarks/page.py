"""The web page in headless Chromium: its size, its speed, and how far it is from `Search`."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import Figure, alone, data
from benchmarks.keys import random_delta
from tests.identification.page.agreement import gaps
from tests.identification.page.browser import NO_BROWSER, PHONE, Tab, chromium, executable
from tests.identification.readers.key_files import written

#: From the tap until the next screen is laid out. It takes the options in turn, and goes on past every result.
_ANSWERING = """async count => {
    const times = [];
    const named = words => [...document.querySelectorAll('main button')].find(own => own.textContent === words);
    while (times.length < count) {
        named('Keep going')?.click();
        const options = document.querySelectorAll('.option'), field = document.querySelector('.unit input');
        if (field) field.value = 3 + times.length % 7;
        const answer = field ? named('Answer') : options[times.length % options.length];
        if (!answer) break;
        await new Promise(done => setTimeout(done, 100));
        const start = performance.now();
        answer.click();
        document.body.offsetHeight;
        times.push(performance.now() - start);
    }
    return times;
}"""


def _made(folder, path, *options):
    if executable() is None:
        raise FileNotFoundError(NO_BROWSER)
    command = [
        sys.executable,
        "-m",
        "bayes_gbs",
        "page",
        path,
        *options,
        "--output",
        page := Path(folder, "key.html"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return page


def _timed(browser, page, slowdown):
    """The seconds to open, in a browser that is already running, and the milliseconds of each answer."""
    with browser.new_context(viewport=PHONE) as context:
        tab = context.new_page()
        context.new_cdp_session(tab).send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.locator("#now").wait_for()
        return time.perf_counter() - start, tab.evaluate(_ANSWERING, 20)


@alone
def speed():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        keys = [
            (
                "500 taxa × 430 characters",
                lambda: [written(Path(folder, "delta"), random_delta(500, 430, 0))],
            ),
            ("mushroom_species.csv", lambda: [data("tables/mushroom_species.csv")]),
            ("letter.csv, as cases", lambda: [data("cases/letter.csv"), "--cases"]),
        ]
        for name, arguments in keys:
            size = (page := _made(folder, *arguments())).stat().st_size / 1e6
            for slowdown in (1, 4):
                openings, answers = zip(*(_timed(browser, page, slowdown) for _ in range(3)), strict=True)
                opening, answers = max(openings), np.concatenate(answers)
                yield Figure(
                    name + f", {slowdown} times slower" * (slowdown > 1),
                    f"{size:.2f} MB; opens in {opening:.2f} s at most; "
                    f"an answer takes {np.median(answers):.0f} ms, and {answers.max():.0f} at most",
                )


def agreement():
    """Eight random searches of up to ten steps on each real key, table and file of cases."""
    keys, tables = data("keys"), [own for own in data("tables").glob("*.csv") if "questions" not in own.name]
    kinds = {
        "keys": ([*keys.glob("*_*"), *keys.glob("nexus/*"), *keys.glob("sdd/*")], gbs.read_table, []),
        "tables": (tables, gbs.read_table, []),
        "files of cases": (
            list(data("cases").glob("*.csv")),
            partial(gbs.read_cases, private=True),
            ["--cases"],
        ),
    }
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for kind, (paths, read, options) in kinds.items():
            found, sizes = [], []
            for path in paths:
                sizes.append((page := _made(folder, path, *options)).stat().st_size / 1e6)
                with browser.new_context() as context:
                    found.append(gaps(Tab(context, page.as_uri()), read(path), 8, 10))
            (states, measurements, worth, *_), (*_, endings, steps) = (
                np.max(found, axis=0),
                np.sum(found, axis=0),
            )
            yield Figure(
                f"{len(paths)} {kind}, {steps:.0f} steps; pages of {min(sizes):.1f} to {max(sizes):.1f} MB",
                f"probabilities within {states:.0e}, or {measurements:.0e} after a measurement; "
                f"questions within {worth:.0e} of the best; {endings:.0f} other endings",
            )


BENCHMARKS = [speed, agreement]
