"""A country with several fits of it, and the file that stores them."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from tatonne.core.errors import InputError, located
from tatonne.core.files import read_text
from tatonne.core.spec import DataPath, Spec, as_data, explained
from tatonne.core.stored import if_damaged, versioned
from tatonne.pandemic.model import Country, Fit, Rules, Values
from tatonne.pandemic.world import MOST_DAYS, Pandemic

FORMAT = 1
FILE = "fit.json"
_MOST_BYTES = 500_000_000


class Ensemble(Spec):
    """A country, with several plausible fits of its epidemic."""

    country: Country
    """The regions, and what history chose in them."""
    fits: Annotated[tuple[Fit, ...], Field(min_length=1)]
    """Calibrations that all suit the records. The first is the most probable."""
    values: Values
    """How each government weighs health against output."""
    rules: Rules = Rules()
    """The model's constants."""
    credit: str = ""
    """The data's sources, which every report on it shows."""
    most_days: int = MOST_DAYS
    """The longest run for which the fits hold."""

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        regions, filters = len(self.country.names), len(self.rules.fading_days)
        series = dict.fromkeys(("earlier_levels", "levels", "doses", "drift", "jobless_drift"), (None, regions))
        shapes: dict[str, tuple[int | None, ...]] = {**series, "subsidies": (None,), "weights": (filters, regions)}
        for part in (self.country, self.values, *self.fits):
            each = regions + 1 if part is self.values else regions  # the planner has values too
            for name, array in part:
                if not isinstance(array, np.ndarray):
                    continue
                wanted = shapes.get(name, (each,))
                rows = len(np.atleast_1d(array))  # a series may have any number
                if not array.size or array.shape != tuple(size or rows for size in wanted):
                    raise InputError(f"{name} has the shape {array.shape}, which does not suit {regions} regions.")
        return self

    def world(self, member: int = 0, days: int = 405) -> Pandemic:
        """Make the world of one fit.

        Args:
            member: The fit's place in `fits`.
            days: The days on which governments decide.

        Returns:
            A world for `replay`, `train` or `tatonne.run`.
        """
        if days > self.most_days:
            raise InputError(f"steps = {days:,}: this model runs for at most {self.most_days:,} days.")
        return Pandemic(country=self.country, fit=self.fits[member], values=self.values, rules=self.rules, days=days)

    def to_json(self) -> str:
        """The text of a `fit.json`, which `load` reads."""
        return json.dumps({"format": FORMAT, "ensemble": as_data(self)})


def load(path: str | Path) -> Ensemble:
    """Open a saved ensemble.

    Args:
        path: A `fit.json`, or the run folder that holds one.

    Returns:
        The country and its fits.

    Raises:
        InputError: If the file is damaged, or is of a later format.
    """
    path = Path(path, FILE) if Path(path).is_dir() else Path(path)
    text = read_text(path, _MOST_BYTES)
    with located(path):
        with if_damaged("this is not a saved fit from `tatonne fit pandemic`"):
            settings = versioned(text, FORMAT)["ensemble"]
        with explained():
            return Ensemble.model_validate(settings)


class Source(Spec):
    """Where a scenario's regions come from."""

    family: ClassVar[str] = "regions"

    @abstractmethod
    def ensemble(self) -> Ensemble:
        """The country and its fits."""


class Fitted(Source):
    """Regions that `tatonne fit pandemic` fitted to your tables."""

    path: DataPath
    """A run folder of `tatonne fit pandemic`, or its `fit.json`."""

    def ensemble(self) -> Ensemble:
        return load(self.path)
