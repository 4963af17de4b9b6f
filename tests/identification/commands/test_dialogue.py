"""``bayes-gbs ask`` as someone who has never programmed uses it, and what ``check`` and ``tree`` tell an author."""

import io
import json
import os
import select
import subprocess
import sys

import pytest

import bayes_gbs as gbs
from tests.identification.commands.test_cli import as_json

BIRDS = """bird,size,colour,wing length (cm),sings,notes
Blue tit,small,blue|yellow,6-7,yes,likes feeders
Great tit,small,yellow,7-8,yes,
Carrion crow,large,black,30-34,no,very clever
Blackbird,medium,black|brown,12-13,yes,
"""
RUN = [sys.executable, "-m", "bayes_gbs"]


@pytest.fixture
def talk(cli, write, tmp_path):
    """Type lines; returns what the dialogue said, and the search as it was saved."""

    def talk(*lines, table=BIRDS, options=()):
        state = tmp_path / "state.json"
        status, _, err = cli("ask", write(table), "--state", state, *options, stdin="\n".join(lines) + "\n")
        assert status == 0, err
        return err, gbs.load(state)

    return talk


def test_options_are_in_their_natural_order_with_what_they_leave(talk):
    said, _ = talk("ask size", "colour=black", "ask size", "candidates")
    assert "  1) small (2 left)\n  2) medium (1 left)\n  3) large (1 left)\n" in said
    assert "  1) small (0 left)\n  2) medium (1 left)\n  3) large (1 left)\n" in said
    assert "2 candidates of 4 left:" in said


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("Oct,n/a,Jan,Mar", "Jan,Mar,Oct,n/a"),
        ("10 or more,many,none,2-9,1", "none,1,2-9,10 or more,many"),
        ("stage 10,stage 2", "stage 2,stage 10"),
        ("tan,red,ash", "tan,red,ash"),
    ],
)
def test_natural_orders(cli, write, states, expected):
    table = write("n,q\n" + "".join(f"r{i},{state}\n" for i, state in enumerate(states.split(","))))
    assert as_json(cli, "ask", table)["options"] == expected.split(",")


def test_choosing_among_the_best_questions_and_going_back(talk):
    said, search = talk("questions", "ask 2", "back", "ask sin", "no", "col=1", "back", "help")
    listed = said.split("ask 2\n")[1].splitlines()
    assert f"Question 1: {listed[1].split(') ', 1)[1]}" in said and "notes" not in "".join(listed[:5])
    assert search.history == (("sings", "no"),) and "describe NAME" in said


def test_short_forms_and_slips(talk):
    said, search = talk(
        "wing=70 mm", "col=probably yel", "col=bl", "colour=yelow", "why grate tit", "candidats"
    )
    assert search.history == (("wing length (cm)", 7.0), ("colour", "probably yellow"))
    for hint in ("could be 'blue', 'black'", "mean 'yellow'?", "mean 'Great tit'?", "mean 'candidates'?"):
        assert hint in said


def test_a_short_form_never_means_its_opposite(talk):
    said, search = talk("hairy", "awn", "no", table="n,leaf\np,not hairy\nq,awnless\nr,nodding\n")
    assert not search.history and said.count("is not one of its answers") == 3


@pytest.mark.parametrize(
    ("states", "line", "answer"),
    [
        ("absent,present,odd", "probably 1", "probably absent"),
        ("absent,present,odd", "1?", "probably absent"),
        ("absent,present,odd", "not 1", "present|odd"),
        ("red,tan,ash", "1 and 3", "red&ash"),
        ("red,tan,ash", "re?", "probably red"),
        ("red,tan,ash", "I don't know", None),
        ("two,none,one", "2", "two"),
        ("not keeled,keeled,winged", "not", "not keeled"),
        ("with a flap,without a flap,torn", "without a", "without a flap"),
        ("all black,pale,striped", "all", "all black"),
    ],
)
def test_numbers_and_first_words_mean_their_options(talk, states, line, answer):
    table = "n,q\n" + "".join(f"a{i},{state}\n" for i, state in enumerate(states.split(",")))
    assert talk(line, table=table)[1].history == (("q", answer),)


