import pytest

from bayes_gbs._jobs.identification.cases import read
from bayes_gbs._jobs.identification.cases.fitting import Report
from bayes_gbs._jobs.identification.cases.forest import Blending
from bayes_gbs._jobs.identification.cases.growing import grow
from bayes_gbs._jobs.identification.cases.validation import Learning


@pytest.fixture
def uncalibrated(monkeypatch, tmp_path_factory):
    """For tests of the file and not of the model: two trees and no cross-validation, in a cache of their own."""
    monkeypatch.setenv("BAYES_GBS_CACHE", str(tmp_path_factory.mktemp("cache")))
    report = Report(searches=1000, right=1.0, claimed=1.0, questions=1.0)
    monkeypatch.setattr(
        read, "learn", lambda cases, *_: Learning(grow(cases, n_trees=2), Blending(), report, 1000, 0.5)
    )
