"""Which of a model's sites are latent, which are the answer, and which are evidence that it already has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from bayes_gbs._experiments.handlers import Amended, Model, Site, anywhere, element_law, is_flat
from bayes_gbs._support.keys import seed_key
from bayes_gbs._support.text import listing, quoted


@dataclass(frozen=True)
class Outline:
    """What one run of the model shows. Every mapping is in the model's order.

    Attributes
    ----------
    latents, answers
        A value of each site, for its shape and type.
    evidence
        The factors and the sites with ``obs=``, which weigh the latents once.
    discrete, flat
        The sites with a discrete support, and the latents that `is_flat`.
    nested
        The latents that are drawn inside ``scan`` or ``cond``.
    options
        For the sites whose elements each have a finite support, that support.
    """

    latents: dict[str, np.ndarray]
    answers: dict[str, np.ndarray]
    evidence: tuple[str, ...]
    discrete: frozenset[str]
    flat: frozenset[str]
    nested: frozenset[str]
    options: dict[str, np.ndarray]


def outlined(
    model: Model,
    priors: Mapping[str, dist.Distribution],
    observed: Any,
    probes: Sequence[Any],
    needs_latent: bool,
) -> tuple[Amended, Outline]:
    """The model as it will be run, and its outline."""
    amended = Amended(model, priors)
    sites = _sites(amended, probes[0])
    answers = _answers(amended, sites, observed, probes)
    latents = [name for name, site in sites.items() if name not in answers and not site["is_observed"]]
    if needs_latent and not latents:
        raise ValueError("the model has no latent site; draw what is unknown with numpyro.sample")
    check_latent(list(priors), latents)
    nested = frozenset(name for name in latents if sites[name].get("_control_flow_done"))
    if inside := [name for name in priors if name in nested]:
        raise ValueError(
            f"{quoted(inside[0])} is drawn inside scan or cond; change its prior in the model itself"
        )
    laws = {name: sites[name]["fn"] for name in (*latents, *answers)}
    if censored := [name for name in latents if _is_censored(element_law(laws[name]))]:
        raise ValueError(
            f"the latent {quoted(censored[0])} is censored, which describes an observation and is no prior; "
            "use a truncated distribution"
        )
    return _on_whole_plates(amended, sites, list(laws), probes[0]), Outline(
        {name: np.asarray(sites[name]["value"]) for name in latents},
        {
            name: np.asarray(sites[name]["value"], None if laws[name].support.is_discrete else float)
            for name in answers
        },
        tuple(name for name in sites if name not in laws),
        frozenset(name for name, law in laws.items() if law.support.is_discrete),
        frozenset(name for name in latents if is_flat(laws[name])),
        nested,
        {name: found for name, law in laws.items() if (found := _options(element_law(law))) is not None},
    )


def check_latent(names: Sequence[Any], latents: Sequence[str]) -> None:
    if strangers := [name for name in names if name not in latents]:
        raise ValueError(
            f"{quoted(strangers[0])} is no latent site of the model, which has {listing(latents)}"
        )


def _sites(model: Model, design: Any) -> dict[str, Site]:
    seeded = handlers.seed(handlers.substitute(model, substitute_fn=partial(anywhere, None)), seed_key(0))
    return {
        name: site
        for name, site in handlers.trace(seeded).get_trace(design).items()
        if site["type"] == "sample"
    }


def _answers(model: Model, sites: dict[str, Site], observed: Any, probes: Sequence[Any]) -> list[str]:
    """The names of the answer's sites: those ``observed``, or by default the model's last."""
    drawable = [name for name, site in sites.items() if not isinstance(element_law(site["fn"]), dist.Unit)]
    if observed is not None:
        names = list(observed) if isinstance(observed, list | tuple) else [observed]
        if not names or any(name not in drawable for name in names):
            raise ValueError(
                f"observed must be one or more of the model's sites, {listing(drawable)}, not {quoted(observed)}"
            )
        return list(dict.fromkeys(names))
    unobserved = [name for name in drawable if not sites[name]["is_observed"]]
    for name in reversed(drawable):
        # Data that follow the answer are the same at every design. A placeholder in the answer's obs= is not.
        if name in unobserved or len(unobserved) == 1 or _varies(model, sites[name], probes):
            return [name]
    return []


def _varies(model: Model, site: Site, probes: Sequence[Any]) -> bool:
    """Whether the density of a site's value changes with the design."""
    found = [_sites(model, design).get(site["name"], site) for design in probes]
    densities = [run["fn"].log_prob(run["value"]) for run in found]
    return any(not np.array_equal(densities[0], other, equal_nan=True) for other in densities)


def _is_censored(law: dist.Distribution) -> bool:
    one_sided = isinstance(law, dist.LeftCensoredDistribution | dist.RightCensoredDistribution)
    return isinstance(law, dist.IntervalCensoredDistribution) or (one_sided and bool(np.any(law.censored)))


def _options(law: dist.Distribution) -> np.ndarray | None:
    """The finite support of a distribution's elements; None if it has none, or a vast one."""
    if not law.has_enumerate_support:
        return None
    if (
        np.max(getattr(law.support, "upper_bound", 0)) - np.min(getattr(law.support, "lower_bound", 0))
        > 10**7
    ):
        return None
    try:
        return np.asarray(law.enumerate_support(expand=False)).ravel()
    except NotImplementedError:  # Its elements have bounds of their own.
        return np.arange(np.min(law.support.lower_bound), np.max(law.support.upper_bound) + 1).astype(int)


def _on_whole_plates(model: Amended, sites: dict[str, Site], unknown: list[str], design: Any) -> Amended:
    """A subsample's density is a noisy estimate of the whole plate's, and it is that which gives the posterior."""

    def plates(names: Sequence[str]) -> set[str]:
        return {frame.name for name in names for frame in sites[name]["cond_indep_stack"]}

    scaled = [name for name, site in sites.items() if site["scale"] is not None]
    for plate in sorted(plates(scaled) - plates(unknown)):
        wider = Amended(model.model, model.priors, model.whole | {plate})
        try:
            for site in _sites(wider, design).values():
                site["fn"].log_prob(site["value"])
        except (ValueError, TypeError):  # The model holds only the subsample, whose scale then stands.
            continue
        model = wider
    return model
