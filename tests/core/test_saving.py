"""Saved searches: resuming, refusing, and losing nothing."""

import copy
import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayes_gbs as gbs
from bayes_gbs import families, oracles
from bayes_gbs._support.disk import claim
from tests.finite.test_search import told
from tests.helpers import ZOO

FRAME = pd.DataFrame(np.eye(4), index=["a", 2, ("c", 1), 0.5], columns=list("wxyz"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.json"


@pytest.mark.parametrize(
    "problem",
    [
        gbs.Problem(FRAME, noise=(0.1, 0.2), prior=[1, 2, 3, 4]),
        families.thresholds(50, noise=dist.Beta(2, 8)),
        families.intervals([(0, 0.7), (0.1, 1), (0.2, 0.7)], noise=0.3),
        gbs.read_table(gbs.examples.MINERALS, noise=0.3, prior=np.arange(40)),
    ],
)
@pytest.mark.parametrize("policy", [None, "random", gbs.policies.ModifiedSGBS(0.1)])
def test_a_loaded_search_goes_on_like_the_original(path, problem, policy):
    search, oracle = (
        gbs.Search(problem, policy=policy, confidence=0.999, budget=6),
        oracles.noisy(problem, problem.hypotheses[1]),
    )
    while (query := search.ask()) is not None:
        search.save(path)
        loaded = gbs.load(path)
        assert (loaded.ask(), loaded.history, loaded.result.best) == (
            query,
            search.history,
            search.result.best,
        )
        np.testing.assert_allclose(loaded.posterior, search.posterior, rtol=1e-12)
        search.tell(query, None if len(search.history) == 2 else oracle(query))
    assert np.array_equal(loaded.problem.points, problem.points) and type(loaded.problem.noise) is type(
        problem.noise
    )


def test_undo_works_after_loading(path, write):
    told(gbs.read_table(write(ZOO)), [("flies", "yes"), ("flies", "no")]).save(path)
    (loaded := gbs.load(path)).undo()
    assert loaded.history == (("flies", "yes"),)


def test_what_json_cannot_hold_is_supplied(path):
    from tests.experiments.test_user_model import coin

    def policy(state, rng):
        return 1

    problem = gbs.from_numpyro(coin, [1, 2], grid={"bias": [0.2, 0.7]})
    told(problem, [(1, 2)], policy=policy).save(path)
    with pytest.raises(ValueError, match="problem="):
        gbs.load(path)
    with pytest.raises(ValueError, match="policy="):
        gbs.load(path, problem=problem)
    with pytest.raises(ValueError, match="differs in: designs, likelihood, grid"):
        gbs.load(path, problem=gbs.from_numpyro(coin, [1, 3], grid={"bias": [0.2, 0.8]}), policy=policy)
    assert gbs.load(path, problem=problem, policy=policy).ask() == 2


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("9..12", "9..13", "other entries"),
        ("brown", "grey", "other entries"),
        ("swan", "goose", "1 new candidate"),
        ("flies", "swims", "1 new question"),
    ],
)
def test_a_changed_table_is_noticed(path, write, old, new, part):
    told(gbs.read_table(write(ZOO)), [("flies", "yes")]).save(path)
    write(ZOO.replace(old, new))
    with pytest.warns(UserWarning, match=f"table.csv has {part}"):
        search = gbs.load(path)
    assert search.history + search.unplaced == (("flies", "yes"),)


def test_a_table_may_be_saved_again_or_moved_with_its_search(path, write, tmp_path):
    told(gbs.read_table(write(ZOO)), [("flies", "yes")]).save(path)
    table = write(ZOO.replace(",", ";").replace("\n", "\r\n").encode("utf-16"))
    (folder := tmp_path / "elsewhere").mkdir()
    path = path.rename(folder / path.name)
    table = table.rename(folder / table.name)
    assert gbs.load(path).history == (("flies", "yes"),)
    table.unlink()
    with pytest.raises(ValueError, match="is gone"):
        gbs.load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[" * 100_000, "truncated"),
        (lambda text: text.replace("0.0", "NaN"), "damaged"),
        (lambda text: "[1]", "not a search saved"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3, newer.*upgrade"),
        (lambda text: text.replace('"search"', '"quest"'), "unknown kind"),
        (lambda text: text.replace('"query": 1', '"query": 9'), "9 is not a query"),
        (lambda text: text.replace('"query": 1', '"query": {"#": -1}'), "saved place"),
        (lambda text: text.replace('"query": 1', '"question": 1'), "damaged"),
        (lambda text: text.replace('"answer": 1', '"answer": 7'), "not an answer"),
    ],
)
def test_damaged_files_are_refused_with_the_cause(path, damage, message):
    told(families.thresholds(3), [(1, 1)]).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        gbs.load(path)


