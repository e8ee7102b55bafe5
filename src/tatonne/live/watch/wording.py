"""The daemon's figures in words, the same on the page and in the terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tatonne.live.state.rows import Report
from tatonne.live.watch.figures import Figures, GainFigures, Overview

NOTHING = "–"
_NO_PROOF = {"model": "estimate", "asks": "in asks"}


def amount(value: float | None) -> str:
    """A price, a count or a sum of money, to about four figures."""
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def moment(time: float) -> str:
    """A Unix time, to the minute."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"


def price_unit(report: Report | Overview) -> str:
    """What prices are measured in, such as "GRT a query"."""
    return f"{report['currency']} a {report['unit']}".strip()


def gain_in_brief(gain: GainFigures | None) -> str:
    """A gain for a table, such as `+42% (+30% to +55%)`."""
    if not gain:
        return NOTHING
    value, low, high = (None if end is None else _percent(end) for end in (gain["value"], gain["low"], gain["high"]))
    if gain["basis"] in _NO_PROOF:
        return f"{value} ({_NO_PROOF[gain['basis']]})" if value else NOTHING
    if low is None:
        return "too early to say"
    return f"{value} ({low} to {high})" if high else f"{low} or more"


def gain_in_full(gain: GainFigures | None) -> str:
    """The answer to "did it earn me more?"."""
    return gain["sentence"] if gain else "The daemon has not changed this price."


def summary(products: Sequence[Figures]) -> str:
    """The same answer for several products together. For just one, it is empty."""
    if len(products) < 2:
        return ""
    gains = [gain for figures in products if (gain := figures["gain"]) and gain["basis"] not in _NO_PROOF]
    won = sum(gain["proved"] for gain in gains)
    lost = sum(gain["high"] is not None and gain["high"] < 0 for gain in gains)
    winners = f"{won:,}" if won else "none"
    losses = f", and a loss for {lost:,}" if lost else ""
    return f"A gain over the old price is proved for {winners} of the {len(products):,} products{losses}."


def remark(figures: Figures) -> str:
    """Whatever else an operator should know of a product."""
    waiting = figures["proposed_price"]
    proposal = "" if waiting is None else f"A change to {amount(waiting)} waits for `tatonne approve`."
    return " ".join(filter(None, (figures["note"], proposal)))


def old_price(figures: Figures) -> str:
    """With the price that was found, where the starting price stands in for it."""
    start, found = amount(figures["old_price"]), figures["found_price"]
    if found is None:
        return start
    return f"{start} (was {amount(found)})" if figures["gain"] else amount(found)


def _percent(fraction: float) -> str:
    return f"{fraction:+.1%}" if abs(fraction) < 0.1 else f"{fraction:+,.0%}"
