"""The values that a field takes in a study, and the settings that they make together."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import log10, prod
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tatonne.core.errors import InputError, brief
from tatonne.core.spec import Spec, as_data, explained
from tatonne.scenario.overrides import parse

_MOST_SETTINGS = 1_000_000
Setting = dict[str, object]
"""One value for each field that a study varies, by path."""


class Range(Spec):
    """From `low` to `high`. A grid takes `points` of it."""

    low: float
    high: float
    points: Annotated[int, Field(ge=1, le=_MOST_SETTINGS)] = 5
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.low >= self.high:
            raise InputError(f"the range from {self.low:g} to {self.high:g} is empty. Put the lower end first")
        if self.log and self.low <= 0:
            raise InputError("a log range must lie above 0")
        return self

    def exactly_at(self, place: float) -> float:
        """The value this share of the way along."""
        value = self.low * (self.high / self.low) ** place if self.log else self.low + place * (self.high - self.low)
        return round(value) if self.whole else min(max(float(value), self.low), self.high)

    def at(self, place: float) -> float:
        """The same to six figures, or more if the range is narrow beside its ends."""
        figures = 6 + max(int(log10(max(-self.low, self.high) / (self.high - self.low))), 0)
        value = self.exactly_at(place)
        return value if self.whole else min(max(float(f"{value:.{figures}g}"), self.low), self.high)

    def place_of(self, value: float) -> float:
        """The inverse of `exactly_at`, for a value within the range."""
        if self.log:
            return log10(value / self.low) / log10(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    @property
    def grid(self) -> list[object]:
        return list(dict.fromkeys(map(self.at, np.linspace(0, 1, self.points).tolist())))


class Choices(Spec):
    """A list of values to choose among."""

    grid: list[object]

    def at(self, place: float) -> object:
        return self.grid[min(int(place * len(self.grid)), len(self.grid) - 1)]


Axes = Mapping[str, Range | Choices]


def parse_vary(text: str) -> tuple[str, object]:
    """Read `path=low:high[:points][:log]`, `path=a,b,c` or `path=[a, b]`."""
    path, _, values = (part.strip() for part in text.partition("="))
    if not path or not values:
        raise InputError(f"--vary {brief(text)}: write path=low:high:points, or path=a,b,c.")
    if re.fullmatch(r"[-+.\deE]+:[-+.\deE]+(:\d+)?(:log|:whole)*", values):
        words = values.split(":")
        flags = {word: True for word in words if word in ("log", "whole")}
        return path, dict(zip(("low", "high", "points"), (w for w in words if w not in flags), strict=False)) | flags
    if values.startswith("["):
        return parse(text)
    return path, [parse(f"{path}={value}")[1] for value in values.split(",")]


def axes_of(vary: Mapping[str, object], pairs_are_ranges: bool = False) -> Axes:
    """Each field's values: a list, or a table with `low` and `high`. Tables may nest in place of dotted paths.

    With `pairs_are_ranges`, a Python tuple of two numbers is `(low, high)`.
    """
    axes: dict[str, Range | Choices] = {}
    for path, values in vary.items():
        with explained("vary", path):
            if isinstance(values, Mapping) and not values.keys() & Range.model_fields:
                axes |= axes_of({f"{path}.{key}": inner for key, inner in values.items()}, pairs_are_ranges)
            elif pairs_are_ranges and isinstance(values, tuple) and len(values) == 2 and _are_numbers(values):
                axes[path] = Range(low=values[0], high=values[1])
            elif isinstance(values, Mapping | Range):
                axes[path] = Range.model_validate(values)
            elif isinstance(values, Sequence | np.ndarray) and not isinstance(values, str) and len(values):
                axes[path] = Choices(grid=values.tolist() if isinstance(values, np.ndarray) else list(values))
            else:
                raise InputError(f"{brief(values)} is an empty range. Give a list of values, or low and high")
    if not axes:
        raise InputError("nothing to vary. Give --vary path=low:high:points, or a [vary] table in the scenario.")
    return axes


def _are_numbers(values: Sequence[object]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def as_written(axes: Axes) -> dict[str, Any]:
    """As a scenario's `[vary]` table."""
    return as_data({path: axis.grid if isinstance(axis, Choices) else axis for path, axis in axes.items()})


def setting_at(axes: Axes, places: Sequence[float]) -> Setting:
    """The setting at a point of the unit cube."""
    return {path: axis.at(float(place)) for (path, axis), place in zip(axes.items(), places, strict=True)}


def settings_of(axes: Axes, paired: bool = False, random: int | None = None) -> list[Setting]:
    """Every combination; or the values taken in step; or a Latin hypercube of `random` draws."""
    if paired and random:
        raise InputError("choose one of --paired and --random.")
    sizes = [len(axis.grid) for axis in axes.values()]
    on_a_grid = max(sizes) if paired else prod(sizes)
    count = on_a_grid if random is None else random
    if not 1 <= count <= _MOST_SETTINGS:
        raise InputError(f"that makes {count:,} settings; give from 1 to {_MOST_SETTINGS:,}.")
    if random:
        draw = np.random.default_rng(0)
        strata = draw.permuted(np.tile(np.arange(random), (len(axes), 1)), axis=1)
        places = (strata + draw.random(strata.shape)) / random
        return [setting_at(axes, row) for row in places.T]
    if paired and len(set(sizes)) > 1:
        raise InputError(f"--paired needs as many values for each field, not {dict(zip(axes, sizes, strict=True))}.")
    grids = [axis.grid for axis in axes.values()]
    combinations = zip(*grids, strict=True) if paired else product(*grids)
    return [dict(zip(axes, values, strict=True)) for values in combinations]
