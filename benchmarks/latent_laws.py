"""Every distribution that NumPyro ships, as a latent of which the answers tell nothing."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.harness import Figure

#: These cannot be drawn from, so they have no prior to compare with.
NO_PRIOR = {"Distribution", "ImproperUniform", "Unit"}
COVARIANCE, SHARES = np.array([[1.0, 0.6], [0.6, 2.0]]), np.array([0.2, 0.5, 0.3])
CORRELATION, RING = np.array([[1.0, 0.6], [0.6, 1.0]]), 1 - np.eye(3)


def laws():
    """An example of each, by name. Call it inside the model, so that its numbers have the model's precision."""
    covariance, shares, normal = jnp.array(COVARIANCE), jnp.array(SHARES), dist.Normal(0.5, 2)
    return {
        "AsymmetricLaplace": lambda: dist.AsymmetricLaplace(0.0, 1.0, 2.0),
        "AsymmetricLaplaceQuantile": lambda: dist.AsymmetricLaplaceQuantile(0.0, 1.0, 0.3),
        "BernoulliLogits": lambda: dist.BernoulliLogits(-1.0),
        "BernoulliProbs": lambda: dist.BernoulliProbs(0.3),
        "Beta": lambda: dist.Beta(0.5, 2.0),
        "Beta, piled on its ends": lambda: dist.Beta(0.1, 0.1),
        "BetaBinomial": lambda: dist.BetaBinomial(2.0, 3.0, 12),
        "BetaNegativeBinomial": lambda: dist.BetaNegativeBinomial(4.0, 3.0, 5.0),
        "BetaProportion": lambda: dist.BetaProportion(0.3, 5.0),
        "BinomialLogits": lambda: dist.BinomialLogits(0.4, 20),
        "BinomialProbs": lambda: dist.BinomialProbs(0.2, 9),
        "CAR": lambda: dist.CAR(jnp.zeros(3), 0.6, 2.0, jnp.array(RING)),
        "CategoricalLogits": lambda: dist.CategoricalLogits(jnp.log(shares)),
        "CategoricalProbs": lambda: dist.CategoricalProbs(shares),
        "Cauchy": lambda: dist.Cauchy(1.0, 2.0),
        "Chi2": lambda: dist.Chi2(3.0),
        "CirculantNormal": lambda: dist.CirculantNormal(jnp.zeros(4), jnp.array([2.0, 0.7, 0.2, 0.7])),
        "Dagum": lambda: dist.Dagum(2.0, 3.0, 1.5),
        "Delta": lambda: dist.Delta(1.5),
        "Dirichlet": lambda: dist.Dirichlet(4 * shares),
        "DirichletMultinomial": lambda: dist.DirichletMultinomial(4 * shares, 10),
        "DiscreteUniform": lambda: dist.DiscreteUniform(-2, 30),
        "DoublyTruncatedPowerLaw": lambda: dist.DoublyTruncatedPowerLaw(-2.0, 1.0, 10.0),
        "EulerMaruyama": lambda: dist.EulerMaruyama(jnp.arange(3.0), lambda x, t: (-x / 2, 1.0), normal),
        "ExpandedDistribution": lambda: dist.ExpandedDistribution(normal, (2,)),
        "Exponential": lambda: dist.Exponential(2.0),
        "FoldedDistribution": lambda: dist.FoldedDistribution(normal),
        "Gamma": lambda: dist.Gamma(2.0, 3.0),
        "Gamma, vague": lambda: dist.Gamma(0.01, 0.01),
        "GammaPoisson": lambda: dist.GammaPoisson(3.0, 0.5),
        "GaussianCopula": lambda: dist.GaussianCopula(dist.Gumbel(jnp.zeros(2)), jnp.array(CORRELATION)),
        "GaussianCopulaBeta": lambda: dist.GaussianCopulaBeta(
            jnp.full(2, 2.0), jnp.full(2, 3.0), jnp.array(CORRELATION)
        ),
        "GaussianRandomWalk": lambda: dist.GaussianRandomWalk(0.5, 3),
        "GaussianStateSpace": lambda: dist.GaussianStateSpace(2, 0.8 * jnp.eye(2), covariance),
        "GeometricLogits": lambda: dist.GeometricLogits(-1.0),
        "GeometricProbs": lambda: dist.GeometricProbs(0.1),
        "Gompertz": lambda: dist.Gompertz(0.5, 2.0),
        "Gumbel": lambda: dist.Gumbel(1.0, 2.0),
        "HalfCauchy": lambda: dist.HalfCauchy(2.0),
        "HalfNormal": lambda: dist.HalfNormal(2.0),
        "HurdleGamma": lambda: dist.HurdleGamma(0.5, 2.0, 2.0),
        "HurdleLogits": lambda: dist.HurdleLogits(normal, -1.0),
        "HurdleLogNormal": lambda: dist.HurdleLogNormal(0.2, 8.0, 2.0).expand([2]),
        "HurdlePoisson": lambda: dist.HurdlePoisson(0.4, 6.0),
        "HurdleProbs": lambda: dist.HurdleProbs(dist.Beta(2.0, 2.0), 0.7),
        "Independent": lambda: dist.Independent(dist.Normal(jnp.zeros(2)), 1),
        "IntervalCensoredDistribution": lambda: dist.IntervalCensoredDistribution(normal, False, False),
        "InverseGamma": lambda: dist.InverseGamma(3.0, 2.0),
        "InverseWishart": lambda: dist.InverseWishart(5.0, covariance),
        "InverseWishartCholesky": lambda: dist.InverseWishartCholesky(5.0, covariance),
        "Kumaraswamy": lambda: dist.Kumaraswamy(2.0, 3.0),
        "Laplace": lambda: dist.Laplace(1.0, 2.0),
        "LeftCensoredDistribution": lambda: dist.LeftCensoredDistribution(normal, False),
        "LeftCensoredDistribution, censored": lambda: dist.LeftCensoredDistribution(normal, True),
        "LeftTruncatedDistribution": lambda: dist.LeftTruncatedDistribution(normal, 1.0),
        "LeftTruncatedGamma": lambda: dist.LeftTruncatedGamma(dist.Gamma(2.0, 1.0), 1.0),
        "Levy": lambda: dist.Levy(0.0, 1.0),
        "LKJ": lambda: dist.LKJ(3, 2.0),
        "LKJCholesky": lambda: dist.LKJCholesky(3, 2.0),
        "Logistic": lambda: dist.Logistic(1.0, 2.0),
        "LogNormal": lambda: dist.LogNormal(1.0, 2.0),
        "LogUniform": lambda: dist.LogUniform(0.01, 100.0),
        "LowerTruncatedPowerLaw": lambda: dist.LowerTruncatedPowerLaw(-2.5, 1.0),
        "LowRankMultivariateNormal": lambda: dist.LowRankMultivariateNormal(
            jnp.zeros(3), jnp.ones((3, 1)), shares
        ),
        "MaskedDistribution": lambda: dist.MaskedDistribution(normal, True),
        "MatrixNormal": lambda: dist.MatrixNormal(jnp.zeros((2, 2)), *[jnp.linalg.cholesky(covariance)] * 2),
        "MixtureGeneral": lambda: dist.MixtureGeneral(
            dist.Categorical(shares), [normal, dist.Laplace(8.0), dist.Normal(-6, 0.1)]
        ),
        "MixtureGeneral, spike and slab": lambda: dist.MixtureGeneral(
            dist.Categorical(jnp.array([0.4, 0.6])),
            [dist.Delta(0.0), normal],
            support=dist.constraints.real,
        ),
        "MixtureSameFamily": lambda: dist.MixtureSameFamily(
            dist.Categorical(shares), dist.Normal(jnp.array([-5.0, 0, 5]), shares)
        ),
        "MultinomialLogits": lambda: dist.MultinomialLogits(jnp.log(shares), 6),
        "MultinomialProbs": lambda: dist.MultinomialProbs(shares, 30),
        "MultivariateNormal": lambda: dist.MultivariateNormal(jnp.ones(2), covariance),
        "MultivariateStudentT": lambda: dist.MultivariateStudentT(
            3.0, jnp.ones(2), jnp.linalg.cholesky(covariance)
        ),
        "NegativeBinomial2": lambda: dist.NegativeBinomial2(20.0, 2.0),
        "NegativeBinomialLogits": lambda: dist.NegativeBinomialLogits(4.0, 0.3),
        "NegativeBinomialProbs": lambda: dist.NegativeBinomialProbs(4.0, 0.3),
        "Normal": lambda: normal,
        "OrderedLogistic": lambda: dist.OrderedLogistic(0.3, jnp.array([-1.0, 0, 2])),
        "Pareto": lambda: dist.Pareto(1.0, 2.0),
        "Poisson": lambda: dist.Poisson(7.0),
        "ProjectedNormal": lambda: dist.ProjectedNormal(jnp.array([1.0, 0.5, -1])),
        "RelaxedBernoulliLogits": lambda: dist.RelaxedBernoulliLogits(0.5, 0.4),
        "RightCensoredDistribution": lambda: dist.RightCensoredDistribution(normal, False),
        "RightTruncatedDistribution": lambda: dist.RightTruncatedDistribution(normal, 1.0),
        "RightTruncatedGamma": lambda: dist.RightTruncatedGamma(dist.Gamma(2.0, 1.0), 2.0),
        "SineBivariateVonMises": lambda: dist.SineBivariateVonMises(3.0, 0.0, 2.0, 1.0, 0.5),
        "SineSkewed": lambda: dist.SineSkewed(dist.VonMises(jnp.ones(1), 2.0).to_event(1), jnp.array([0.6])),
        "SoftLaplace": lambda: dist.SoftLaplace(1.0, 2.0),
        "StudentT": lambda: dist.StudentT(2.0, 1.0, 2.0),
        "TransformedDistribution": lambda: dist.TransformedDistribution(
            dist.Normal(jnp.zeros(3)), dist.transforms.OrderedTransform()
        ),
        "TruncatedPolyaGamma": lambda: dist.TruncatedPolyaGamma(),
        "TwoSidedTruncatedDistribution": lambda: dist.TwoSidedTruncatedDistribution(normal, -1.0, 1.0),
        "TwoSidedTruncatedGamma": lambda: dist.TwoSidedTruncatedGamma(dist.Gamma(2.0, 1.0), 1.0, 3.0),
        "Uniform": lambda: dist.Uniform(-1.0, 3.0),
        "VonMises": lambda: dist.VonMises(3.0, 2.0),
        "Weibull": lambda: dist.Weibull(2.0, 1.5),
        "Wishart": lambda: dist.Wishart(4.0, covariance),
        "WishartCholesky": lambda: dist.WishartCholesky(4.0, covariance),
        "ZeroInflatedLogits": lambda: dist.ZeroInflatedLogits(dist.Poisson(30.0), 0.2),
        "ZeroInflatedPoisson": lambda: dist.ZeroInflatedPoisson(0.3, 5.0),
        "ZeroInflatedProbs": lambda: dist.ZeroInflatedProbs(dist.Binomial(10, 0.6), 0.3),
        "ZeroSumNormal": lambda: dist.ZeroSumNormal(1.0, (3,)),
    }


