"""What a page tells of answers that may be wrong, of ties, and of its candidates."""

import json
import shlex

import pytest

import bayes_gbs as gbs
from tests.identification.cases.tables import faults
from tests.identification.page.browser import AXE, fragment_of
from tests.identification.page.samples import birds
from tests.identification.readers.key_files import IDENTIKIT, written

pytestmark = pytest.mark.slow
HARDNESS = "How hard is it?"


def test_what_does_not_apply_is_folded_under_its_reason(key, visit):
    tab, reason = visit(key, "q.crest=no"), "since you answered “no” to “crest”"
    tab.press("Candidates")
    tab.pick("jay")
    tab.press("Compare")
    tab.pick("hoopoe")
    assert tab.texts(".inapplicable th bdi") == ["crest shape"] and reason in tab.texts(".inapplicable")[0]
    assert not tab.screen.locator('[aria-label="Answer: crest shape"]').count()
    tab.press("Close", "Close", "Close", "Close", "Questions")
    tab.screen.get_by_role("searchbox").fill("shape")
    assert tab.texts(".row:visible") == [] and tab.texts("summary") == [
        f"1 question does not apply, {reason}"
    ]
    tab.click(tab.screen.locator("summary"))
    tab.pick("crest shape")
    assert reason in tab.texts(".warning")[0]
    tab.press("fan")
    assert any(reason in own for own in tab.texts(".answers .problem"))


@pytest.mark.parametrize("name", ["keys/delta_grasses", "tables/grass_genera.csv"])
def test_an_awnless_grass_has_no_awns_to_describe(made, visit, shared, name):
    path = shared / "data" / name
    options = [] if path.is_dir() else ["--questions", path.with_stem("grass_genera_questions")]
    lemmas = next(own for own in gbs.read_table(path).queries if own.startswith("47."))
    tab = visit(made(path, *options), fragment_of([(lemmas, "awnless")]))
    tab.press("Questions")
    tab.screen.get_by_role("searchbox").fill("awns lemmas")
    assert tab.texts(".row:visible") == [] and len(tab.texts(".inapplicable .row")) == 4


def test_a_conflict_is_marked_among_the_answers_and_named_in_the_result(made, visit, write):
    rows = "".join(f"{name},{','.join([name * 2] * 5)}\n" for name in "xyz")
    tab = visit(
        made(write(f"name,a,b,c,d,e\n{rows}"), "--none-of-these", 0), "q.a=xx&q.b=yy&q.c=xx&q.d=xx&q.e=xx"
    )
    assert tab.heading == "It is most likely x"
    assert tab.texts(".answers li:has(.conflict) :is(.note, .conflict)") == [
        "b",
        "Conflicts with x. Expected: xx",
    ]
    assert tab.texts(".conflicts li p") == ["b", "You said: yy", "Expected: xx"]
    assert "specimen may not be in this key" in tab.texts(".conflicts")[0]
    assert not AXE.exists() or tab.violations() == []
    tab.press("Change: b", "xx")
    assert not tab.texts(".conflict, .conflicts") and "may not be" not in tab.texts(".ending")[0]


@pytest.mark.parametrize("limit", [("--budget", 1), ("--confidence", 0.05)])
def test_none_of_these_is_the_headline_whenever_it_is_likeliest(made, visit, tmp_path, limit):
    tab = visit(made(*birds(tmp_path), "--none-of-these", 0.45, *limit), "q.colour=brown")
    assert 0.05 < max(tab.leaders["jay"], tab.leaders["hoopoe"]) < tab.leaders["None of these"] < 0.95
    assert tab.heading == "None of these" and tab.texts(".eyebrow") == ["Not certain"]
    assert all(own in tab.texts(".ending")[0] for own in ("The nearest is", "may not be in this key"))
    tab.press("Keep going")
    assert "So far: none of these" in tab.texts(".so-far")[0]
    assert tab.texts("#status")[0].startswith("Leading: None of these")


def test_a_number_far_from_all_the_keys_draws_a_remark(made, visit):
    tab = visit(made("example"))
    for typed, is_far in {"70": True, "11": False, "<70": False, ">70": True}.items():
        tab.turn_to(HARDNESS)
        tab.click(tab.screen.get_by_role("radio", name="Exactly"))
        tab.measure(typed)
        for place in (".far", ".answers"):
            assert ("far outside the values in this key (1 to 10 Mohs)" in str(tab.texts(place))) == is_far
    tab.press("Change it")
    assert tab.heading == HARDNESS


def test_a_limit_needs_no_sign_and_can_be_typed(made, visit):
    tab = visit(made("example"))
    for way in ("Less than", "More than"):
        tab.turn_to(HARDNESS)
        tab.click(tab.screen.get_by_role("radio", name=way))
        tab.measure("2-3")
        assert "one number" in tab.texts("#problem")[0]
        tab.measure("6,5")
        tab.reload()
        assert tab.answers == [f"{way.lower()} 6.5 Mohs"]
    tab.press(f"Change: {HARDNESS}")
    assert tab.screen.get_by_role("radio", name="More than").is_checked()
    assert tab.screen.get_by_role("textbox").input_value() == "6.5"
    tab.click(tab.screen.get_by_role("radio", name="Exactly"))
    for typed, said in {
        "at most 3 Mohs": "3 Mohs or less",
        "7 Mohs or more": "7 Mohs or more",
        "≥ 2": "2 Mohs or more",
        "Under 4": "less than 4 Mohs",
    }.items():
        tab.measure(typed)
        assert tab.answers == [said]
        tab.press(f"Change: {HARDNESS}")


