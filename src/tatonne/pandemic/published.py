"""The AI Economist's calibration, read from converted copies of its files."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.core.files import read_text
from tatonne.core.spec import DataPath, explained
from tatonne.core.stored import if_damaged
from tatonne.pandemic.ensemble import Ensemble, Source
from tatonne.pandemic.model import Fit, Rules, Values
from tatonne.pandemic.records import DATE, REGION, country_of, placed, read_records
from tatonne.tables import Column, read_table
from tatonne.tables.names import require_table

CREDIT = "Parameters: Trott et al. (arXiv:2108.02904), copyright 2020 Salesforce.com, Inc., BSD-3-Clause."
_FIRST_DOSES = date(2021, 1, 12)
_DOSES_A_HEAD = 0.003  # a day
_VALUES = {name: name.replace("economy", "economic") for name in Values.model_fields}
_WEIGHTS = [f"w{k}" for k in range(1, 6)]
_BY_REGION = ["beta_intercept", "beta_slope", "unemployment_baseline_pct", *_WEIGHTS, *_VALUES.values()]
_RULES = {
    "delay": "transmission_delay_days",
    "fading_days": "filter_time_constants_days",
    "recovery": "recovery_rate_per_day",
    "output_per_head": "gdp_per_capita_usd",
    "value_of_life": "value_of_life_usd",
    "working_share": "working_age_share",
    "too_sick": "too_sick_share",
    "interest": "interest_rate",
}


def _by_region(path: Path, columns: list[str], names: tuple[str, ...], day: date | None = None) -> pl.DataFrame:
    table = read_table(path, [REGION, *([DATE] if day else []), *(Column(name, blanks=True) for name in columns)])
    with located(path):
        table = placed(table.filter(date=day) if day else table, names).drop_nulls()
        if sorted(table["place"]) != list(range(len(names))):
            raise InputError(f"it needs one full row for each region{f' on {day}' if day else ''}.")
    return table.sort("place")


class Published(Source):
    """The 50 states and DC as Trott et al. calibrated them, under their rules, defects included."""

    path: DataPath
    """The folder of tables, with `published_params_*` and `inferred_daily`."""

    def ensemble(self) -> Ensemble:
        records = read_records(self.path)
        file = require_table(self.path, "published_params_global", suffixes=[".json"])
        text = read_text(file, 100_000)
        with located(file), explained(), if_damaged("these are not the published constants"):
            stored = json.loads(text)
            start, mortality = date.fromisoformat(stored["start_date"]), float(stored["mortality"])
            rules = Rules.published(**{name: stored[key] for name, key in _RULES.items()})
            federal = {name: float(stored["federal"][key]) for name, key in _VALUES.items()}
            # The published filter drops a change at this age. Until then it equals our recursion.
            most_days = int(stored["filter_length_days"]) - records.index(start) - 1
        table = _by_region(require_table(self.path, "published_params_by_state"), _BY_REGION, records.names)
        stocks = _by_region(require_table(self.path, "inferred_daily"), ["infected", "recovered"], records.names, start)
        none = np.zeros((1, len(table)))
        fit = Fit(
            infected=stocks["infected"].to_numpy(),
            recovered=stocks["recovered"].to_numpy(),
            mortality=none[0] + mortality,
            intercept=table["beta_intercept"].to_numpy(),
            slope=table["beta_slope"].to_numpy(),
            drift=none,
            baseline=table["unemployment_baseline_pct"].to_numpy(),
            weights=table[_WEIGHTS].to_numpy().T,
            jobless_drift=none,
        )
        values = Values(**{name: np.append(table[key], federal[name]) for name, key in _VALUES.items()})
        waiting = np.repeat(none, max((_FIRST_DOSES - start).days - 1, 0), axis=0)
        doses = np.vstack([waiting, np.floor(_DOSES_A_HEAD * records.population)])
        country = country_of(records, start, rules).replace(doses=doses)
        return Ensemble(country=country, fits=(fit,), values=values, rules=rules, credit=CREDIT, most_days=most_days)
