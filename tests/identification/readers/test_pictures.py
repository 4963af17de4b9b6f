"""Which cells are pictures, and how the texts that are only shown are worded."""

import io
import shutil
from pathlib import Path

import openpyxl
import pytest
from openpyxl.drawing.image import Image

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.keys.key import pictures_in
from tests.identification.page.samples import picture
from tests.identification.readers.key_files import IDENTIKIT, written

#: An earlier release saved these searches. Never regenerate them.
SAVED = Path(__file__).parents[2] / "saved" / "shown_differently"


def asked(problem):
    questions = problem.likelihood.questions
    return [name for name, own in zip(problem.queries, questions, strict=True) if own.ask]


def profiles(problem):
    return problem.likelihood.profiles


def pictures(problem):
    return [[own.source for own in profile.help.pictures] for profile in profiles(problem)]


@pytest.mark.parametrize("heading", ["image file", "Abbildung", "photo"])
@pytest.mark.parametrize(
    "cells",
    [
        ["a moth.jpg", "b.webp", "IMG_1.HEIC", "d.gif"],
        ["same.png"] * 4,
        ["a.png", "b.png", "c.png", "to be taken"],
        ["https://pictures.invalid/a.jpg?w=3", "b.tif", "c.NEF", "d.png"],
    ],
)
def test_picture_files_are_no_answers_under_any_heading(write, heading, cells):
    rows = "".join(f"r{row},{cell},{'xy'[row % 2]}z\n" for row, cell in enumerate(cells))
    path = write(f"name,{heading},shape\n{rows}")
    worded = write(f"query,wording\n{heading},What does it look like?\n", "questions.csv")
    for problem in (gbs.read_table(path), gbs.read_table(path, questions=worded)):
        assert asked(problem) == ["shape"] and pictures(problem) == [[cell] for cell in cells]
        assert any(f"'{heading}' (pictures)" in note for note in problem.notes)
    assert asked(gbs.read_table(path, keep=heading)) == [heading, "shape"]


def test_one_file_name_among_states_makes_no_column_of_pictures(write):
    problem = gbs.read_table(write("name,opens\na,logo.png\nb,nothing\nc,a dialog\nd,nothing\n"))
    assert asked(problem) == ["opens"]


def test_a_table_of_pictures_alone_is_refused(write):
    with pytest.raises(ValueError, match="nothing to ask about but pictures"):
        gbs.read_table(write("name,photo\na,a.png\nb,b.png\n"))


@pytest.mark.parametrize(
    ("cell", "sources"),
    [
        ("a.png|b", ["a.png", "b"]),
        ("a.png, b.xyz", ["a.png", "b.xyz"]),
        ("a.png;b.jpg\nc.gif", ["a.png", "b.jpg", "c.gif"]),
        ("jay, flying.png|?|none", ["jay, flying.png"]),
        ("https://pictures.invalid/a.jpg;size=3", ["https://pictures.invalid/a.jpg;size=3"]),
    ],
)
def test_a_cell_may_list_several(cell, sources):
    assert [own.source for own in pictures_in(cell)] == sources


def test_pictures_inside_a_workbook_get_a_note(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    for row in (["name", "wings"], ["a", "yes"], ["b", "no"]):
        book.active.append(row)
    book.save(path)
    assert not any("picture" in note for note in gbs.read_table(path).notes)
    book.active.add_image(Image(io.BytesIO(picture(tmp_path / "a.png").read_bytes())), "C2")
    book.save(path)
    assert any("1 picture inside table.xlsx" in note for note in gbs.read_table(path).notes)


def test_identikit_orders_pictures_by_their_priority(tmp_path):
    priorities = {"last": "", "third": "10", "first": "1.5", "second": "2"}
    rows = "".join(f"{name}.png,image-local,{own},Opilio alpha\n" for name, own in priorities.items())
    key = written(tmp_path, IDENTIKIT | {"media.csv": f"URI,Type,Priority,Taxon\n{rows}"})
    assert pictures(gbs.read_table(key))[0] == ["first.png", "second.png", "third.png", "last.png"]


def test_identikit_shows_its_notation_in_words(tmp_path):
    files = {
        "taxa.csv": "Taxon,Legs,Months,Span,Author\n"
        "alpha,long (m)| short (f),[may-dec],[5.5-8.5],[Hill]\nbeta,short,may | novalue,3,Smith-Jones\n",
        "characters.csv": "Character,Status,ValueType\nLegs,key,text\nMonths,display,ordinalCircular\n"
        "Span,display,numeric\nAuthor,display,\n",
        "values.csv": "Character,CharacterState,CharacterStateTranslation\nMonths,may,May\nMonths,dec,December\n",
    }
    alpha, beta = profiles(gbs.read_table(written(tmp_path, files)))
    assert list(alpha.texts.values()) == ["May to December", "5.5 to 8.5", "[Hill]"]
    assert list(beta.texts.values()) == ["May or not manifest", "3", "Smith-Jones"]
    assert alpha.comments == {"Legs": "long (male) or short (female)"}


def test_a_search_saved_while_pictures_were_a_question_opens(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED, tmp_path / "copy"))
    history = [("image file", "alpha.webp"), ("span", 12)]
    assert asked(gbs.read_table("moths.csv")) == ["span"]
    assert list(gbs.load("moths.json", problem=gbs.read_table("moths.csv")).history) == history
    status, _, notes = cli("ask", "moths.csv", "--state", "moths.json")
    assert status == 0 and "is now read better" in notes
    assert list(gbs.load("moths.json").history) == history  # As the command saved it again.


def test_a_search_saved_with_groups_in_identikits_notation_opens():
    assert list(gbs.load(SAVED / "seasons.json").history) == [("Legs", "long")]
