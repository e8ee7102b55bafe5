"""The plain data that `tatonne status --json` prints, and from which the page and the metrics are made."""

from typing import NotRequired, TypedDict

from tatonne.live.state.rows import Timing


class GainFigures(TypedDict):
    """The fields of a `Gain`."""

    value: float | None
    low: float | None
    high: float | None
    basis: str
    proved: bool
    sentence: str


class PastWindow(Timing):
    """One window of a product's history."""

    price: float | None
    purpose: str | None
    queries: float | None
    refused: float | None
    revenue: float | None


class Figures(TypedDict):
    """One product. The keys up to `holdout` are of its latest window, and the rest are as in its `Ledger`."""

    cycle: int | None
    deployment: str
    time: float | None
    seconds: float | None
    price: float | None
    queries: float | None
    refused: float | None
    fees: float | None
    cost: float | None
    several_roots: float | None
    best_price: float | None
    spread: float | None
    holdout: float | None

    purpose: str
    revenue: float | None
    """In the latest window."""
    price_now: float | None
    """The price in force, which may be newer than that window's."""
    old_price: float | None
    found_price: float | None
    floor: float | None
    ceiling: float | None
    total_revenue: float
    since: float
    note: str
    problem: str
    gain: GainFigures | None
    proposed_price: float | None
    history: NotRequired[list[PastWindow]]


class Overview(TypedDict):
    """The daemon as a whole. A state in format 1 does not say whether it is `running` or `healthy`."""

    cycle: int
    time: float | None
    currency: str
    unit: str
    revenue_is_asked: bool
    dry_run: bool
    running: bool | None
    healthy: bool | None
    problems: list[str]
    deployments: list[Figures]
