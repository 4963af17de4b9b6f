"""Choosing a model's designs: what each is worth to a goal, and the search for the best."""
