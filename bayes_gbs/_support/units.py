"""The units in which keys give measurements, and the conversion between two of a kind."""

from __future__ import annotations

import re
import unicodedata

from bayes_gbs._support.text import quoted

#: For each kind, the size of each unit, and its spellings.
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
        1e-3: "ms millisecond",
        1.0: "s sec second",
        60.0: "min minute",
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
    "data": {1e3: "kb", 1e6: "mb", 1e9: "gb", 1e12: "tb"},
    "share": {1e-2: "% percent", 1e-3: "‰"},
    "angle": {1.0: "° deg degree"},
    "temperature": {1.0: "°c celsius C", 5 / 9: "°f fahrenheit F"},
}
_UNITS = {
    name: (kind, size)
    for kind, sizes in _SIZES.items()
    for size, names in sizes.items()
    for name in names.split()
}
_IN_HEADING = re.compile(r".*(?:[(\[](?:in )?([^()\[\]]+)[)\]]|(?:_|, | in | / ?)(\S+))")


def is_known(unit: str) -> bool:
    return _stem(unit) in _UNITS


def is_code(number: str, suffix: str) -> bool:
    """Whether letters that touch a number make a name of it, such as "4WD", "2nd", "5G" or "1960s"."""
    is_decade = suffix == "s" and re.fullmatch(r"\d{3}0", number)
    return (
        bool(is_decade) or suffix in ("C", "F", "G", "H", "S") or not (is_known(suffix) or suffix in "$€£¥")
    )


def in_heading(heading: str) -> str:
    """The unit that ends a heading such as "length (mm)", "length_mm" or "length in mm", if any."""
    match = _IN_HEADING.fullmatch(heading[-200:])
    return unit if match and is_known(unit := match[1] or match[2]) else ""


def converted(value: float, unit: str, to: str) -> float:
    """A ValueError if the two are not of one kind."""
    source, target = _stem(unit), _stem(to)
    if source == target:
        return value
    if source not in _UNITS or target not in _UNITS or _UNITS[source][0] != _UNITS[target][0]:
        raise ValueError(f"{quoted(unit)} cannot be converted to {quoted(to)}")
    (kind, size), (_, other) = _UNITS[source], _UNITS[target]
    zero, other_zero = (32 * (kind == "temperature" and own != 1) for own in (size, other))
    return float(f"{(value - zero) * size / other + other_zero:.12g}")


def qualifier(unit: str) -> str:
    """What follows the unit itself, as in "cm high" and "V DC"."""
    return " ".join(_words(unit)[1:]).casefold().removesuffix("s")


def _words(unit: str) -> list[str]:
    return re.sub(r"^(?:sq\.?|square) (\w+)", r"\g<1>2", unicodedata.normalize("NFKC", unit)).split()


def _stem(unit: str) -> str:
    """What "cm high", "CM." and "cm" share, as do "meters" and "metre"; but not "mM", nor "MW" and "mW"."""
    written = "".join(_words(unit)[:1]).rstrip(".")
    word = written.casefold().replace("meter", "metre").replace("liter", "litre")
    if written in _UNITS or re.fullmatch("[a-zμ]?M", written):
        return written
    if word in _UNITS or len(word) > 3 or word.removesuffix("s") in _UNITS:
        return word if word in _UNITS else word.removesuffix("s")
    return written
