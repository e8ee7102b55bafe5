"""Checks across a day's tables, for slips that leave every row valid and the decision wrong."""

from datetime import date

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, brief
from tatonne.screening.day import Day
from tatonne.screening.forecast import MEMORY_DAYS
from tatonne.screening.summary import WINDOW_DAYS
from tatonne.tables import refuse_rows

_MOST_STRAY_DATES = 3
"""With more dates than this after a pause, testing has really resumed."""
_LONGEST_PAUSE, _USUAL_GAPS = 7, 3
"""A date stands apart when it is over a week, and over three usual gaps, after the one before."""
_UNKNOWN_GAP = 10
"""Days, where a single earlier date shows no usual gap. A slip of a month is then still caught."""
_MANY_COUNTRIES = 5
_LONGEST_CODE = 3


def refuse_late_strays(results: pl.DataFrame) -> None:
    """Refuse a few dates that lie far after the rest.

    Today is read from the newest result, so one mistyped year would make all the others too old to count.
    """
    days = results["date"].unique().sort()
    gaps = days.diff().dt.total_days()
    for place in range(max(len(days) - _MOST_STRAY_DATES, 1), len(days)):
        usual = gaps.head(place).to_frame().median().item() or _UNKNOWN_GAP
        is_later = results["date"] >= days[place]
        if gaps[place] > max(_LONGEST_PAUSE, _USUAL_GAPS * usual) and is_later.sum() * 2 <= len(results):
            why = (
                f"this is {gaps[place]:,} days or more after the other results, which end on {days[place - 1]}. "
                "Correct the date or, if it is right, give today"
            )
            refuse_rows(results, is_later, why, "date")


def refuse_early_strays(table: pl.DataFrame, today: date) -> None:
    """Refuse a few dates that lie far before the rest.

    A row whose year is mistyped into the past would be too old to count, and nothing would show it.
    """
    days = table["date"].to_physical().to_numpy()
    distinct = np.unique(days)
    if len(distinct) < 2:
        return
    usual_gap = np.quantile(np.diff(distinct), 0.5, method="lower") if len(distinct) > 2 else _UNKNOWN_GAP
    long_gap = max(MEMORY_DAYS, _USUAL_GAPS * usual_gap)
    is_too_old = ((today - table["date"]).dt.total_days() > MEMORY_DAYS).to_numpy()
    for is_apart, others in (
        (_are_alone(days, long_gap), "other rows"),
        (_are_behind(days, long_gap), "rows beside it"),
    ):
        is_stray = is_apart & is_too_old
        if _are_few(days, is_stray):
            why = (
                f"this is over {long_gap:,.0f} days before the {others}, and too old to count. "
                "Correct the date or, if it is right, remove the row"
            )
            refuse_rows(table, pl.Series(is_stray), why, "date")


def _are_few(days: np.ndarray, is_among: np.ndarray) -> bool:
    """Whether these rows are too few to be a history of their own: a few dates, or less than one usual date's rows."""
    rows, usual_rows = is_among.sum(), np.median(np.unique(days, return_counts=True)[1])
    return rows * 2 <= len(days) and (len(np.unique(days[is_among])) <= _MOST_STRAY_DATES or rows < usual_rows)


def _are_alone(days: np.ndarray, long_gap: float) -> np.ndarray:
    """Long gaps divide a history into seasons. These are the rows of each slight one before the last."""
    distinct = np.unique(days)
    starts = distinct[1:][np.diff(distinct) > long_gap]
    season = np.searchsorted(starts, days, "right")
    return np.isin(season, [earlier for earlier in range(len(starts)) if _are_few(days, season == earlier)])


def _are_behind(days: np.ndarray, long_gap: float) -> np.ndarray:
    """Rows far older than their place suggests, in a table that is otherwise in order of date, either way up.

    Within a history of over a year, nothing else shows a mistyped year.
    """
    for way_up in (slice(None), slice(None, None, -1)):
        in_turn = days[way_up]
        is_behind = np.maximum.accumulate(in_turn) - in_turn > long_gap
        if (np.diff(in_turn[~is_behind]) >= 0).all() and _are_few(in_turn, is_behind):
            return is_behind[way_up]
    return np.zeros(len(days), bool)


def notes_on(day: Day) -> tuple[str, ...]:
    """What in the tables has no effect today. Tables that spell countries in different ways are refused."""
    arriving = _countries(day.manifest)
    notes = []
    for what, table in (("with results", day.results), ("with public figures", day.public), ("listed", day.lists)):
        known = _countries(table)
        if known and known.isdisjoint(arriving):
            # Few travellers may come from listed countries, so there only the spelling shows a slip.
            are_many = table is not day.lists and min(len(known), len(arriving)) >= _MANY_COUNTRIES
            subject = "listed country" if table is day.lists else f"country {what}"
            if are_many or _are_codes(known) != _are_codes(arriving):
                raise InputError(
                    f"no {subject} is in the manifest, so the tables have no country in common: one has "
                    f"{brief(min(known))} and the other {brief(min(arriving))}. Use the same names or codes in both."
                )
            notes.append(f"No {subject} is in the manifest.")
    listed = _countries(day.lists)
    if listed & arriving and (unknown := listed - arriving - _countries(day.results)):
        notes.append(f"Listed, but in neither the manifest nor the results: {brief(', '.join(sorted(unknown)))}.")
    newest: date | None = day.results.select(pl.max("date")).item()
    if newest and (age := (day.today - newest).days) > WINDOW_DAYS:
        notes.append(f"The newest result, of {newest}, is {age:,} days before today, {day.today}.")
    return tuple(notes)


def _countries(table: pl.DataFrame | None) -> set[str]:
    return set() if table is None else set(table["country"].unique())


def _are_codes(countries: set[str]) -> bool:
    return sum(len(country) <= _LONGEST_CODE for country in countries) * 2 > len(countries)
