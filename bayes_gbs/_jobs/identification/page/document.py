"""One HTML file that holds a key, its model, and the style and script that search it."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template
from typing import Any

from bayes_gbs import __version__
from bayes_gbs._core import storage
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._jobs.identification.keys import portraits
from bayes_gbs._jobs.identification.keys.key import About
from bayes_gbs._jobs.identification.keys.likelihood import KeyLikelihood
from bayes_gbs._jobs.identification.page import texts
from bayes_gbs._jobs.identification.page.model import model_of, options_of
from bayes_gbs._jobs.identification.page.packing import packed
from bayes_gbs._jobs.identification.page.pictures import Album
from bayes_gbs._support.disk import seen_from
from bayes_gbs._support.packing import to_plain
from bayes_gbs._support.text import listing

WEB = Path(__file__).with_name("web")
#: By this a file is known for a page, which may be written over.
MARK = '<meta name="generator" content="bayes-gbs '
#: Each answer costs a phone time in proportion to rows × outcomes.
MAX_CANDIDATES, MAX_CHANCES, MAX_BYTES = 10_000, 40 * 10**6, 50 * 10**6

_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


def page_of(
    search: Search, about: About, album: Album, resuming: dict[str, str | None]
) -> tuple[str, list[str]]:
    """The page, and notes. ``resuming`` has the command that takes up an exported search, and its table."""
    _check_size(search)
    state = search.belief
    problem = search.problem
    assert problem.source is not None
    content: dict[str, Any] = {
        "about": about._asdict() | {"assumptions": texts.assumptions_of(search.problem)},
        "questions": texts.questions_of(state, album),
        "candidates": texts.candidates_of(state, album),
        "groups": problem.layout.groups,
        "model": model_of(search),
        "saved": {"format": storage.FORMAT, "version": storage.VERSION, "kind": search.kind},
        "settings": _beside(Path(problem.source["path"]), search.settings()),
        "resuming": resuming,
    }
    if isinstance(problem.likelihood, Learned) and problem.likelihood.is_private:
        # By this hash, a reader who knows the other cases could test guesses at the last one.
        del content["settings"]["problem"]["fingerprint"]["cells"]
    addresses, notes = album.addresses()
    embedded = [address if address and address.startswith("data:") else None for address in addresses]
    content["remote"] = [
        None if local else address for address, local in zip(addresses, embedded, strict=True)
    ]
    code = {"style": (WEB / "page.css").read_text("utf-8"), "script": _bundled(WEB / "main.js")}
    page = Template((WEB / "page.html").read_text("utf-8")).substitute(
        code,
        **{
            f"{name}_hash": base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
            for name, source in code.items()
        },
        version=__version__,
        title=html.escape(about.title),
        key=packed(content),
        pictures=json.dumps(embedded),
    )
    if len(page) > MAX_BYTES:
        raise _too_large(
            search, f"would take {len(page) / 10**6:,.0f} MB, and the limit is {MAX_BYTES // 10**6} MB"
        )
    return page, notes


def _check_size(search: Search) -> None:
    likelihood = portraits.described(search.belief)
    if (n := len(search.problem.hypotheses)) > MAX_CANDIDATES:
        raise ValueError(
            f"a page holds at most {MAX_CANDIDATES:,} candidates, and this has {n:,}; "
            "leave some out, as by making one page for each region or family"
        )
    if (size := likelihood.n_rows * sum(_widths(search).values())) > MAX_CHANCES:
        raise _too_large(search, f"would hold {size:,} chances, and the limit is {MAX_CHANCES:,}")


def _widths(search: Search) -> dict[str, int]:
    """The number of outcomes of each query, as `model_of` writes them."""
    likelihood = portraits.described(search.belief)
    return {
        search.problem.queries[query]: max(len(likelihood.pieces(query)), len(options_of(likelihood, query)))
        for query in portraits.askable(search.belief)
    }


def _too_large(search: Search, excess: str) -> ValueError:
    widths = _widths(search)
    rows = (
        "split the key"
        if isinstance(portraits.described(search.belief), KeyLikelihood)
        else "use fewer cases"
    )
    return ValueError(
        f"the page {excess}; {rows}, or leave questions out with --ignore. The largest are "
        f"{listing(sorted(widths, key=widths.__getitem__, reverse=True), 5)}"
    )


def _beside(table: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with paths as seen from the table's folder, since a published page must name none above it."""

    def bare(part: dict[str, Any]) -> dict[str, Any]:
        return part | {"path": seen_from(table.parent, part["path"])} if "path" in part else part

    return json.loads(json.dumps(settings, default=to_plain), object_hook=bare)


def _bundled(main: Path) -> str:
    """The modules as one, each after those that it imports. A name that two of them declare is a syntax error."""
    sources: dict[Path, str] = {}
    imports: dict[Path, list[Path]] = {}
    pending = [main.resolve()]
    while pending:
        if (path := pending.pop()) not in sources:
            sources[path] = path.read_text("utf-8")
            imports[path] = [(path.parent / module).resolve() for module in _IMPORT.findall(sources[path])]
            pending += imports[path]
    return "\n".join(_IMPORT.sub("", sources[path]) for path in TopologicalSorter(imports).static_order())
