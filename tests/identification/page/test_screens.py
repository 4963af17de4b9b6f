"""Using a page, on a phone that is offline."""

import json
import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

import bayes_gbs as gbs
from tests.identification.cases.tables import faults
from tests.identification.page.browser import AXE, DESKTOP, PHONE
from tests.identification.page.samples import COLOUR, JAY, LENGTH, birds, picture
from tests.identification.readers.key_files import SDD, written
from tests.identification.test_resuming import BIRDS, edit, loaded

pytestmark = pytest.mark.slow


def test_a_search_from_the_first_question_to_the_result(key, visit):
    tab = visit(key)
    assert (tab.page.title(), tab.heading) == ("Birds", COLOUR)
    assert tab.texts(".question .prose") == ["Look in good light."]
    assert (
        tab.page.get_by_alt_text(f"Picture of {COLOUR}").evaluate(
            "own => own.decode().then(() => own.naturalWidth)"
        )
        == 300
    )
    assert all(own.bounding_box()["height"] >= 48 for own in tab.page.locator(".option").all())
    tab.press("brown")
    assert list(tab.leaders)[:2] == ["hoopoe", "jay"] and "hoopoe" in tab.texts("#status")[0]
    assert tab.heading == "crest shape"
    tab.press("pointed")
    tab.turn_to(LENGTH)
    assert tab.texts(".unit") == ["cm"]
    tab.measure("33 cm")
    assert tab.heading == "It is most likely jay" and tab.leaders["jay"] > 0.95
    assert "after 3 answers, because this has reached 95%" in tab.texts(".ending")[0]
    assert tab.texts("footer p") == ["A made-up museum", "Licence: CC0"] and tab.requests == []


def test_answers_can_be_several_skipped_changed_and_removed(key, visit):
    tab = visit(key)
    start = tab.leaders
    tab.screen.get_by_label("Choose several").check()
    tab.press("It is one of these")
    assert tab.texts(".problem") == ["Choose at least one, or skip the question."]
    tab.press("yellow", "black", "blue", "black", "It is one of these", "Ask another")
    tab.screen.get_by_role("searchbox").fill("LÖNG")
    assert tab.texts(".row .name") == [LENGTH]
    tab.pick(LENGTH)
    tab.press("Skip")
    assert tab.answers == ["blue or yellow", "skipped"]
    tab.press(f"Change: {COLOUR}")
    assert tab.texts('[aria-pressed="true"]') == ["blue", "yellow"]
    tab.press("blue", "It is one of these", f"Change: {LENGTH}")
    tab.screen.get_by_label("Between").check()
    tab.screen.get_by_label(re.compile("^To")).fill("9")
    tab.measure("11,5")
    assert tab.answers == ["yellow", "9 to 11.5 cm"]
    tab.press(f"Remove: {COLOUR}")
    assert tab.answers == ["9 to 11.5 cm"]
    tab.press(f"Remove: {LENGTH}", "brown", "Undo")
    assert tab.leaders == start


def test_undo_takes_back_whatever_was_done_last(key, visit):
    tab = visit(key, "q.colour=brown&q.crest=")
    assert not tab.screen.get_by_role("button", name="Undo").count()
    for presses in (["Remove: crest"], [f"Change: {COLOUR}", "black"], ["Start again"], ["fan"]):
        tab.press(*presses, "Undo")
        assert tab.answers == ["brown", "skipped"]
    tab.pick("jay")
    tab.press("Not this one", "Undo")
    assert tab.answers == ["brown", "skipped"]


def test_back_closes_a_sheet_before_it_undoes_an_answer(key, visit):
    tab = visit(key)

    def back(sheets, answers):
        tab.page.evaluate("history.back()")
        expect(tab.page.locator("dialog")).to_have_count(sheets)
        expect(tab.page.locator(".answers .said")).to_have_text(answers)

    tab.press("brown", "Skip", "Candidates")
    tab.pick("jay")
    back(1, ["brown", "skipped"])
    back(0, ["brown", "skipped"])
    tab.press("About", "Close")
    back(0, ["brown"])
    tab.pick("jay")
    tab.press("Not this one")
    back(0, ["brown"])
    back(0, [])


