"""The coherence c*: how nearly some distribution on cells splits every hypothesis in half."""

from __future__ import annotations

import numpy as np

from bayes_gbs._math.cells import distinct, up_to_complement

MAX_ENTRIES = 2 * 10**6


def coherence(plus: np.ndarray) -> tuple[float, np.ndarray]:
    """Minimise max_h |Σ_A h(A) P(A)| over distributions P on the columns; return the value and P."""
    from scipy.optimize import linprog

    n_cells = plus.shape[1]
    law = np.zeros(n_cells)
    twin = distinct(np.concatenate([plus.T, ~plus.T]))[1]
    if (opposed := np.flatnonzero(twin[n_cells:] <= twin[:n_cells].max())).size:
        law[[opposed[0], np.argmax(twin == twin[n_cells + opposed[0]])]] = 0.5
        return 0.0, law  # Two opposite cells balance every hypothesis exactly.
    signs = np.where(up_to_complement(plus), -1.0, 1.0)
    if signs.size > MAX_ENTRIES:
        raise ValueError(
            f"the linear program for the coherence takes {MAX_ENTRIES:,} hypotheses × cells at most, "
            f"not {len(signs):,} × {n_cells:,}"
        )
    solved = linprog(
        np.append(np.zeros(n_cells), 1),
        A_ub=np.hstack([np.vstack([signs, -signs]), -np.ones((2 * len(signs), 1))]),
        b_ub=np.zeros(2 * len(signs)),
        A_eq=[np.append(np.ones(n_cells), 0)],
        b_eq=[1],
        method="highs-ipm" if len(signs) > 200 else "highs",
    )
    if not solved.success:
        raise ValueError(f"the linear program for the coherence failed: {solved.message}")
    law = np.maximum(solved.x[:-1], 0)
    law /= law.sum()
    # What this distribution attains is a valid coherence for every bound, whatever the solver's tolerance.
    return round(float(np.abs(signs @ law).max()), 14), law
