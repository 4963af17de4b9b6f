import json
import sys
from pathlib import Path

import pytest

from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.results import read_results

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

DATE = "2026-01-02T03-04-05.678901"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*paths, **options):
    return read_results(list(map(Path, paths)), scale=Scale(), **options)


def written(name, *values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values), "utf-8")
    return name


def doc(number, filter_name="none", text="q", **metrics):
    return {
        "doc_id": number,
        "doc": "a\u2028b",
        "doc_hash": text,
        "filter": filter_name,
        "metrics": [*metrics],
        **metrics,
    }


def harness(folder, *lines, task="arc_easy", model=None, arguments=""):
    if model:
        totals = {"results": {}, "configs": {}, "model_name": model, "config": {"model_args": arguments}}
        written(f"{folder}/results_{DATE}.json", totals)
    return written(f"{folder}/samples_{task}_{DATE}.jsonl", *lines)


def sample(number, value, **more):
    return {
        "id": number,
        "epoch": 1,
        "input": f"q{number}",
        "target": "x",
        "scores": {"match": {"value": value}},
    } | more


def inspect_log(*samples, model="m", task="quiz", steps=(), **spec):
    header = {"status": "success", "eval": {"model": model, "task": task, **spec}, "plan": {"steps": steps}}
    return header | {"samples": samples}


def row(test, score, prompt=0, provider="p", **more):
    return {
        "promptIdx": prompt,
        "testIdx": 0,
        "provider": {"id": provider, "label": ""},
        "prompt": {"label": f"v{prompt}"},
        "testCase": {"vars": {"q": test}},
        "score": score,
        "success": score == 1,
        "gradingResult": {"pass": score == 1},
    } | more


def promptfoo(*rows, name="out.json", **config):
    return written(name, {"results": {"results": rows}, "config": config})


def test_the_harness_names_a_system_by_its_results_or_its_folder_or_its_file():
    harness("out/x", doc(0, acc=1.0), model="org/big")
    harness("out/org__small", doc(0, acc=0.0))
    results = read("out")
    assert list(results.runs) == [("org/small", "arc_easy/0", 0), ("org/big", "arc_easy/0", 1)]
    assert not results.notes
    assert list(read(written("mine.jsonl", {"doc_id": 0, "doc": {}, "acc": True})).runs) == [("mine", "0", 1)]


def test_samples_in_one_array_and_ids_with_a_point():
    assert read(written("old.jsonl", [doc(0, acc=1), doc(1.0, acc=0)])).items == ("0", "1")


def test_the_harness_needs_one_metric_and_one_filter():
    path = harness("m", doc(0, "strict", em=0), doc(0, "loose", em=1))
    for metric in (None, "em"):
        with pytest.raises(ValueError, match="several metrics: 'em,strict', 'em,loose'; .* --metric NAME"):
            read(path, metric=metric)
    for metric in ("loose", "em,loose"):
        results = read(path, metric=metric)
        assert (list(results.runs), results.notes) == ([("m", "arc_easy/0", 1)], ())
    with pytest.raises(ValueError, match="no metric 'f1', but 'em,strict'"):
        read(path, metric="f1")


def test_each_task_has_its_own_metric():
    harness("m", doc(0, acc=0, acc_norm=1))
    harness("m", doc(0, em=0, f1=0.5), task="squad")
    with pytest.raises(ValueError, match=r"NAME\|NAME"):
        read("m", metric="acc")
    results = read("m", metric="acc_norm|f1")
    assert list(results.runs) == [("m", "arc_easy/0", 1), ("m", "squad/0", 0.5)]
    assert "different metrics" in results.notes[0]


def test_the_totals_alone_are_refused():
    samples, totals = harness("m", doc(0, acc=1), model="m"), f"m/results_{DATE}.json"
    with pytest.raises(ValueError, match="--log_samples"):
        read(totals)
    assert len(read(totals, samples).runs) == 1


def test_settings_tell_systems_apart_and_credentials_stay_out_of_names():
    harness("a", doc(0, acc=1), model="m", arguments="api_key=one,batch_size=1,dtype=int8")
    harness("b", doc(0, acc=0), model="m", arguments="api_key=two,batch_size=2,dtype=int4")
    harness("c", doc(0, acc=0), model="m", arguments="api_key=six,batch_size=4,dtype=int4")
    assert read("a", "b").systems == ("m (dtype=int8)", "m (dtype=int4)")
    results = read("b", "c")
    assert results.systems == ("m",) and "repeated runs" in results.notes[0]
    assert read("old=b", "new=c").systems == ("old", "new")
    assert read("one=a", "one=b").systems == ("one",)


