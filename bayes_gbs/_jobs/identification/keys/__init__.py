"""Identification keys, as plain data and as a likelihood.

A key comes from `readers`: a spreadsheet through `interpret`, or a taxonomist's format through `drafts`.
`dependencies` adds what conditions imply, and each character becomes a column of `states` or of `measurements`.
"None of these" is many rows, the copies of `_math/outsiders.py`, which only the weights have: a likelihood's arrays
keep to the plain rows. Where a taxon has several `forms`, or a character can be asked again, `posterior` gives the
key a `State` of its own.
"""
