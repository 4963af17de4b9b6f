"""Problems from the user's own NumPyro program.

A model is read in stages. `runs` and `program` compile it and find what depends on what, and `sources` says where
each latent's values come from. It then becomes `tabulated`, a finite class like any other, or `weighted` values:
fixed `rows`, which `cuts` divides near a discrete target's change, or particles that `smc` moves in their
`coordinates`, each site by one of the `charts`. `misfit` checks each answer, and `second_runs` a stop on precision.

A model with a state or per-trial latents becomes one of its design alone in `stepping`, with the state and a key as
two more values of a run. Its belief is in `sequential`: a `filtering` of the state for each row or particle, which
`nesting` moves. A `Search` is an `OrderedLoop` (`_core/order.py`), which puts a late answer in its place.
"""
