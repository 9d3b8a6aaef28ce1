"""Typed, described, range-checked settings, defined once for the node, the CLI and YAML."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

Value = TypeVar("Value")

_KIND_NAMES = {
    tuple: "a list of numbers",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    str: "text",
}


@dataclass(frozen=True)
class Spec:
    """What a parameter means and which values it takes."""

    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    tunable: bool = False  # may change while the tracker runs


def parameter(
    default: Value,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    tunable: bool = False,
) -> Value:
    """Declare a field of a `Parameters` group. Its type is that of its default."""
    return field(default=default, metadata={"spec": Spec(description, limits, choices, tunable)})


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """A group of settings that refuses a wrong value, by name, when it is made."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = _typed(entry.name, getattr(self, entry.name), type(entry.default))
            spec = entry.metadata["spec"]
            if spec.choices and value not in spec.choices:
                choices = ", ".join(spec.choices)
                raise ValueError(f"{entry.name} must be one of {choices}, not {value!r}")
            if spec.limits and not spec.limits[0] <= value <= spec.limits[1]:
                low, high = spec.limits
                raise ValueError(f"{entry.name} must be from {low} to {high}, not {value}")
            object.__setattr__(self, entry.name, value)

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {entry.name: entry.metadata["spec"] for entry in fields(cls)}


def _typed(name: str, value: Any, kind: type) -> Any:
    if kind is tuple:
        if isinstance(value, Iterable) and not isinstance(value, str):
            items = list(value)
            if all(_is_of(item, float) for item in items):
                return tuple(map(float, items))
    elif _is_of(value, kind):
        return kind(value)
    raise ValueError(f"{name} must be {_KIND_NAMES[kind]}, not {value!r}")


def _is_of(value: Any, kind: type) -> bool:
    """NumPy's numbers count too, and a bool is no number."""
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    return type(value) is kind
