"""Writing a page. None of this needs a browser."""

import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from bayes_gbs._jobs.identification.page import document, pictures
from tests.identification.page.samples import birds, picture
from tests.identification.readers.key_files import DELTA, IDENTIKIT, SDD, written

ABOUT_SDD = """<Representation><Label>Sedges</Label><Detail>Of &lt;i&gt;wet&lt;/i&gt; places.</Detail></Representation>
<RevisionData><Creators><Agent ref="a1" role="aut"/></Creators></RevisionData>
<IPRStatements><IPRStatement role="License"><Label>CC BY 4.0</Label></IPRStatement></IPRStatements>
<Agents><Agent id="a1"><Representation><Label>A made-up herbarium</Label></Representation></Agent></Agents>
<TaxonNames>"""
CONFIG = "Key,Type,Value\ntitle,metadata,Harvestmen\nauthors,metadata,A made-up society\nyear,metadata,2020\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def embedded(page):
    found = re.findall(r'"data:image/webp;base64,([^"]+)"', page.read_text("utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(own))) for own in found]


def with_pictures(write, *names):
    rows = "".join(f"q{place},{name}\n" for place, name in enumerate(names))
    columns = "".join(f",q{place}" for place in range(len(names)))
    table = write(f"name{columns}\na{',yes' * len(names)}\nb{',no' * len(names)}\n")
    return table, "--questions", write(f"query,picture\n{rows}", "questions.csv")


def test_the_example_is_one_file_that_names_nothing_outside(cli, tmp_path):
    status, printed, _ = cli("page", "example")
    page = (tmp_path / "minerals.html").read_bytes()
    assert status == 0 and "minerals.html" in printed and "40 candidates, 12 questions" in printed
    assert not re.search(rb"https?://|@import url|url\(|<link [^>]*stylesheet|<script [^>]*src", page)
    assert cli("page", "example")[0] == 0 and (tmp_path / "minerals.html").read_bytes() == page


@pytest.mark.parametrize(
    ("key", "about"),
    [
        (
            SDD.replace("<TaxonNames>", ABOUT_SDD),
            ["Sedges", "Of wet places.", "A made-up herbarium", "CC BY 4.0"],
        ),
        (IDENTIKIT | {"config.csv": CONFIG}, ["Harvestmen", "", "A made-up society · 2020", ""]),
        (DELTA | {"toint": "*HEADING: Sedges of \\i{}Wales\\i0{} #DATE\n"}, ["Sedges of Wales", "", "", ""]),
        (DELTA, ["My key", "", "", ""]),
    ],
    ids=["SDD", "Identikit", "DELTA", "untitled"],
)
def test_title_credit_and_licence_come_from_the_key_or_from_options(cli, tmp_path, key, about):
    def said(*options):
        report = json.loads(cli("page", written(tmp_path / "my_key", key), "--json", *options)[1])
        return [report[name] for name in ("title", "description", "credit", "licence")]

    assert said() == about
    assert said("--title", "Mine", "--license", "CC0", "--credit", "") == ["Mine", about[1], "", "CC0"]


def test_pictures_are_found_as_windows_named_them_reduced_and_turned_upright(made, write, tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "The photographer"
    picture(tmp_path / "images" / "Big Leaf.JPG", (3000, 1500), exif=exif)
    picture(tmp_path / "elsewhere" / "far" / "stem.gif")
    names = r"C:\keys\IMAGES\big leaf.jpg", "Big%20Leaf.JPG", "stem.gif"
    page = made(*with_pictures(write, *names), "--pictures", tmp_path / "elsewhere" / "far")
    assert [(own.size, dict(own.getexif())) for own in embedded(page)] == [
        ((600, 1200), {}),
        ((300, 200), {}),
    ]
    assert embedded(made(*with_pictures(write, *names), "--no-pictures")) == []


def test_a_missing_picture_is_not_taken_for_another_of_its_name(cli, write, tmp_path):
    picture(tmp_path / "1.png")
    picture(tmp_path / "far" / "photos" / "jay" / "1.png", (40, 30))
    arguments = with_pictures(write, "owl/1.png", "key/photos/jay/1.png")
    assert "'owl/1.png'" in cli("page", *arguments, "--pictures", "far/photos")[2]
    assert [own.size for own in embedded(tmp_path / "table.html")] == [(40, 30)]


def test_a_column_of_pictures_is_no_question_though_rows_share_one(cli, write, tmp_path):
    picture(tmp_path / "none.png")
    rows = "".join(f"r{row},{'ab'[row % 2]}x,none.png\n" for row in range(7))
    table = write(f"name,shape,picture\n{rows}last,cx,https://pictures.invalid/a.jpg?w=300\n")
    report = json.loads(cli("page", table, "--json")[1])
    assert (report["questions"], report["pictures"]) == (1, 1)


def test_nothing_outside_the_keys_folder_goes_into_the_page(cli, write, tmp_path, tmp_path_factory):
    private = picture(tmp_path_factory.mktemp("private") / "secret.png")
    (tmp_path / "link.png").symlink_to(private)
    write("no picture", "broken.png")
    names = [
        private,
        private.as_uri(),
        f"../{private.parent.name}/secret.png",
        "link.png",
        "ftp://a.invalid/b.png",
    ]
    status, printed, notes = cli(
        "page", *with_pictures(write, *names, "javascript:alert(1)", "broken.png"), "--json"
    )
    assert status == 0 and json.loads(printed)["pictures"] == 0
    assert "Left out 6 pictures" in notes and "broken.png" in notes


def test_pictures_shrink_to_their_limit_and_past_it_are_refused(cli, write, tmp_path, monkeypatch):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(700, 700, 3), dtype="u1")).save("noise.bmp")
    monkeypatch.setattr(pictures, "MAX_BYTES", 10**5)
    assert "reduced to 320 pixels" in cli("page", *with_pictures(write, "noise.bmp"))[2]
    assert embedded(tmp_path / "table.html")[0].size == (320, 320)
    monkeypatch.setattr(pictures, "MAX_BYTES", 10**3)
    status, _, error = cli("page", *with_pictures(write, "noise.bmp"))
    assert status and "--no-pictures" in error


def test_past_its_size_it_says_what_to_leave_out(cli, write, tmp_path, monkeypatch):
    rows = "".join(f"r{row},{'abc'[row % 3]}\n" for row in range(document.MAX_CANDIDATES + 1))
    status, _, error = cli("page", write(f"name,q\n{rows}"))
    assert status and "at most 10,000 candidates" in error and "leave some out" in error
    for limit in ("MAX_CHANCES", "MAX_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(document, limit, 100)
            status, _, error = cli("page", *birds(tmp_path))
        assert status and "--ignore. The largest are 'length (cm)'" in error
    assert not list(tmp_path.glob("*.html"))


def test_it_writes_over_nothing_but_a_page_unasked(cli, write, tmp_path):
    arguments, mine = birds(tmp_path), write("my own page", "birds.html")
    assert "is no page of a key" in cli("page", *arguments)[2] and mine.read_text() == "my own page"
    for name in ("birds.csv", "questions.csv", "jay.png"):
        before = (tmp_path / name).read_bytes()
        assert "is no page of a key" in cli("page", *arguments, "--output", name)[2]
        assert (tmp_path / name).read_bytes() == before
    assert cli("page", *arguments, "--output", "no/folder/key.html")[0]
    assert cli("page", *arguments, "--output", mine)[0] == 0 and mine.read_text("utf-8").startswith(
        "<!doctype"
    )
