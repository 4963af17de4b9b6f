"""The numbers of a `Blending`, fitted to the steps of held-out searches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._core.stopping import USUAL_CONFIDENCE
from bayes_gbs._jobs.identification.cases.forest import Blending
from bayes_gbs._jobs.identification.cases.replay import Rule, Steps
from bayes_gbs._math.blending import INDEPENDENT, PLAIN, knots, outsider_log_odds

#: The accuracy that is worth asking e times as many questions: one point for 40% more.
PRICE = 0.03
#: The precision of the normal prior that draws the fitted numbers towards the usual ones.
_PRECISION = 2.0
#: The factors by which the fitted powers may be scaled, as logarithms, and the SD of their normal prior.
_LOG_SCALES, _SCALE_SPREAD = np.linspace(-1, 0.7, 35), 0.3
#: The regression for "none of these" is fitted as if this share of searches were of new labels.
NEW_SHARE = 0.1


class Report(NamedTuple):
    """How some held-out searches of known labels went."""

    searches: int
    right: float
    claimed: float
    questions: float

    @classmethod
    def of(cls, steps: Steps, blend: Blending) -> Report:
        """The report on these steps' searches, each ended at the usual confidence."""
        endings = (rule := Rule(blend, USUAL_CONFIDENCE)).endings(steps)
        posterior = rule.posterior(endings)
        right, claimed = posterior.argmax(axis=1) == endings.label, posterior.max(axis=1)
        return cls(len(right), float(right.mean()), float(claimed.mean()), float(endings.n_queries.mean()))


def fitted(searches: Steps, subsets: Steps, floors: np.ndarray) -> Blending:
    """The powers of least log loss, and then the floor that buys most accuracy for its questions."""
    blend = Blending(_powers(searches, subsets))

    def worth(floor: float) -> float:
        report = Report.of(searches, blend._replace(floor=floor))
        # Calibrated claims estimate the accuracy as well as the count of right answers does, with other errors.
        return (report.claimed + report.right) / 2 - PRICE * np.log(max(report.questions, 1))

    return blend._replace(floor=float(max(floors, key=worth)))


def sharpened(searches: Steps, blend: Blending, overclaim: float) -> Blending:
    """Scale the powers so that the searches' mean claim is their accuracy, or exceeds it as far as is allowed.

    The gap need not grow with the scale: weak powers leave the commonest label in the lead, which costs accuracy.
    So every scale is tried, and the most probable is taken, given the gap's sampling error.
    """
    blends = [blend._replace(powers=blend.powers * np.exp([[0], [scale], [scale]])) for scale in _LOG_SCALES]
    n, right, claimed, _ = np.transpose([Report.of(searches, scaled) for scaled in blends])
    right = (n * right + 0.5) / (n + 1)  # Jeffreys' prior, or a few right answers would license certainty.
    error = np.sqrt(right * (1 - right) / n)
    best = int(np.argmin(((claimed - right) / error) ** 2 + (_LOG_SCALES / _SCALE_SPREAD) ** 2))
    allowed = np.flatnonzero(claimed - right + error <= overclaim).tolist() if overclaim else []
    return blends[max([best, *allowed])]


def with_novelty(known: Steps, new: Steps, blend: Blending) -> Blending:
    """The blend with its odds of "none of these", fitted to every step and then to those where searches would end."""
    blend = blend._replace(novelty=_novelty(known, new))
    for _ in range(3):  # Where they end depends on the fit, so it moves halfway each time.
        rule = Rule(blend, USUAL_CONFIDENCE, NEW_SHARE)
        blend = blend._replace(novelty=(_novelty(rule.endings(known), rule.endings(new)) + blend.novelty) / 2)
    return blend


def _novelty(known: Steps, new: Steps) -> np.ndarray:
    """The coefficients of a logistic regression in which each search counts once, and new labels have `NEW_SHARE`."""
    from scipy.special import expit

    weights, odds = (_once_each(known), _once_each(new)), NEW_SHARE / (1 - NEW_SHARE)
    weight = np.append(weights[0] * weights[1].sum() / odds / weights[0].sum(), weights[1])
    signs, side = np.vstack([known.strangeness, new.strangeness]), np.repeat([-1, 1], list(map(len, weights)))

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        wrong = -side * outsider_log_odds(NEW_SHARE, signs, coefficients)
        return weight @ np.logaddexp(0, wrong), -(weight * side * expit(wrong)) @ signs

    return _most_probable(loss, INDEPENDENT, [0, None, 0])


def _powers(*kinds: Steps) -> np.ndarray:
    """The powers from a logistic regression on every step, in which each case counts once in all.

    The first pair stays plain, since after one answer the counts themselves are the posterior.
    """
    weight = np.concatenate([_once_each(steps) for steps in kinds]) / len(kinds)
    steps = Steps(*map(np.concatenate, zip(*kinds, strict=True)))
    truth, basis = (np.arange(len(weight)), steps.label), knots(steps.resolution)[:, 1:] * weight[:, None]

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        log_labels = steps.opinions.log_labels(steps.log_prior, np.vstack([PLAIN[0], free.reshape(2, 2)]))
        surplus = np.vecdot(steps.support, np.exp(log_labels)[:, None]) - steps.support[truth[0], :, truth[1]]
        return -weight @ log_labels[truth], (basis.T @ surplus).ravel()

    return np.vstack([PLAIN[0], _most_probable(loss, PLAIN[1:].ravel(), [0] * 4).reshape(2, 2)])


def _once_each(steps: Steps) -> np.ndarray:
    """Weights under which each search counts once."""
    return 1 / np.bincount(steps.case)[steps.case]


def _most_probable(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], centre: np.ndarray, lowest: Sequence[float | None]
) -> np.ndarray:
    """The mode under a normal prior around ``centre``. ``loss`` gives a negative log likelihood and its gradient."""
    from scipy.optimize import minimize

    def penalised(values: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), change = loss(values), values - centre
        return value + _PRECISION / 2 * change @ change, gradient + _PRECISION * change

    return minimize(penalised, centre, jac=True, method="L-BFGS-B", bounds=[(low, None) for low in lowest]).x
