"""The status page's charts, as coordinates in a box of 100 by 100. The page draws them as SVG, with no library."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from tatonne.live.products.ledger import Purpose
from tatonne.live.watch.figures import PastWindow
from tatonne.live.watch.wording import amount

_MARGIN = 4
"""Left free above and below, so that no line lies on the frame."""
_HOUR = 3600


class Chart(NamedTuple):
    """One chart of the status page, ready to be drawn."""

    paths: dict[str, str]
    """SVG path data, by the class that styles it."""
    y_labels: tuple[str, str]
    """Of the top and the bottom."""
    x_labels: Sequence[str]


def _scale(low: float, high: float, is_log: bool = False) -> Callable[[float], float]:
    """From a value to its share of the way from `low` to `high`."""
    warp = math.log if is_log else float
    span = warp(high) - warp(low)
    return lambda value: (warp(value) - warp(low)) / span if span else 0.5


def _point(across: float, up: float) -> str:
    return f"{100 * across:.2f},{100 - _MARGIN - (100 - 2 * _MARGIN) * up:.2f}"


def _line(points: Sequence[str | None]) -> str:
    """None leaves a gap. A lone point still shows, as a dot."""
    after = [None, *points]
    return "".join(f"L{point}" if last else f"M{point}h0" for last, point in zip(after, points, strict=False) if point)


def _over_time(
    history: Sequence[PastWindow], values: Sequence[float | None], up: Callable[[float], float]
) -> list[str | None]:
    across = _scale(history[0]["cycle"], history[-1]["cycle"])
    pairs = zip(history, values, strict=True)
    return [None if value is None else _point(across(row["cycle"]), up(value)) for row, value in pairs]


def _times(history: Sequence[PastWindow]) -> tuple[str, str]:
    first, last = (f"{datetime.fromtimestamp(row['time'], UTC):%d %b %H:%M}" for row in (history[0], history[-1]))
    return first, f"{last} UTC"


def price_chart(history: Sequence[PastWindow], old_price: float | None) -> Chart | None:
    """The price over time, on a log scale. Probes and controls are dots, so the line shows where it rests."""
    prices = [row["price"] or None for row in history]
    if not (shown := [price for price in prices if price]):
        return None
    low, high = min([*shown, old_price or shown[0]]), max([*shown, old_price or shown[0]])
    up = _scale(low, high, is_log=True)
    points = _over_time(history, prices, up)
    dots = {"probe": Purpose.PROBE, "control": Purpose.CONTROL}
    marked = list(zip(points, (row["purpose"] for row in history), strict=True))
    paths = {"line": _line([point for point, purpose in marked if purpose not in dots.values()])}
    paths |= {name: "".join(f"M{point}h0" for point, why in marked if point and why == dots[name]) for name in dots}
    if old_price:
        paths = {"old": _line([_point(0, up(old_price)), _point(1, up(old_price))])} | paths
    return Chart(paths, (amount(high), amount(low)), _times(history))


def revenue_chart(history: Sequence[PastWindow]) -> Chart | None:
    """Revenue over time. Each window's is scaled to an hour."""
    rates = [row["revenue"] and row["revenue"] / row["seconds"] * _HOUR for row in history]
    if all(rate is None for rate in rates):
        return None
    high = max(rate or 0 for rate in rates) or 1
    return Chart({"line": _line(_over_time(history, rates, _scale(0, high)))}, (amount(high), "0"), _times(history))


def demand_chart(curve: pl.DataFrame) -> Chart:
    """The pricer's belief, with prices on a log scale."""
    prices, high = curve["price"].to_list(), float(curve["high"].to_numpy().max()) or 1
    across, up = _scale(prices[0], prices[-1], is_log=True), _scale(0, high)

    def points(column: str) -> list[str]:
        return [_point(across(price), up(rate)) for price, rate in zip(prices, curve[column], strict=True)]

    paths = {"band": _line([*points("high"), *reversed(points("low"))]), "line": _line(points("queries_per_second"))}
    return Chart(
        paths, (amount(high), "0"), [amount(price) for price in (prices[0], prices[len(prices) // 2], prices[-1])]
    )
