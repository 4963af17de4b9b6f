"""Any job's answers as a CSV file."""

import csv
import json
import shutil

import pytest

import bayes_gbs as gbs
from tests.core.test_saved_files import CONTENTS, SAVED, files_of
from tests.identification.test_resuming import ANSWERS, BIRDS, loaded, told
from tests.jobs import begun, every_job


def rows_in(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@every_job
def test_every_job_has_a_row_for_each_answer(name, tmp_path):
    (loop := begun(name)).save(state := tmp_path / "state.json")
    gbs.export_answers(state, tmp_path / "answers.csv")
    header, *rows = rows_in(tmp_path / "answers.csv")
    column = next(header.index(heading) for heading in ("answer", "label", "score") if heading in header)
    assert [row[column].removeprefix("'") for row in rows] == [str(answer) for _, answer in loop.history]
    for row, (query, _) in zip(rows, loop.history, strict=True):
        assert row[0] == str(query) or not isinstance(query, str | int)


@pytest.mark.parametrize("name", CONTENTS)
def test_a_released_file_needs_nothing_beside_it(name, tmp_path, cli):
    status, out, _ = cli("answers", shutil.copy(files_of(name)[0], tmp_path), "--json")
    rows = [row for row in json.loads(out)["answers"] if not row.get("known")]
    answers = [row.get("answer", row.get("label", row.get("score"))) for row in rows]
    assert status == 0 and answers == [answer for _, answer in CONTENTS[name]["history"]]


def test_a_released_search_of_a_table_has_its_names_while_the_table_is_there(cli):
    printed = cli("answers", SAVED / "search_table.json")[1]
    assert printed.split() == ["query,answer", "colour,black|brown", "weight,4.0"]


def test_it_lists_units_and_unplaced_answers_when_the_table_is_gone(write, tmp_path, cli):
    table = write(BIRDS.replace("kind", "=größe"))
    told(gbs.read_table(table), [("colour", "black"), *ANSWERS, ("=größe", None)]).save(
        state := tmp_path / "s.json"
    )
    table.write_text(table.read_text().replace("sings", "calls"))
    loaded(state)[0].save(state)
    table.unlink()
    assert cli("answers", state, "--to", out := tmp_path / "out.csv")[0] == 0
    assert rows_in(out) == [
        ["query", "answer", "unit", "unplaced"],
        ["colour", "red", "", ""],
        ["span", "20.0", "cm", ""],
        ["sings", "yes", "", "'sings' is not a query"],
        ["'=größe", "", "", ""],
    ]
    assert cli("answers", state, "--to", out)[0] == 0
    for other in state, write(BIRDS):
        assert "no earlier list of answers" in cli("answers", state, "--to", other)[2]
