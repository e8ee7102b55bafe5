"""What besides the price may move a sample's sales: trend, cycles, controls and other products' prices."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from tatonne.pricing.cycles import DAY, WEEK, harmonics
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.sales.names import YEAR

_ROWS_A_COLUMN = 4
"""A calendar term gets a column for this many distinct times at most, so that it cannot fit the noise."""
_FEWEST_CYCLES = 1.4
"""A cycle that has not come round again cannot be told from a trend."""
_FEWEST_CYCLES_TO_GUARD = 1.9
"""Before then, any slow movement of the price looks like part of the cycle."""
_FEW_CHANGES = 3
"""A cubic could mimic so few changes of price, so a drift could as well pass for them."""
CUBIC = 3
"""The trend's first columns. They follow growth and one rise and fall, but no quick change of price."""
_MOST_WAVES = 64
"""Enough to follow a year's traffic week by week. A fit's time grows as the square of its columns."""
_MOST_WAVES_IN_PANEL = 8
"""Period effects have taken the shared movements already, and there are many products to fit."""
_MOMENTS_A_WAVE = 8
"""The trend gets one column for so many distinct times."""
_TREND_SIZES = (0, 1, 2, 3, 5, 8, 12, 16, 24, 32, 48, 64)
"""The numbers of the trend's columns that are tried. Sizes closer together would fit almost alike."""
_DAILY_HARMONICS, _YEARLY_HARMONICS, _YEARLY_IN_PANEL = 12, 26, 2
"""Enough to give each hour of the day, and each week of the year, its own level. Period effects leave little season."""
_ABOUT_A_DAY = 1.1 * DAY
_SATURDAY = 5


class Term(NamedTuple):
    """Columns that belong together, in order of importance, so that the first few can be used alone."""

    name: str
    kind: Literal["trend", "cycle", "control", "interaction", "rival"]
    columns: np.ndarray
    sizes_allowed: Sequence[int]
    """How many of the columns may be used, from fewest to most."""
    guard: int
    """The most columns that are kept only because they predict the price."""
    rival: int = -1

    def cut(self, size: int) -> "Term":
        """The term with only its first columns."""
        return self._replace(columns=self.columns[:size])


def candidates(sample: Sample) -> list[Term]:
    """Every term that the sample is long enough to show."""
    terms = []
    for header, columns in sample.controls.items():
        varying = columns[np.ptp(columns, axis=1) > 0]
        if len(varying):
            # In a panel the controls' common effect is known already, so a product's own may be left out.
            sizes = [0, len(varying)] if sample.in_panel else [len(varying)]
            terms.append(Term(header, "control", varying, sizes, len(varying)))
    room = (sample.moments if sample.is_dated else len(sample)) // _ROWS_A_COLUMN
    calendar = list(_trend(sample)) if sample.with_calendar else []
    if sample.with_calendar and sample.is_dated:
        calendar += _cycles(sample)
    for term in calendar:
        sizes_allowed = [size for size in term.sizes_allowed if size <= max(room, 1)]
        if len(sizes_allowed) > 1:
            guard = max(size for size in sizes_allowed if size <= term.guard and 2 * size <= max(room, 2))
            if term.kind == "trend" and sample.is_dated and _has_few_changes(sample):
                guard = min(sizes_allowed[-1], CUBIC)
                sizes_allowed = [size for size in sizes_allowed if size >= guard]
            terms.append(term.cut(sizes_allowed[-1])._replace(sizes_allowed=sizes_allowed, guard=guard))
    if room > len(sample.rivals):
        terms += [Term("", "rival", prices[None], [0, 1], 0, rival) for rival, prices in sample.rivals.items()]
    return terms


def _has_few_changes(sample: Sample) -> bool:
    """Then any slow drift could pass for the price's effect, and only the jumps at the changes can be trusted."""
    changed_at = sample.moment[1:][(np.diff(sample.price) != 0) & (np.diff(sample.series) == 0)]
    return not sample.in_panel and len(np.unique(changed_at)) <= _FEW_CHANGES


