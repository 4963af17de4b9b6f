"""A page in headless Chromium, used as a person would: by its words, its roles and its address."""

import os
import shutil
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import sync_playwright

AXE = Path(__file__).with_name("node_modules") / "axe-core" / "axe.min.js"
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1200, "height": 800}
NO_BROWSER = "there is no Chromium or Chrome on the PATH; install one, or name it in BAYES_GBS_BROWSER"

_ROWS = """rows => rows.map(
    row => [row.querySelector('.name').textContent, Number(row.querySelector('data')?.value ?? 0)])"""
#: It does in one visit what would take a dozen from outside: follow a link, and read the screen and each candidate.
_STANDING = f"""fragment => {{
    history.replaceState(null, '', '#' + fragment);
    dispatchEvent(new PopStateEvent('popstate'));
    const text = selector => document.querySelector(selector)?.textContent ?? null;
    const named = (among, words) => [...document.querySelectorAll(among)].find(own => own.textContent.match(words));
    named('nav button', 'Candidates').click();
    const more = named('dialog .plain', 'Show all');
    if (!more.hidden) more.click();
    const top = () => [...document.querySelectorAll('dialog')].at(-1);
    const rowsOf = row => {{
        if (!row.matches('.pooled')) return ({_ROWS})([row]);
        row.click();
        top().querySelector('.searchable > .plain:not([hidden])')?.click();
        const members = ({_ROWS})([...top().querySelectorAll('.row')]);
        top().remove();
        return members;
    }};
    return {{
        question: text('.question h2'), ending: text('.ending .eyebrow'), notice: text('.notice'),
        outside: Number(document.querySelector('.outsider data')?.value ?? 0),
        rows: [...document.querySelectorAll('dialog .row')].flatMap(rowsOf),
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
            button = self.screen.get_by_role("button", name=name, exact=True)
            with self.redrawn() if name == "Undo" else nullcontext():
                self.click(button)

    def click(self, control):
        """A test is quicker than a person. A key on either side keeps its click from being half of a double one."""
        self.page.keyboard.press("Shift")
        control.click()
        self.page.keyboard.press("Shift")

    @contextmanager
    def redrawn(self):
        """Wait for a new screen. The browser moves in its history in its own time."""
        before = self.page.query_selector("#now")
        yield
        self.page.wait_for_function("before => !before.isConnected", arg=before)

    def back(self):
        with self.redrawn():
            self.page.evaluate("history.back()")

    def forward(self):
        with self.redrawn():
            self.page.evaluate("history.forward()")

    def reload(self):
        self.page.reload()
        self.page.locator("#now").wait_for()

    def texts(self, selector):
        return self.screen.locator(selector).all_text_contents()

    def follow(self, fragment):
        """As when a link is put in the address bar."""
        with self.redrawn():
            self.page.evaluate("own => { location.hash = own; }", fragment)

    def pick(self, name):
        """The row of a list that has this name."""
        self.click(self.screen.locator("button.row").filter(has=self.page.get_by_text(name, exact=True)))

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
