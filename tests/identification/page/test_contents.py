"""The pictures and descriptions that go into a page. None of this needs a browser."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.keys.key import Picture
from bayes_gbs._jobs.identification.page import texts
from bayes_gbs._jobs.identification.page.pictures import Album
from tests.identification.page.samples import picture
from tests.identification.page.test_command import embedded, with_pictures


def test_each_picture_that_cannot_be_shown_is_named_and_costs_no_other(cli, write, tmp_path):
    picture(tmp_path / "jay.png")
    write(b"\0\0\0\x18ftypheic", "IMG_1.HEIC")
    lost = [f"lost {number}.jpg" for number in range(5)]
    table = write(f"name,file,wings\na,jay.png|jay flying,yes\nb,IMG_1.HEIC,no\nc,{'|'.join(lost)},no\n")
    status, _, notes = cli("page", table, "--output", tmp_path / "key.html")
    assert status == 0 and len(embedded(tmp_path / "key.html")) == 1
    assert all(f"'{name}'" in notes for name in ["jay flying", "IMG_1.HEIC", *lost])


def test_a_name_is_looked_for_first_beside_the_file_that_has_it(made, write, tmp_path):
    for folder, width in {".": 10, "more": 20, "other": 30}.items():
        picture(tmp_path / folder / "1.png", (width, 10))
    table = write("name,wings,photo\na,yes,1.png\nb,no,\n")
    questions = write("query,picture\nwings,1.png\n", "more/questions.csv")
    page = made(table, "--questions", questions, "--pictures", tmp_path / "other")
    assert [own.width for own in embedded(page)] == [20, 10]  # Those of questions come first.


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("<u2", 0, 255),
        (">u2", 100, 4095),
        ("<u2", 0, 65535),
        ("i4", -9000, 0),
        ("f4", 0, 1),
        ("f4", 300, 9e4),
    ],
)
def test_a_deep_tiff_keeps_its_shades(made, write, tmp_path, dtype, low, high):
    values = np.tile(np.linspace(low, high, 65), (16, 1)).astype(dtype)
    if dtype == "f4":
        values[0, 0] = np.nan
    Image.fromarray(values).save(tmp_path / "scan.tif")
    shades = np.asarray(embedded(made(*with_pictures(write, "scan.tif")))[0].convert("L"))
    assert shades[8, [0, 32, 64]].tolist() == pytest.approx([0, 128, 255], abs=10)


@pytest.mark.parametrize(
    ("heading", "unit", "after"),
    [
        ("cap-diameter (cm)", "", "cm"),
        ("cap_cm", "", "cm"),
        ("cap (cm)", "cm", "cm"),
        ("cap (hands)", "", "(hands)"),
    ],
)
def test_a_description_has_the_unit_of_a_heading_that_a_wording_hides(write, heading, unit, after):
    table = write(f"name,{heading}\na,10..20\nb,2.5|>30\nc,<=4\n")
    questions = write(f"query,wording,unit\n{heading},How wide is it?,{unit}\n", "questions.csv")
    (question,) = texts.questions_of(gbs.Search(gbs.read_table(table, questions=questions)).belief, Album([]))
    said = [question["expected"][own].replace(after, "*") for own in question["expectedOf"]]
    assert (
        said == ["10 to 20 *", "2.5 * or over 30 *", "4 * or less"] and question["measure"]["unit"] == after
    )


def test_a_candidates_texts_have_no_notation(write):
    table = write('name,wings,common name,notes\na,yes,jay|acorn bird,"See a.png, left"\nb,no,crow,?\n')
    found = texts.candidates_of(gbs.Search(gbs.read_table(table)).belief, Album([]))
    assert [dict(own["texts"]) for own in found] == [
        {"common name": "jay or acorn bird", "notes": "See a.png, left"},
        {"common name": "crow"},
    ]


def test_ask_says_when_it_finds_no_search_to_take_up(cli, tmp_path):
    arguments = "ask", "example", "--state", tmp_path / "search.json"
    assert "search.json does not exist, so this starts a new search" in cli(*arguments)[2]
    assert "does not exist" not in cli(*arguments)[2]


def test_a_drawing_keeps_only_what_is_drawn(write, tmp_path):
    (exif := Image.Exif())[315] = "secret"
    Image.new("RGB", (4, 4)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    drawing = f"""<!-- secret --><svg xmlns="http://www.w3.org/2000/svg" xmlns:e="urn:editor" e:file="secret" width="9">
        <metadata><e:who>secret</e:who></metadata><e:view name="secret"/><image href="/secret/1.jpg"/>
        <image href="data:image/jpeg;base64,{base64.b64encode(photo.getvalue()).decode()}"/>
        <use href="#wing"/><text id="wing"><title>secret</title>forewing</text></svg>"""
    write(drawing, "wing.svg")
    (album := Album([tmp_path])).add(Picture("wing.svg"))
    (address,), _ = album.addresses()
    root = ElementTree.fromstring(data := base64.b64decode(address.partition(",")[2]))
    assert (root.tag, root.attrib) == ("{http://www.w3.org/2000/svg}svg", {"width": "9"})
    assert "".join(root.itertext()).strip() == "forewing" and root.find("{*}use").get("href") == "#wing"
    photo = base64.b64decode(root.findall("{*}image")[1].get("href").partition(",")[2])
    assert b"secret" not in data + photo and Image.open(io.BytesIO(photo)).size == (4, 4)