def test_states_that_one_specimen_has_together(made, visit, write, tmp_path):
    path = write("moth,wings,spots\nalpha,red&yellow,yes\nbeta,red,n/a\ngamma,yellow,no\ndelta,white,no\n")
    questions = write("query,inapplicable_if\nspots,wings=white|red\n", "questions.csv")
    tab = visit(made(path, "--questions", questions))
    tab.turn_to("wings")
    tab.screen.get_by_label("Choose several").check()
    assert tab.screen.get_by_role("button", name="red and yellow").is_disabled()
    tab.click(tab.screen.get_by_label("Choose several"))
    tab.press("red and yellow")
    tab.turn_to("spots")
    tab.press("yes")
    search = gbs.Search(gbs.read_table(path, questions=questions))
    search.tell("wings", "red&yellow")
    search.tell("spots", "yes")
    assert tab.leaders["alpha"] == pytest.approx(search.posterior["alpha"], abs=1e-9)
    assert gbs.load(tab.export(tmp_path / "search.json")).history == search.history
    assert "wings: red or red and yellow" in tab.standing("q.wings=red,red%20and%20yellow")["notice"]


def test_an_export_resumes_on_a_table_that_was_edited_since(made, visit, write, tmp_path):
    tab = visit(made(table := write(BIRDS)), "q.colour=red&q.span=20&not=wren")
    saved = tab.export(tmp_path / "search.json")
    table.write_text(BIRDS.replace(" cm", "0 mm"))
    edit(table, lambda frame: frame.iloc[::-1, ::-1])
    search = loaded(saved)[0]
    assert search.history == (("colour", "red"), ("span", 200)) and search.posterior["wren"] == 0


def test_no_extent_is_claimed_for_open_ranges(made, visit, write):
    for entries, note in {("2..5", "10"): "In this key: 2 to 10.", ("<5", ">10"): ""}.items():
        assert visit(made(write("name,span\na,{}\nb,{}\n".format(*entries)))).texts("#extent") == [note]


def test_a_portrait_has_the_keys_labels_and_nothing_unused_or_ignored(made, visit, tmp_path):
    files = {
        "taxa.csv": "Taxon,Legs,PeakMonth,Site,Draft\nalpha,long,May,the quarry,x\nbeta,short,June,the pond,y\n",
        "characters.csv": "Character,Label,Status,ValueType\nLegs,Its legs,key,text\n"
        "PeakMonth,Most records,display,\nSite,,display,\nDraft,,unused,\n",
    }
    tab = visit(made(written(tmp_path / "key", files), "--ignore", "site"))
    tab.pick("alpha")
    assert tab.texts("dt, dd") == ["Most records", "May", "Its legs", "long"]


def test_measurements_as_people_type_them(key, visit):
    tab = visit(key)
    for typed, said in {
        "": "Type a number in cm",
        "3 mm": "Type a number",
        "1,250": "1250 or 1.250",
        "1e99": "large",
    }.items():
        tab.turn_to(LENGTH)
        tab.measure(typed)
        assert said in tab.texts(".problem")[0] and tab.answers == []
    for typed, said in {
        " 0,125": "0.125",
        "30 – 35cm": "30 to 35",
        "−2..-1": "-2 to -1",
        "１２": "12",
        "3.-.5": "0.5 to 3",
    }.items():
        tab.turn_to(LENGTH)
        tab.measure(typed)
        assert tab.answers == [f"{said} cm"]
        tab.press(f"Remove: {LENGTH}")


def test_the_end_lets_one_go_on_or_refuse_it(key, visit):
    tab = visit(key, JAY)
    tab.press("Keep going")
    assert tab.heading == "crest shape" and "So far: jay" in tab.texts(".so-far")[0]
    tab.press("See the result", "Not that one")
    assert "jay" not in tab.leaders and tab.answers[-1] == "jay"
    tab.press("Bring back: jay")
    assert tab.heading == "It is most likely jay"
    tab.press("Start again")
    assert (tab.heading, tab.answers) == (COLOUR, [])


