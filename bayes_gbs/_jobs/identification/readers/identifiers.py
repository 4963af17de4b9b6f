"""The columns of a table that number, name or annotate its rows, and that nobody could answer from a specimen."""

from __future__ import annotations

import re

import numpy as np

from bayes_gbs._jobs.identification.keys.key import names_a_picture, pictures_in
from bayes_gbs._sheets.headers import is_name
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.quantities import quantity

_UNNAMED = re.compile(r"|unnamed: 0(?:\.\d)?|\.\.\.1")
_TEXT_HEADING = re.compile(
    r"(?:.* )?(?:notes|comments?|remarks?|description|references?|citations?|authors?|authority|synonyms?|"
    r"ur[li]s?|links?|images?|photos?|pictures?)|note|sources?|bemerkung(?:en)?|notizen|notas|observaciones|remarques?"
)
_ID_HEADING = re.compile(
    r"#|no\.|nr\.?|row|index|(?:.* )?(?:id|[gu]uid|identifier|sku|doi|isbn|accession)|"
    r"(?:(?:common|scientific|latin|vernacular|english|french|german|spanish|local|full|other|species|taxon) )?names?|"
    r"(?:catalog(?:ue)?|serial|record|specimen|accession|row|id) (?:no\.?|nr\.?|number|#)"
)
_ADDRESS = re.compile(
    r"(?:https?://|www\.)\S+|\S+\.(?:jpe?g|png|gif|pdf)|[0-9a-f]{8}-[0-9a-f-]{27}", re.IGNORECASE
)
_WEB_PICTURE = re.compile(r".+\.(?:jpe?g|png|gif|webp|svg|bmp|tiff?)(?:[?#]\S*)?", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]{1,10}[-_:. ]?\d{4,}[A-Za-z]?")
#: Codes that a machine shows, and so the best of questions.
_READ_OFF = re.compile(r"error|fault|status|model|display|alarm")
_SAMPLE, _FEW = 500, 20


def heading_words(heading: str) -> str:
    """With "taxonID" and "taxon_id" as "taxon id"."""
    return notation.key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", heading))


def n_indexes(sheet: Sheet) -> int:
    """How many of the first columns are unnamed ones in which pandas and R count the rows."""
    for column, heading in enumerate(sheet.header[:-2] if not sheet.literal else ()):
        if heading in ("X", "index") and is_name(
            sheet.header[column + 1]
        ):  # Once it has been read and written again.
            heading = ""
        texts = (
            [text for text in sheet.texts(column) if text]
            if _UNNAMED.fullmatch(notation.key(heading))
            else []
        )
        if not texts or not all(text.isdecimal() and len(text) < 10 for text in texts):
            return column
        numbers = np.array(
            texts, int
        )  # Rows may have been sorted or filtered, but codes such as 404 are names.
        if not heading and numbers.max() > 20 * len(numbers) and (np.diff(numbers) <= 0).any():
            return column
    return 0 if sheet.literal else max(len(sheet.header) - 2, 0)


def first_named(sheet: Sheet) -> int:
    """The column of names: the first, but for an index before a column of words that mostly differ."""
    if not (column := n_indexes(sheet)) or is_name(sheet.header[column]):
        return column
    texts = sheet.texts(column)
    is_answer = [
        notation.yes_or_no(text) is not None or notation.spans(text, ".") for text in texts[:_SAMPLE]
    ]
    return column * (all(texts) and not all(is_answer) and len(set(texts)) > len(texts) / 2)


def likelier_names(sheet: Sheet, taken: int) -> str | None:
    """The heading of a column that looks more like names than the one taken for them."""
    if (named := sheet.lookup("name")) is not None:
        return None if named == taken else sheet.header[named]
    texts = sheet.texts(taken)[:_SAMPLE]
    are_entries = np.mean(["|" in text or quantity(text, ".") is not None for text in texts]) > 0.3
    for column in range(taken + 1, len(sheet.header)) if not is_name(sheet.header[taken]) else ():
        if is_name(sheet.header[column]) or are_entries:
            own = [sheet.strings[code] for code in sheet.codes[:_SAMPLE, column]]
            if len(set(own)) == len(own) and not any(quantity(text, ".") for text in own):
                return sheet.header[column]
    return None


def holds_pictures(sheet: Sheet, column: int) -> bool:
    """Whether half of a column's first distinct cells name picture files. Many rows may share one, or say none."""
    codes = sheet.codes[:, column]
    distinct = list(dict.fromkeys(codes[codes > 0][:_SAMPLE].tolist()))
    cells = [sheet.strings[code] for code in distinct[:_FEW]]
    n_named = sum(map(names_a_picture, cells))
    return n_named > 0 and 2 * n_named >= sum(bool(pictures_in(text)) for text in cells)


def is_headed_as_pictures(sheet: Sheet, column: int) -> bool:
    """The narrower test under which some searches were saved: a heading such as "photo", and only common formats."""
    cells = [text for text in sheet.texts(column)[:_SAMPLE] if text]
    known = [text for text in cells if not (notation.is_unknown(text) or notation.is_inapplicable(text))]
    names = (name for text in known for name in notation.alternatives(text))
    is_headed = _TEXT_HEADING.fullmatch(heading_words(sheet.header[column]))
    return bool(is_headed and known) and all(map(_WEB_PICTURE.fullmatch, names))


def annotation(sheet: Sheet, column: int) -> str | None:
    """Whether a column holds "identifiers" or "free text". States that all differ are nothing odd."""
    codes = sheet.codes[:_SAMPLE, column]
    distinct, counts = np.unique(codes[codes > 0], return_counts=True)
    heading = heading_words(sheet.header[column])
    if 3 * len(distinct) < counts.sum() - counts.max(initial=0) and not _TEXT_HEADING.fullmatch(heading):
        return None  # Most columns end here.
    seen = {
        sheet.strings[code]: count for code, count in zip(distinct.tolist(), counts.tolist(), strict=True)
    }
    seen = {
        text: count
        for text, count in seen.items()
        if not (notation.is_unknown(text) or notation.is_inapplicable(text))
    }
    if not seen or (len(seen) < 3 and all(notation.yes_or_no(text) is not None for text in seen)):
        return None
    n = sum(seen.values())
    all_differ, mostly_differ = len(seen) == n, len(seen) > 0.7 * n
    if _TEXT_HEADING.fullmatch(heading) and (
        mostly_differ or n < len(codes) / 2 or heading in ("notes", "comments")
    ):
        are_states = re.search("(?:source|link|image)$", heading) and all(map(str.isalpha, seen))
        return None if are_states or all(notation.spans(text, ".") for text in seen) else "free text"
    if not mostly_differ:
        return None
    whole_or_words = all(text.isdecimal() or not notation.spans(text, ".") for text in seen)
    if _ID_HEADING.fullmatch(heading) and whole_or_words and (all_differ or "name" in heading):
        return "identifiers"
    if all(map(_ADDRESS.fullmatch, seen)) or (
        all_differ and n > 3 and not _READ_OFF.search(heading) and all(map(_CODE.fullmatch, seen))
    ):
        return "identifiers"
    words = np.mean([part.count(" ") + 1 for text in seen for part in text.split("|")])
    return (
        "free text" if all_differ and n > 3 and words >= 6 and not any("|" in text for text in seen) else None
    )
