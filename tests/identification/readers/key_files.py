"""One invented key in each format."""

DELTA = {
    "specs": """*SHOW Sedges: 2 * 3 specifications.
*NUMBER OF CHARACTERS 6
*CHA TYP 3,RN 4,OM 5,TE 6,IN
*NUMBERS OF STATES 4,4
*IMPLICIT VALUES 2,1
*DEPENDENT CHARACTERS 1,2:2
""",
    "chars": """*CHARACTER LIST
#1. awns <presence>/
   1. present/
   2. absent <even in
      young plants>/
#2. awns <shape <<unchecked>>>/ 1. straight/ 2. bent/
#3. leaves <length>/ mm long/
#4. <colour>/ 1. white/ 2. yellow/ 3. orange/ 4. red/
#5. <habitat>/
#6. stamens/
""",
    "items": """*ITEM DESCRIPTIONS
# \\i{}Carex alpha\\i0{} <L.>/
1,1/2 3,(2-)3-5(-7) 4,2-4 5<wet, caf\\'e9 lawns> 6,3
# Carex beta/
1,2 3,10-20 4,1/2<rarely> 6,2/3<see # 4/ there>
#+ Carex beta var. minor/
3,8
# Carex gamma/
1,1 2,2 3,U 4,V 6,-
""",
    "cnotes": "*CHARACTER NOTES\n#1-2. Look with a lens if < 1 mm.\n",
    "cimages": "*CHARACTER IMAGES\n#1. awns.png <@feature x=1>\n",
    "toint": "*CHARACTER RELIABILITIES 4,7\n*ITEM ABUNDANCES 1,6\n*TRANSLATE INTO INTKEY FORMAT\n",
}

NEXUS = """#NEXUS
[written for a test]
BEGIN TAXA;
  DIMENSIONS NTAX=3;
  TAXLABELS Carex_alpha 'Carex beta' gamma;
END;
BEGIN CHARACTERS;
  DIMENSIONS NCHAR=4;
  FORMAT MISSING=? GAP=- SYMBOLS="0 1 2" MATCHCHAR=.;
  CHARSTATELABELS 1 awns / present absent, 2 'tip' / straight bent, 3 tip / pale mid dark;
  MATRIX
  carex_alpha (0 1)0{1,2}1
  'Carex beta' 1-0.
  gamma 0 1 ? 2
  ;
END;
BEGIN ASSUMPTIONS; TYPESET * mine = unord: 1-2 4, ord: 3; END;
BEGIN NOTES;
  TEXT CHARACTER=1 TEXT='Use a lens.';
  TEXT TAXON=2 CHARACTER=3 TEXT='faded';
END;
"""


def _labelled(tag, name, label, body=""):
    return f'<{tag} id="{name}"><Representation><Label>{label}</Label></Representation>{body}</{tag}>\n'


def _states(*labels):
    return "<States>\n" + "".join(_labelled("StateDefinition", own, own) for own in labels) + "</States>"