def drift(name):
    """The largest Kolmogorov distance of an element from its prior, after a dozen rounds of resampling and moving."""

    def model(sd):
        numpyro.sample("bystander", laws()[name]())
        numpyro.sample("y", dist.Normal(numpyro.sample("level", dist.Normal()), sd))

    search = gbs.Search(gbs.from_numpyro(model, [1.0]), seed=0)
    search.tell(1e-5, 0.3)
    after = search.draws(4000)["posterior"]["bystander"].values.reshape(4000, -1)
    with jax.enable_x64(True):
        prior = np.reshape(laws()[name]().sample(jax.random.key(1), (20_000,)), (20_000, -1))
    # Rounded, since an element that is constant may differ in its last digit.
    return stats.ks_2samp(after.round(12), prior.round(12), method="asymp").statistic.max()


def untried():
    """The distributions of the installed NumPyro that have no example here."""
    shipped = {name for name in dist.__all__ if inspect.isclass(getattr(dist, name))}
    return sorted(shipped - NO_PRIOR - set(laws()))


def every_distribution():
    found, refused = {}, {}
    for name in progress(list(laws()), "distributions"):
        try:
            found[name] = drift(name)
        except (ValueError, ImportError) as error:
            refused[name] = error
    worst = max(found, key=found.get)
    yield Figure(
        f"distance from the prior, {len(found)} distributions",
        f"median {np.median(list(found.values())):.3f}; at most {found[worst]:.3f}, for {worst}",
    )
    yield from (Figure(f"refused: {name}", str(error)) for name, error in refused.items())
    yield Figure("not tried", ", ".join(untried()) or "none")


BENCHMARKS = [every_distribution]
