"""The daemon's figures as plain data: from its state for `tatonne status`, and from memory for its own port."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from tatonne.live.deployments import name_in
from tatonne.live.products.ledger import Ledger
from tatonne.live.settings import DEFAULT_STATE
from tatonne.live.state.reading import Reader, opened
from tatonne.live.state.schema import deployments, windows

Figures = dict[str, Any]

_SHOWN = ("purpose", "old_price", "found_price", "floor", "ceiling", "total_revenue", "since", "note", "problem")
_IN_HISTORY = ("cycle", "time", "seconds", "price", "purpose", "queries", "refused", "revenue")
_OVERDUE_CYCLES, _OVERDUE_SECONDS = 3, 300


def revenue_of(window: Mapping[str, Any], old_price: float | None = None) -> float | None:
    """A window's fees; price × sales where receipts were not read."""
    if window["fees"] is not None:
        return window["fees"]
    if window["queries"] is None or window["price"] is None:
        return None
    return window["queries"] * window["price"] + (window["holdout"] or 0) * (old_price or 0)


def figures_of(name: str, ledger: Ledger, window: Mapping[str, Any] | None) -> Figures:
    """A product's latest window, and its standing. `price` is that window's; `price_now` is the one in force."""
    figures = dict.fromkeys(windows.c.keys()) | dict(window or {})
    del figures["observations"]
    return figures | {
        "deployment": name,
        "revenue": revenue_of(figures, ledger.old_price),
        "price_now": ledger.price,
        **{key: getattr(ledger, key) for key in _SHOWN},
        "gain": asdict(ledger.gain) if ledger.gain else None,
        "proposed_price": ledger.proposal.price if ledger.proposal else None,
    }


def status(state: str | Path = DEFAULT_STATE) -> list[Figures]:
    """Each product's latest window, with its old price, its revenue so far and its gain.

    Args:
        state: The daemon's SQLite file or PostgreSQL URL. The daemon may be running.
    """
    return overview(state)["deployments"]


def overview(state: str | Path = DEFAULT_STATE, history: int = 0, product: str | None = None) -> Figures:
    """The daemon as a whole: whether it is `running` and `healthy`, its `problems`, and its `deployments`.

    Args:
        state: The daemon's SQLite file or PostgreSQL URL.
        history: How many of each product's latest windows to give, as its `history`.
        product: Give only this one.
    """
    with opened(state) as reader:
        report, ledgers = reader.daemon().get("report") or {}, reader.ledgers()
        last = reader.connection.scalar(select(func.max(windows.c.cycle))) or 0
        latest, chosen = reader.windows(windows.c.cycle == last), []
        if product is not None:
            product = name_in([window["deployment"] for window in latest], product)
            latest = [window for window in latest if window["deployment"] == product]
            chosen = [windows.c.deployment == product]
        starts = {row["name"]: row["start_price"] for row in reader.rows(select(*deployments.c["name", "start_price"]))}
        products = []
        for window in latest:
            name = window["deployment"]
            ledger = ledgers.get(name) or Ledger(window["time"], window["price"], old_price=starts.get(name))
            products.append(figures_of(name, ledger, window))
        if history:
            past = history_in(reader, windows.c.cycle > last - history, *chosen, old_prices=starts)
            for figures in products:
                figures["history"] = past[figures["deployment"]]
    return _standing(report, last) | {"deployments": products}


def history_in(reader: Reader, *conditions: Any, old_prices: Mapping[str, float | None]) -> dict[str, list[Figures]]:
    """Each product's windows, oldest first."""
    history: dict[str, list[Figures]] = {}
    for row in reader.windows(*conditions):
        row["revenue"] = revenue_of(row, old_prices.get(row["deployment"]))
        history.setdefault(row["deployment"], []).append({key: row[key] for key in _IN_HISTORY})
    return history


def _standing(report: Mapping[str, Any], cycle: int) -> Figures:
    """A daemon that was killed could not say so, but its last report grows old. Format 1 kept no report."""
    unknown = {"cycle": cycle, "time": None, "currency": "", "unit": "query", "revenue_is_asked": False}
    if not report:
        return unknown | {"running": None, "healthy": None, "problems": [], "dry_run": False}
    problems, age = list(report["problems"]), time.time() - report["time"]
    is_overdue = not report["has_stopped"] and age > _OVERDUE_CYCLES * report["cycle_seconds"] + _OVERDUE_SECONDS
    if is_overdue:
        problems.append(f"it has saved nothing for {age / 60:,.0f} minutes: it has died, or has lost the state")
    standing = {"running": not (report["has_stopped"] or is_overdue), "healthy": not problems, "problems": problems}
    return {key: report[key] for key in (*unknown, "dry_run")} | standing
