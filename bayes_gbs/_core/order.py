"""A loop that keeps its steps in the order in which they were done, whenever their answers come."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from bayes_gbs._core.belief import Belief, Told, name_of
from bayes_gbs._core.choice import BatchFiller
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.placing import Placed, in_order
from bayes_gbs._core.result import Result
from bayes_gbs._core.saved import Entry, read_name
from bayes_gbs._support.checks import whole
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted

#: An answer that is under this many steps late, or an undo, replays only the steps from there.
_REMEMBERED = 8


def is_ordered(belief: Any) -> bool:
    """Whether each query changes what later ones measure, as for a model with a state."""
    return getattr(belief, "is_ordered", False)


class OrderedLoop(Loop[Any]):
    """With a belief that `is_ordered`, a batch is taken to be done in its order. With any other it is a plain loop."""

    #: The queries of the latest batch, and those that were pending, as far as the history does not have them yet.
    _out: tuple[Any, ...] = ()
    #: Some recent beliefs, each with the initial one and the steps that led to it.
    _recent: tuple[tuple[Belief, tuple[Told, ...], Belief], ...] = ()

    def _out_setting(self) -> dict[str, Any]:
        """What a saved file holds of the queries that are out, if any are."""
        return {"out": [self._written((query, None)) for query in self._out]} if self._out else {}

    @property
    def _waiting(self) -> list[int]:
        return in_order(self._now.log)[1]

    @property
    def _n_spent(self) -> int:
        return len(self._now.answers) if is_ordered(self._initial) else super()._n_spent

    def _offer(self) -> Any:
        query = super()._offer()
        # It was chosen to come next, so its answer must not be taken for that of a later step of an old batch.
        if query in self._out[1:] and query != self._out[0]:
            self._out = ()
        return query

    def _record(self, told: Told, step: int | None) -> None:
        if not is_ordered(self._initial):
            super()._record(told, step)
            return
        (query, answer), steps, out = told, self._now.answers, self._out
        if step is None:
            step = next((place for place in self._waiting if steps[place][0] == query), None)
        elif whole("step", step, most=len(steps)) == len(steps):
            step, out = None, out if out[:1] == (query,) else ()
        elif steps[step][0] != query:
            raise ValueError(
                f"step {step} had the design {quoted(self.history[step][0])}, "
                f"not {quoted(name_of(self._initial, query))}; count the steps from 0, as in the history"
            )
        if step is not None:
            self._rewrite((*self._now.log, (query, Placed(answer, int(step)))))
            return
        if skipped := out[: out.index(query)] if query in out else ():
            self._rewrite((*self._now.log, (query, Placed(answer, None, skipped))))
        else:
            super()._record(told, None)
            self._remember(self._initial, self._now.answers, self.belief)
        self._out = out[len(skipped) + 1 :]

    def _take_back(self) -> None:
        query, answer = self._now.log[-1]
        super()._take_back()
        placed = answer if isinstance(answer, Placed) else Placed(answer)
        if placed.step is None and (placed.skipped or self._out):  # Its batch is out again.
            self._out = (*placed.skipped, query, *self._out)

    def _standing(self, log: tuple[Told, ...]) -> tuple[Told, ...]:
        return super()._standing(tuple(in_order(log)[0]))

    def _belief_after(self, initial: Belief, answers: tuple[Told, ...]) -> Belief:
        if not is_ordered(initial):
            return super()._belief_after(initial, answers)
        known = [
            (len(steps), belief)
            for start, steps, belief in self._recent
            if start is initial and steps == answers[: len(steps)]
        ]
        count, belief = max(known, key=itemgetter(0), default=(0, initial))
        belief = copy.copy(belief)
        for end in progress(range(count + 1, len(answers) + 1), "replaying answers"):
            belief = belief.after(*answers[end - 1])
            self._remember(initial, answers[:end], belief)
        return belief

    def _remember(self, initial: Belief, steps: tuple[Told, ...], belief: Belief) -> None:
        others = [entry for entry in self._recent if len(entry[1]) != len(steps)]
        self._recent = (*others[1 - _REMEMBERED :], (initial, steps, copy.copy(belief)))

    def _written(self, told: Told) -> Entry:
        query, placed = told
        if not isinstance(placed, Placed):
            return super()._written(told)
        skipped = [self._written((earlier, None)) for earlier in placed.skipped]
        return super()._written((query, placed.answer)) | (
            {"skipped": skipped} if skipped else {"step": placed.step}
        )

    def _read(self, index: Any, entry: Entry) -> Told:
        told = super()._read(index, entry)
        if entry.keys().isdisjoint(("step", "skipped")):
            return told
        return index, Placed(told[1], entry.get("step"), tuple(self._indices(entry.get("skipped", ()))))

    def _indices(self, entries: Sequence[Entry]) -> list[Any]:
        """The indices of some entries' queries."""
        return [self._initial.index(read_name(entry["query"], self._initial.queries)) for entry in entries]

    def _batch(
        self,
        size: int,
        out: list[Any],
        make_filler: Callable[[], BatchFiller],
        *,
        starts_with_ask: bool = True,
    ) -> list[Any]:
        if not is_ordered(self._initial):
            return super()._batch(size, out, make_filler, starts_with_ask=starts_with_ask)
        with self._lock:
            for place in self._waiting:  # These have already moved the state.
                if (query := self._now.answers[place][0]) in out:
                    out.remove(query)
            batch = super()._batch(size, out, make_filler, starts_with_ask=starts_with_ask)
            self._out = (*out, *map(self._initial.index, batch))
            return batch

    def _described(self, result: Result) -> Result:
        result = super()._described(result)
        if not (waiting := self._waiting if is_ordered(self._initial) else []):
            return result
        designs = listing([name_of(self._initial, self._now.answers[place][0]) for place in waiting])
        note = (
            f"Steps that came earlier in a batch count as done, and still wait for their answers: {designs}."
        )
        return replace(result, notes=(*result.notes, note))
