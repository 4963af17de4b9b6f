"""Rollouts on sampled truths, where there are too many answers to follow them all."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from bayes_gbs._core.exact_rollouts import LONGEST_ROLLOUT
from bayes_gbs._core.imagined import ImaginedSearch
from bayes_gbs._core.work import OutOfWork
from bayes_gbs._math.information import TIE, drawn
from bayes_gbs._support.progress import progress

#: No rival is judged on fewer truths than this. After each such round, those that lag are dropped.
_ROUND = 24
#: In that round, the work may run ahead of an even pace by that of so many truths.
_HEAD_START = 4
#: A rival must be better by this many standard errors, and is dropped once it is worse by this many.
_CLEARLY_BETTER, _LAGGING = 2.5, 0.5
#: Up to this many answers to a query, the belief after each is worked out, which shows how lucky the drawn one was.
_FEW_ANSWERS = 6
#: The work of a step beside that of the beliefs.
_STEP_WORK = 60.0


@dataclass(eq=False)
class _Visited:
    """A position with the branches that have been taken from it, which later rollouts often take again."""

    position: ImaginedSearch
    _chances: dict[int, tuple[list[object], np.ndarray]] = field(default_factory=dict)
    _later: dict[tuple[int, int], _Visited] = field(default_factory=dict)

    def step(self, query: int, truth: int | None, uniforms: np.ndarray) -> tuple[_Visited, int | None, float]:
        """The position after a drawn answer, the truth from there on, and the answer's luck, whose mean is 0.

        Luck is how much more the answer raised the truth's log probability than was to be expected.
        """
        if query not in self._chances:
            chances = self.position.chances(query)
            self._chances[query] = list(chances), np.array([*chances.values()], float)
        predictive = self._chances[query][1]
        if len(predictive) <= _FEW_ANSWERS:
            futures = [self._after(query, answer) for answer in range(len(predictive))]
            if truth is None:
                law, gains = predictive, np.array([-future.position.belief.entropy for future in futures])
            else:
                # Bayes' rule backwards: P(answer | truth) ∝ P(answer) P(truth | answer).
                beliefs = np.array([future.probability_of(truth) for future in futures])
                law, gains = predictive * beliefs, np.log(np.where(beliefs > 0, beliefs, 1))
            if law.any():
                # The luckiest come first, so that one number is as lucky whatever the query.
                order = np.argsort(-gains, kind="stable")
                answer = int(order[drawn(law[order], uniforms[0])])
                return futures[answer], truth, float(gains[answer] - law @ gains / law.sum())
        later = self._after(query, int(drawn(predictive, uniforms[0])))
        return later, later.drawn_truth(uniforms[1]), 0.0

    def drawn_truth(self, uniform: np.float64) -> int | None:
        """The place of a hypothesis, or past the last for "none of these"; None if they are not listed."""
        posterior = self.position.posterior
        if not len(self.position.belief.hypotheses):
            return None
        return int(drawn(np.append(posterior, max(1 - posterior.sum(), 0)), uniform))

    def probability_of(self, truth: int) -> float:
        posterior = self.position.posterior
        return float(posterior[truth] if truth < len(posterior) else max(1 - posterior.sum(), 0))

    def _after(self, query: int, answer: int) -> _Visited:
        if (query, answer) not in self._later:
            self._later[query, answer] = _Visited(self.position.after(query, self._chances[query][0][answer]))
        return self._later[query, answer]


def clearly_better(
    start: ImaginedSearch, greedy: int, rivals: list[int], most_truths: int, rng: np.random.Generator
) -> int | None:
    """The rival whose rollouts cost clearly less than those of the ``greedy`` query; None if there is none.

    All are rolled out on the same truths and the same random numbers, until those or the work run out.
    """
    root, work = _Visited(start), start.shared.work
    outcomes: dict[int, list[tuple[float, float]]] = {query: [] for query in (greedy, *rivals)}
    for n_truths in progress(range(1, most_truths + 1), "looking ahead"):
        truth, uniforms = root.drawn_truth(np.float64(rng.random())), rng.random((LONGEST_ROLLOUT, 2))
        # Give up early where the first round cannot be finished. Its first truths are the dearest.
        share = min((n_truths + _HEAD_START) / (_ROUND + _HEAD_START), 1)
        rolled = None
        with work.at_most(share * work.limit - work.spent):
            rolled = {query: _rollout(root, query, truth, uniforms) for query in outcomes}
        if rolled is None:
            break
        for query, outcome in rolled.items():
            outcomes[query].append(outcome)
        if n_truths % _ROUND == 0:
            savings = _savings(outcomes, greedy)
            keeps = [rival for rival, (mean, error) in savings.items() if mean > -_LAGGING * error]
            if not keeps:
                return None
            outcomes = {query: outcomes[query] for query in (greedy, *keeps)}
    if len(outcomes[greedy]) < _ROUND:
        return None
    least = TIE * np.mean([cost for cost, _ in outcomes[greedy]])
    sure = {
        rival: mean - _CLEARLY_BETTER * error for rival, (mean, error) in _savings(outcomes, greedy).items()
    }
    return max((rival for rival in sure if sure[rival] > least), key=sure.__getitem__, default=None)


def _rollout(root: _Visited, query: int, truth: int | None, uniforms: np.ndarray) -> tuple[float, float]:
    """The cost and the luck of one search, which asks ``query`` and then follows the greedy rule."""
    node, cost, luck = root, 0.0, 0.0
    for for_step in uniforms:
        node.position.shared.work.spend(_STEP_WORK)
        cost += node.position.cost(query)
        node, truth, lucky = node.step(query, truth, for_step)
        luck += lucky
        if (final := node.position.final_cost) is not None:
            return cost + final, luck
        (query,) = node.position.moves(1)
    raise OutOfWork


def _savings(outcomes: dict[int, list[tuple[float, float]]], greedy: int) -> dict[int, tuple[float, float]]:
    """What each rival saves on average, with the standard error. Luck is a control variate: its share is taken out."""
    rivals = [query for query in outcomes if query != greedy]
    saved, luck = np.array([np.subtract(outcomes[greedy], outcomes[rival]) for rival in rivals]).transpose(
        2, 0, 1
    )
    centred = luck - luck.mean(axis=1, keepdims=True)
    spread = float((centred**2).sum())
    if spread > TIE:
        saved = saved - luck * (centred * saved).sum() / spread
    errors = saved.std(axis=1, ddof=1) / np.sqrt(saved.shape[1])
    return dict(zip(rivals, zip(saved.mean(axis=1).tolist(), errors.tolist(), strict=True), strict=True))
