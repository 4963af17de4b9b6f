"""Files that are no table, known by their first bytes, so that an error can name them."""

from __future__ import annotations

import re
from pathlib import Path

_AS_TABLE, _AS_KEY = "save it as CSV or xlsx", "export it as DELTA, SDD, NEXUS or CSV"
_NOT_HERE = "it describes taxa, and can be read only as a key"
KEY_STARTS = {
    "NEXUS": r"(?:\[[^\]]*+\]\s*+)*+#NEXUS\b",
    "DELTA": r"(?-i:(?=\* ?[A-Z]{3})(?:.*?\s)?\* ?(?:CHA\w* (?:LIS|TYP)|ITE\w* DES|NUM\w* OF))",
    "SDD": r"(?:<[?!].*?)?<(?:\w+:)?Datasets[\s>]",
}
_BINARY = {
    rb"\xd0\xcf\x11\xe0": ("an old or password-protected Excel file, or a DELTA Editor file", _AS_TABLE),
    rb"%PDF-": ("a PDF", _AS_TABLE),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": ("compressed", "unpack it"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a picture", _AS_TABLE),
    rb"PAR1\x15": ("a Parquet file", _AS_TABLE),
    rb"SQLite format 3\0": ("an SQLite database", _AS_TABLE),
    rb"\0\x01\0\0Standard (?:Jet|ACE)": ("an Access database", _AS_TABLE),
    rb"RD[XAB][23]\n": ("an R data file", _AS_TABLE),
    rb"\x80[\x04\x05]\x95": ("a pickle, which is never loaded", _AS_TABLE),
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": ("an OpenDocument file", _AS_TABLE),
}
_IN_ARCHIVE = {
    rb"word/document\.xml": ("a Word document", _AS_TABLE),
    rb"Index/Document\.iwa": ("a Numbers or Pages document", _AS_TABLE),
    rb"xl/workbook\.bin": ("a binary Excel workbook", _AS_TABLE),
    rb"\.lk[45c]|key\.data": ("a Lucid key", "export it from Lucid as SDD"),
}
_TEXT = {
    **{start: (f"in {name}", _NOT_HERE) for name, start in KEY_STARTS.items()},
    r"(?:<[?!].*?)?<(?:\w+:)?nexml[\s>]": ("a NeXML file", "export it as NEXUS"),
    r"(?:<[?!].*?)?<(?:!doctype html|html|table)[\s>]": ("an HTML page", _AS_TABLE),
    r"<\?xml|<\w+[^<>]*>\s*<\w": ("XML, but not SDD", _AS_KEY),
    r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[': ("JSON", _AS_TABLE),
    r"\{\\rtf": ("an RTF document", _AS_TABLE),
    r"(?:(?:mxram|nstates|taxname)[^\n]*+\s++)*+xread\s": ("a TNT or Hennig86 matrix", "export it as NEXUS"),
    r">[^\n]*\n[A-Za-z*-]{10,}\r?\n": ("a FASTA file", "export it as NEXUS"),
    r"\d+ +\d+ *\r?\n\S+ +[\w?-]{2}": ("a PHYLIP matrix", "export it as NEXUS"),
    r"\([^\n,]*+,[^\n]*\)[\w:.]*;\s*\Z": ("a Newick tree", "a key needs a matrix of characters"),
    r"(?:%[^\n]*+\s++)*+@relation\s": ("an ARFF file", _AS_TABLE),
    r"#\s*Lucid Interchange": ("a Lucid Interchange Format file", "export it from Lucid as SDD"),
}
_ENDINGS = {
    r".*\.dlt": ("a DELTA Editor file", "export its directives, and give their folder"),
    r"ichars|iitems|.*\.ink": ("an Intkey file", "give the folder of the DELTA files chars, items and specs"),
    r".*\.(?:lk[345c]|lif3?)": ("a Lucid key", "export it from Lucid as SDD"),
    r".*\.xpd": ("an Xper file", "export it from Xper as SDD"),
}


def start_of(path: Path) -> str:
    """Enough to tell a key's format by. What tells it is ASCII, which the wider encodings only pad."""
    with open(path, "rb") as file:
        return file.read(2**16).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").decode("latin-1")


def refuse_binary(path: Path, data: bytes) -> None:
    """A ValueError unless it may be text or a workbook."""
    found = [own for start, own in _BINARY.items() if re.match(start, data, re.DOTALL)]
    if data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" not in data:
        found += [own for name, own in _IN_ARCHIVE.items() if re.search(name, data)]
        found += [("a zip archive", "unpack it")] * (b"PK\x05\x06" in data and b"xl/" not in data)
    _refuse(path, found + [own for name, own in _ENDINGS.items() if re.fullmatch(name, path.name.lower())])


def refuse_text(path: Path, start: str) -> None:
    """A ValueError if text that begins so is no table."""
    _refuse(
        path, [own for pattern, own in _TEXT.items() if re.match(pattern, start.lstrip(), re.DOTALL | re.I)]
    )


def _refuse(path: Path, found: list[tuple[str, str]]) -> None:
    if found:
        raise ValueError(f"{path} is {found[0][0]}; {found[0][1]}")