SDD = f"""<?xml version="1.0" encoding="UTF-8"?>
<Datasets xmlns="http://rs.tdwg.org/UBIF/2006/"><Dataset xml:lang="en">
<TaxonNames>{_labelled("TaxonName", "t1", "Carex alpha")}{_labelled("TaxonName", "t9", "Carex")}</TaxonNames>
<DescriptiveConcepts><DescriptiveConcept id="d0"><Modifiers>
{_labelled("Modifier", "m1", "rarely")}{_labelled("Modifier", "m2", "unscoped")}
</Modifiers></DescriptiveConcept></DescriptiveConcepts>
<Characters>
<CategoricalCharacter id="c1"><Representation><Label xml:lang="nl">naalden</Label><Label>awns</Label>
<Detail>Use a &lt;b&gt;lens&lt;/b&gt; if &lt;1 mm.</Detail><MediaObject ref="p1"/></Representation>
{_states("present", "absent")}</CategoricalCharacter>
{_labelled("CategoricalCharacter", "c2", "tip", _states("straight", "bent", "curly"))}
<QuantitativeCharacter id="c3"><Representation><Label>leaves</Label></Representation>
<MeasurementUnit><Label role="Abbrev">m</Label></MeasurementUnit>
<Default><MeasurementUnitPrefix>milli</MeasurementUnitPrefix></Default></QuantitativeCharacter>
{_labelled("TextCharacter", "c4", "habitat")}
</Characters>
<CharacterTrees><CharacterTree id="ct"><Nodes>
<Node id="n1"><DependencyRules><OnlyApplicableIf><State ref="present"/></OnlyApplicableIf></DependencyRules></Node>
<CharNode><Parent ref="n1"/><Character ref="c2"/></CharNode>
</Nodes></CharacterTree></CharacterTrees>
<CodedDescriptions>
<CodedDescription id="D1"><Scope><TaxonName ref="t1"/></Scope><SummaryData>
<Categorical ref="c1"><State ref="present"/></Categorical><Categorical ref="c1"><State ref="absent"/></Categorical>
<Categorical ref="c2"><State ref="straight"/><State ref="bent"><Modifier ref="m1"/></State></Categorical>
<Quantitative ref="c3"><Measure type="Min" value="2"/><Measure type="UMethLower" value="3"/>
<Measure type="UMethUpper" value="5"/><Measure type="Max" value="7"/></Quantitative>
<TextChar ref="c4"><Content>wet</Content></TextChar></SummaryData></CodedDescription>
<CodedDescription id="D2"><Representation><Label>&lt;i&gt;Carex beta&lt;/i&gt;</Label></Representation><SummaryData>
<Categorical ref="c1"><Ratings><Rating rating="Rating5of5"/></Ratings><State ref="absent"/></Categorical>
<Quantitative ref="c3"><Measure type="Min" value="10"/><Measure type="Max" value="20"/></Quantitative>
</SummaryData></CodedDescription>
<CodedDescription id="D3"><Representation><Label>&lt;/script&gt;</Label></Representation><SummaryData>
<Categorical ref="c1"><State ref="present"/></Categorical>
<Categorical ref="c2"><State ref="curly"><Modifier ref="m2"/></State></Categorical>
<Quantitative ref="c3"><Status code="DataUnavailable"/></Quantitative></SummaryData></CodedDescription>
</CodedDescriptions>
<MediaObjects>{_labelled("MediaObject", "p1", "An awn", '<Type>Image</Type><Source href="awns.png"/>')}</MediaObjects>
</Dataset></Datasets>
"""

IDENTIKIT = {
    "taxa.csv": """Taxon,Family,Saddle,Season,Length
Opilio alpha,Phalangiidae,clear (m) | faint (f),[autumn-spring],[2-4.5]
#Opilio old,Phalangiidae,clear,summer,3
Opilio beta,Phalangiidae,novalue,summer,6
Nelima gamma,Sclerosomatidae,n/a,?,
,,,,
""",
    "characters.csv": """Group,Character,Label,Help,Status,ValueType,Weight,,,
Taxonomy,Taxon,Species,,,,,,,
Taxonomy,Family,Family,,display,,,,,
Body,Saddle,Saddle on the back,<p>Seen from <i>above</i>.</p>,key,text,7,,,
Ecology,Season,Season,,key,ordinalCircular,5,,,
Body,Length,Body length (mm),,key,numeric,5,,,
""",
    "values.csv": """Character,CharacterState,CharacterStateTranslation,StateHelp
Saddle,faint,hardly visible,Needs a lens.
Saddle,clear,,
Season,spring,,
Season,summer,,
Season,autumn,,
Season,winter,,
""",
    "media.csv": "URI,Type,Caption,Taxon,Character,State\nsaddle.png,image-local,A saddle,,Saddle,\n",
}

KEYS = {"DELTA": DELTA, "NEXUS": NEXUS, "SDD": SDD, "Identikit": IDENTIKIT}


def written(folder, content):
    """Write a key, one file or several, under ``folder``, and return what to read."""
    folder.mkdir(exist_ok=True)
    for name, text in content.items() if isinstance(content, dict) else [("key", content)]:
        (folder / name).write_text(text, encoding="utf-8")
    return folder if isinstance(content, dict) else folder / "key"
