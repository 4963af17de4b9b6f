"""The built-in policies as objects, for settings that their names cannot give, and the belief that they see."""

from bayes_gbs._finite.state import State
from bayes_gbs._policies.rules import SGBS, Information, ModifiedSGBS, Random

__all__ = ["SGBS", "Information", "ModifiedSGBS", "Random", "State"]
