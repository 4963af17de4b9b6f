"""Pick the best of many trained models with few labels."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Told
from bayes_gbs._core.choice import Choose
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.resuming import resume
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.saved import Entry, Saved
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._core.unplaced import UnplacedAnswers
from bayes_gbs._jobs.selection.belief import LabelBelief
from bayes_gbs._jobs.selection.codings import FEWEST_EXAMPLES, check_label, other_coding
from bayes_gbs._jobs.selection.following import Follower
from bayes_gbs._jobs.selection.frames import read_votes
from bayes_gbs._jobs.selection.handouts import Handouts, row_of
from bayes_gbs._jobs.selection.metrics import Metric
from bayes_gbs._jobs.selection.votes import Label, Predictions
from bayes_gbs._support.checks import seed_from, within

if TYPE_CHECKING:
    from pandas import DataFrame


class CodingWarning(UserWarning):
    """The labels look like another way to write the predictions' classes."""


class ModelSelection(Loop[LabelBelief]):
    """Find the best of many models by asking for the true labels of a few examples.

    The unknown labels are latent (`bayes_gbs.models.latent_labels`), and the best model is the one with the
    highest ``metric`` on the pool. A query is an example's id or row number, and its answer that example's true
    class, which may be one that no model predicts. "yes" is refused where the models predict 0 and 1. Labels that
    may be another coding, as 1 and 2 may, get a warning, and cannot make the search confident.

    ``result.best`` holds the model of the highest expected metric, with any that are identical to it.
    ``result.probability`` is the probability that it is within ``margin`` of the best on this pool, and `report`
    also gives that for new examples.

    Parameters
    ----------
    predictions
        Examples × models, as classes in text or numbers: an array, a list of rows or a DataFrame. Models are
        named by the DataFrame's columns, or else numbered. At most 1,000 models and 50 million cells.
        A missing prediction counts as wrong, and a column of labels, ids or text is left out, each with a warning.
    budget
        The most labels to ask for.
    confidence
        Stop once ``result.probability`` reaches this. None never stops for being sure.
    margin
        The loss in the metric that does not matter; 0.01 is one point.
    seed
        Fixes the draws behind every choice and probability.
    metric
        "accuracy", "balanced_accuracy" or "f1".
    positive
        The class whose F1 counts. By default it is 1 among 0/1 or ±1; other classes get the macro average.
    ids
        What names the examples in place of their row numbers: a column, or a sequence such as ``frame.index``.
    models
        The columns that are models, whatever they look like. The others are left out.
    policy, stop, allow
        As for any `Loop`.

    Examples
    --------
    >>> labels = ["cat", "dog", "dog"]
    >>> predictions = [["cat", "dog"], ["dog", "dog"], ["dog", "cat"]]
    >>> ModelSelection(predictions, seed=0).run(labels.__getitem__).best
    (0,)
    """

    kind = "model_selection"
    _estimated = "model"
    _warned = False
    _handouts = Handouts()

    def __init__(
        self,
        predictions: Any,
        *,
        budget: int | None = None,
        confidence: float | None = None,
        margin: float = 0.01,
        seed: int | None = None,
        metric: str = "accuracy",
        positive: Label | None = None,
        ids: Any = None,
        models: Sequence[Any] | None = None,
        policy: str | Choose | None = None,
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
    ) -> None:
        margin = within("margin", margin, 0, 1, "[)")
        seed = seed_from(seed)
        if not isinstance(predictions, Predictions):
            predictions, notes = read_votes(predictions, models, ids)
            for note in notes:
                warnings.warn(note, stacklevel=2)
        belief = LabelBelief.start(predictions, margin, seed, Metric.named(metric, positive, predictions))
        #: The content of labelled rows as a saved file had it, for predictions that hold only its hashes.
        self._contents: dict[int | None, dict[str, str]] = {}
        #: The packed predictions in which the unplaced entries had their rows, by digest.
        self._origins: dict[str, Any] = {}
        super().__init__(
            belief, policy=policy, stop=stop, allow=allow, confidence=confidence, budget=budget, seed=seed
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes that some model predicts, as they first appear."""
        return self.initial.predictions.classes

    def report(self, interval: float = 0.9) -> DataFrame:
        """How every model stands, the leader first. Identical models share a row, indexed by the first.

        Parameters
        ----------
        interval
            The probability that a model's metric lies between its ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            The first column, named as the metric is, has its posterior mean on the whole pool. ``p_best`` is the
            probability of being the best, with ties shared, and ``p_within_margin`` that of being at most
            ``margin`` behind. Both are for this pool. ``p_new_examples`` is the probability of being at most
            ``margin`` behind on new examples like these. ``models`` names all the models of the row.
        """
        belief = self._concluding()
        table = self.summary(within("interval", interval, 0, 1, "()"))
        groups = list(map(belief.hypotheses.index, table.index))
        return (
            table.drop(columns="sd")
            .rename(columns={"mean": belief.metric.name})
            .assign(
                p_best=belief.standings.p_best[groups],
                p_within_margin=belief.standings.p_within_margin[groups],
                p_new_examples=belief.p_new_examples[groups],
                models=[belief.models([group]) for group in groups],
            )
        )

    def _job_settings(self) -> dict[str, Any]:
        belief = self.initial
        metric = {"metric": belief.metric.name, "positive": belief.metric.positive}
        settings = {
            "margin": belief.margin,
            "predictions": belief.predictions.packed,
        } | self._policy_setting()
        extras = {
            "handed_out": list(map(self._with_content, self._handouts.entries)),
            "rows_have_moved": self._handouts.rows_have_moved,
            "origins": self._origins,
        }
        settings |= {name: value for name, value in extras.items() if value}
        return settings if belief.metric.name == "accuracy" else metric | settings

    def _written(self, told: Told) -> Entry:
        return self._with_content({"query": self.initial.predictions.written(told[0]), "answer": told[1]})

    def _with_content(self, entry: Entry) -> Entry:
        """The entry with what a person knows its example by."""
        votes = self.initial.predictions
        if (row := row_of(entry, votes)) is None:
            return entry
        content = votes.content.of_row(row) or self._contents.get(row)
        return entry | {"content": content} if content else entry

    def _out(self) -> list[Any]:
        """The examples that are in batches and wait for their labels."""
        rows = self._handouts.out(self.initial.predictions, self.belief.closed)
        return [self.initial.queries[row] for row in rows]

    def _next_example(self) -> Any:
        """The next query that is not out; None if there is none."""
        out = self._out()
        return next(iter(self.ask_batch(1, pending=out)), None) if out else self.ask()

    def _retry(self) -> None:
        """Let the examples that are out, or were skipped, be chosen again."""
        self._handouts = self._handouts.freed()
        if skipped := {row for row, label in self.answers if label is None}:
            kept = [row not in skipped for row, _ in self._now.log]
            unplaced = tuple((sum(kept[:at]), entry) for at, entry in self._unplaced.entries)
            self._unplaced = UnplacedAnswers(unplaced)
            self._rewrite(tuple(told for told in self._now.log if told[0] not in skipped))

    def _unplaced_labels(self) -> list[Entry]:
        """The entries of the labels that have no place, and that no later one has replaced."""
        return [entry for _, entry in self._still_unplaced().entries]

    def _keep_unplaced(self, entry: Entry) -> None:
        """Add a label whose example has no row now."""
        self._unplaced = UnplacedAnswers((*self._unplaced.entries, (len(self._now.log), entry)))

    def _vet(self, query: int, answer: Label | None) -> None:
        if answer is None:
            return
        votes = self.initial.predictions
        check_label(votes, answer)
        if (
            not self._warned
            and len(votes.codes) >= FEWEST_EXAMPLES
            and (warning := coding_warning(self, {query: answer}))
        ):
            self._warned = True
            warnings.warn(warning, CodingWarning, stacklevel=3)

    def _concluding(self) -> LabelBelief:
        """The belief to report: from one set of draws while the search goes on, and from several where it may end."""
        belief = self.belief
        spent = self.budget is not None and len(belief.labels) >= self.budget
        return belief.confirmed if spent or belief.may_stop(self.confidence) else belief


def resumed(
    saved: Saved, problem: Any = None, ids: Any = None, **rules: Any
) -> tuple[ModelSelection, list[str]]:
    """A saved selection, on any edited predictions ``problem``, and lines that say what has changed."""
    if problem is None and ids is not None:
        raise ValueError("ids= names the rows of edited predictions; pass those as problem=")
    then = Predictions.unpacked(saved.settings["predictions"])
    now, notes = (then, []) if problem is None else read_votes(problem, ids=ids, saved=then)
    selection, edits = resumed_on(saved, then, now, saved_options(saved.settings, **rules))
    # What the reader says of the columns was said when the search began.
    return selection, [*edits, *notes] if edits or now.digest != then.digest else []


def resumed_on(
    saved: Saved, then: Predictions, now: Predictions, options: dict[str, Any]
) -> tuple[ModelSelection, list[str]]:
    """The selection that was saved for some predictions, on those of ``now``, and the line that says what differs."""
    history, handouts = saved.history, Handouts.unpacked(saved.settings)
    origins, notes = saved.settings.get("origins", {}), []
    if now is not then:
        follower = Follower(then, origins, now)
        history, handouts = follower.history(history), follower.handouts(handouts)
        follower.check_related()
        origins, notes = follower.origins([*history, *handouts.entries]), follower.notes
        if options.get("positive") is not None and options["positive"] == saved.settings.get("positive"):
            options = options | {"positive": follower.label(options["positive"])}
    selection = ModelSelection(now, **options)
    selection._origins, selection._handouts = origins, handouts
    selection._contents = {row_of(entry, now): entry["content"] for entry in history if "content" in entry}
    resume(selection, replace(saved, history=history))
    return selection, notes


def saved_options(settings: dict[str, Any], **rules: Any) -> dict[str, Any]:
    """The arguments of a saved selection, but for its predictions."""
    options = storage.loop_arguments(settings, **rules) | {"margin": settings["margin"]}
    return options | {name: settings[name] for name in ("metric", "positive") if name in settings}


def coding_warning(selection: ModelSelection, more: dict[int, Label] | None = None) -> str | None:
    """What to say while the labels, with any ``more``, look coded unlike the predictions."""
    suspicion = other_coding(selection.belief.predictions, selection.belief.labels | (more or {}))
    if suspicion is None or suspicion.grade == "possible":
        return None
    return (
        f"So far {suspicion.message}, and correct the earlier labels. If they are right as they are, go on: "
        "the search will not call itself confident until other labels show it."
    )
