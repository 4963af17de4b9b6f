"""Keys in Structured Descriptive Data 1.1, the standard of TDWG that Xper and Lucid export."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element

from bayes_gbs._jobs.identification.keys.key import About, Help, Key, Picture, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import (
    MAX_NESTING,
    MAX_XML_BYTES,
    VOID,
    Draft,
    KeyBuilder,
    plain,
    summarised,
)
from bayes_gbs._sheets.files import read_bytes, read_text
from bayes_gbs._support import notation
from bayes_gbs._support.notation import NO_SPAN, Span
from bayes_gbs._support.text import counted, quoted

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_PREFIXES = {"kilo": "k", "deci": "d", "centi": "c", "milli": "m", "micro": "μ", "nano": "n"}
#: Lucid's word for a character that says nothing of a taxon.
_UNSCOPED = re.compile(r"\b(?:un|not ?)scoped", re.IGNORECASE)
_RARE_WORDS = re.compile(r"rare|seldom|occasional|misinterpret|misappl|selten", re.IGNORECASE)
#: The classes of modifier that say how often a state is met, or how sure it is. Some exports name no class.
_OF_FREQUENCY = ("Frequency", "Certainty", "TreatAsMisinterpretation", "")
#: The measures that stand for a statistic, with the preferred first.
_LOW, _HIGH = ("UMethLower", "ObserverEstLower"), ("UMethUpper", "ObserverEstUpper")
_CENTRE = ("Mean", "Median", "Med", "Mode", "Single", "UMethCentral", "ObserverEstCentral")
#: Where a data set has what could bear on a search, and is not used.
_UNUSED = (
    "Characters/*/Mappings[*] | CodedDescriptions/*/SampleData | CodedDescriptions/*/Scope/*[name() != 'TaxonName']"
    " | CodedDescriptions/*/SummaryData/Quantitative//Modifier | TaxonHierarchies[.//Parent] | IdentificationKeys"
)


def read(path: Path, encoding: str | None) -> Key:
    data = read_text(path, encoding, MAX_XML_BYTES).encode() if encoding else read_bytes(path, MAX_XML_BYTES)
    settings = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}
    try:  # The declaration must come first, so any empty lines go after it.
        root = etree.fromstring(
            re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", data),
            etree.XMLParser(encoding=encoding and "utf-8", **settings),
        )
    except etree.XMLSyntaxError as error:
        raise ValueError(f"{path}, line {error.lineno}: {error.msg}; correct the XML") from None
    if (declared := root.getroottree().docinfo.internalDTD) is not None and declared.entities():
        raise ValueError(f"{path} declares entities, which are never expanded; write their text out")
    for element in root.iter(etree.Element):  # Some exports have no namespace.
        element.tag = element.tag.rpartition("}")[2]
    datasets = root.xpath("//Dataset[CodedDescriptions/CodedDescription]")
    if not datasets:
        raise ValueError(f"{path} has no CodedDescriptions, which hold the taxa's states; export them too")
    return _SddParser(path, root, datasets).key()


class _SddParser(KeyBuilder):
    def __init__(self, path: Path, root: Element, datasets: list[Element]) -> None:
        super().__init__(path)
        self.dataset = dataset = datasets[0]
        self.notes = [f"Only the first of {len(datasets)} data sets was read."] if len(datasets) > 1 else []
        self.unused = [element.tag for element in dataset.xpath(_UNUSED)]
        self.language = dataset.get(_LANGUAGE, "")
        kinds = "TaxonName MediaObject Modifier StateDefinition Node DescriptiveConcept Agent".split()
        self.defined = {
            (element.tag, element.get("id")): element
            for scope in (root, dataset)
            for element in scope.iter(kinds)
            if element.get("id")
        }
        self.by_id: dict[str, Draft] = {}
        #: By character, the number of each state's id. A shared state has the same id in several.
        self.states: dict[str, dict[str, int]] = defaultdict(dict)
        self.ratings: dict[Draft, list[int]] = defaultdict(list)

    def key(self) -> Key:
        characters = self.dataset.findall("Characters/*[@id]")
        descriptions = self.dataset.findall("CodedDescriptions/CodedDescription")
        self.check_size(len(descriptions), len(characters))
        for number, element in enumerate(characters, 1):
            if (name := element.get("id")) in self.by_id:
                raise self._error(element, f"another character has the id {quoted(name)}; change one")
            self.by_id[name] = self._character(element, number)
            self._rate(self.by_id[name], element)
        self.drafts = list(self.by_id.values())
        self._dependencies()
        self._taxa(descriptions)
        for draft, ratings in self.ratings.items():
            draft.reliability = 2.5 * (sum(ratings) / len(ratings) - 1)
        self.about = self._about()
        return self.built()

    def _taxa(self, descriptions: list[Element]) -> None:
        """Fill in the name, the help and the entries of each taxon that has a description."""
        prose = {
            name.get("ref"): self._said(description.findall("NaturalLanguageData/Text"))
            for description in self.dataset.iterfind("NaturalLanguageDescriptions/*")
            for name in description.iterfind("Scope/TaxonName")
        }
        for taxon, description in enumerate(descriptions):
            ref = description.xpath("string(Scope/TaxonName/@ref)")
            sources = [description, self.defined.get(("TaxonName", ref), description)]
            if not (name := next(filter(None, map(self._label, sources)), "")):
                raise self._error(description, "this description has no Label; give it the taxon's name")
            parts = [*map(self._help, sources), Help(prose.get(ref, ""))]
            texts = dict.fromkeys(part.text for part in parts if part.text)
            pictures = dict.fromkeys(picture for part in parts for picture in part.pictures)
            self.taxa.append(name)
            self.helps.append(Help(" ".join(texts), tuple(pictures)))
            self._describe(taxon, description)
        described, taxa = set(self.dataset.xpath("CodedDescriptions/*/Scope/TaxonName/@ref")), set(self.taxa)
        names = [name for name in self.dataset.iterfind("TaxonNames/*") if name.get("id") not in described]
        if left := [label for name in names if (label := self._label(name)) not in taxa]:
            how_many = counted(len(left), "name")
            self.notes.append(f"Left out {how_many} with no description, such as {quoted(left[0])}.")

    def _about(self) -> About:
        agents = self._referred(self.dataset, "RevisionData/Creators/*", "Agent")
        credit, licence = [", ".join(map(self._label, agents))], list[str]()
        for statement in self.dataset.iterfind("IPRStatements/*"):
            said = credit if statement.get("role") == "Copyright" else licence
            said.append(self._said(statement.findall("Label")) or self._said(statement.findall("Detail")))
        credited, licensed = (" · ".join(filter(None, parts)) for parts in (credit, licence))
        return About(self._label(self.dataset), self._help(self.dataset).text, credited, licensed)

    def _error(self, element: Element, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {element.sourceline}: {message}")

    def _referred(self, element: Element, path: str, tag: str) -> list[Element]:
        """The definitions, of this ``tag``, to which the elements at ``path`` refer."""
        refs = [reference.get("ref") for reference in element.iterfind(path)]
        self.unused += [f"the undefined {tag} {ref}" for ref in refs if (tag, ref) not in self.defined]
        return [self.defined[tag, ref] for ref in refs if (tag, ref) in self.defined]

    def _said(self, elements: list[Element]) -> str:
        """The text of the first element, preferring the data set's language; empty if there is none."""
        preferred = [one for one in elements if one.get(_LANGUAGE, self.language) == self.language]
        return plain("".join((preferred or elements)[0].itertext())) if elements else ""

    def _label(self, element: Element) -> str:
        return self._said(element.findall("Representation/Label"))

    def _help(self, element: Element) -> Help:
        pictures = []
        for medium in self._referred(element, "Representation/MediaObject", "MediaObject"):
            if medium.findtext("Type", "Image") == "Image":
                caption = self._said(medium.findall("Representation/Detail")) or self._label(medium)
                pictures += [Picture(source.get("href", ""), caption) for source in medium.iterfind("Source")]
        text = self._said(element.findall("Representation/Detail"))
        return Help("" if text in ("undefined", "null") else text, tuple(pictures))

    def _character(self, element: Element, number: int) -> Draft:
        draft = Draft(self._label(element) or f"character {number}", help=self._help(element))
        if element.tag == "CategoricalCharacter":
            draft.states = []
            for state in element.iterfind("States/*"):
                definition = self.defined.get(("StateDefinition", state.get("ref")), state)
                ids = filter(None, (state.get("id"), state.get("ref")))
                self.states[element.get("id")] |= dict.fromkeys(ids, len(draft.states))
                draft.state_help[len(draft.states)] = self._help(definition)
                draft.states.append(self._label(state) or self._label(definition))
            scale = element.findtext("Assumptions/MeasurementScale", "").strip().lower()
            if scale in ("ordinal", "interval"):
                draft.order = "ordered"
        elif element.tag == "QuantitativeCharacter":
            abbreviations = element.findall("MeasurementUnit/Label[@role='Abbrev']")
            unit = self._said(abbreviations or element.findall("MeasurementUnit//Label"))
            prefix = element.findtext("Default/MeasurementUnitPrefix", "").strip()
            is_bare = unit.lower() in ("metre", "meter", "gram", "litre", "liter", "second")
            prefix = _PREFIXES.get(prefix, prefix) if len(unit) == 1 else prefix if is_bare else ""
            draft.unit = prefix if unit == "undefined" else prefix + unit
        else:
            draft.is_text = True
        return draft

    def _draft(self, element: Element) -> Draft:
        if (draft := self.by_id.get(element.get("ref"))) is None:
            raise self._error(element, f"no character has the id {quoted(element.get('ref'))}; correct it")
        return draft

    def _dependencies(self) -> None:
        """Add the conditions, also those on a group of characters. Characters of one name get their group's too."""
        owners = {state: character for character, states in self.states.items() for state in states}
        groups: dict[Draft, str] = {}
        for node in self.dataset.iterfind("CharacterTrees/*/Nodes/CharNode[Character]"):
            draft, depth = self._draft(node.find("Character")), 0
            while node is not None:
                for rule in node.iterfind("DependencyRules/*"):
                    self._add_rule(draft, rule, owners)
                for concept in self._referred(node, "DescriptiveConcept", "DescriptiveConcept"):
                    groups.setdefault(draft, self._label(concept))
                if (depth := depth + 1) > MAX_NESTING:
                    raise self._error(node, f"groups lie over {MAX_NESTING} deep, or within themselves")
                node = next(iter(self._referred(node, "Parent", "Node")), None)
        repeated = Counter(draft.name for draft in self.drafts)
        for draft, group in groups.items():
            draft.name = f"{group}: {draft.name}" if group and repeated[draft.name] > 1 else draft.name

    def _add_rule(self, draft: Draft, rule: Element, owners: dict[str, str]) -> None:
        named = defaultdict(list)
        for state in rule.iterfind("State"):
            if (owner := owners.get(state.get("ref"))) is None:
                raise self._error(state, f"no state has the id {quoted(state.get('ref'))}; correct it")
            named[owner].append(self.states[owner][state.get("ref")])
        if rule.tag == "OnlyApplicableIf" and len(named) > 1:  # No single answer rules it out.
            self.unused.append(f"OnlyApplicableIf on line {rule.sourceline}")
            return
        for owner, states in named.items():
            if rule.tag == "OnlyApplicableIf":
                states = sorted(set(self.states[owner].values()).difference(states))
            draft.conditions.append((self.by_id[owner], states, f"{self.path}, line {rule.sourceline}"))

    def _rate(self, draft: Draft, element: Element) -> None:
        """Add an element's ratings, from 1 to 5. A high one is good, but for the expertise that is required."""
        for rating in element.iter("Rating"):
            context, mark = rating.get("context"), re.fullmatch("Rating([1-5])of5", rating.get("rating", ""))
            if context == "PhylogeneticWeighting":
                self.unused.append(context)
            elif mark:
                is_reversed = context == "RequiredExpertise"
                self.ratings[draft].append(6 - int(mark[1]) if is_reversed else int(mark[1]))

    def _describe(self, taxon: int, description: Element) -> None:
        """Fill in a taxon's entries. A character may come several times, and then allows all that they say."""
        found: dict[Draft, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for element in description.iterfind("SummaryData/*[@ref]"):
            draft = self._draft(element)
            usual, rare = found[draft]
            self._rate(draft, element)
            if element.get("statemodel") == "Between":
                self.unused.append("the statemodel Between")
            for child in element:
                if child.tag == "State":
                    self._state(element, child, usual, rare)
                elif child.tag == "Status" and child.get("code") == "NotApplicable":
                    usual.append(NO_SPAN if draft.states is None else VOID)
                elif child.tag in ("Content", "Note"):
                    draft.texts[taxon] = plain(" ".join(child.itertext()))
            if draft.states is None and not draft.is_text:
                with self.optional(f"the measures on line {element.sourceline}"):
                    spans = self._measures(element)
                    usual += spans[:1]
                    rare += spans[1:]
        for draft, (usual, rare) in found.items():
            draft.entries[taxon] = entry_of(usual, rare)

    def _state(self, element: Element, state: Element, usual: list[Any], rare: list[Any]) -> None:
        if (number := self.states[element.get("ref")].get(state.get("ref"))) is None:
            name = quoted(self._draft(element).name)
            raise self._error(state, f"{name} has no state {quoted(state.get('ref'))}; correct it")
        is_rare = False
        for modifier in self._referred(state, "Modifier", "Modifier") if len(state) else ():
            label, kind = self._label(modifier), modifier.findtext("ModifierClass", "").strip()
            most = notation.number(modifier.xpath("string(ProportionRange/@upperestimate)"))
            if _UNSCOPED.search(label) or (most == 0 and kind in _OF_FREQUENCY):
                return
            if kind not in _OF_FREQUENCY:
                self.unused.append(f"the modifier {label}")
            elif _RARE_WORDS.search(f"{label} {kind}") or (most or 1) <= 0.25:
                is_rare = True
        (rare if is_rare else usual).append(number)

    def _measures(self, element: Element) -> list[Span]:
        """The usual range, and then that with the extremes; nothing if no number is given."""
        given = {}
        for measure in element.iterchildren("Measure", "PMeasure"):
            if (text := measure.get("value", "").strip()).lower() in ("", "nan", "null", "unknown"):
                continue
            if measure.get("type") not in (*_LOW, *_HIGH, *_CENTRE, "Min", "Max", "SD", "N"):
                self.unused.append(f"the measure {measure.get('type')}")
            elif notation.decimal_mark([text], None) and (value := notation.number(text)) is not None:
                given[measure.get("type")] = value
            else:
                raise self._error(measure, f"{quoted(text)} is no plain number; write it like 4.5")
        low, high, centre = (
            next((given[name] for name in names if name in given), None) for names in (_LOW, _HIGH, _CENTRE)
        )
        least, most = given.get("Min"), given.get("Max")
        if low == high == 0 and most:  # Xper writes zeros for a range that was not filled in.
            low, high = least, most
        if (spans := summarised((low, high), (least, most), centre, given.get("SD", 0))) is None:
            raise self._error(element, "the lower of these measures lies above the upper; correct either")
        return spans
