"""A page in headless Chromium, used as a person would: by its words, its roles and its address."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import sync_playwright

AXE = Path(__file__).with_name("node_modules") / "axe-core" / "axe.min.js"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1200, "height": 800}
NO_BROWSER = "there is no Chromium or Chrome on the PATH; install one, or name it in BAYES_GBS_BROWSER"

_ROWS = """rows => rows.map(
    row => [row.querySelector('.name').textContent, Number(row.querySelector('data')?.value ?? 0)])"""
#: It does in one visit what would take a dozen from outside: follow a link, and read the screen and all candidates.
_STANDING = f"""fragment => {{
    history.replaceState(null, '', '#' + fragment);
    dispatchEvent(new PopStateEvent('popstate'));
    const text = selector => document.querySelector(selector)?.textContent ?? null;
    const named = (among, words) => [...document.querySelectorAll(among)].find(own => own.textContent.match(words));
    named('nav button', 'Candidates').click();
    const more = named('dialog .plain', 'Show all');
    if (!more.hidden) more.click();
    return {{
        question: text('.question h2'), ending: text('.ending .eyebrow'), notice: text('.notice'),
        outside: Number(document.querySelector('.outsider data')?.value ?? 0),
        rows: ({_ROWS})([...document.querySelectorAll('dialog .row')]),
    }};
}}"""


def executable():
    names = [os.environ.get("BAYES_GBS_BROWSER"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable(), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def fragment_of(history, out=()):
    """The end of a link, from answers as `Search.history` has them."""
    said = [(query, [] if answer is None else str(answer).split("|")) for query, answer in history]
    parts = [
        f"q.{quote(str(query), '')}={','.join(quote(own, '') for own in names)}" for query, names in said
    ]
    return "&".join([*parts, *(f"not={quote(name, '')}" for name in out)])


class Tab:
    """``errors`` gathers what the page throws or logs as one, and ``requests`` whatever else it asks for."""

    def __init__(self, context, address):
        self.page, self.errors, self.requests = context.new_page(), [], []
        self.page.set_default_timeout(15_000)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("request", lambda own: own.is_navigation_request() or self.requests.append(own.url))
        self.page.goto(address)
        self.page.locator("#now").wait_for()

    @property
    def screen(self):
        """The sheet on top, or else the page."""
        return self.page.locator("body:not(:has(dialog)), dialog").last

    @property
    def heading(self):
        return self.page.locator("#now").text_content()

    @property
    def answers(self):
        return self.page.locator(".answers .said").all_text_contents()

    @property
    def leaders(self):
        return dict(self.page.locator(".candidates .row").evaluate_all(_ROWS))

    def press(self, *names):
        for name in names:
            self.screen.get_by_role("button", name=name, exact=True).click()

    def pick(self, name):
        """The row of a list that has this name."""
        self.screen.locator("button.row").filter(has=self.page.get_by_text(name, exact=True)).click()

    def turn_to(self, wording):
        self.press("Questions")
        self.pick(wording)

    def measure(self, text):
        self.screen.get_by_role("textbox").first.fill(text)
        self.page.keyboard.press("Enter")

    def standing(self, fragment):
        return self.page.evaluate(_STANDING, fragment)

    def export(self, path):
        self.press("Share")
        with self.page.expect_download() as download:
            self.screen.get_by_role("link", name="Export the search").click()
        download.value.save_as(path)
        return path

    def violations(self):
        """Those that axe-core finds, with its best practices, and anything that makes the page scroll sideways."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text("utf-8"))
        found = self.page.evaluate("axe.run({rules: {'target-size': {enabled: true}}})")["violations"]
        wide = self.page.locator("html, dialog").evaluate_all(
            "all => all.some(own => own.scrollWidth > own.clientWidth)"
        )
        return [(own["id"], [node["html"][:200] for node in own["nodes"]]) for own in found] + [
            "too wide"
        ] * wide
