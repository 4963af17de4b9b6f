"""Choosing a model's designs: what each is worth to a goal, and the search for the best.

A `Criterion` from the core becomes an `objective` at each particle, and `scoring` draws a sample on which `futures`
imagines the answers and `goals` values them, in JAX. `optimising` and `breeding` search a space, or the `region` of
it that a rule allows. `fringes` discounts designs that are too fine, and `choosing` joins the steps. For a plan,
`courses` makes a sequence one design of a longer model, `linearised` is the quick score of a long one, and `plans`
offers either to the core.
"""