def test_answers_that_contradict_a_dependency_are_pointed_out(talk, write):
    questions = write("query,inapplicable_if\ncolour,sings=no\n", "questions.csv")
    said, _ = talk("colour=black", "sings=no", options=["--questions", questions])
    assert "The answer to 'sings' means that 'colour' does not apply" in said


def test_that_one_is_the_one_shown_first(talk):
    said, _ = talk("not that one", "sings=yes", "not that one", "not crow, blackbird", "back 2")
    first = said.split("Leading:\n")[1].splitlines()[0].split("%  ")[1]
    assert "no candidate is leading" in said and f"Ruled out {first}." in said
    assert "Ruled out Carrion crow and Blackbird." in said


def test_a_state_comes_before_a_command(talk):
    table = "n,spot,only child\np,back,yes\nq,list,no\nr,not p,no\n"
    assert talk("ask spot", "back", "only child=no", table=table)[1].history == (
        ("spot", "back"),
        ("only child", "no"),
    )


def test_the_prompt_stays_after_the_result(talk):
    said, search = talk(
        "colour=yellow", "wing=8", "why", "it is not that one", options=["--confidence", "0.8"]
    )
    assert (
        "Result: Great tit" in said and "match  expected: 7 to 8" in said and "Ruled out Great tit." in said
    )
    assert search.posterior["Great tit"] == 0 and search.result.n_queries == 2
    assert talk("undo")[1].result.best == ("Great tit",)
    assert talk("not great")[1].posterior["Great tit"] == 0


def test_describing_comparing_and_setting_apart(talk):
    said, _ = talk("describe crow", "compare blackb with crow", "compare blue, great", "apart blackbird")
    assert "  wing length (cm): 30 to 34\n  sings: no\n  notes: very clever\n" in said
    assert "  size\n      Blackbird     medium\n      Carrion crow  large\n" in said
    assert "No question is sure to tell Blue tit from Great tit." in said
    assert "What sets Blackbird apart:\n  size: medium (unlike 3 others)\n" in said


def test_subsets_and_the_prior_change_in_mid_search(talk):
    _, search = talk(
        "sings=yes", "only tit, crow", "prior blue=3", "without crow", "only questions size, col"
    )
    assert search.belief.problem.prior.tolist() == [0.75, 0.25, 0, 0] and search.ask() == "colour"
    _, search = talk("all", "without questions wing")
    assert search.belief.problem.prior.tolist() == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
    assert search.history == (("sings", "yes"),) and search.belief.open.tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_the_commands_work_for_cases(talk):
    table = "label,hum,heat\n" + "fan,loud,80\nwire,soft,20\nfan,loud,70\nwire,soft,30\n" * 6
    said, search = talk(
        "ask hum",
        "describe fan",
        "compare fan, wire",
        "hum=lo",
        "why",
        "not fan",
        table=table,
        options=["--cases"],
    )
    assert "loud (1 left)" in said and "hum: mostly loud" in said and "expected: mostly loud" in said
    assert search.posterior["fan"] == 0


def test_every_piped_answer_counts(cli, write):
    answers = ["wing=31", "size=large", "sings=yes", "colour=yellow"]
    flags = [f"--answer={answer}" for answer in answers]
    piped = as_json(cli, "ask", write(BIRDS), stdin="\n".join(answers))
    assert piped == as_json(cli, "ask", write(BIRDS), *flags) and piped["n_queries"] == 4
    status, _, err = cli("ask", write(BIRDS), "--json", stdin="wing=31\nsize=large\n" + "yes\n" * 999)
    assert status == 0 and "'yes' answers nothing" in err and "The rest of the input was not read" in err


def test_a_pipe_that_stays_open_does_not_hold_a_finished_search(cli, write, monkeypatch, capsys):
    from bayes_gbs._cli import main
    from bayes_gbs._console import terminal

    monkeypatch.setattr(terminal, "PATIENCE", 0.01)
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w") as pipe:
        print("skip", file=pipe, flush=True)
        monkeypatch.setattr("sys.stdin", stdin)
        answers = "--answer=wing=31", "--answer=size=large", "--answer=sings=no"
        assert main.main(["ask", str(write(BIRDS)), *answers]) == 0 and os.get_blocking(reading)
    assert "after 3 answers; confident" in capsys.readouterr().out


