"""What the heading of a column says that it holds. Each pattern is for a whole `Heading`."""

from __future__ import annotations

import re

from bayes_gbs._support import notation

REMARKS = "notes|comments?|remarks?"
_NUMBER = "id|identifier|no|nr|nbr|num|number|#"
#: On their own, these head the subject even if there are only a few. The other persons may head kinds of person.
ONLY_PERSON = "patient|patientin|paciente|pt|participant|person|subject|subj|speaker|who"
PERSON = (
    f"{ONLY_PERSON}|customer|client|user|employee|student|pupil|respondent|resident|individual|donor|"
    "applicant|caller"
)
_RECORD = "account|case|record|sample|specimen|ticket|order|accession"
_THING = f"{_RECORD}|animal|device|study|member|child|owner"
_NUMBERED = f"patient|subject|participant|person|customer|client|user|employee|student|{_RECORD}"

NAMES = r"|(?:.*[ _])?(?:names?|taxon|taxa|species|genus|label|class|id|item|query|question)"
#: In the corner of a table, these head a column of questions.
QUESTIONS = "(?:attribute|characteristic|feature|predicate|question|trait)s?|quer(?:y|ies)|propert(?:y|ies)"
LABELS = (
    r"labels?|label id|class|answer|targets?|y|y (?:true|test|val)|true y|"
    r"(?:true|truth|ground ?truth|gt|gold|actual|correct|target)(?: (?:labels?|class|answer))?"
)
#: How pandas and R head the column in which they count the rows.
UNNAMED = r"|unnamed: 0(?:\.\d)?|\.\.\.1"
EXAMPLES = "|example|id|idx|index|row|unnamed: 0"
#: Such a heading could also be a gas or a score, so its cells must all differ.
ROWS = r"|#|no\.?|nr\.?|number|row|index|unnamed: \d+"
#: Numbers and names of a table's rows.
ROW_IDS = (
    rf"{UNNAMED}|#|no\.|nr\.?|row|index|(?:.* )?(?:id|[gu]uid|identifier|sku|doi|isbn|accession)|"
    r"(?:(?:common|scientific|latin|vernacular|english|french|german|spanish|local|full|other|species|taxon) )?names?|"
    r"(?:catalog(?:ue)?|serial|record|specimen|accession|row|id) (?:no\.?|nr\.?|number|#)"
)
#: What these identify may be a kind of thing, as in "error id", so they need many different values.
ANY_IDS = r"id\b.*|.*\b(?:id|[gu]uid|serial|ticket|identifier)(?: ?\d| no\.?| number)?"
#: These identify whom or what a case is of, who may well come back.
SUBJECT_IDS = (
    rf"id|mrn|ssn|id ?(?:{_NUMBERED})|(?:.* )?(?:{_NUMBERED})(?: code)? ?(?:id|no\.?|nr\.?|num|number|#)"
)
RECORD_IDS = rf"id|id ?(?:{_THING})|(?:.* )?(?:{_THING})(?: code)? ?(?:{_NUMBER})"
#: These name a person, whatever the cells hold.
PERSON_IDS = (
    rf"mrn|ssn|pid|u?subjid|login|(?:tele)?phone(?: (?:{_NUMBER}))?|"
    rf"(?:nhs|social security|medical record) (?:{_NUMBER})|"
    rf"id ?(?:{PERSON})|(?:.* )?(?:{PERSON})(?: code)? ?(?:{_NUMBER})|e ?mail(?: address)?|"
    rf"(?:(?:{PERSON}|member|child|owner)s? ?)?(?:full |nick)?name|name of (?:the )?(?:{PERSON})|"
    r"nom|nombre|nome|naam|姓名|氏名"
)
PART_OF_NAME = (
    rf"(?:(?:{PERSON})s? ?)?(?:(?:first|last|given|family|middle|maiden|sur|fore|vor|nach) ?name|initials)|"
    r"prénom|apellidos?|cognome"
)
#: What these head is often in capitals, as names are.
CATEGORIES = (
    r".*\b(?:city|town|country|county|state|region|place|site|location|job|title|occupation|product|model|brand|"
    r"breed|species|drug|hospital|ward|department|school|company|type|category)\b.*"
)
#: Codes that a machine shows, and so the best of questions.
READINGS = ".*(?:error|fault|status|model|display|alarm).*"
PROSE = rf".*\b(?:{REMARKS}|note|description)"
ANNOTATIONS = (
    rf"(?:.* )?(?:{REMARKS}|description|references?|citations?|authors?|authority|synonyms?|ur[li]s?|links?|"
    r"images?|photos?|pictures?)|note|sources?|bemerkung(?:en)?|notizen|notas|observaciones|remarques?"
)
TIMES = r".*\b(?:(?:date|timestamp|datetime|created|updated|modified)\b.*|\w+ed (?:at|on))"
DURATIONS = r".*\b(?:duration|elapsed|length|pace)\b.*"


class Heading(str):
    """A heading in lower case, with "taxonID" and "taxon_id" as "taxon id"."""

    def __new__(cls, written: str) -> Heading:
        return super().__new__(cls, notation.key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", written)))

    def says(self, *patterns: str) -> bool:
        """Whether the whole of it matches any of the patterns."""
        return any(re.fullmatch(pattern, self) for pattern in patterns)

    @property
    def bare(self) -> Heading:
        """Without brackets or punctuation."""
        return Heading(" ".join(re.findall(r"[\w#]+", re.sub(r"[(\[].*|'", "", self))))


def is_name(written: str) -> bool:
    """Whether it heads a column of names."""
    return bool(re.fullmatch(NAMES, notation.key(written)))
