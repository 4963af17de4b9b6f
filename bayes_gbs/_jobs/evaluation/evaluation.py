"""Find the best of many systems, gate a new one or score one, from few runs."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Told
from bayes_gbs._core.choice import Choose
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.result import Result
from bayes_gbs._core.resuming import aligned_by_name, edit_notes, names_changed, resume, shared_share
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.sample import USUAL_PROB
from bayes_gbs._core.saved import Entry, Saved
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._jobs.evaluation.belief import ScoreBelief
from bayes_gbs._jobs.evaluation.notes import Spending, costs_by_system, notes_on, spending
from bayes_gbs._jobs.evaluation.pairs import Pairs, Scale, checked_costs
from bayes_gbs._jobs.evaluation.past import checked_past
from bayes_gbs._jobs.evaluation.posterior import Study
from bayes_gbs._jobs.evaluation.questions import BestSystem, Inquiry, PreciseScores, RegressionGate
from bayes_gbs._support.checks import seed_from, whole, within
from bayes_gbs._support.packing import from_plain, unpack
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_REPEATS = 1000


class _SavedRun(tuple[Any, Any]):
    """A run from a saved file, with the ``origin`` that the command noted of it."""

    origin: dict[str, Any]


class Evaluation(Loop[ScoreBelief]):
    """Find the best of many models, prompts or agents, by running few of them on few items.

    A query is a pair ``(system, item)``, and its answer is the score of one run, or None if there is none. Telling a
    pair again adds a second run. A system's score is its mean over all the items, and `bayes_gbs.models.item_response`
    forecasts those that it has not had. ``result.best`` holds the leader, and ``result.probability`` is the
    probability that it is within ``margin`` of the best on these items.

    Parameters
    ----------
    systems, items
        Their names: at most 1,000 systems, 200,000 items and 20 million pairs.
    margin
        A loss in score that does not matter, in the units of the scale.
    confidence
        Stop once ``result.probability`` reaches this. None runs to the budget.
    budget
        The most runs to ask for.
    cost
        Maps the names of the systems, of the items or of both to numbers. A run costs their product.
    past
        Earlier systems' scores on these items, with any gaps: a DataFrame or array of items × systems, or a file.
    seed
        The same seed and scores give the same queries.
    baseline
        One of two systems. The question is then whether the other is worse by more than ``margin``: see `verdict`.
    precision
        The question is then each system's score, to within this either way. For a lone system it is ``margin``.
    scale
        The lowest and the highest score.
    repeats
        The most runs of one pair to ask for. About 20 reruns show whether runs differ, and more follow only if they do.
    deterministic
        Whether runs of a pair are known never to differ.
    policy, stop, allow
        As for any `Loop`.

    Examples
    --------
    >>> passes = {"small": 3, "large": 9}
    >>> search = Evaluation(["small", "large"], range(1000))
    >>> search.run(lambda pair: pair[1] % 10 < passes[pair[0]]).best
    ('large',)
    """

    kind = "evaluation"
    _estimated = "system"

    def __init__(
        self,
        systems: Sequence[Hashable],
        items: Sequence[Hashable],
        margin: float = 0.01,
        confidence: float | None = 0.95,
        budget: int | None = None,
        cost: Any = None,
        past: Any = None,
        seed: int | None = 0,
        *,
        baseline: Hashable | None = None,
        precision: float | None = None,
        scale: tuple[float, float] = (0, 1),
        repeats: int = 5,
        deterministic: bool = False,
        policy: str | Choose | None = None,
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
    ) -> None:
        pairs, ends, seed = Pairs.of(systems, items), Scale.of(scale), seed_from(seed)
        #: As they were given.
        self.margin = within("margin", margin, 0, ends.width, "[)")
        self.precision = None if precision is None else within("precision", precision, 0, ends.width, "()")
        self.baseline = None if baseline is None else pairs.systems[pairs.find_system(baseline)]
        if not isinstance(deterministic, bool | np.bool_):
            raise ValueError(f"deterministic must be True or False, not {quoted(deterministic)}")
        repeats = whole("repeats", repeats, least=1, most=MAX_REPEATS)
        inquiry, costs = self._inquiry(pairs, ends.width), checked_costs(cost, pairs)
        earlier, notes = (None, []) if past is None else checked_past(past, pairs.items, ends)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        study = Study(
            pairs,
            ends,
            inquiry,
            self.margin / ends.width,
            *costs,
            earlier,
            repeats,
            bool(deterministic),
            seed,
        )
        super().__init__(
            ScoreBelief.start(study),
            policy=policy,
            stop=stop,
            allow=allow,
            confidence=confidence,
            budget=budget,
            seed=seed,
        )

    @property
    def systems(self) -> tuple[Hashable, ...]:
        """Their names, as given."""
        return self.initial.queries.systems

    @property
    def items(self) -> tuple[Hashable, ...]:
        """Their names, as given."""
        return self.initial.queries.items

    @property
    def verdict(self) -> str | None:
        """With a ``baseline``: "worse", "not worse", "not shown worse" or "undecided". Otherwise None.

        "Not shown worse" means that every run has been made, and any drop may be luck. Two equal systems are called
        worse with a chance of at most 1 − ``confidence``. Where only the other system gave no score, the gate passes
        only if it would with the lowest score there.
        """
        return self.belief.verdict(self.confidence)

    @property
    def spent(self) -> Spending:
        """The ``runs`` that gave a score and their ``cost``; and the ``full_runs`` and ``full_cost`` of all pairs."""
        return spending(self.belief.scores)

    def report(self, prob: float = USUAL_PROB) -> pd.DataFrame:
        """How every system stands, the leader first.

        Parameters
        ----------
        prob
            The probability that a system's score on these items lies between its ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            Beside the ``score`` and its interval, ``p_best`` is the probability of being the best, with ties shared.
            ``p_these_items`` is that of being within ``margin`` of the best, and ``p_new_items`` the same on many new
            items like these. ``runs`` and ``cost`` are what the system has had.
        """
        with self._lock:
            table, scores = self.summary(prob), self.belief.scores
        columns = {
            "p_best": scores.these_items.chances.best,
            "p_these_items": scores.these_items.chances.within_margin,
            "p_new_items": scores.new_items.chances.within_margin,
            "runs": scores.runs,
            "cost": costs_by_system(scores),
        }
        table = table.drop(columns="sd").rename(columns={"mean": "score"})
        return table.assign(**{name: column[scores.ranking] for name, column in columns.items()})

    def plot(self, ax: Axes | None = None, *, top: int = 20) -> Axes:
        """Draw the intervals of the ``top`` systems, and beside them where the runs went. Returns the left axes."""
        from bayes_gbs._jobs.evaluation.plot import plot_evaluation

        return plot_evaluation(self, ax, top=top)

    def _inquiry(self, pairs: Pairs, width: float) -> Inquiry:
        n_systems = len(pairs.systems)
        if self.baseline is not None:
            if n_systems != 2 or self.precision is not None:
                raise ValueError(
                    "a baseline is compared with one other system; give two systems, and no precision"
                )
            return RegressionGate(pairs.find_system(self.baseline))
        if self.precision is not None or n_systems == 1:
            return PreciseScores((self.precision or self.margin) / width)
        return BestSystem()

    def _is_running(self) -> bool:
        # The notes wait until the result is asked for.
        return self._conclusion().reason == "running"

    def _described(self, result: Result) -> Result:
        belief = self.belief
        asks_for_scores = isinstance(belief.study.inquiry, PreciseScores) and result.n_queries > 0
        estimates = tuple(belief.estimates(USUAL_PROB)) if asks_for_scores else ()
        notes = notes_on(belief.scores, self.verdict, belief.closed, belief.lost)
        return replace(result, estimates=estimates, notes=notes)

    def _recall_failures(self, failed: Iterable[Sequence[Hashable]]) -> None:
        """Before a history is told again: note the (system, item) that gave no score then, and are not part of it."""
        study, systems, items = self.initial.study, set(self.systems), set(self.items)
        known = (
            study.pairs.find((system, item)) for system, item in failed if system in systems and item in items
        )
        self._initial = ScoreBelief.start(replace(study, failed=frozenset(known)))

    def _read(self, index: int, entry: Entry) -> Told:
        run = _SavedRun(super()._read(index, entry))
        run.origin = {name: entry[name] for name in ("source", "ticket") if name in entry}
        return run

    def _written(self, told: Told) -> Entry:
        return super()._written(told) | (told.origin if isinstance(told, _SavedRun) else {})

    def _job_settings(self) -> dict[str, Any]:
        study = self.initial.study
        costs = {"systems": study.system_costs, "items": study.item_costs}
        return {
            "systems": list(self.systems),
            "items": list(self.items),
            "margin": self.margin,
            "baseline": self.baseline,
            "precision": self.precision,
            "scale": [study.scale.low, study.scale.high],
            "repeats": study.repeats,
            "deterministic": study.deterministic,
            "cost": {what: numbers.tolist() for what, numbers in costs.items() if (numbers != 1).any()},
            "past": None if study.past is None else study.past.packed,
        } | self._policy_setting()


def resumed(saved: Saved, problem: Any = None, **rules: Any) -> tuple[Evaluation, list[str]]:
    """A saved evaluation, with the (systems, items) of any ``problem``, and a line that says how those have changed."""
    options, phrases = saved_options(saved.settings, **rules), []
    if problem is not None:
        if not isinstance(problem, tuple | list) or len(problem) != 2:
            raise ValueError(f"problem must be the pair (systems, items), not {quoted(problem)}")
        pairs = Pairs.of(*problem)
        now = {"systems": pairs.systems, "items": pairs.items}
        for what, names in now.items():
            if not shared_share(options[what], names):
                raise ValueError(f"none of the {what} is among those that were saved; start a new evaluation")
            phrases += names_changed(what.removesuffix("s"), options[what], names)
        costs = {
            what: aligned_by_name(numbers, options[what], now[what]).tolist()
            for what, numbers in saved.settings["cost"].items()
        }
        options |= now | {"cost": _cost_argument(costs, now)}
        if options["past"] is not None:
            options["past"] = options["past"][options["past"].index.isin(pairs.items)]
    evaluation = Evaluation(**options)
    evaluation._recall_failures(saved.settings.get("journal", {}).get("failed", ()))
    resume(evaluation, saved, edited=bool(phrases))
    return evaluation, edit_notes("the evaluation", phrases)


def _cost_argument(costs: dict[str, list[float]], names: Mapping[str, Any]) -> Any:
    """The saved costs of the systems or the items, or both, as `Evaluation` takes them."""
    if "items" not in costs:  # As a list where it can be, since systems and items may have the same names.
        return costs.get("systems")
    return {name: cost for what in costs for name, cost in zip(names[what], costs[what], strict=True)}


def saved_options(settings: dict[str, Any], **rules: Any) -> dict[str, Any]:
    """The arguments of a saved evaluation."""
    options = {name: settings[name] for name in ("margin", "precision", "scale", "repeats", "deterministic")}
    options |= {name: from_plain(settings[name]) for name in ("systems", "items")}
    options["baseline"] = None if settings["baseline"] is None else from_plain(settings["baseline"])
    options |= {"cost": _cost_argument(settings["cost"], options), "past": None}
    if settings["past"] is not None:
        import pandas as pd

        options["past"] = pd.DataFrame(
            unpack(settings["past"]).T, pd.Index(options["items"], tupleize_cols=False)
        )
    return storage.loop_arguments(settings, **rules) | options