def test_an_open_range_names_no_question_so_its_pipe_need_not_close(write, monkeypatch, capsys):
    from bayes_gbs._cli import main
    from bayes_gbs._console import terminal

    class OpenPipe(io.TextIOWrapper):
        def readline(self):
            assert select.select([reading], [], [], 0)[0] or not os.get_blocking(reading), "it would hang"
            return (self.buffer.read(5) or b"").decode()

    monkeypatch.setattr(terminal, "PATIENCE", 0)
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as pipe, OpenPipe(open(reading, "rb", buffering=0)) as stdin:
        pipe.write(b">=40\n")
        monkeypatch.setattr("sys.stdin", stdin)
        assert main.main(["ask", str(write("bird,wing\nwren,10\ncrow,50\n")), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["best"] == ["crow"]


def test_a_slow_pipe_of_named_answers_is_read_to_its_end(write, tmp_path, monkeypatch, capsys):
    """The last answer comes only once the pipe is empty, and only to a reader that still waits for it."""
    from bayes_gbs._cli import main
    from bayes_gbs._console import terminal

    class SlowPipe(io.TextIOWrapper):
        def readline(self):
            if not select.select([reading], [], [], 0)[0] and os.get_blocking(reading):
                pipe.write(last), pipe.close()
            return self.buffer.readline().decode()

    monkeypatch.setattr(terminal, "PATIENCE", 0)
    command = ["ask", str(write(BIRDS)), "--json", "--state", str(tmp_path / "state.json")]
    for first, late, count in (b"wing=31\nsize=large\n", b"sings=no\n", 3), (b"", b"colour=yellow\n", 4):
        (reading, writing), last = os.pipe(), late
        with open(writing, "wb", buffering=0) as pipe, SlowPipe(open(reading, "rb", buffering=0)) as stdin:
            pipe.write(first)
            monkeypatch.setattr("sys.stdin", stdin)
            assert main.main(command) == 0
        assert json.loads(capsys.readouterr().out)["n_queries"] == count


@pytest.mark.versions
def test_tab_completes_on_a_terminal(write, tmp_path):
    pty = pytest.importorskip("pty", reason="this system has no pseudo-terminals")
    pytest.importorskip("readline", reason="this Python cannot complete a line")
    keyboard, screen = pty.openpty()
    command = [*RUN, "ask", write(BIRDS), "--state", tmp_path / "state.json"]
    with subprocess.Popen(
        command, stdin=screen, stdout=screen, stderr=screen, env=os.environ | {"TERM": "dumb"}
    ) as process:
        os.close(screen)
        shown = b""
        for count, keys in enumerate([b"col\tbr\t\n", b"describe Carr\t\n", b"quit\n"], 1):
            while shown.count(b"\n> ") < count:
                shown += os.read(keyboard, 4096)
            os.write(keyboard, keys)
        assert process.wait(timeout=60) == 0
    os.close(keyboard)
    assert b"describe Carrion crow" in shown and b"Taken as" not in shown
    assert gbs.load(tmp_path / "state.json").history == (("colour", "brown"),)


def test_check_counts_distinct_rows_and_ranks_missing_entries(cli, write):
    table = write("n,a,b\np,?,?\nq,red,1\nr,red,1\ns,tan,1\nt,ash,?\n")
    report = as_json(cli, "check", table)
    assert (
        report["n_distinct"] == 4
        and "5 candidates, in 4 distinct rows, and 2 questions." in cli("check", table)[1]
    )
    assert report["missing"] == [{"hypothesis": "p", "query": "a", "pairs": 2.5, "most": 3}]


def test_the_printed_key_has_units_and_reads_naturally_for_counts(cli, write):
    assert cli("tree", write("n,legs\np,0\nq,2\nr,4\ns,6\n"))[1].splitlines() == [
        "1) legs",
        "     2 or fewer -> go to 2",
        "     3 or more -> go to 3",
        "2) legs (from 1)",
        "     0 -> p",
        "     1 or 2 -> q",
        "3) legs (from 1)",
        "     3 or 4 -> r",
        "     5 or more -> s",
    ]
    assert "5 mm or less -> p\n     over 5 mm -> q" in cli("tree", write("n,awn\np,3-5 mm\nq,10-20 mm\n"))[1]
