"""The algorithms of Nowak's paper besides soft-decision search, which is `bayes_gbs.Search`.

Each is a `bayes_gbs.Loop`. They come with guarantees rather than probabilities, so ``result.probability`` is None.
"""

from bayes_gbs.algorithms._agnostic import Agnostic
from bayes_gbs.algorithms._splitting import GBS, NGBS, AdaptiveRepetition, LieTolerant
from bayes_gbs.algorithms._tree import decision_tree
from bayes_gbs.algorithms._volume import ContinuousClass, VolumeSplitting

__all__ = [
    "GBS",
    "NGBS",
    "AdaptiveRepetition",
    "Agnostic",
    "ContinuousClass",
    "LieTolerant",
    "VolumeSplitting",
    "decision_tree",
]
