"""The built-in policies as objects, for settings that their names cannot give, and what policies and rules see."""

from bayes_gbs._core.lookahead import Lookahead
from bayes_gbs._core.rules import SearchState
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._finite.policies import SGBS, Information, ModifiedSGBS, Random
from bayes_gbs._finite.state import State

__all__ = ["SGBS", "Information", "Lookahead", "ModifiedSGBS", "Random", "SearchState", "Shortlist", "State"]
