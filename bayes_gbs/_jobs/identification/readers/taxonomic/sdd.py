"""Keys in Structured Descriptive Data 1.1, the standard of TDWG that Xper and Lucid export."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from lxml import etree

from bayes_gbs._jobs.identification.keys.key import About, Help, Key, Picture, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import (
    MAX_NESTING,
    MAX_XML_BYTES,
    VOID,
    Draft,
    built,
    check_size,
    plain,
)
from bayes_gbs._sheets.files import read_bytes, read_text
from bayes_gbs._support import notation
from bayes_gbs._support.notation import NO_SPAN, Span
from bayes_gbs._support.quantities import OPEN
from bayes_gbs._support.text import counted, quoted

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_PREFIXES = {"kilo": "k", "deci": "d", "centi": "c", "milli": "m", "micro": "μ", "nano": "n"}
#: Lucid's word for a character that says nothing of a taxon.
_UNSCOPED = re.compile(r"\b(?:un|not ?)scoped", re.IGNORECASE)
_RARE_WORDS = re.compile(r"rare|seldom|occasional|misinterpret|misappl|selten", re.IGNORECASE)


def read(path: Path, encoding: str | None) -> Key:
    data = read_text(path, encoding, MAX_XML_BYTES).encode() if encoding else read_bytes(path, MAX_XML_BYTES)
    settings = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}
    try:  # The declaration must come first, so any empty lines go after it.
        root = etree.fromstring(
            re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", data),
            etree.XMLParser(encoding=encoding and "utf-8", **settings),
        )
    except etree.XMLSyntaxError as error:
        raise ValueError(
            f"{path}, line {error.lineno}: {error.msg}; correct the XML, or export the key again"
        ) from None
    if (declared := root.getroottree().docinfo.internalDTD) is not None and declared.entities():
        raise ValueError(f"{path} declares entities, which are never expanded; write their text out")
    for element in root.iter(etree.Element):  # Some exports have no namespace.
        element.tag = element.tag.rpartition("}")[2]
    datasets = [
        own for own in root.iter("Dataset") if own.find("CodedDescriptions/CodedDescription") is not None
    ]
    if not datasets:
        raise ValueError(
            f"{path} has no CodedDescriptions, which hold the taxa's states; export the matrix as well"
        )
    notes = [f"Only the first of {len(datasets)} data sets was read."] * (len(datasets) > 1)
    return _Dataset(path, root, datasets[0], notes).key()


class _Dataset:
    def __init__(self, path: Path, root: Any, dataset: Any, notes: list[str]) -> None:
        self.path, self.dataset, self.notes = path, dataset, notes
        self.language = dataset.get(_LANGUAGE, "")
        kinds = (
            "TaxonName",
            "MediaObject",
            "Modifier",
            "StateDefinition",
            "Node",
            "DescriptiveConcept",
            "Agent",
        )
        self.defined = {
            (own.tag, own.get("id")): own
            for scope in (root, dataset)
            for own in scope.iter(kinds)
            if own.get("id")
        }
        self.drafts: dict[str, Draft] = {}
        #: By character, the number of each state's id. A shared state has the same id in several.
        self.states: dict[str, dict[str, int]] = defaultdict(dict)
        self.ratings: dict[Draft, list[int]] = defaultdict(list)

    def key(self) -> Key:
        characters = self.dataset.findall("Characters/*[@id]")
        descriptions = self.dataset.findall("CodedDescriptions/CodedDescription")
        check_size(self.path, len(descriptions), len(characters))
        for number, element in enumerate(characters, 1):
            if element.get("id") in self.drafts:
                raise self._error(
                    element, f"another character has the id {quoted(element.get('id'))}; change one"
                )
            self.drafts[element.get("id")] = self._character(element, number)
        self._dependencies()
        taxa, helps = [], []
        prose = {
            name.get("ref"): self._said(own.findall("NaturalLanguageData/Text"))
            for own in self.dataset.iterfind("NaturalLanguageDescriptions/*")
            for name in own.iterfind("Scope/TaxonName")
        }
        for taxon, description in enumerate(descriptions):
            scope = description.find("Scope/TaxonName")
            ref = None if scope is None else scope.get("ref")
            sources = [own for own in (description, self.defined.get(("TaxonName", ref))) if own is not None]
            if not (name := next(filter(None, map(self._label, sources)), "")):
                raise self._error(description, "this description has no Label; give it the taxon's name")
            own = [*map(self._help, sources), Help(prose.get(ref, ""))]
            text, pictures = (
                dict.fromkeys(one.text for one in own),
                dict.fromkeys(p for one in own for p in one.pictures),
            )
            taxa.append(name)
            helps.append(Help(" ".join(filter(None, text)), tuple(pictures)))
            self._describe(taxon, description)
        for draft, ratings in self.ratings.items():
            draft.reliability = 2.5 * (sum(ratings) / len(ratings) - 1) if ratings else None
        described = {own.get("ref") for own in self.dataset.iterfind("CodedDescriptions/*/Scope/TaxonName")}
        names = [own for own in self.dataset.iterfind("TaxonNames/*") if own.get("id") not in described]
        if left := [label for own in names if (label := self._label(own)) not in set(taxa)]:
            self.notes.append(
                f"Left out {counted(len(left), 'name')} with no description, such as {quoted(left[0])}."
            )
        key = built(self.path, taxa, list(self.drafts.values()), helps, self.notes)
        return replace(key, about=self._about())

    def _about(self) -> About:
        agents = (
            self.defined.get(("Agent", own.get("ref")))
            for own in self.dataset.iterfind("RevisionData/Creators/*")
        )
        credit, licence = [", ".join(self._label(own) for own in agents if own is not None)], list[str]()
        for own in self.dataset.iterfind("IPRStatements/*"):
            said = credit if own.get("role") == "Copyright" else licence
            said.append(self._said(own.findall("Label")) or self._said(own.findall("Detail")))
        credited, licensed = (" · ".join(filter(None, own)) for own in (credit, licence))
        return About(self._label(self.dataset), self._help(self.dataset).text, credited, licensed)

    def _error(self, element: Any, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {element.sourceline}: {message}")

    def _said(self, elements: list[Any]) -> str:
        """In the data set's own language, where there is a choice."""
        own = [one for one in elements if one.get(_LANGUAGE, self.language) == self.language] or elements
        return plain("".join(own[0].itertext())) if own else ""

    def _label(self, element: Any) -> str:
        return self._said(element.findall("Representation/Label"))

    def _help(self, element: Any) -> Help:
        media = (
            self.defined.get(("MediaObject", own.get("ref")))
            for own in element.iterfind("Representation/MediaObject")
        )
        pictures = (
            Picture(
                source.get("href", ""), self._said(own.findall("Representation/Detail")) or self._label(own)
            )
            for own in media
            if own is not None and own.findtext("Type", "Image") == "Image"
            for source in own.iterfind("Source")
        )
        text = self._said(element.findall("Representation/Detail"))
        return Help(text * (text not in ("undefined", "null")), tuple(pictures))

    def _character(self, element: Any, number: int) -> Draft:
        draft = Draft(self._label(element) or f"character {number}", help=self._help(element))
        if element.tag == "CategoricalCharacter":
            draft.states = []
            for own in element.iterfind("States/*"):
                definition = self.defined.get(("StateDefinition", own.get("ref")), own)
                self.states[element.get("id")] |= dict.fromkeys(
                    filter(None, map(own.get, ("id", "ref"))), len(draft.states)
                )
                draft.state_help[len(draft.states)] = self._help(definition)
                draft.states.append(self._label(own) or self._label(definition))
            if element.findtext("Assumptions/MeasurementScale", "").strip().lower() in (
                "ordinal",
                "interval",
            ):
                draft.order = "ordered"
        elif element.tag == "QuantitativeCharacter":
            unit = self._said(
                element.findall("MeasurementUnit/Label[@role='Abbrev']")
                or element.findall("MeasurementUnit//Label")
            )
            prefix = element.findtext("Default/MeasurementUnitPrefix", "").strip()
            is_bare = unit.lower() in ("metre", "meter", "gram", "litre", "liter", "second")
            prefix = _PREFIXES.get(prefix, "") if len(unit) == 1 else prefix * is_bare
            draft.unit = prefix + unit * (unit != "undefined")
        else:
            draft.is_text = True
        return draft

    def _draft(self, element: Any) -> Draft:
        if (draft := self.drafts.get(element.get("ref"))) is None:
            raise self._error(element, f"no character has the id {quoted(element.get('ref'))}; correct it")
        return draft

    def _dependencies(self) -> None:
        """A rule on a group of characters holds for all that are in it. Lucid also needs the group to name them."""
        owners = {state: character for character, states in self.states.items() for state in states}
        groups: dict[Draft, str] = {}
        for node in self.dataset.iterfind("CharacterTrees/*/Nodes/CharNode[Character]"):
            draft, depth = self._draft(node.find("Character")), 0
            while node is not None:
                for rule in node.iterfind("DependencyRules/*"):
                    named = defaultdict(list)
                    for state in rule.iterfind("State"):
                        if (owner := owners.get(state.get("ref"))) is None:
                            raise self._error(
                                state, f"no state has the id {quoted(state.get('ref'))}; correct it"
                            )
                        named[owner].append(self.states[owner][state.get("ref")])
                    for owner, states in named.items():
                        if rule.tag == "OnlyApplicableIf":
                            states = sorted(set(self.states[owner].values()).difference(states))
                        draft.conditions.append(
                            (self.drafts[owner], states, f"{self.path}, line {rule.sourceline}")
                        )
                concept = node.find("DescriptiveConcept")
                if (
                    concept is not None
                    and (group := self.defined.get(("DescriptiveConcept", concept.get("ref")))) is not None
                ):
                    groups.setdefault(draft, self._label(group))
                if (depth := depth + 1) > MAX_NESTING:
                    raise self._error(
                        node, f"groups of characters lie over {MAX_NESTING} deep, or within themselves"
                    )
                parent = node.find("Parent")
                node = None if parent is None else self.defined.get(("Node", parent.get("ref")))
        repeated = Counter(draft.name for draft in self.drafts.values())
        for draft, group in groups.items():
            draft.name = f"{group}: {draft.name}" if group and repeated[draft.name] > 1 else draft.name

    def _describe(self, taxon: int, description: Any) -> None:
        """A character may come several times, and then allows all that they say."""
        found: dict[Draft, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for element in description.iterfind("SummaryData/*[@ref]"):
            draft = self._draft(element)
            usual, rare = found[draft]
            for child in element:
                if child.tag == "State":
                    self._state(element, child, usual, rare)
                elif child.tag == "Status" and child.get("code") == "NotApplicable":
                    usual.append(NO_SPAN if draft.states is None else VOID)
                elif child.tag == "Ratings":
                    self.ratings[draft] += [
                        int(own[1])
                        for one in child
                        if (own := re.fullmatch("Rating([1-5])of5", one.get("rating", "")))
                    ]
                elif child.tag in ("Content", "Note"):
                    draft.texts[taxon] = plain(" ".join(child.itertext()))
            if draft.states is None and not draft.is_text:
                spans = self._measures(element)
                usual += spans[:1]
                rare += spans[1:]
        for draft, (usual, rare) in found.items():
            draft.entries[taxon] = entry_of(usual, rare)

    def _state(self, element: Any, state: Any, usual: list[Any], rare: list[Any]) -> None:
        number = self.states[element.get("ref")].get(state.get("ref"))
        if number is None:
            raise self._error(
                state,
                f"{quoted(self._draft(element).name)} has no state {quoted(state.get('ref'))}; correct it",
            )
        is_rare = False
        for own in state.iterfind("Modifier") if len(state) else ():
            if (modifier := self.defined.get(("Modifier", own.get("ref")))) is not None:
                label, share = self._label(modifier), modifier.find("ProportionRange")
                most = None if share is None else notation.number(share.get("upperestimate", ""))
                if _UNSCOPED.search(label) or most == 0:
                    return
                is_rare |= (
                    bool(_RARE_WORDS.search(f"{label} {modifier.findtext('ModifierClass')}"))
                    or (most or 1) <= 0.25
                )
        (rare if is_rare else usual).append(number)

    def _measures(self, element: Any) -> list[Span]:
        """The usual range, and then that with the extremes; nothing if no number is given."""
        values = {}
        for measure in element.iterfind("Measure"):
            text = measure.get("value", "").strip()
            if text.lower() not in ("", "nan", "null", "unknown"):
                if (value := notation.number(text, ".")) is None:
                    raise self._error(measure, f"{quoted(text)} is no number; correct it")
                values[measure.get("type")] = value
        middle = next((values[name] for name in ("Mean", "Median", "Mode", "Single") if name in values), None)
        least, most = values.get("Min"), values.get("Max")
        low, high = values.get("UMethLower", least), values.get("UMethUpper", most)
        if low == high == 0 and most:  # Xper writes zeros for a range that was not filled in.
            low, high = least, most
        if low is None and high is None:
            if middle is None:
                return []
            low, high = (float(f"{middle + sign * 2 * values.get('SD', 0):.12g}") for sign in (-1, 1))
        low, high = sorted((-OPEN if low is None else low, OPEN if high is None else high))
        outer = [low, high, *(own for own in (least, most) if own is not None)]
        return [(low, high), (min(outer), max(outer))]
