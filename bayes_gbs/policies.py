"""The built-in policies as objects, for settings that their names cannot give, and the state that they see."""

from bayes_gbs._search.rules import SGBS, Information, ModifiedSGBS, Random
from bayes_gbs._search.state import State

__all__ = ["SGBS", "Information", "ModifiedSGBS", "Random", "State"]
