"""Files that are no table, and the errors that name them."""

from __future__ import annotations

import re
from pathlib import Path

_AS_TABLE, _AS_NEXUS = "save it as CSV or xlsx", "export it as NEXUS"
#: How a key in each of the formats that taxonomists use begins.
KEY_STARTS = {
    "NEXUS": r"(?:\[[^\]]*+\]\s*+)*+#NEXUS\b",
    "DELTA": r"(?-i:(?=\* ?[A-Z]{3})(?:.*?\s)?\* ?(?:CHA\w* (?:LIS|TYP)|ITE\w* DES|NUM\w* OF))",
    "SDD": r"(?:<[?!].*?)?<(?:\w+:)?Datasets[\s>]",
}

# Each table gives, for a pattern, what such a file is and what to do about it.
BY_MEDIA_TYPE = {
    "application/(?:x-)?(?:g?zip|bzip2|xz|7z|tar|zstd|vnd.rar)": "compressed; unpack it",
    "image/": f"a picture; {_AS_TABLE}",
    ".*pdf": f"a PDF; {_AS_TABLE}",
    ".*sqlite": f"an SQLite database; {_AS_TABLE}",
    ".*parquet": f"a Parquet file; {_AS_TABLE}",
    ".*opendocument": f"an OpenDocument file; {_AS_TABLE}",
    ".*wordprocessing": f"a Word document; {_AS_TABLE}",
    "(?!text/|application/octet-stream)": f"not text; {_AS_TABLE}",
}
BY_NAME = {
    r".*\.dlt$": "a DELTA Editor file; export its directives, and give their folder",
    r"(?:ichars|iitems|.*\.ink)$": "an Intkey file; give the folder of the DELTA files chars, items and specs",
    r".*\.(?:lk[345c]|lif3?)$": "a Lucid key; export it from Lucid as SDD",
    r".*\.xpd$": "an Xper file; export it from Xper as SDD",
    r".*\.(?:numbers|mdb|accdb|rdata|rda|rds|pkl|pickle)$": f"in another program's own format; {_AS_TABLE}",
}
BY_START = {
    **{
        start: f"in {name}; it describes taxa, and can be read only as a key"
        for name, start in KEY_STARTS.items()
    },
    r"(?:<[?!].*?)?<(?:\w+:)?nexml[\s>]": f"a NeXML file; {_AS_NEXUS}",
    r"(?:<[?!].*?)?<(?:!doctype html|html|table)[\s>]": f"an HTML page; {_AS_TABLE}",
    r"<\?xml|<\w+[^<>]*>\s*<\w": "XML, but not SDD; export it as DELTA, SDD, NEXUS or CSV",
    r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[': f"JSON; {_AS_TABLE}",
    r"\{\\rtf": f"an RTF document; {_AS_TABLE}",
    r"(?:(?:mxram|nstates|taxname)[^\n]*+\s++)*+xread\s": f"a TNT or Hennig86 matrix; {_AS_NEXUS}",
    r">[^\n]*\n[A-Za-z*-]{10,}\r?\n": f"a FASTA file; {_AS_NEXUS}",
    r"\d+ +\d+ *\r?\n\S+ +[\w?-]{2}": f"a PHYLIP matrix; {_AS_NEXUS}",
    r"\([^\n,]*+,[^\n]*\)[\w:.]*;\s*\Z": "a Newick tree; a key needs a matrix of characters",
    r"(?:%[^\n]*+\s++)*+@relation\s": f"an ARFF file; {_AS_TABLE}",
    r"#\s*Lucid Interchange": "a Lucid Interchange Format file; export it from Lucid as SDD",
}


def refuse(path: Path, text: str, formats: dict[str, str]) -> None:
    """Raise a ValueError if ``text`` begins with a pattern of one of the tables above."""
    for pattern, message in formats.items():
        if re.match(pattern, text, re.DOTALL | re.IGNORECASE):
            raise ValueError(f"{path} is {message}")


def start_of(path: Path) -> str:
    """Enough of a file to tell a key's format by. What tells it is ASCII, which the wider encodings only pad."""
    with open(path, "rb") as file:
        return file.read(2**16).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").decode("latin-1")
