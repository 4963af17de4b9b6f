"""The Bayesian kernel halfspace, as a scikit-learn classifier."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from bayes_gbs._kernel.bridge import as_problem
from bayes_gbs._kernel.estimator import KernelClassifier
from bayes_gbs._kernel.evidence import fit_kernels
from bayes_gbs._kernel.inputs import Matrix, Scaler
from bayes_gbs._kernel.kernels import RBF, Kernel, Linear, WithOffset, checked_kernel
from bayes_gbs._kernel.mixture import MOST_DRAWS, Draws, Mixture, Posterior, checked_n_draws
from bayes_gbs._kernel.points import Points
from bayes_gbs._math.information import log_sum
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.text import quoted
from bayes_gbs._support.threads import one_thread

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem

_KERNELS = (RBF(1.0), RBF(2.0), RBF(0.5), RBF(0.25), Linear())
_MOST_NUTS_POINTS = 2000
#: NUTS runs under the best kernels until they hold this much of the posterior.
_NUTS_COVERS = 0.8
_MOST_CELLS = 5 * 10**7
#: Points × classes, beyond two classes. Each costs a quadrature in every sweep of EP and every step of NUTS.
_MOST_SCORES = {"ep": 500_000, "nuts": 2000}


class BayesianKernelHalfspace(KernelClassifier):
    """The posterior over halfspaces in a kernel's space, when some labels are wrong.

    The model is `bayes_gbs.models.kernel_halfspace`: f is a Gaussian process, and the second class is observed
    with probability ρ + (1 − 2ρ)·φ_L(f(x)), with priors on the steepness L and on the flip rate ρ. With more
    classes, up to 100, each has its own f, the largest tends to win, and a flip gives any other class. Points are
    standardised first, so features may have any scale.

    Parameters
    ----------
    method
        ``"ep"`` is expectation propagation, averaged over the kernels by their evidence. ``"nuts"`` samples
        under the kernels that hold 80% of that weight, and averages likewise.
    random_state
        The seed of NUTS and of `draws`. EP is deterministic.
    kernels
        The base kernels to weigh: ``"linear"``, ``"rbf"`` or callables ``k(X, Z)`` with k(x, x) near 1. None is
        the linear kernel and RBFs of four lengths.
    transfer
        ``"erf"``, or under NUTS also ``"sigmoid"``.
    rank
        The most landmark points. With no more points than this, nothing is lost to a low rank.
    n_chains, n_draws
        The number of NUTS chains, and the draws that each keeps.

    Attributes
    ----------
    kernels_, log_evidence_, kernel_weights_
        The base kernels, the log probability of the labels under each, and each one's posterior probability.
    noise_, steepness_
        The posterior means of ρ and L.
    sharpness_
        What the posterior mean of f is multiplied by, in predictions and draws. With more than two classes EP
        understates the leading class, so this is fitted, with ρ, to the labels in cross-validation. It is 1
        for two classes and under NUTS.
    posterior_
        Under NUTS, the best kernel's run as an ArviZ DataTree, with its log-likelihood. Under EP, None.

    Examples
    --------
    >>> line = [[-3], [-2], [-1], [1], [2], [3]]
    >>> BayesianKernelHalfspace().fit(line, list("aaabbb")).predict([[-2.5], [1.5]]).tolist()
    ['a', 'b']
    """

    _most_points = 50_000

    def __init__(
        self,
        method: str = "ep",
        random_state: Any = None,
        *,
        kernels: Sequence[str | Kernel] | None = None,
        transfer: str = "erf",
        rank: int = 500,
        n_chains: int = 4,
        n_draws: int = 1000,
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.kernels = kernels
        self.transfer = transfer
        self.rank = rank
        self.n_chains = n_chains
        self.n_draws = n_draws

    def predict_proba(self, X: Any, *, flips: bool = True) -> np.ndarray:
        """The posterior predictive probability of each of ``classes_``.

        It is that of a label as noisy as the training labels. ``flips=False`` gives that of the label before
        any flip.
        """
        points = self._scaled(X)
        return self._fitted.probability(points, flips)

    def draws(self, X: Any, n_draws: int = 200) -> Draws:
        """Posterior draws at up to 5,000 points: ``latent``, ``probability``, ``steepness`` and ``noise``.

        The first two are draws × points, and speak for the second class. With more than two classes they are
        draws × points × ``classes_``, of at most 20 million numbers.
        """
        points = self._scaled(X)
        n_draws = checked_n_draws(n_draws, len(points), len(self.classes_))
        return self._fitted.draw(points, n_draws, np.random.default_rng(self._seed))

    def to_problem(self, X: Any, n_draws: int = 200) -> Problem:
        """A `Problem` whose hypotheses are draws and whose queries are the rows of ``X``.

        The answer +1 is the second class. The noise is the mean chance that a label contradicts its draw.
        With more than two classes the query ``(row, class)`` asks whether that row is of that class, and the
        noise is a pair: false positives and false negatives.
        """
        return as_problem(self.draws(X, n_draws), self.classes_)

    def diagnose(self) -> dict[str, float]:
        """How far to trust the fit.

        ``elpd_loo`` is the sum of the labels' log probabilities, each given the others. Under NUTS it comes from
        ArviZ, with the worst ``pareto_k``, ``r_hat`` and bulk ``ess``, and the number of ``divergences``.
        Under EP with more than two classes it comes from eight-fold cross-validation.
        """
        check_is_fitted(self)
        if self.posterior_ is None:
            return {"elpd_loo": self._elpd_loo}
        from bayes_gbs._kernel import nuts

        return nuts.diagnose(self.posterior_)

    def _scaled(self, X: Any) -> Points:
        points = self._checked(X)
        return self._scaler(points)

    def _fit(self, matrix: Matrix, labels: np.ndarray) -> None:
        self._check_settings(len(labels))
        legacy = isinstance(self.random_state, np.random.RandomState)
        self._seed = seed_from(self.random_state.randint(2**31) if legacy else self.random_state)
        self._scaler = Scaler.fit(matrix)
        points = self._scaler(matrix)
        self.kernels_ = tuple(checked_kernel(kernel, points) for kernel in self.kernels or _KERNELS)

        kernels = [WithOffset(kernel) for kernel in self.kernels_]
        with one_thread():
            mixture, self.log_evidence_ = fit_kernels(kernels, points, labels, len(self.classes_), self.rank)
        self.kernel_weights_ = np.exp(self.log_evidence_ - log_sum(self.log_evidence_))
        if self.method == "ep":
            with one_thread():
                self._keep(mixture.calibrated(points, labels))
        else:
            self._sample(mixture, kernels, points, labels)

    def _keep(self, mixture: Mixture) -> None:
        self._fitted: Posterior = mixture
        self.posterior_: Any = None
        parts = mixture.components
        self.noise_ = float(sum(part.weight * part.fit.noise for part in parts))
        self.steepness_ = float(sum(part.weight * part.fit.steepness for part in parts))
        self.sharpness_ = mixture.sharpness
        self._elpd_loo = float(np.log(mixture.loo).sum())
        if sum(part.weight for part in parts if not part.fit.converged) > 0.05:
            _warn("expectation propagation did not settle; try method='nuts'")

    def _sample(
        self, mixture: Mixture, kernels: Sequence[Kernel], points: Points, labels: np.ndarray
    ) -> None:
        from bayes_gbs._kernel import nuts

        order = np.argsort(-self.kernel_weights_, kind="stable")
        order = order[: np.searchsorted(self.kernel_weights_[order].cumsum(), _NUTS_COVERS) + 1]
        runs = []
        trees = []
        for index in order:
            start = max(
                mixture.components, key=lambda part: (part.basis.kernel is kernels[index], part.weight)
            )
            sizes = {"n_chains": self.n_chains, "n_draws": self.n_draws}
            run, tree = nuts.sample(start, points, labels, transfer=self.transfer, seed=self._seed, **sizes)
            runs.append(run)
            trees.append(tree)
            mixing = nuts.mixing(tree)
            if mixing["divergences"] or not mixing["r_hat"] <= 1.05:
                _warn(
                    f"under {self.kernels_[index]}, NUTS had {mixing['divergences']} divergences and an R-hat of "
                    f"{mixing['r_hat']:.3f}; raise n_draws, or compare with method='ep'"
                )
        weights = self.kernel_weights_[order] / self.kernel_weights_[order].sum()
        self._fitted, self.posterior_ = nuts.Averaged(tuple(runs), weights), trees[0]
        self.noise_ = float(weights @ [run.noise.mean() for run in runs])
        self.steepness_ = float(weights @ [run.steepness.mean() for run in runs])
        self.sharpness_ = 1.0

    def _check_settings(self, n_points: int) -> None:
        if self.method not in ("ep", "nuts"):
            raise ValueError(f"method must be 'ep' or 'nuts', not {quoted(self.method)}")
        if self.transfer != "erf" and (self.transfer, self.method) != ("sigmoid", "nuts"):
            raise ValueError(
                f"transfer must be 'erf', or 'sigmoid' with method='nuts', not {quoted(self.transfer)}"
            )
        if self.kernels is not None and not (isinstance(self.kernels, list | tuple) and self.kernels):
            raise ValueError(f"kernels must be a list of one or more kernels, not {quoted(self.kernels)}")
        if min(whole("rank", self.rank, least=1), n_points) * n_points > _MOST_CELLS:
            raise ValueError(
                f"rank {self.rank:,} needs too much memory for {n_points:,} points; "
                f"lower it to {_MOST_CELLS // n_points:,}"
            )
        whole("n_chains", self.n_chains, least=2, most=16)
        whole("n_draws", self.n_draws, least=100, most=MOST_DRAWS)
        if self.method == "nuts" and n_points > _MOST_NUTS_POINTS:
            raise ValueError(
                f"NUTS is limited to {_MOST_NUTS_POINTS:,} points, not {n_points:,}; use method='ep'"
            )
        if len(self.classes_) > 2:
            self._check_classes(n_points, len(self.classes_))

    def _check_classes(self, n_points: int, n_classes: int) -> None:
        most = _MOST_SCORES[self.method] // n_classes
        if n_points > most:
            fix = "use method='ep'" if self.method == "nuts" else "fit a sample, or merge rare classes"
            raise ValueError(
                f"with {n_classes} classes {self.method.upper()} is limited to {most:,} points, "
                f"not {n_points:,}; {fix}"
            )
        most = _MOST_CELLS // (self.n_chains * min(self.rank, n_points) * n_classes)
        if self.method == "nuts" and self.n_draws > most:
            raise ValueError(
                f"{self.n_chains} chains of {self.n_draws:,} draws need too much memory for {n_classes} classes; "
                f"lower n_draws to {most:,}"
            )


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
