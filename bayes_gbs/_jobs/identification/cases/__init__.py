"""Problems learned from labelled cases.

Cases go from `reading`, with its `labels`, `subjects` and `copies`, to `growing` a `forest`. For a private one,
`coarsening` first removes what is rare, and `membership` chooses the smoothing. `validation` holds subjects and
labels out, `replay` searches many at once, and `fitting` calibrates to those searches. `posterior` makes the result
a finite class with a `State` of its own, since it is not Bayes' rule over all rows at once.
"""
