"""The daemon's figures as `tatonne status` prints them."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from tatonne.live.watch.figures import Figures, Overview
from tatonne.live.watch.wording import (
    amount,
    gain_in_brief,
    gain_in_full,
    moment,
    old_price,
    price_unit,
    remark,
    summary,
)

_BARS = "▁▂▃▄▅▆▇█"
_SPARKS = 14
"""Windows in a sparkline. Two of them fit under a deployment's name."""


def print_overview(overview: Overview, is_of_one: bool) -> None:
    """Print the daemon's standing and a table of its products. `is_of_one` adds that product's history."""
    # Wider than any screen, because names that were cut to fit could look alike.
    console = Console(highlight=False, markup=False, emoji=False, width=1000)
    console.print(_headline(overview))
    for problem in overview["problems"]:
        console.print(f"PROBLEM {problem}", style="red", soft_wrap=True)
    if not (products := overview["deployments"]):
        console.print("No window has finished yet.")
        return
    if answer := summary(products):
        console.print(answer)
    console.print(_standing(overview, can_draw=console.encoding.startswith("utf")))
    for figures in products:
        gain = gain_in_full(figures["gain"]) if is_of_one else ""
        if words := f"{gain} {remark(figures)}".strip():
            console.print(f"{figures['deployment']}: {words}", soft_wrap=True)
    if is_of_one:
        console.print(_history(overview, products[0]))
    if overview["revenue_is_asked"]:
        console.print("Without --indexer-database, revenue is price x queries. The gateway often pays more than that.")


def _headline(overview: Overview) -> str:
    if overview["running"] is None or overview["time"] is None:
        return f"Cycle {overview['cycle']:,}"
    state = "running" if overview["running"] else "not running"
    verdict = ", and all is well" if overview["running"] and overview["healthy"] and overview["deployments"] else ""
    dry_run = " (dry run)" if overview["dry_run"] else ""
    return f"Cycle {overview['cycle']:,}{dry_run}, saved at {moment(overview['time'])}. It is {state}{verdict}."


def _standing(overview: Overview, can_draw: bool) -> Table:
    unit, money = price_unit(overview), overview["currency"]
    headers = (f"price\n{unit}", f"old price\n{unit}", "gain\n95% interval", f"revenue so far\n{money}")
    table = Table("on sale", *headers, "last\nwindow", box=None)
    for each in overview["deployments"]:
        recent = each.get("history", [])[-_SPARKS:] if can_draw else []
        prices, revenues = [row["price"] for row in recent], [row["revenue"] for row in recent]
        sparks = f"price {_sparkline(prices)}  revenue {_sparkline(revenues)}" if recent else ""
        refused = f"{amount(each['refused'])} refused" if each["refused"] else ""
        table.add_row(
            f"{each['deployment']}\n {sparks}",
            f"{amount(each['price_now'])}\n{each['purpose']}",
            old_price(each),
            gain_in_brief(each["gain"]),
            amount(each["total_revenue"]),
            f"{amount(each['queries'])} sold\n{refused}",
        )
    return table


def _history(overview: Overview, figures: Figures) -> Table:
    headers = (f"price\n{price_unit(overview)}", "", "sold", "refused", f"revenue\n{overview['currency']}")
    table = Table("cycle", "from", "seconds", *headers, box=None)
    for row in figures.get("history", []):
        when = (str(row["cycle"]), moment(row["time"]), amount(row["seconds"]))
        flows = map(amount, (row["queries"], row["refused"], row["revenue"]))
        table.add_row(*when, amount(row["price"]), row["purpose"] or "", *flows)
    return table


def _sparkline(values: Sequence[float | None]) -> str:
    """From 0 to the highest. A space was not measured."""
    top = max((value or 0 for value in values), default=0) or 1
    return "".join(" " if value is None else _BARS[round(value / top * (len(_BARS) - 1))] for value in values)
