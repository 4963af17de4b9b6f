"""The best of many systems, a gate between two, or the score of one, from few runs.

An evaluation keeps a `record` of runs. `fitting` is EM on it, begun from `checkpoints` and from any `past`. The
`forecast` of each score becomes `standings`, of which one of the `questions` makes a claim; `posterior` holds these
steps. `allocation` says whose run is worth most, and `item_order` on which item. The core's filler makes the
batches, since a run that is out only lowers a variance.
"""