def test_every_ending_says_why(made, visit, tmp_path):
    def ending(fragment, *options):
        return visit(made(*birds(tmp_path), *options), fragment).texts(".ending")[0]

    twins = ending("q.colour=black&q.crest=no&q.length%20(cm)=45")
    assert "crow or rook" in twins and "No question in this key tells these apart" in twins
    unsure = ending("q.colour=black&q.crest=no&q.length%20(cm)=")
    assert "best guess" in unsure and "short of 95%" in unsure and "you skipped might help" in unsure
    assert "One of the likeliest" in ending("q.colour=&q.crest=&q.crest%20shape=&q.length%20(cm)=&not=rook")
    assert "limit of 1 answer" in ending("q.colour=blue", "--budget", 1)
    stranger = "q.colour=yellow&q.crest=yes&q.crest%20shape=fan&q.length%20(cm)=60"
    assert "None of these" in ending(stranger, "--noise", 0.001)
    assert "Every candidate conflicts" in ending(stranger, "--noise", 0, "--none-of-these", 0)


def test_a_candidate_and_a_comparison(key, visit):
    tab = visit(key, "q.colour=black&q.crest=yes")
    tab.press("Candidates")
    tab.pick("jay")
    assert (
        tab.texts(".verdict") == ["Conflict", "Match"] and "expected: blue or brown" in tab.texts(".said")[0]
    )
    assert tab.screen.get_by_alt_text("Picture of jay").is_visible() and "32 to 35 cm" in tab.texts("dd")
    tab.press("Compare")
    tab.pick("hoopoe")
    groups = [own.locator("th bdi").all_text_contents() for own in tab.screen.locator("details").all()]
    assert groups == [["crest shape", LENGTH], [COLOUR, "black"], ["crest", "yes"]]
    tab.press(f"Answer: {LENGTH}")
    assert tab.heading == LENGTH and not tab.page.locator("dialog").count()


def test_a_group_opens_to_its_members(made, visit, tmp_path):
    tab = visit(
        made(*birds(tmp_path)[:3], "--group", "family"), "q.colour=black&q.crest=no&q.length%20(cm)=60"
    )
    assert tab.heading == "It is most likely crows"
    tab.press("See them")
    assert tab.texts(".row .name")[0] == "raven"
    tab.press("Not these")
    assert "crows" not in tab.leaders and tab.answers[3:] == ["crows"]


def test_answers_survive_a_reload_and_travel_as_a_link(key, visit):
    tab = visit(key)
    tab.press("brown", "Skip")
    answers, leaders = tab.answers, tab.leaders
    for again in (tab.page.reload, lambda: (tab.page.goto("about:blank"), tab.page.goto(key.as_uri()))):
        again()
        tab.page.locator("#now").wait_for()
        assert (tab.answers, tab.leaders) == (answers, leaders)
    tab.press("Share")
    link = tab.screen.get_by_label("Link to these answers").input_value()
    assert link == f"{key.as_uri()}#q.colour=brown&q.crest%20shape="
    other = visit(key)
    other.press("Share")
    other.screen.get_by_label("Paste a link").fill(
        link.replace("file://", "content://mail").replace("&", "\n&")
    )
    other.press("Open")
    assert (other.answers, other.leaders) == (answers, leaders)
    other.press("Share")
    other.screen.get_by_label("Paste a link").fill("another.html#q.song=loud")
    other.press("Open")
    assert "None of its answers fit" in other.texts(".problem")[0] and other.answers == answers
    other.page.go_back()  # The first closes the sheet.
    other.page.go_back()
    assert other.answers == []
    tab.page.goto("about:blank")
    tab.page.goto(f"{key.as_uri()}#")
    assert tab.heading == COLOUR and tab.answers == []


