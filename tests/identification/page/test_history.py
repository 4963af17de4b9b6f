"""Undo and Back walk one history, and a shared link leaves a person's own search alone."""

import pytest
from playwright.sync_api import expect

from tests.identification.page.browser import Tab
from tests.identification.page.samples import COLOUR, LENGTH

pytestmark = pytest.mark.slow
SHARED = "q.colour=black"


@pytest.fixture
def tab(key, visit):
    """It has two answers of its own."""
    own = visit(key)
    own.turn_to(COLOUR)
    own.press("brown")
    own.turn_to(LENGTH)
    own.press("Skip")
    return own


def test_back_leaves_a_chosen_question_and_keeps_the_answers(tab):
    for choose in (lambda: tab.press(f"Change: {COLOUR}"), lambda: tab.turn_to("crest")):
        choose()
        tab.press("About")
        tab.page.evaluate("history.back()")
        expect(tab.page.locator("dialog")).to_have_count(0)
        assert "Cancel" in tab.texts("button")
        tab.back()
        assert "Cancel" not in tab.texts("button") and tab.answers == ["brown", "skipped"]
    tab.press(f"Change: {COLOUR}", "Cancel")
    tab.back()
    assert tab.answers == ["brown"]


def test_undo_is_back_also_after_a_reload_forward_or_print(tab):
    def printed():
        tab.page.evaluate("() => { window.print = () => {}; }")
        tab.press("Share", "Print")

    for detour in (tab.reload, lambda: (tab.back(), tab.forward()), printed):
        detour()
        tab.press("Undo")
        assert tab.answers == ["brown"]
        tab.back()
        assert tab.answers == [] and "Undo" not in tab.texts("button")
        tab.forward()
        tab.forward()
        assert tab.answers == ["brown", "skipped"]


def test_forward_never_leads_to_an_earlier_search(tab):
    tab.press("Candidates")
    tab.pick("jay")
    tab.page.evaluate("history.back()")
    expect(tab.page.locator("dialog")).to_have_count(1)
    tab.pick("tit")
    tab.page.evaluate("history.back()")
    expect(tab.page.locator("dialog")).to_have_count(1)
    tab.press("Close", f"Remove: {LENGTH}")
    assert tab.page.go_forward() is None and tab.answers == ["brown"]
    tab.press("Undo")
    assert tab.answers == ["brown", "skipped"]


def test_undo_goes_further_than_the_browser_remembers(key, visit):
    tab = visit(key, "q.crest=no")
    tab.page.evaluate(
        """async () => {
            const press = words =>
                [...document.querySelectorAll('button')].find(own => own.textContent === words).click();
            for (let step = 0; step < 30; step++) ['Skip', 'Start again'].forEach(press);
            for (let step = 0; step < 60; step++) {
                const before = document.querySelector('#now');
                await new Promise((done, fail) => {
                    const watch = new MutationObserver(() => before.isConnected || done(watch.disconnect()));
                    watch.observe(document.body, {childList: true, subtree: true});
                    AbortSignal.timeout(15000).onabort = () => fail(new Error('Undo drew nothing'));
                    press('Undo');
                });
            }
        }"""
    )
    assert tab.answers == ["no"] and "Undo" not in tab.texts("button")


def test_undo_needs_no_history_and_no_storage(key, visit):
    tab = visit(key)
    tab.page.add_init_script(
        """const deny = () => { throw new DOMException('', 'SecurityError'); };
        History.prototype.pushState = History.prototype.replaceState = deny;
        Object.defineProperty(window, 'localStorage', {get: deny});"""
    )
    tab.reload()
    tab.turn_to(COLOUR)
    tab.press("brown", "Skip", "Undo")
    assert tab.answers == ["brown"]
    tab.press("Undo")
    assert tab.answers == []


def kept(tab, key):
    """The answers with which the page opens in a new tab of the same browser."""
    return Tab(tab.page.context, key.as_uri()).answers


@pytest.mark.parametrize("way", ["new tab", "address", "pasted"])
def test_a_shared_link_leaves_ones_own_search_alone(tab, key, way):
    tab.reload()
    assert not tab.texts(".shared")
    if way == "new tab":
        tab = Tab(tab.page.context, f"{key.as_uri()}#{SHARED}")
    elif way == "address":
        tab.follow(SHARED)
    else:
        tab.press("Share")
        tab.screen.get_by_label("Paste a link").fill(f"key.html#{SHARED}")
        tab.press("Open")
    tab.press("Skip")
    tab.reload()
    tab.press("Start again", "Undo")
    assert tab.answers == ["black", "skipped"] and kept(tab, key) == ["brown", "skipped"]
    tab.press("Back to mine", f"Remove: {LENGTH}")
    assert tab.answers == ["brown"] and not tab.texts(".shared")
    tab.press("Undo", "Undo")
    assert tab.answers == ["black", "skipped"] and tab.texts(".shared")
    assert kept(tab, key) == ["brown", "skipped"]


def test_a_link_becomes_ones_own_only_while_there_is_no_other(key, visit):
    first = visit(key, SHARED)
    second = Tab(first.page.context, f"{key.as_uri()}#q.colour=blue")
    assert not first.texts(".shared") and not second.texts(".shared")
    second.press("Skip")
    first.press("Skip")
    assert kept(first, key) == ["blue", "skipped"] and first.texts(".shared")