def test_a_full_disk_leaves_the_last_save(path, monkeypatch):
    (search := told(families.thresholds(9, noise=0.1), [(1, 1)])).save(path)
    search.tell(2, 1)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left.*unchanged"):
        patch.setattr(os, "fsync", full)
        search.save(path)
    assert gbs.load(path).history == ((1, 1),) and list(path.parent.iterdir()) == [path]
    search.save(path)
    assert gbs.load(path).history == ((1, 1), (2, 1))


def test_one_search_cannot_overwrite_the_answers_of_another(path):
    gbs.Search(families.thresholds(9, noise=0.1)).save(path)
    one, other = gbs.load(path), gbs.load(path)
    one.tell(1, 1), one.save(path), other.tell(2, 1)
    with pytest.raises(ValueError, match="changed by another search"):
        other.save(path)
    assert gbs.load(path).history == ((1, 1),)


def test_a_file_with_damaged_changes_is_not_saved_over(path):
    (search := told(families.thresholds(3), [(1, 1)])).save(path)
    path.write_text(path.read_text().replace('"settings": {', '"settings": {"changes": 5, '))
    with pytest.raises(ValueError, match="changed by another search"):
        search.save(path)


def test_a_second_process_is_turned_away(path):
    with claim(path):
        second = subprocess.run(
            [sys.executable, "-m", "bayes_gbs", "ask", "example", "--state", path],
            input="",
            capture_output=True,
            text=True,
        )
    assert second.returncode == 2 and "in use by another process" in second.stderr and not path.exists()


def test_the_file_is_strict_versioned_json(path):
    told(families.thresholds(3), [(1, True), (2, None)]).save(path)
    content = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert [content[field] for field in ("format", "version", "kind", "history")] == [
        "bayes-gbs",
        2,
        "search",
        [{"query": 1, "answer": 1}, {"query": 2, "answer": None}],
    ]


def test_a_fresh_search_does_not_overwrite_saved_answers(path):
    problem, answers = families.thresholds(9, noise=0.1), [(1, 1), (2, -1)]
    told(problem, answers).save(path)
    for other in (told(problem, []), told(problem, [(3, 1)]), told(families.thresholds(8), answers)):
        with pytest.raises(ValueError, match="answers of another search.*overwrite=True"):
            other.save(path)
    assert gbs.load(path).history == tuple(answers)
    told(problem, [*answers, (3, 1)], seed=1).save(path)  # Nothing is lost.
    told(problem, []).save(path, overwrite=True)
    told(problem, [(4, 1)]).save(path)
    assert gbs.load(path).history == ((4, 1),)


def test_a_copy_does_not_overwrite_what_the_original_saved_since(path):
    (search := told(families.thresholds(9, noise=0.1), [(1, 1)])).save(path)
    other = copy.copy(search)
    search.tell(2, 1), search.save(path), other.tell(3, 1)
    with pytest.raises(ValueError, match="changed by another search"):
        other.save(path)


def test_many_threads_telling_and_saving_lose_nothing(path):
    search = gbs.Search(families.thresholds(2000, noise=0.4), confidence=None)
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(
                lambda query: (search.tell(query, 1), query % 20 or search.save(path)), range(400, -1, -1)
            )
        )
    search.save(path)
    assert sorted(gbs.load(path).history) == [(query, 1) for query in range(401)]
    np.testing.assert_allclose(search.posterior, gbs.load(path).posterior)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no flock, and cannot open a folder")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_save_needs_neither_locks_nor_modes(path, monkeypatch, code):
    def unsupported(*arguments, **options):
        raise OSError(code, os.strerror(code))

    for function in ("fcntl.flock", "os.chmod", "os.fchmod"):
        monkeypatch.setattr(function, unsupported)
    (search := told(families.thresholds(9), [(1, 1)])).save(path)
    search.tell(5, 1), search.save(path)
    assert gbs.load(path).history == search.history and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot open a folder")
def test_a_save_syncs_its_folder_and_sweeps_the_drafts_of_killed_ones(path, monkeypatch):
    synced, sync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())) or sync(fd)
    )
    (kept := path.with_name(".state.json.notes.tmp")).touch()
    path.with_name(".state.json.123.tmp").touch(), path.with_name(".state.json.lock").touch()
    told(families.thresholds(9), []).save(path)
    assert synced == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]
    assert set(path.parent.iterdir()) == {path, kept}
