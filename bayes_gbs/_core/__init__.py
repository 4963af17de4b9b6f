"""The belief, the loop, its result, its stopping rule and its saved form."""
