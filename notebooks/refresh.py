"""Rebuild notebooks from their .py sources and run them: ``python notebooks/refresh.py [SOURCE.py ...]``."""

import sys
from pathlib import Path

import jupytext
import nbclient
import nbformat

if __name__ == "__main__":
    for source in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("[0-9]*.py"))):
        notebook = jupytext.read(source)
        for number, cell in enumerate(notebook.cells):
            cell.id = f"cell-{number}"
        nbformat.write(nbclient.execute(notebook, record_timing=False), source.with_suffix(".ipynb"))