def interactions(sample: Sample) -> Iterator[Term]:
    """Advertised prices often work harder. With these terms, the curve is that of the regular price."""
    for header in sample.promotions:
        for column in sample.controls[header]:
            if (depth := column - column.min()).any():
                centred = sample.log_price - np.average(sample.log_price, weights=depth)
                yield Term(f"{header} × price", "interaction", (depth * centred)[None], [0, 1], 0)


def _trend(sample: Sample) -> Iterator[Term]:
    """A cubic in time, and then ever shorter waves, for a level that wanders."""
    if sample.moments < 2 or (not sample.is_dated and _is_sorted_by_value(sample)):
        return
    time = 2 * (sample.time - sample.time.min()) / np.ptp(sample.time) - 1
    most = min(_MOST_WAVES_IN_PANEL if sample.in_panel else _MOST_WAVES, sample.moments // _MOMENTS_A_WAVE)
    waves = chebvander(np.cos(np.pi * (sample.moment + 0.5) / sample.moments), max(most, CUBIC))[:, CUBIC + 1 :]
    columns = np.vstack([chebvander(time, CUBIC)[:, 1:].T, waves.T])
    sizes_allowed = [size for size in _TREND_SIZES if size <= len(columns)]
    yield Term("trend" if sample.is_dated else "drift down the rows", "trend", columns, sizes_allowed, CUBIC)


def _is_sorted_by_value(sample: Sample) -> bool:
    """Rows with no dates may be in order of time, unless they are in order of price or of sales."""
    steps = (np.diff(values)[np.diff(sample.series) == 0] for values in (sample.price, sample.units))
    return any((step >= 0).all() or (step <= 0).all() for step in steps)


def _cycles(sample: Sample) -> Iterator[Term]:
    span = np.ptp(sample.time) + sample.period

    def waves(period: float, count: int) -> np.ndarray:
        """The cosine and sine of each harmonic in turn, as far as rows of this length can show them."""
        count = min(count, round(period / sample.period) // 2)
        cosines_then_sines = harmonics(sample.clock + sample.seconds / 2, period, count, sample.seconds).T
        return cosines_then_sines.reshape(2, count, -1).swapaxes(0, 1).reshape(2 * count, -1)

    def term(name: str, period: float, columns: np.ndarray, sizes_allowed: Sequence[int], guard: int) -> Term:
        """A cycle, which may use none of its columns, all, or as many as an allowed size: two for each harmonic."""
        sizes = [0, *(size for size in sizes_allowed if size < len(columns)), len(columns)]
        return Term(name, "cycle", columns, sizes, guard if span >= _FEWEST_CYCLES_TO_GUARD * period else 0)

    weekday = (sample.clock // DAY + 3) % 7  # Monday is 0, and 1970 began on a Thursday.
    has_weeks = sample.period <= _ABOUT_A_DAY and span >= _FEWEST_CYCLES * WEEK
    days = np.unique(weekday)[1:]  # The first is the baseline.
    if has_weeks and len(days):
        yield term("weekday", WEEK, (days[:, None] == weekday).astype(float), (), guard=6)
    if sample.period <= DAY / 2 and span >= _FEWEST_CYCLES * DAY:
        daily = waves(DAY, _DAILY_HARMONICS)
        yield term("hour of the day", DAY, daily, (2, 4, 8, 16), guard=24)
        if has_weeks:
            yield term("weekend hours", WEEK, daily[:8] * (weekday >= _SATURDAY), (4,), guard=8)
    if sample.period <= YEAR / 3 and span >= _FEWEST_CYCLES * YEAR:
        yearly = waves(YEAR, _YEARLY_IN_PANEL if sample.in_panel else _YEARLY_HARMONICS)
        yield term("season", YEAR, yearly, (2, 4, 6, 12, 24), guard=4)
        if not sample.in_panel and sample.period < YEAR / 24:
            month = (sample.clock + sample.seconds / 2).astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12
            yield term("month", YEAR, (np.arange(1, 12)[:, None] == month).astype(float), (), guard=0)
