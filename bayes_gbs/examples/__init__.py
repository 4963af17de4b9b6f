"""An example table that ships with the package.

``MINERALS`` is the path of a key to 40 common minerals by the tests of a field kit: hardness on Mohs' scale,
streak, lustre, colour and so on. A language model wrote it from general knowledge, as it did the wordings and
help that its web page shows, and no mineralogist has checked it. Any handbook of minerals can.
"""

from pathlib import Path

__all__ = ["MINERALS"]

#: The path of the key to 40 minerals.
MINERALS = Path(__file__).with_name("minerals.csv")