def test_inspects_values_epochs_and_errors():
    samples = [sample(1, "C"), sample(1, "I", epoch=2), sample("x", "P"), sample(3, "N"), sample(4, "0.25")]
    broken = [sample(5, "I", error={"message": "down"}), sample(6, float("nan")), sample(7, 0, scores=None)]
    results = read(written("a.json", inspect_log(*samples, *broken) | {"status": "cancelled"}))
    assert [run[1:] for run in results.runs] == [("1", 1), ("1", 0), ("x", 0.5), ("3", 0), ("4", 0.25)]
    assert results.items == ("1", "x", "3", "4", "5", "6", "7")
    assert "'cancelled'" in results.notes[0] and "3 runs of 'm' that ended in an error" in results.notes[1]


def test_inspects_dictionaries_are_several_metrics():
    path = written("a.json", inspect_log(sample(1, {"tone": 0.5, "facts": "C"})))
    with pytest.raises(ValueError, match="'match,tone', 'match,facts'"):
        read(path)
    assert list(read(path, metric="facts").runs) == [("m", "1", 1)]


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_inspects_archives(compression, header):
    with zipfile.ZipFile("a.eval", "w", compression) as archive:
        archive.writestr(header, json.dumps(inspect_log()))
        archive.writestr("samples/1_epoch_1.json", json.dumps(sample(1, "I")))
        with pytest.warns(UserWarning, match="Duplicate name"):
            archive.writestr("samples/1_epoch_1.json", json.dumps(sample(1, "C")))
    assert list(read("a.eval").runs) == [("m", "1", 1)]
    Path("a.eval").write_bytes(Path("a.eval").read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut off"):
        read("a.eval")


def test_inspects_items_have_their_task_only_if_there_are_several():
    written("logs/a.json", inspect_log(sample(1, "C")))
    written("logs/b.json", inspect_log(sample(1, "C", input="other"), task="exam", task_args={"hard": True}))
    results = read("logs")
    assert (results.systems, results.items) == (("m",), ("quiz/1", "exam/1"))


def test_one_model_under_two_prompts_is_two_systems():
    for name, prompt in [("a", "Be brief."), ("b", "Think it over, step by step, and then answer.")]:
        steps = [{"solver": "system_message", "params": {"template": prompt}}]
        messages = [{"role": "system", "content": prompt}, {"id": name, "role": "user", "content": "q"}]
        written(f"{name}.json", inspect_log(sample(1, "C", input=messages), steps=steps))
    first, second = read("a.json", "b.json").systems
    assert first == "m (system_message.template=Be brief.)"
    assert second.startswith("m (system_message.template=Think it over")


def test_a_run_that_two_logs_hold_counts_once():
    written(
        "logs/a.json", inspect_log(sample(1, "C", uuid="u"), sample(2, 0, uuid="v", error={"message": "!"}))
    )
    written("logs/b.json", inspect_log(sample(1, "C", uuid="u"), sample(2, "I", uuid="w")))
    results = read("logs", "logs/b.json")
    assert list(results.runs) == [("m", "1", 1), ("m", "2", 0)]
    assert "1 run that an earlier log has too" in results.notes[-1]


def test_shuffled_choices_are_the_same_item():
    written("a.json", inspect_log(sample(1, "C", choices=["x", "y"], target="A")))
    written("b.json", inspect_log(sample(1, "C", choices=["y", "x"], target="B"), model="n"))
    assert read("a.json", "b.json").items == ("1",)


def test_promptfoos_errors_are_no_evidence_but_its_failures_are():
    rows = [
        row("a", 1),
        row("b", 0, error="Expected", failureReason=1),
        row("c", 0, error="429", failureReason=2),
    ]
    rows += [row("d", 0, error="timeout", gradingResult=None), row("a", 0, testIdx=9)]
    rows += [row("e", 0, gradingResult={"componentResults": [{"metadata": {"graderError": True}}]})]
    for path in (promptfoo(*rows), written("out.jsonl", *rows)):
        results = read(path)
        assert list(results.runs) == [("p", "q=a", 1), ("p", "q=b", 0), ("p", "q=a", 0)]
        assert "3 runs of 'p'" in results.notes[0]


def test_promptfoos_systems_are_providers_with_prompts():
    assert read(promptfoo(row("a", 1), row("a", 0, 1), row("a", 1, 2, "r"))).systems == (
        "p (prompt=v0)",
        "p (prompt=v1)",
        "r",
    )
    twice = [row("a", 1), row("a", 0) | {"promptIdx": 1}]
    providers = [{"id": "p", "config": {"temperature": value}} for value in (0, 1)]
    assert read(promptfoo(*twice, providers=providers)).systems == ("p (temperature=0)", "p (temperature=1)")
    assert read(promptfoo(*twice)).systems == ("p (copy=1)", "p (copy=2)")


def test_promptfoos_tests_of_one_description_stay_apart():
    rows = [row("", 1, testCase={"description": "maths", "vars": {"q": text}}) for text in "ab"]
    assert len(read(promptfoo(*rows)).items) == 2


def test_promptfoos_graded_score_is_another_metric_than_its_success():
    path = promptfoo(row("a", 0.5))
    with pytest.raises(ValueError, match="several metrics: 'score', 'success'"):
        read(path)
    assert [read(path, metric=metric).runs[0][2] for metric in ("score", "success")] == [0.5, 0]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (doc(0, acc=1), doc(0, text="other", acc=1), "items do not match: '0' .* a.json and in b.json"),
        (doc(0, acc=1), doc(1, acc=1), "items do not match: .* none in common"),
        (doc(0, acc=1), doc(0, f1=1), "several metrics"),
        (doc(0, acc=1), doc(0, acc=-3), "b.json, item '0', .* off the scale .* --scale LOW HIGH"),
        (doc(0, acc=1), doc(0, acc=10**400), "off the scale"),
        (doc(0, bleu=["a", "b"]), doc(0, bleu=1), "is not a score; .* --metric NAME"),
        (inspect_log(sample(1, 1)), inspect_log(sample(1, 1, input="other")), "items do not match"),
        (inspect_log(sample(1, 1)), inspect_log(), "b.json has no samples"),
        (inspect_log(sample(1, 1)), inspect_log({"input": "q"}), "b.json .* lacks 'id'"),
        (inspect_log(sample(1, 1)), inspect_log(3), "value of the wrong kind"),
        (doc(0, acc=1), [1, 2], "b.json is no log"),
    ],
)
def test_errors_name_the_cause(first, second, message):
    with pytest.raises(ValueError, match=message):
        read(written("a.json", first), written("b.json", second))


