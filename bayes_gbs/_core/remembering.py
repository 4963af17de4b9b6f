"""What searches from one start may share of their looking ahead. Nothing here changes what is chosen."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Number
from types import CodeType, FunctionType
from typing import Any, TypeVar

from bayes_gbs._core.parametric import ModelRule

Found = TypeVar("Found")

_MOST_REMEMBERED = 100_000
#: A collection that a rule names is compared by its contents up to this length.
_LONGEST_READ = 32


def remembered(
    memory: dict[Hashable, Any], key: Hashable | None, find: Callable[[], Found], most: int = _MOST_REMEMBERED
) -> Found:
    """What ``find()`` returns, which is kept under the ``key`` unless that is None. A memory of ``most`` is emptied."""
    if key is None:
        return find()
    try:
        return memory[key]
    except KeyError:
        found = find()
    if len(memory) >= most:
        memory.clear()
    memory[key] = found
    return found


def rule_key(rule: Any) -> Hashable | None:
    """What is equal for two stopping rules that decide alike; None for an object, which might change.

    A function is its code and the variables that it names. So a lambda that is written in a loop is the same rule
    each time round, unless it reads the loop's variable.
    """
    if isinstance(rule, ModelRule):
        inner = rule_key(rule.rule)
        return inner and (inner, tuple(rule.precision.items()), rule.check_fit)
    if not isinstance(rule, FunctionType):
        return None
    code = rule.__code__
    try:
        enclosed = [cell.cell_contents for cell in rule.__closure__ or ()]
    except ValueError:  # One of them has no value yet.
        return None
    defaults = [*(rule.__defaults__ or ()), *(rule.__kwdefaults__ or {}).values()]
    values = [*enclosed, *defaults, *(rule.__globals__.get(name) for name in _names(code))]
    return code, *map(_value_key, values)


def _names(code: CodeType) -> list[str]:
    """The global names and attributes that some code reads, in its lambdas and comprehensions too."""
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]


def _value_key(value: Any) -> Hashable:
    """A number, a text or a short collection of those by its value, and anything else by its identity."""
    if isinstance(value, Number | str):
        return value
    if isinstance(value, list | tuple | dict) and len(value) <= _LONGEST_READ:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return tuple(part if isinstance(part, Number | str) else _Identity(part) for part in parts)
    return _Identity(value)


@dataclass(frozen=True, eq=False)
class _Identity:
    """Equal only for the same object, which it keeps alive."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)
