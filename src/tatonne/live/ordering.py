"""Telling a daemon what to do without a restart. It obeys within a minute or two, or when it next starts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import delete

from tatonne.core.errors import InputError
from tatonne.live.deployments import name_in
from tatonne.live.products.ledger import Ledger
from tatonne.live.settings import DEFAULT_STATE
from tatonne.live.state.orders import EVERYTHING, Order
from tatonne.live.state.reading import Reader, opened
from tatonne.live.state.schema import orders
from tatonne.live.state.store import upsert

State = str | Path


def pause(*products: str, state: State = DEFAULT_STATE) -> list[str]:
    """Go back to a price that has sold, and then leave it alone. Measuring goes on.

    Args:
        products: Their names. With none, it pauses all that are not pinned, and any that appear later.
        state: The daemon's SQLite file or PostgreSQL URL.

    Returns:
        The names, as the daemon spells them.
    """
    with _editing(state) as (reader, ledgers):
        names = [name_in(ledgers, written) for written in products]
        if not names:
            reader.connection.execute(delete(orders).where(orders.c.kind != "pin"))
        _place(reader, dict.fromkeys(names or [EVERYTHING], Order("pause")))
    return names


def pin(product: str, price: float, state: State = DEFAULT_STATE) -> str:
    """Hold a product at a price until `resume`. Measuring goes on.

    Args:
        product: Its name.
        price: The price, which must lie between its floor and its ceiling.
        state: The daemon's SQLite file or PostgreSQL URL.

    Returns:
        The product's name, as the daemon spells it.
    """
    with _editing(state) as (reader, ledgers):
        name = name_in(ledgers, product)
        ledger = ledgers[name]
        if ledger.floor is None or ledger.ceiling is None or ledger.purpose == "left alone":
            raise InputError(f"{name} is left alone, so it cannot be pinned. {ledger.note or ledger.problem}")
        if not ledger.floor <= price <= ledger.ceiling:
            raise InputError(f"{price:g} is outside its floor and ceiling, {ledger.floor:g} to {ledger.ceiling:g}.")
        _place(reader, {name: Order("pin", price)})
    return name


def resume(*products: str, state: State = DEFAULT_STATE) -> list[str]:
    """Let the daemon price again: after a pause, a pin, or a return to the old price because of a proved loss.

    Args:
        products: Their names. With none, it resumes them all.
        state: The daemon's SQLite file or PostgreSQL URL.

    Returns:
        The names, as the daemon spells them.
    """
    with _editing(state) as (reader, ledgers):
        names = [name_in(ledgers, written) for written in products]
        if not names:
            reader.connection.execute(delete(orders).where(orders.c.kind != "approve"))
        report = reader.report()
        cycle = report["cycle"] if report else 0
        _place(reader, dict.fromkeys(names or [EVERYTHING], Order("resume", cycle=cycle)))
    return names


def approve(*products: str, state: State = DEFAULT_STATE) -> dict[str, float]:
    """Let a daemon that runs with `approve` post the prices that it has proposed.

    Args:
        products: Their names. With none, it approves every change that waits.
        state: The daemon's SQLite file or PostgreSQL URL.

    Returns:
        The price approved for each.
    """
    with _editing(state) as (reader, ledgers):
        held = {row["name"]: row["kind"] for row in reader.all_of(orders)}
        waiting = {
            name: ledger.proposal
            for name, ledger in ledgers.items()
            if ledger.proposal and held.get(name, held.get(EVERYTHING)) not in ("pause", "pin")
        }
        names = [name_in(ledgers, written) for written in products] or list(waiting)
        for name in set(names) - waiting.keys():
            raise InputError(f"no change of {name} waits for approval.")
        _place(reader, {name: Order("approve", waiting[name].price, waiting[name].cycle) for name in names})
    return {name: waiting[name].price for name in names}


@contextmanager
def _editing(state: State) -> Iterator[tuple[Reader, dict[str, Ledger]]]:
    with opened(state, read_only=False) as reader:
        if reader.format == 1:
            raise InputError("the daemon that wrote this state takes no orders. Restart it with this release.")
        yield reader, reader.ledgers()


def _place(reader: Reader, placed: Mapping[str, Order]) -> None:
    upsert(reader.connection, orders, [{"name": name, **order._asdict()} for name, order in placed.items()])
