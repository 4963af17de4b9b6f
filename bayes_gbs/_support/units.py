"""The units in which keys and benchmarks give measurements, and the conversion between two of a kind."""

from __future__ import annotations

import re
import unicodedata

from bayes_gbs._support.text import quoted

#: For each kind, the size of each unit, and its spellings. Only those before a bar count in a key, where "2B" is a
#: pencil and "m" no minute; those after it are what benchmarks print besides.
_SIZES = {
    "length": {
        1e-9: "nm nanometre",
        1e-6: "μm um micron micrometre",
        1e-3: "mm millimetre",
        1e-2: "cm centimetre",
        1e-1: "dm decimetre",
        1.0: "m metre",
        1e3: "km kilometre",
        0.0254: 'in inch inches " ”',
        0.3048: "ft foot feet ' ’",
        0.9144: "yd yard",
        1609.344: "mi mile",
    },
    "mass": {
        1e-6: "μg ug microgram",
        1e-3: "mg milligram",
        1.0: "g gram",
        1e3: "kg kilogram kilo",
        1e6: "tonne",
        28.349523125: "oz ounce",
        453.59237: "lb pound",
    },
    "volume": {1e-6: "μl ul", 1e-3: "ml millilitre cc cm3", 1e-2: "cl", 1e-1: "dl", 1.0: "l litre"},
    "area": {1e-6: "mm2", 1e-4: "cm2", 0.09290304: "ft2", 1.0: "m2", 1e4: "ha hectare", 1e6: "km2"},
    "time": {
        1e-12: "| ps",
        1e-9: "| ns nsec nanosecond",
        1e-6: "| μs us usec microsecond",
        1e-3: "ms millisecond | msec",
        1.0: "s sec second",
        60.0: "min minute | m",
        3600.0: "h hr hour",
        86400.0: "day",
        604800.0: "week",
        2629800.0: "month",
        31557600.0: "yr year",
    },
    "speed": {1.0: "m/s", 1 / 3.6: "km/h kph", 0.44704: "mph"},
    "frequency": {1e-3: "mHz", 1.0: "hz", 1e3: "khz", 1e6: "mhz", 1e9: "ghz", 1 / 60: "rpm"},
    "density": {1.0: "kg/m3 g/l", 1e3: "g/cm3 g/ml kg/l"},
    "voltage": {1e-3: "mv", 1.0: "v volt", 1e3: "kv"},
    "power": {1e-3: "mW", 1.0: "w watt", 1e3: "kw", 1e6: "MW"},
    "data": {1.0: "| B byte", 1e3: "kb", 1e6: "mb", 1e9: "gb", 1e12: "tb"}
    | {1024.0**power: f"| {prefix}iB" for power, prefix in enumerate("KMGT", 1)},
    "share": {1e-2: "% percent", 1e-3: "‰"},
    "angle": {1.0: "° deg degree"},
    "temperature": {1.0: "°c celsius C", 5 / 9: "°f fahrenheit F"},
}
_IN_HEADING = re.compile(r".*(?:[(\[](?:in )?([^()\[\]]+)[)\]]|(?:_|, | in | / ?)(\S+))")

#: The kind and the size of each spelling.
Units = dict[str, tuple[str, float]]
IN_KEYS: Units = {
    name: (kind, size)
    for kind, sizes in _SIZES.items()
    for size, names in sizes.items()
    for name in names.partition("|")[0].split()
}
IN_BENCHMARKS: Units = {
    name: (kind, size)
    for kind in ("time", "data")
    for size, names in _SIZES[kind].items()
    for name in names.replace("|", "").split()
}


def is_known(unit: str, known: Units = IN_KEYS) -> bool:
    return _stem(unit, known) in known


def size(unit: str) -> float:
    """A unit's size among those of its kind; 1 for one that is not known."""
    return IN_KEYS.get(_stem(unit, IN_KEYS), ("", 1.0))[1]


def is_code(number: str, suffix: str) -> bool:
    """Whether letters that touch a number make a name of it, such as "4WD", "2nd", "5G" or "1960s"."""
    is_decade = suffix == "s" and re.fullmatch(r"\d{3}0", number)
    return (
        bool(is_decade) or suffix in ("C", "F", "G", "H", "S") or not (is_known(suffix) or suffix in "$€£¥")
    )


def in_heading(heading: str) -> str:
    """The unit that ends a heading such as "length (mm)", "length_mm" or "length in mm", if any."""
    match = _IN_HEADING.fullmatch(heading[-200:].replace("（", "(").replace("）", ")"))
    return unit if match and is_known(unit := match[1] or match[2]) else ""


def converted(value: float, unit: str, to: str, known: Units = IN_KEYS) -> float:
    """The value in another unit, or a ValueError if the two are not of one kind."""
    source, target = _stem(unit, known), _stem(to, known)
    if source == target:
        return value
    if source not in known or target not in known or known[source][0] != known[target][0]:
        raise ValueError(f"{quoted(unit)} cannot be converted to {quoted(to)}")
    (kind, old), (_, new) = known[source], known[target]
    old_zero, new_zero = (32 if kind == "temperature" and size != 1 else 0 for size in (old, new))
    return rounded((value - old_zero) * old / new + new_zero)


def rounded(value: float) -> float:
    """The value to 12 significant digits, without the noise of arithmetic."""
    return float(f"{value:.12g}")


def qualifier(unit: str) -> str:
    """What follows the unit itself, as in "cm high" and "V DC"."""
    return " ".join(_words(unit)[1:]).casefold().removesuffix("s")


def _words(unit: str) -> list[str]:
    return re.sub(r"^(?:sq\.?|square) (\w+)", r"\g<1>2", unicodedata.normalize("NFKC", unit)).split()


def _stem(unit: str, known: Units) -> str:
    """What "cm high", "CM." and "cm" share, as do "meters" and "metre"; but not "mM", nor "MW" and "mW"."""
    written = "".join(_words(unit)[:1]).rstrip(".")
    word = written.casefold().replace("meter", "metre").replace("liter", "litre")
    if written in known or re.fullmatch("[a-zμ]?M", written):
        return written
    if word in known or len(word) > 3 or word.removesuffix("s") in known:
        return word if word in known else word.removesuffix("s")
    return written
