import pytest

from tests.identification.page.browser import NO_BROWSER, PHONE, Tab, chromium, executable
from tests.identification.page.samples import birds


@pytest.fixture(scope="package")
def browser():
    """Playwright's event loop must not outlive these tests, since others run their own."""
    if executable() is None:
        pytest.skip(NO_BROWSER)
    with chromium() as own:
        yield own


@pytest.fixture
def made(cli, tmp_path):
    """Run `page`, and return the file that it wrote."""

    def make(*arguments, name="key.html"):
        status, _, errors = cli("page", *arguments, "--output", tmp_path / name)
        assert status == 0, errors
        return tmp_path / name

    return make


@pytest.fixture
def key(made, tmp_path):
    """The page of the key of birds."""
    return made(*birds(tmp_path), "--credit", "A made-up museum", "--licence", "CC0")


@pytest.fixture
def visit(browser):
    """Open a page from its file, on a phone that is offline and has never seen it. It must raise no error."""
    tabs = []

    def open_tab(path, fragment="", **options):
        context = browser.new_context(**{"viewport": PHONE, "offline": True} | options)
        tabs.append(Tab(context, f"{path.as_uri()}#{fragment}".removesuffix("#")))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [error for tab in tabs for error in tab.errors] == []
