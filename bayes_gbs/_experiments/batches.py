"""Calling a function of the model for many designs, in blocks of one size, so that it compiles only once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np

from bayes_gbs._experiments.designs import is_numeric
from bayes_gbs._experiments.spelling import is_mapping, plain, spelled
from bayes_gbs._math.information import Array

#: ``function(design, per_design, shared)``, where ``per_design`` goes with the design and ``shared`` with them all.
Function = Callable[[Any, Any, Any], Any]

#: Past this many designs that cannot share a compilation, none is compiled.
MOST_FORMS = 32


class Unused:
    """Stands for a field of text that the model ignores, such as an item's name, and objects to any use."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError("the model reads a field of text at some designs only; read it at all of them")

    __eq__ = __hash__ = __str__ = __bool__ = _refuse


class Form:
    """What a compilation fixes of a design: its containers and text, or all of it if the model needs its value."""

    def __init__(self, key: Hashable, rebuild: Callable[[Sequence[Array]], Any]) -> None:
        self.key, self.rebuild = key, rebuild

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Traceable(NamedTuple):
    """A design as its form and the arrays that a compiled function takes."""

    form: Form
    leaves: tuple[np.ndarray, ...]


class Bundle(NamedTuple):
    """Designs of one form, padded with the first. ``places`` are those of the real ones in the whole list."""

    form: Form
    leaves: tuple[np.ndarray, ...]
    per_design: Any
    places: list[int]


class Batcher:
    """Finds how much of a design JAX may trace. ``run`` gives arrays that show what the model makes of a design."""

    def __init__(self, run: Callable[[Any], Any], probes: Sequence[Any], designs: Sequence[Any]) -> None:
        self._unused: set[Hashable] = set()
        self._traced = True
        probes = [*probes, *_representatives(designs)]
        self._traced = self._is_traceable(run, probes)
        fields = [
            field for design in probes if is_mapping(design) and self._traced for field in design.items()
        ]
        for name in dict.fromkeys(name for name, value in fields if not _is_all_numeric(value)):
            self._unused.add(name)
            if not self._is_traceable(run, probes):
                self._unused.remove(name)
        self.splits = [self.split(design) for design in designs]
        self.compiles = len({split.form for split in self.splits}) <= MOST_FORMS and (
            self._traced or bool(designs)
        )

    def split(self, design: Any) -> Traceable:
        """The design as its form and the arrays that JAX may trace."""
        if not self._traced:
            return Traceable(Form(plain(spelled(design)), partial(_whole, design)), ())
        if isinstance(design, np.ndarray | np.generic) and is_numeric(design):
            return Traceable(Form((design.shape, design.dtype), _only), (np.asarray(design),))
        unused = tuple(name for name in self._unused if name in design)
        if unused:
            design = {name: value for name, value in design.items() if name not in unused}
        leaves, tree = jax.tree.flatten(design)
        arrays = tuple(np.asarray(leaf) for leaf in leaves if is_numeric(leaf))
        text = tuple(None if is_numeric(leaf) else leaf for leaf in leaves)
        key = tree, text, unused, tuple((array.shape, array.dtype) for array in arrays)
        return Traceable(Form(key, partial(_rebuilt, tree, text, unused)), arrays)

    def blocks(self, splits: Sequence[Traceable], per_design: Any, size: int) -> list[Bundle]:
        """The designs in blocks of ``size``, by form. ``per_design`` is any arrays with a row for each design."""
        by_form = defaultdict(list)
        for place, split in enumerate(splits):
            by_form[split.form].append(place)
        blocks = []
        for form, places in by_form.items():
            length = size if splits[places[0]].leaves else 1
            for start in range(0, len(places), length):
                real = places[start : start + length]
                padded = real + real[:1] * (length - len(real))
                leaves = tuple(map(np.array, zip(*(splits[place].leaves for place in padded), strict=True)))
                blocks.append(
                    Bundle(form, leaves, jax.tree.map(lambda rows, at=padded: rows[at], per_design), real)
                )
        return blocks

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function whose first argument is a `Form`, compiled unless the designs have too many forms."""
        return jax.jit(function, static_argnums=0) if self.compiles else function

    def _is_traceable(self, run: Callable[[Any], Any], probes: Sequence[Any]) -> bool:
        """Whether the model can be traced on the designs as they are split, and makes the same of them."""
        try:
            for form, leaves in dict(map(self.split, probes)).items():
                jax.eval_shape(lambda leaves, form=form: run(form.rebuild(leaves)), leaves)
            # No stand-in can object to ``is None`` or ``isinstance``.
            for design, (form, leaves) in zip(probes, map(self.split, probes), strict=True):
                both = zip(run(design), run(form.rebuild(jax.device_put(leaves))), strict=True)
                if not all(np.allclose(one, other, rtol=1e-4, equal_nan=True) for one, other in both):
                    return False
        except (TypeError, ValueError, LookupError, AttributeError):
            return False  # It branches on them, or indexes NumPy with them.
        return True


def _representatives(designs: Sequence[Any]) -> list[Any]:
    """One design with each type of value in each field, and with each text of a field that has few."""
    kinds: dict[tuple[Hashable, type], Any] = {}
    texts: dict[Hashable, dict[str, Any]] = defaultdict(dict)
    for design in designs:
        fields = (
            design.items()
            if is_mapping(design)
            else enumerate(design if isinstance(design, list | tuple) else [design])
        )
        for name, value in fields:
            kinds.setdefault((name, type(value)), design)
            if isinstance(value, str):
                texts[name].setdefault(value, design)
    found = [
        *kinds.values(),
        *(design for by_text in texts.values() if len(by_text) <= MOST_FORMS for design in by_text.values()),
    ]
    return list({id(design): design for design in found}.values())


def _is_all_numeric(value: Any) -> bool:
    return all(map(is_numeric, jax.tree.leaves(value)))


def mapped(function: Function, form: Form, leaves: Sequence[Array], per_design: Any, shared: Any) -> Any:
    """``function`` along the first axis of a block."""
    size = len(leaves[0]) if leaves else 1
    return jax.vmap(lambda leaves, row: function(form.rebuild(leaves), row, shared), axis_size=size)(
        leaves, per_design
    )


def gathered(blocks: Sequence[Bundle], outputs: Iterable[Any]) -> Any:
    """The blocks' outputs without their padding, in the order of the designs."""
    order = np.argsort(np.concatenate([block.places for block in blocks]))

    def join(*parts: Array) -> np.ndarray:
        real = [np.asarray(part)[: len(block.places)] for part, block in zip(parts, blocks, strict=True)]
        return np.concatenate(real)[order]

    return jax.tree.map(join, *outputs)


def _whole(design: Any, leaves: Sequence[Array]) -> Any:
    return design


def _only(leaves: Sequence[Array]) -> Array:
    return leaves[0]


def _rebuilt(tree: Any, text: tuple[Any, ...], unused: tuple[Hashable, ...], leaves: Sequence[Array]) -> Any:
    arrays = iter(leaves)
    design = jax.tree.unflatten(tree, [next(arrays) if leaf is None else leaf for leaf in text])
    return design | dict.fromkeys(unused, Unused()) if unused else design
