"""The true labels of a pool, given the votes of many models."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpyro

from bayes_gbs._support.numpyro import dist


def latent_labels(
    predictions: Any,
    labels: Any = None,
    *,
    n_classes: int,
    shares: Any,
    means: Any,
    covariance: Any,
    novelty: tuple[float, float],
    traits: Any = None,
    frequencies: Any = 1.0,
) -> None:
    """Each label is a softmax of weighted votes, and the best model is the one that matches most labels.

    A class that got votes scores the sum of its voters' weights. The classes that got none share one score:
    the next weight, plus the one after it where the models are unanimous. Any further weights are those of the
    ``traits``. The weights come from a mixture of Gaussians, whose components differ in whom they trust and how
    far. With a small unknown probability the label is instead ``n_classes``, which stands for every class that
    no model ever predicts.

    The sites are ``weights``, ``novelty``, ``answers`` (observed), ``unknown_labels``, and the deterministic
    ``labels``, ``accuracy`` and ``best`` (the first, on a tie). NUTS sums ``unknown_labels`` out; draw it and
    the deterministic sites afterwards with ``numpyro.infer.Predictive``. It is masked where the label is known,
    so summing it out adds the constant log(``n_classes`` + 1) to the log density for each known label.

    Parameters
    ----------
    predictions
        Examples × models, as classes numbered from 0; −1 where a prediction is missing.
    labels
        One for each example, −1 where it is unknown. None: all are unknown.
    n_classes
        The number of classes that some model predicts.
    shares, means, covariance
        The prior of the weights, shaped (component,), (component, weight) and (weight, weight). Each component
        may instead have its own covariance.
    novelty
        The Beta prior of the probability of a class that no model ever predicts.
    traits
        More features of each class at each example, shaped (example, class, trait). `ModelSelection` has among them
        the random Fourier features of a residual over the votes.
    frequencies
        For each class, its part in the score that the classes without a vote share. By default they are alike.
    """
    predictions = jnp.asarray(predictions)
    labels = jnp.full(len(predictions), -1) if labels is None else jnp.asarray(labels)
    components = dist.MultivariateNormal(jnp.asarray(means), jnp.asarray(covariance))
    weights = numpyro.sample(
        "weights", dist.MixtureSameFamily(dist.Categorical(jnp.asarray(shares)), components)
    )
    novel = numpyro.sample("novelty", dist.Beta(*novelty))

    votes = jax.nn.one_hot(predictions, n_classes, axis=1, dtype=jnp.result_type(weights))
    voted = votes.any(axis=2)
    n_voted = voted.sum(axis=1, keepdims=True)
    model_weights, (alone, against_all), rest = jnp.split(weights, [votes.shape[2], votes.shape[2] + 2])
    parts = jnp.where(voted, 1e-30, jnp.asarray(frequencies))
    unvoted = alone + (n_voted == 1) * against_all + jnp.log(parts / parts.sum(axis=1, keepdims=True))
    scores = jnp.where(voted, votes @ model_weights, unvoted) + (
        0 if traits is None else jnp.asarray(traits) @ rest
    )
    familiar = (1 - novel) * jax.nn.softmax(scores)
    label = dist.Categorical(jnp.column_stack([familiar, jnp.full(len(predictions), novel)]))

    known = labels >= 0
    with numpyro.plate("examples", len(predictions)):
        numpyro.sample("answers", label.mask(known), obs=jnp.maximum(labels, 0))
        unknown = numpyro.sample("unknown_labels", label.mask(~known))
    # Enumerated, it has one value for all examples at once, and no accuracy follows from it.
    if jnp.ndim(unknown) > 1:
        return
    labels = numpyro.deterministic("labels", jnp.where(known, labels, unknown))
    accuracy = numpyro.deterministic("accuracy", (predictions == labels[:, None]).mean(axis=0))
    numpyro.deterministic("best", accuracy.argmax())
