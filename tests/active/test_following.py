"""A saved learner's labels follow their rows into an edited pool."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import bayes_gbs as gbs
from tests.identification.test_resuming import loaded

FRAME = pd.DataFrame(np.random.default_rng(2**33).normal(size=(40, 3)), columns=["a", "b", "c"])
LABELS = {3: 1, 7: 0, 11: 1, 20: None, 39: 0}
KNOWN = {0: 1, 5: 0}
FORMS = {
    "frame": lambda frame: frame.reset_index(drop=True),
    "ids": lambda frame: frame.rename(index="r{}".format),
    "array": lambda frame: frame.to_numpy(),
    "sparse": lambda frame: csr_array(frame.clip(lower=-1).replace(-1, 0).to_numpy()),
}


def saved(path, pool, labels=LABELS, known=KNOWN):
    learner = gbs.ActiveLearner(pool, seed=0)
    learner.tell_known(known)
    for row, label in labels.items():
        learner.tell(row, label)
    learner.save(path)
    return learner


@settings(max_examples=16)
@given(st.integers(0, 2**32), st.sampled_from(sorted(FORMS)))
def test_after_any_edit_every_label_is_on_its_row(tmp_path_factory, seed, form):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("edits") / "learner.json"
    first = saved(path, FORMS[form](FRAME))
    new = pd.DataFrame(rng.normal(size=(5, 3)), range(100, 105), FRAME.columns)
    frame = pd.concat([FRAME.sample(30, random_state=rng), new]).assign(d=rng.normal(size=35))
    if form in ("frame", "ids"):
        frame = frame[rng.permutation(frame.columns)[: rng.integers(3, 5)]]
    if form == "ids":
        frame += 1
    frame = frame.sample(frac=1, random_state=rng)
    learner, warning = loaded(path, problem=FORMS[form](frame))
    assert "5 new rows, 10 rows fewer, rows in another order" in warning
    for labels, told in (dict(learner.history), LABELS), (learner.known, KNOWN):
        assert {frame.index[row]: label for row, label in labels.items()} == {
            row: label for row, label in told.items() if row in frame.index
        }
    assert len(learner.unplaced) == len(LABELS) - len(learner.history)
    learner.save(path)
    loaded(path)[0].save(path)
    again = loaded(path, problem=FORMS[form](FRAME))[0]
    assert (again.history, again.known, again.unplaced) == (first.history, KNOWN, ())


def test_a_pool_that_went_through_a_file_or_float32_is_the_same(tmp_path):
    first = saved(path := tmp_path / "learner.json", FRAME)
    FRAME.to_csv(tmp_path / "pool.csv", index=False)
    for pool in pd.read_csv(tmp_path / "pool.csv"), FRAME.astype(np.float32):
        assert gbs.load(path, problem=pool).history == first.history


def test_equal_rows_that_a_new_column_tells_apart_get_no_label_by_guess(tmp_path):
    twins = pd.concat([FRAME, FRAME[3:4]], ignore_index=True)
    saved(path := tmp_path / "learner.json", twins, {3: 1, 7: 0}, {})
    wider = twins.assign(d=np.arange(41.0))
    assert loaded(path, problem=wider)[0].history == ((3, 1), (7, 0))
    assert loaded(path, problem=twins[::-1])[0].history == ((0, 1), (33, 0))
    learner = loaded(path, problem=wider[::-1])[0]
    assert learner.history == ((33, 0),) and learner.unplaced == ((FRAME.loc[3].to_dict(), 1),)


def test_another_pool_is_refused(tmp_path):
    saved(path := tmp_path / "learner.json", FRAME)
    for other in FRAME + 1, FRAME.add_prefix("x"):
        with pytest.raises(ValueError, match="another than the one that was labelled"):
            gbs.load(path, problem=other)


@pytest.mark.parametrize(
    "index", [lambda n: pd.RangeIndex(n, name="id"), lambda n: [f"r{row}" for row in range(n)]]
)
def test_ids_that_were_counted_anew_are_not_believed(tmp_path, index):
    saved(path := tmp_path / "learner.json", FRAME.set_axis(index(40)), {3: 1, 7: 0}, {})
    assert loaded(path, problem=FRAME[2:].set_axis(index(38)))[0].history == ((1, 1), (5, 0))


def test_the_labels_of_equal_rows_stay_apart_while_one_is_gone(tmp_path):
    twins = pd.concat([FRAME, FRAME[3:4]], ignore_index=True)
    saved(path := tmp_path / "learner.json", twins, {3: 0, 40: 1}, {})
    for _ in range(2):
        (learner := loaded(path, problem=FRAME)[0]).save(path)
        assert (learner.history, len(learner.unplaced)) == (((3, 0),), 1)
    assert loaded(path, problem=twins)[0].history == ((3, 0), (40, 1))


def test_an_array_and_a_frame_of_its_values_are_one_pool(tmp_path):
    for one, other in (FRAME, FRAME.to_numpy()), (FRAME.to_numpy(), FRAME):
        first = saved(path := tmp_path / f"{type(one).__name__}.json", one)
        assert gbs.load(path, problem=other).history == first.history
