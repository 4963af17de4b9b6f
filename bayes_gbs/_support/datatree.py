"""Results as ArviZ data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xarray import DataTree


def datatree(
    groups: Mapping[str, Mapping[str, Any]],
    *,
    dims: Mapping[str, list[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> DataTree:
    """Build a DataTree from arrays shaped (chain, draw, ...); ``dims`` names each one's further axes.

    The time of creation is left out, so that the same seed gives an identical tree.
    """
    from bayes_gbs._support.arviz import arviz_base

    arguments: Any = {"dims": dims, "coords": coords, "check_conventions": False}
    tree = arviz_base.from_dict({name: dict(group) for name, group in groups.items()}, **arguments)
    for group in tree.children.values():
        group.attrs.pop("created_at", None)
        group.attrs.pop("sample_dims", None)
    tree.attrs.update(attrs or {})
    return tree
