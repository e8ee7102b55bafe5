"""The daemon's figures as plain data: from its state for `tatonne status`, and from memory for its own port."""

import time
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import ColumnElement, func, select

from tatonne.live.deployments import name_in
from tatonne.live.products.ledger import Gain, Ledger
from tatonne.live.settings import DEFAULT_STATE
from tatonne.live.state.reading import Reader, opened
from tatonne.live.state.rows import Report, Window
from tatonne.live.state.schema import deployments, windows
from tatonne.live.watch.figures import Figures, GainFigures, Overview, PastWindow

_OVERDUE_CYCLES, _OVERDUE_SECONDS = 3, 300
"""A daemon that has saved nothing for so many cycles, and so many seconds more, is taken to have died."""


def revenue_of(window: Window, old_price: float | None = None) -> float | None:
    """A window's fees; price × sales where receipts were not read."""
    if window["fees"] is not None:
        return window["fees"]
    if window["queries"] is None or window["price"] is None:
        return None
    return window["queries"] * window["price"] + (window["holdout"] or 0) * (old_price or 0)


def figures_of(name: str, ledger: Ledger, window: Window | None) -> Figures:
    """A product's latest window, if it has had one, and its standing."""
    return Figures(
        cycle=window["cycle"] if window else None,
        deployment=name,
        time=window["time"] if window else None,
        seconds=window["seconds"] if window else None,
        price=window["price"] if window else None,
        queries=window["queries"] if window else None,
        refused=window["refused"] if window else None,
        fees=window["fees"] if window else None,
        cost=window["cost"] if window else None,
        several_roots=window["several_roots"] if window else None,
        best_price=window["best_price"] if window else None,
        spread=window["spread"] if window else None,
        holdout=window["holdout"] if window else None,
        purpose=ledger.purpose,
        revenue=revenue_of(window, ledger.old_price) if window else None,
        price_now=ledger.price,
        old_price=ledger.old_price,
        found_price=ledger.found_price,
        floor=ledger.floor,
        ceiling=ledger.ceiling,
        total_revenue=ledger.total_revenue,
        since=ledger.since,
        note=ledger.note,
        problem=ledger.problem,
        gain=_gain_figures(ledger.gain) if ledger.gain else None,
        proposed_price=ledger.proposal.price if ledger.proposal else None,
    )


def _gain_figures(gain: Gain) -> GainFigures:
    return GainFigures(
        value=gain.value, low=gain.low, high=gain.high, basis=gain.basis, proved=gain.proved, sentence=gain.sentence
    )


def status(state: str | Path = DEFAULT_STATE) -> list[Figures]:
    """Read each product's figures from the daemon's state. The daemon may be running.

    Args:
        state: The daemon's SQLite file or PostgreSQL URL.

    Returns:
        A dict for each product, with its latest window, `price_now`, `old_price`, `total_revenue` and `gain`.
    """
    return overview(state)["deployments"]


def overview(state: str | Path = DEFAULT_STATE, history: int = 0, product: str | None = None) -> Overview:
    """Read how the daemon stands as a whole, as `tatonne status --json` prints it.

    Args:
        state: The daemon's SQLite file or PostgreSQL URL.
        history: How many of each product's latest windows to give, as its `history`.
        product: Give only the one with this name.

    Returns:
        A dict of whether it is `running` and `healthy`, its `problems`, and its `deployments` as `status` gives them.
    """
    with opened(state) as reader:
        report, ledgers = reader.report(), reader.ledgers()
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
    return _overview(report, last, products)


def history_in(
    reader: Reader, *conditions: ColumnElement[bool], old_prices: Mapping[str, float | None]
) -> dict[str, list[PastWindow]]:
    """Each product's windows, oldest first."""
    history: dict[str, list[PastWindow]] = {}
    for row in reader.windows(*conditions):
        past = PastWindow(
            cycle=row["cycle"],
            time=row["time"],
            seconds=row["seconds"],
            price=row["price"],
            purpose=row["purpose"],
            queries=row["queries"],
            refused=row["refused"],
            revenue=revenue_of(row, old_prices.get(row["deployment"])),
        )
        history.setdefault(row["deployment"], []).append(past)
    return history


def _overview(report: Report | None, cycle: int, products: list[Figures]) -> Overview:
    """A daemon that was killed could not say so, but its last report grows old. Format 1 kept no report."""
    if not report:
        return Overview(
            cycle=cycle,
            time=None,
            currency="",
            unit="query",
            revenue_is_asked=False,
            dry_run=False,
            running=None,
            healthy=None,
            problems=[],
            deployments=products,
        )
    problems, age = list(report["problems"]), time.time() - report["time"]
    is_overdue = not report["has_stopped"] and age > _OVERDUE_CYCLES * report["cycle_seconds"] + _OVERDUE_SECONDS
    if is_overdue:
        problems.append(f"it has saved nothing for {age / 60:,.0f} minutes: it has died, or has lost the state")
    return Overview(
        cycle=report["cycle"],
        time=report["time"],
        currency=report["currency"],
        unit=report["unit"],
        revenue_is_asked=report["revenue_is_asked"],
        dry_run=report["dry_run"],
        running=not (report["has_stopped"] or is_overdue),
        healthy=not problems,
        problems=problems,
        deployments=products,
    )