def test_links_that_were_sent_keep_their_meaning_or_say_what_is_lost(key, visit):
    tab = visit(key, "q.colour=blue,brown&q.length%20(cm)=20..30.5&q.crest=&not=tit&more=yes")
    assert tab.answers == ["blue or brown", "20 to 30.5 cm", "skipped", "tit"]
    seen = tab.standing("q.colour=green&q.song=loud&q.crest=no&q.crest=yes&not=%E0%A4%A&q.length%20(cm)=NaN")
    assert "colour: green; song: loud; crest: yes; not: " in seen["notice"] and "NaN" in seen["notice"]
    assert tab.answers == ["no"]
    everyone = "&".join(f"not={name}" for name in ("jay", "crow", "raven", "tit", "hoopoe", "rook"))
    assert "not: rook" in tab.standing(everyone)["notice"]


@pytest.mark.parametrize("kind", ["table", "example", "cases"])
def test_ask_takes_up_an_exported_search(made, visit, cli, tmp_path, monkeypatch, write, kind):
    arguments, fragment = {
        "table": (
            [*birds(tmp_path), "--noise", "0.1"],
            "q.colour=blue,brown&q.length%20(cm)=20..30.5&q.crest=&not=tit",
        ),
        "example": (["example"], "q.density%20(g%2Fcm3)=7.5&q.lustre=metallic"),
        "cases": (
            [write(faults().to_csv(index=False)), "--label", "fault"],
            "q.heat=55.5&q.light=red,green&not=fan",
        ),
    }[kind]
    if kind == "table":
        (tmp_path / "more").mkdir()
        arguments[2] = arguments[2].rename(tmp_path / "more" / "questions.csv")
    tab = visit(made(*arguments), fragment)
    saved = tab.export(tmp_path / "search.json")
    assert str(tmp_path) not in saved.read_text() and str(Path(gbs.__file__).parent) not in saved.read_text()
    monkeypatch.chdir(tmp_path)
    status, printed, _ = cli(*shlex.split(tab.texts("code")[0])[1:], "--json")
    report = json.loads(printed)
    assert status == 0 and len(report["answers"]) == fragment.count("q.")
    leader = report["candidates"][0]
    assert tab.leaders[leader["names"][0]] == pytest.approx(leader["probability"], abs=1e-3)
    if kind != "example":
        monkeypatch.chdir(tmp_path.parent)
        assert gbs.load(saved).result.probability == pytest.approx(leader["probability"])


def test_text_stays_text(made, visit, write, tmp_path):
    odd = [
        "</script><script>document.title='x'</script>",
        "<img src=x onerror=alert(1)>",
        "$key ${x} &amp; 100% a,b#c=d",
    ]
    rows = "".join(f'"{name}","{name}"\n' for name in odd)
    tab = visit(made(write(f"name,<!--<script>\n{rows}"), "--title", "</title><b>$style", "--credit", odd[1]))
    assert tab.page.title() == tab.texts("h1")[0] == "</title><b>$style" and tab.heading == "<!--<script>"
    assert sorted(tab.texts(".option")) == sorted(odd) and tab.texts("footer") == [odd[1]]
    tab.press(odd[2])
    tab.page.reload()
    tab.pick(odd[2])
    assert tab.answers == [odd[2]] and not tab.page.locator("img, b").count() and tab.requests == []

    markup = "&lt;script&gt;alert(1)&lt;/script&gt;"
    tab = visit(made(written(tmp_path / "sdd", SDD.replace("Use a ", f"{markup} Use a "))))
    tab.turn_to("awns")
    assert tab.texts(".prose")[0].endswith("Use a lens if <1 mm.") and "</script>" in tab.leaders
    assert tab.page.locator("script").count() == 3