@pytest.mark.parametrize("kind", ["table", "cases"])
def test_ask_takes_up_a_limit_from_the_downloads(made, visit, cli, write, tmp_path, monkeypatch, kind):
    if kind == "table":
        arguments, query, limits = (
            birds(tmp_path),
            "length (cm)",
            [">35", ">=35", "<25", "<=25", ">-2", ">1e-7"],
        )
    else:
        arguments, query, limits = [write(faults().to_csv(index=False)), "--cases"], "heat", [">55.5", "<50"]
    tab = visit(made(*arguments))
    monkeypatch.chdir(tmp_path)
    for limit in limits:
        tab.follow(fragment_of([(query, limit)]))
        saved = tab.export(tmp_path / "Downloads" / "search.json")
        assert "Downloads folder. Move it to the folder that holds" in tab.texts(".sheet-body")[0]
        command = tab.texts("code")[1].replace("~", str(tmp_path))
        report = json.loads(cli(*shlex.split(command)[1:], "--json")[1])
        assert (
            len(report["answers"]) == 1
            and json.loads(saved.read_text())["history"][0]["answer"][0] == limit[0]
        )
        assert len(report["candidates"]) > 1
        for own in report["candidates"]:
            assert tab.leaders[" or ".join(own["names"])] == pytest.approx(own["probability"], abs=1e-3)


def test_rows_that_nothing_tells_apart_are_pooled_everywhere(key, visit):
    tab = visit(key, "q.crest=yes")
    tab.follow("q.crest=no")
    assert next(iter(tab.leaders)) == tab.texts(".strip bdi")[0] == "crow or rook"
    assert tab.leaders["crow or rook"] == pytest.approx(2 * tab.leaders["raven"])
    assert "Leading: crow or rook" in tab.texts("#status")[0]
    tab.press("Candidates")
    tab.pick("crow or rook")
    tab.pick("rook")
    tab.press("Not this one", "Candidates")
    assert tab.texts(".row .name")[0] == "crow" and tab.texts(".row:has(.note) .name") == ["rook"]


def test_a_tie_is_in_the_keys_order_however_it_is_rounded(made, visit, write):
    """Each later row is likelier by less than `rules.tie`, but for the last, which really is."""
    weights = [f"{1 + row * 1e-14:.15f}" for row in range(4)] + ["1.01"]
    rows = "".join(f"r{row},x{'abcde'[row]},yes,{own}\n" for row, own in enumerate(weights))
    tab = visit(made(write(f"name,mark,seen,prior\n{rows}")), "q.seen=yes")
    assert tab.leaders["r3"] > tab.leaders["r0"]
    assert list(tab.leaders)[:5] == ["r4", "r0", "r1", "r2", "r3"] and tab.texts(".strip bdi") == [
        "r4",
        "r0",
        "r1",
    ]


def test_a_comparison_keeps_its_names_in_sight_and_has_the_notes(made, visit, write, tmp_path):
    tab = visit(made(written(tmp_path / "harvestmen", IDENTIKIT)))
    tab.pick("Opilio alpha")
    tab.press("Compare")
    tab.screen.get_by_role("searchbox").fill("sclerosom")
    assert tab.texts(".row .name") == ["Nelima gamma"]
    tab.pick("Nelima gamma")
    assert tab.texts("td .note") == ["clear (male) or hardly visible (female)"]
    assert tab.texts(".notes tbody :is(th, td)") == ["Family", "Phalangiidae", "Sclerosomatidae"]

    header = "".join(f",q{column}" for column in range(30))
    tab = visit(made(write(f"name{header}\nalpha{',yes' * 30}\nbeta{',no' * 30}\n")))
    tab.pick("alpha")
    tab.press("Compare")
    tab.pick("beta")
    tab.screen.evaluate("own => own.scrollTo(0, 900)")
    head, name = (tab.screen.locator(own).first.bounding_box() for own in (".sheet-head", "thead th"))
    assert name["y"] == pytest.approx(head["y"] + head["height"], abs=2)


def test_members_are_found_by_their_common_names_and_ruled_out_as_one(made, visit, write):
    rows = "".join(f"sp{row},Bug {'abcd'[row]}{'abcd'[row]},g{row // 3},x{'abcd'[row]}\n" for row in range(4))
    tab = visit(made(write(f"species,common name,genus,mark\n{rows}"), "--group", "genus"))
    tab.pick("g0")
    tab.screen.get_by_role("searchbox").fill("bug bb")
    assert tab.texts(".row .name") == ["sp1"]
    tab.press("Not these")
    assert tab.answers == ["g0"]
    tab.press("Bring back: g0")
    assert tab.answers == []


def test_several_answers_are_confirmed_without_scrolling(made, visit, write):
    tab = visit(
        made(write("name,shape\n" + "".join(f"r{row},shape {row}\n" for row in range(30))), "--keep", "shape")
    )
    tab.click(tab.screen.get_by_label("Choose several"))
    box = tab.screen.get_by_role("button", name="It is one of these").bounding_box()
    height = tab.page.viewport_size["height"]
    assert tab.screen.locator(".option").last.bounding_box()["y"] > height >= box["y"] + box["height"]
