"""The columns of a sheet of scores or of names, by their headings."""

from __future__ import annotations

from bayes_gbs._sheets.files import is_formula
from bayes_gbs._sheets.headings import Heading
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support.text import listing, quoted

_ID = "(?: ?(?:id|idx|index|name|no|number))?"
SYSTEM = rf"(?:system|model|agent|llm|method|candidate|checkpoint)s?{_ID}"
ITEM = rf"(?:item|task|question|example|sample|problem|instance|doc|query|test ?case|test|case)s?{_ID}|id"
IDENTIFIER = r"(?:.* )?(?:id|idx|index|no|number)"
SCORE = (
    r"(?:.* )?(?:scores?|accuracy)|acc(?: norm)?|f1|reward|grade|rating|(?:is )?(?:correct|pass|passed|success|"
    r"resolved|solved)|result|outcome|value|exact match|em"
)
EXPENSE = r"(?:total )?(?:cost|price|latency|duration|time)(?: (?:usd|ms|s|sec|seconds))?|seconds"
#: What tables of results have beside the scores.
DETAIL = (
    rf"{EXPENSE}|date|timestamp|"
    rf"(?:(?:total|input|output|prompt|completion) )?tokens|(?:run|trial|epoch|repeat|attempt|seed|row){_ID}|"
    r"index|#|unnamed 0|category|subject|difficulty|input|output|response|answer|target|label|expected|notes?|"
    r"comments?"
)
SUMMARY = "mean|average|avg|(?:grand )?total|sum|overall"
#: Rows of one pair that differ in such a column are not repeated runs.
CONDITION = rf"(?:prompt|variant|version|config|provider|temperature|dataset|benchmark|subset|split){_ID}"


def headed(sheet: Sheet, *patterns: str) -> list[int]:
    """The columns whose heading matches one of the patterns, apart from case, punctuation and a unit in brackets."""
    return [column for column, heading in enumerate(sheet.header) if Heading(heading).bare.says(*patterns)]


def naming(sheet: Sheet, what: str, columns: list[int]) -> int | None:
    """Which of some columns names each row's "system" or "item", if any; a ValueError if they disagree."""
    if (plain := sheet.lookup(what)) in columns:
        return plain
    groupings = {sheet.distinct(column)[2].tobytes() for column in columns}
    if len(groupings) > 1:
        raise ValueError(
            f"{sheet.path}: each of the columns {listing([sheet.header[column] for column in columns])} could name "
            f"the {what}; head the right one {quoted(what)}, or add such a column that joins them"
        )
    # Beside a question's text, its id makes the better name.
    return min(columns, key=lambda column: not Heading(sheet.header[column]).says(IDENTIFIER), default=None)


def unguarded(text: str) -> str:
    """A name without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return text[1:] if text.startswith("'") and is_formula(text[1:]) else text


def names_in(sheet: Sheet, column: int, what: str) -> list[str]:
    """The name in each row of a column, or a ValueError if one is blank."""
    return list(map(unguarded, sheet.filled(column, what)))
