"""The commands ask, check, tree and simulate."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

import bayes_gbs as gbs
from tests.helpers import ZOO
from tests.identification.cases.tables import echoing

YES_NO = "n,a,b,same,twin\np,1,1,1,1\nq,1,0,1,1\nr,0,0,1,0\ns,0,0,1,0\n"


def as_json(cli, *arguments, stdin=""):
    status, out, err = cli(*arguments, "--json", stdin=stdin)
    assert status == 0, err
    return json.loads(out, parse_constant=pytest.fail)


def test_a_script_drives_a_search_to_its_end(cli, tmp_path):
    quartz = dict(
        zip(
            gbs.read_table(gbs.examples.MINERALS).queries,
            ["7", "2.65", "glassy", "white", "pink", "none", "y", "n", "n", "n", "n", "n"],
            strict=True,
        )
    )
    command = "ask", "example", "--state", tmp_path / "state.json"
    reply = as_json(cli, *command)
    while reply["query"] is not None:
        reply = as_json(cli, *command, "--answer", quartz[reply["query"]])
    assert (reply["best"], reply["reason"]) == (["quartz"], "confident") and reply["probability"] >= 0.95
    assert as_json(cli, *command, "--undo")["n_queries"] == reply["n_queries"] - 1
    assert as_json(cli, *command, stdin="?\n")["answers"][-1][1] is None


def test_a_person_answers_skips_undoes_changes_and_quits(cli, write, tmp_path):
    command = "ask", write(ZOO), "--state", tmp_path / "state.json", "--confidence", "0.9999"
    status, out, err = cli(
        *command, stdin="flies=perhaps\nflies=yes\nskip\nundo\nflies = n\nwhy cat\nquit\ncolour=white\n"
    )
    assert status == 0 and "running" in out and "Question" not in out
    assert "'perhaps' is not one of its answers" in err and "Leading:" in err and "flies  no  match" in err
    assert gbs.load(tmp_path / "state.json").history == (("flies", "no"),)
    assert "Resuming" in cli(*command, stdin="colour=1,2\n")[2]
    assert as_json(cli, *command, "--explain", "swan")["explanation"][1] == {
        "query": "colour",
        "answer": "black|white",
        "verdict": "match",
    }


def test_states_that_look_like_commands(cli, write):
    table = write("n,a=b\np,skip\nq,x=y\n")
    for line, best in (("\\skip", "p"), ("x=y", "q"), ("a=b=x=y", "q")):
        assert as_json(cli, "ask", table, "--answer", line)["best"] == [best]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_search_resumes(cli, tmp_path, how):
    command = "ask", "example", "--state", tmp_path / "state.json"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    start = (
        "import signal, sys; from bayes_gbs._cli.main import main; signal.signal(2, "
        "signal.default_int_handler); sys.exit(main())"
    )
    with subprocess.Popen([sys.executable, "-c", start, *command], text=True, **pipes) as process:
        print("streak=red", file=process.stdin, flush=True)
        assert any("Question 2" in line for line in process.stderr)
        process.send_signal(how)
        assert process.wait() in (130, -9) and "Traceback" not in process.stderr.read()
    assert as_json(cli, *command)["answers"] == [["streak", "red"]]


def test_a_bad_answer_saves_nothing(cli, tmp_path):
    command = "ask", "example", "--state", tmp_path / "state.json"
    as_json(cli, *command, "--answer", "streak=red")
    assert cli(*command, "--answer", "lustre=dull", "--answer", "colour=tartan", "--json")[0] == 2
    assert cli(*command, "--noise", "0.2")[0] == 2
    assert as_json(cli, *command)["answers"] == [["streak", "red"]]


def test_check(cli, write):
    report = as_json(cli, "check", write(YES_NO), "--noise", "0.25", "--true-noise", "0.1")
    assert (report["n_hypotheses"], report["n_queries"], report["certificate"]["n_cells"]) == (4, 4, 3)
    assert (report["indistinguishable"], report["useless"], report["equal_columns"]) == (
        [["r", "s"]],
        ["same"],
        [["a", "twin"]],
    )
    out = cli("check", write(YES_NO))[1]
    assert "r = s" in out and "no guarantee" in out and "Useless columns" in out
    report = as_json(cli, "check", write("n,size,colour\np,1..3,red\nq,2..5,?\nr,9,blue\n"))
    assert [column["kind"] for column in report["columns"]] == ["numeric", "states"]
    assert report["confusable"] == [["p", "q"]] and report["certificate"] is None


@pytest.mark.versions
@pytest.mark.slow
def test_every_command_takes_cases(cli, write):
    path = write(echoing(60, 0).iloc[:, :3].to_csv(index=False))
    assert 0.6 < as_json(cli, "check", path, "--cases", "--folds", "2")["held_out"]["accuracy"] < 0.9
    assert as_json(cli, "ask", path, "--label", "label", "--answer", "q0=1", "--answer", "q1=1")["best"] == [
        "1"
    ]
    assert as_json(cli, "tree", path, "--cases")["worst_depth"] <= 2
    assert as_json(cli, "simulate", path, "--cases", "--trials", "20")["steps"] == 2


def test_tree(cli, write):
    assert (
        cli("tree", write(YES_NO))[1]
        == "1) a\n     yes -> go to 2\n     no -> r or s\n2) b (from 1)\n     yes -> p\n     no -> q\n"
    )
    nasty = write('n,"say ""hi"" \\N &amp;"\n"}; x -> y \\",1\n\x1b[2J,0\n')
    dot = cli("tree", nasty, "--format", "dot")[1]
    assert r'label="say \"hi\" \\N &amp;amp;"' in dot and r'label="}; x -> y \\"' in dot and "\x1b" not in dot
    if shutil.which("dot"):
        svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True).stdout
        assert svg.count('class="node"') == 3 and r"\N &amp;amp;" in svg


def test_simulate_leaves_a_plot_and_its_trials(cli, write, tmp_path):
    picture, saved = tmp_path / "error.png", tmp_path / "run.nc"
    options = "--trials", "300", "--noise", "0.02", "--true-noise", "0.2", "--plot", picture, "--save", saved
    summary = as_json(cli, "simulate", write(ZOO), *options)
    assert (
        summary["error"]
        == gbs.diagnostics.read(saved)["posterior"]["error"].mean(("chain", "draw")).values.tolist()
    )
    assert picture.read_bytes().startswith(b"\x89PNG") and summary["supermartingale"] is False
    assert "raise --noise" in cli("simulate", write(ZOO), *options[:6])[1]


@pytest.mark.versions
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "COMMAND"),
        (["guess"], "invalid choice"),
        (["ask", "missing.csv"], "missing.csv: No such file"),
        (["ask", "."], "Is a directory"),
        (["ask", "example", "--noise", "0.7"], "not 0.7"),
        (["ask", "example", "--noise", "lots"], "--noise"),
        (["ask", "example", "--state", "nowhere/state.json"], "folder does not exist"),
        (["ask", "example", "--answer", "smell=bad"], "'smell' is not a question"),
        (["ask", "example", "--undo"], "no answer to undo"),
        (["ask", "example", "--explain", "cheese"], "not a candidate"),
        (["check", "example", "--cases", "--noise", "0.1"], "does not apply to cases"),
        (["check", "example", "--group", "a\nb"], "no column"),
        (["simulate", "example", "--plot", "error.txt"], "must end in"),
        (["simulate", "example", "--trials", "999999999"], "past the limit"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "") and message in err and err.count("\n") == 1


def test_a_question_imports_no_heavy_library(tmp_path):
    code = "import sys; from bayes_gbs._cli.main import main; main(sys.argv[1:]); print(*sys.modules)"

    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-c", code, *arguments], input="", capture_output=True, text=True, check=True
        )
        return set(done.stdout.splitlines()[-1].split())

    assert "numpy" not in imported("--help")
    heavy = {"jax", "numpyro", "pandas", "scipy", "networkx", "xarray", "matplotlib", "sklearn"}
    assert not heavy & imported(
        "ask", "example", "--state", tmp_path / "state.json", "--answer", "streak=red", "--json"
    )
