"""The built-in policies as objects, for settings that their names cannot give, and the belief that they see."""

from bayes_gbs._finite.policies import SGBS, Information, ModifiedSGBS, Random
from bayes_gbs._finite.state import State

__all__ = ["SGBS", "Information", "ModifiedSGBS", "Random", "State"]
