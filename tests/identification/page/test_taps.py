"""A double tap counts once, and nothing else is lost. The browser gets touches and clicks as from a device."""

import time

import pytest

from tests.identification.page.browser import DESKTOP

pytestmark = pytest.mark.slow

#: In milliseconds, from the end of one tap to the start of the next.
GAPS = (50, 250, 500)
LETTERS = "name,size,a,b,c\n" + "".join(
    f"r{row},{1 + row // 8},{','.join('yes' if row >> bit & 1 else 'no' for bit in range(3))}\n"
    for row in range(16)
)


class Hand:
    """Each event carries its own time, so a busy machine does not stretch a gap, and nothing has to sleep."""

    def __init__(self, tab, is_finger):
        self.tab, self.is_finger = tab, is_finger
        self.session = tab.page.context.new_cdp_session(tab.page)

    def taps(self, gap, *points):
        self.tab.page.keyboard.press("Shift")  # Whatever came before is over.
        start = (
            time.time()
        )  # They lie ahead, since Chromium crashes on an event from before the page was opened.
        for count, (x, y) in enumerate(points):
            down = start + count * (gap + 40) / 1000
            if self.is_finger:
                self._send("Touch", "touchStart", down, touchPoints=[{"x": x, "y": y}])
                self._send("Touch", "touchEnd", down + 0.04, touchPoints=[])
            else:
                button = {"x": x, "y": y, "button": "left", "clickCount": count + 1}
                self._send("Mouse", "mousePressed", down, **button)
                self._send("Mouse", "mouseReleased", down + 0.04, **button)
            self.tab.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def twice(self, control, gap):
        x, y = middle(control)
        slip = 10 if self.is_finger else 2
        self.taps(gap, (x, y), (x + slip, y - slip))

    def _send(self, device, kind, timestamp, **more):
        self.session.send(f"Input.dispatch{device}Event", {"type": kind, "timestamp": timestamp} | more)


def middle(control):
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture(params=["finger", "mouse"])
def hand(request, made, visit, write):
    page, is_finger = made(write(LETTERS)), request.param == "finger"
    options = {"has_touch": True, "is_mobile": True} if is_finger else {"viewport": DESKTOP}
    return Hand(visit(page, **options), is_finger)


def button(tab, name):
    return tab.screen.get_by_role("button", name=name, exact=True)


def test_a_double_tap_answers_one_question(hand):
    tab = hand.tab
    for gap in GAPS:
        tab.turn_to("size")
        tab.screen.get_by_role("textbox").fill("2")
        hand.twice(button(tab, "Answer"), gap)
        assert tab.answers == ["2"]
        hand.twice(button(tab, "no"), gap)
        assert tab.answers == ["2", "no"]
        with tab.redrawn():
            hand.twice(button(tab, "Undo"), gap)
        assert tab.answers == ["2"]
        tab.press("Start again")


@pytest.mark.parametrize("is_finger", [True, False])
def test_a_double_tap_works_any_other_control_once(key, visit, is_finger):
    tab = visit(key, "q.crest=no", **({"has_touch": True} if is_finger else {"viewport": DESKTOP}))
    hand, sheets = Hand(tab, is_finger), tab.page.locator("dialog[open]")
    tab.page.evaluate("addEventListener('click', event => event.target.download && (window.exports += 1))")
    for gap in GAPS:
        tab.turn_to("What colour is its back?")
        hand.twice(tab.screen.locator(".toggle"), gap)
        hand.twice(button(tab, "blue"), gap)
        assert tab.texts('[aria-pressed="true"]') == ["blue"]
        hand.twice(button(tab, "Ask another"), gap)  # On a desktop, the second lands on the backdrop.
        assert sheets.count() == 1
        hand.twice(tab.screen.locator("summary"), gap)
        assert tab.screen.locator("details[open]").count() == 1
        hand.twice(button(tab, "Close"), gap)
        assert sheets.count() == 0
        tab.press("Share")
        tab.page.evaluate("window.exports = 0")
        hand.twice(tab.screen.get_by_role("link"), gap)
        assert tab.page.evaluate("window.exports") == 1 and tab.answers == ["no"]
        tab.press("Close")
    if not is_finger:
        tab.press("About")
        hand.taps(0, (5, 5))
        assert sheets.count() == 0


def test_quick_input_that_is_meant_is_taken(hand):
    tab = hand.tab
    tab.follow("q.size=2")
    yes, no = middle(button(tab, "yes")), middle(button(tab, "no"))
    hand.taps(50, yes, no)
    assert tab.answers == ["2", "yes", "no"]
    tab.press("Undo", "Undo")
    hand.taps(700, yes, yes)
    assert tab.answers == ["2", "yes", "yes"]
    tab.press("Undo", "Undo")
    hand.taps(0, yes)
    button(tab, "yes").press("Enter")
    button(tab, "yes").press("Space")
    assert tab.answers == ["2", "yes", "yes", "yes"]


def test_two_neighbours_can_be_ticked_at_once(key, visit):
    tab = visit(key, has_touch=True)
    tab.turn_to("What colour is its back?")
    tab.click(tab.screen.get_by_label("Choose several"))
    tab.screen.locator(".option").first.evaluate("own => own.scrollIntoView({block: 'center'})")
    left, right = (own.bounding_box() for own in tab.screen.locator(".option").all()[:2])
    y = left["y"] + 20
    Hand(tab, is_finger=True).taps(50, (left["x"] + left["width"] - 10, y), (right["x"] + 10, y))
    assert len(tab.texts('[aria-pressed="true"]')) == 2
