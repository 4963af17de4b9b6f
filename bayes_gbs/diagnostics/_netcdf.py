"""Runs and summaries in NetCDF files."""

from __future__ import annotations

import io
from os import PathLike
from pathlib import Path

import pandas as pd
import xarray as xr

from bayes_gbs._support.disk import replace_file


def save(data: xr.DataTree | xr.Dataset | pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a run or any summary as NetCDF, whole or not at all. A table's names and answers become text."""
    if isinstance(data, pd.DataFrame):
        data = data.astype(dict.fromkeys(data.select_dtypes(exclude=["number", "bool"]), str)).to_xarray()
    buffer = io.BytesIO()
    (data if isinstance(data, xr.DataTree) else xr.DataTree(data)).to_netcdf(buffer, engine="h5netcdf")
    replace_file(Path(path), buffer.getvalue())


def read(path: str | PathLike[str]) -> xr.DataTree:
    """Read what `save` wrote into memory. A summary is the tree's ``dataset``."""
    with open(path, "rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf") as tree:
                return tree.load()
        except (OSError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged or not NetCDF ({error}); restore it, or simulate again"
            ) from None