def test_a_metric_that_no_log_has_is_refused():
    with pytest.raises(ValueError, match="no log has the metric 'f1'"):
        read(harness("m", doc(0, acc=1)), metric="f1")


def test_a_log_that_was_cut_off_is_refused_at_its_line():
    path = Path(harness("m", doc(0, acc=1), doc(1, acc=1)))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="line 2: it is not valid JSON"):
        read(path)


def test_other_files_in_a_folder_are_noted():
    written("logs/settings.json", {"a": 1})
    with pytest.raises(ValueError, match="is no log"):
        read("logs")
    written("logs/a.json", inspect_log(sample(1, "C")))
    written("logs/.hidden/b.json", inspect_log(sample(1, "C")))
    results = read("logs")
    assert len(results.runs) == 1 and "'settings.json'" in results.notes[0]


def test_real_logs_agree_with_their_own_totals(shared):
    logs = shared / "data/logs"
    paths = sorted(logs.glob("inspect_*.json"))
    means = read(*paths).frame().mean()
    for log in (json.loads(path.read_bytes()) for path in paths):
        accuracy = log["results"]["scores"][0]["metrics"]["accuracy"]["value"]
        assert means[log["eval"]["model"]] == pytest.approx(accuracy)
    totals = json.loads((logs / "promptfoo_results.json").read_bytes())["results"]["stats"]
    scores = [score for *_, score in read(logs / "promptfoo_results.json").runs]
    assert (scores.count(1), scores.count(0)) == (totals["successes"], totals["failures"])
    results = read(logs / "lm_eval_samples.jsonl")
    assert results.systems == (json.loads((logs / "lm_eval_results.json").read_bytes())["model_name"],)
    assert len(results.runs) == (logs / "lm_eval_samples.jsonl").read_bytes().count(b"\n")


def test_a_gate_on_logs_does_not_pass_over_their_errors(cli):
    old = written("old.json", inspect_log(*(sample(n, "CI"[n % 3 == 0]) for n in range(40)), model="old"))
    for error, status in (None, 0), ({"message": "crashed"}, 3):
        runs = (sample(n, "C", error=error if n < 25 else None) for n in range(40))
        new = written("new.json", inspect_log(*runs, model="new"))
        assert cli("evaluate", old, new, "--baseline", "old")[0] == status


def test_a_saved_gate_does_not_pass_a_log_that_crashes_where_an_earlier_one_scored(cli):
    old = written("old.json", inspect_log(*(sample(n, "CI"[n % 3 == 0]) for n in range(40)), model="old"))
    for error, status in (None, 0), ({"message": "crashed"}, 3), (None, 0):
        runs = (sample(n, "C", error=error if n < 25 else None) for n in range(40))
        new = written("new.json", inspect_log(*runs, model="new"))
        assert cli("evaluate", old, new, "--baseline", "old", "--state", "gate.json")[0] == status


def test_a_mended_log_leaves_no_run_without_a_score(cli):
    old = written("old.json", inspect_log(*(sample(n, "C") for n in range(4)), model="old"))
    for error in {"message": "crashed"}, None:
        runs = (sample(n, "C", error=error if n < 2 else None) for n in range(4))
        new = written("new.json", inspect_log(*runs, model="new"))
        notes = cli("evaluate", old, new, "--state", "state.json")[2]
    assert "Resuming" in notes and "no score" not in notes