def test_a_remote_picture_is_fetched_only_when_asked_for(key, visit, tmp_path):
    tab, asked = visit(key, "q.colour=brown"), []

    def serve(route):
        asked.append(route.request.headers)
        route.fulfill(path=picture(tmp_path / "remote.png"))

    tab.page.route("https://pictures.invalid/*", serve)
    assert tab.requests == [] and not tab.page.locator("img[src^=http]").count()
    tab.press("Fetch 1 picture from pictures.invalid")
    assert (
        tab.page.get_by_alt_text("Picture of crest shape").evaluate(
            "own => own.decode().then(() => own.naturalWidth)"
        )
        == 300
    )
    assert tab.requests == ["https://pictures.invalid/crests.png"] and not asked[0].get("referer")


def test_by_keyboard_alone(key, visit):
    tab = visit(key, viewport=DESKTOP)

    def reach(words):
        for _ in range(40):
            tab.page.keyboard.press("Tab")
            if focused() == words:
                return tab.page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {words}")

    def focused():
        return tab.page.evaluate("document.activeElement.textContent")

    reach("brown")
    assert tab.answers == ["brown"] and focused() == "crest shape"
    reach("Ask another")
    assert focused() == "Questions"
    tab.page.keyboard.press("Escape")
    assert focused() == "Ask another"


def test_on_paper_it_is_a_record_without_controls(key, visit):
    tab = visit(key, JAY, color_scheme="dark")
    tab.pick("jay")
    tab.page.emulate_media(media="print")
    assert all(own in tab.screen.inner_text() for own in ("Birds", "A made-up museum", "CC0"))
    tab.page.keyboard.press("Escape")
    expect(tab.page.locator("dialog")).to_have_count(0)
    printed = tab.page.locator("body").inner_text()
    assert all(own in printed for own in ("jay", "33 cm", "None of these", "CC0"))
    assert not any(own in printed for own in ("Share", "Remove", "Keep going"))
    assert (
        tab.page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        == "rgb(255, 255, 255)"
    )


def test_a_damaged_page_says_so(key, browser):
    key.write_text(key.read_text("utf-8").replace('"text/plain">e', '"text/plain">AAAAe'), "utf-8")
    with browser.new_page() as page:
        page.goto(key.as_uri())
        assert "may be damaged" in page.get_by_role("alert").text_content()


@pytest.mark.skipif(
    not AXE.exists(), reason="axe-core is not installed; run `npm ci` in tests/identification/page"
)
@pytest.mark.parametrize(("viewport", "scheme"), [(PHONE, "light"), (DESKTOP, "dark")])
def test_axe_finds_nothing_on_any_screen(key, visit, viewport, scheme):
    tab = visit(key, "q.song=loud", viewport=viewport, color_scheme=scheme)
    steps = [
        lambda: None,
        lambda: (tab.screen.get_by_label("Choose several").check(), tab.press("blue", "black")),
        lambda: (tab.press("It is one of these"), tab.turn_to(LENGTH), tab.measure("long")),
        lambda: (tab.measure("33"), tab.turn_to("crest shape")),
        lambda: (tab.press("pointed"), tab.turn_to("crest"), tab.press("no")),
        lambda: tab.press("Questions"),
        lambda: tab.press("Close", "Share"),
        lambda: tab.press("Close", "About"),
        lambda: tab.press("Close", "Candidates"),
        lambda: tab.pick("jay"),
        lambda: tab.press("Picture of jay"),
        lambda: (tab.press("Close", "Compare"), tab.pick("raven")),
        lambda: (tab.standing(f"{JAY}&more=yes"), tab.press("Close")),
        lambda: (tab.follow("q.crest=no"), tab.turn_to(LENGTH), tab.measure("700")),
        lambda: (tab.press("Questions"), tab.click(tab.screen.locator("summary"))),
        lambda: tab.pick("crest shape"),
        lambda: (tab.follow("q.colour=black&q.crest=no&q.length%20(cm)=45"), tab.press("See them")),
    ]
    for step in steps:
        step()
        assert tab.violations() == []
    tab.press("Close")
    tab.page.locator("h1").evaluate("own => own.style.color = '#8884'")
    assert [name for name, _ in tab.violations()] == ["color-contrast"]
