"""The NumPyro programs that define every likelihood in the package.

Each is a plain function that can be conditioned, traced and sampled. The searches use faster arithmetic, and
a test holds each of them to its program.
"""
