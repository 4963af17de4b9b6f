"""Strategies and brute-force references that several test files use."""

import itertools
import json

import jax
import numpy as np
import pytest
from hypothesis import strategies as st
from numpyro.infer.util import log_density
from scipy.special import softmax

import bayes_gbs as gbs

ZOO = """name,colour,flies,weight,kind
crow,black,yes,0.4..0.6,bird
cat,black|white,no,3..5,mammal
swan,white,yes,9..12,bird
bat,brown,yes,?,mammal
ghost,?,n/a,n/a,other
"""


@st.composite
def sign_matrices(draw, most_rows=6, most_columns=6):
    """Small matrices with distinct rows and distinct columns."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(2, most_rows)), draw(st.integers(2, most_columns))
    if draw(st.booleans()):  # A walk that flips one row at a time, so that 1-neighborly problems are common.
        flips = np.eye(shape[0], dtype=int)[:, rng.integers(shape[0], size=shape[1] + 2)]
        signs = 1 - 2 * ((flips.cumsum(axis=1) + rng.integers(2, size=(shape[0], 1))) % 2)
    else:
        signs = rng.choice([-1, 1], shape)
    signs = np.unique(np.unique(signs, axis=0), axis=1)
    return signs if min(signs.shape) > 1 else np.array([[1, -1], [-1, 1]])


def distance(signs, one, other):
    """Definition 2, word for word: the classes {h, -h} that change sign."""
    return len({frozenset([tuple(row), tuple(-row)]) for row in signs if row[one] != row[other]})


def enumerated(model, sizes, *arguments, **options):
    """The posterior over a model's discrete sites, one axis each, from its joint density at every value."""
    with jax.enable_x64(True):
        values = np.array(list(itertools.product(*map(range, sizes.values()))))
        joint = jax.vmap(
            lambda v: log_density(model, arguments, options, dict(zip(sizes, v, strict=True)))[0]
        )
        return softmax(np.asarray(jax.jit(joint)(values))).reshape(*sizes.values())


def assert_refused_once_damaged(loop, damage, path):
    """Save a loop, let ``damage`` change its saved settings, and expect `load` to refuse the file."""
    loop.save(path)
    content = json.loads(path.read_text())
    damage(content["settings"])
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="cannot resume"):
        gbs.load(path)
