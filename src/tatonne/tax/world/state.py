"""The records that hold an economy. Kernels take one world record and its rows of the other arrays."""

from typing import Any

import numpy as np

from tatonne.core.kernels import split_mix, uncounted

STONE, WOOD, LAND, WATER, OUTSIDE = range(5)
"""Terrain. A source's code is also its good's index."""
BID, ASK = range(2)
NOBODY = -1
NEVER = 2**31 - 1
PRICES = 11
MOST_ORDERS = 5
"""Of one worker in one good."""
MOST_BRACKETS = 32
SIGHT = 5
"""How far a worker sees. The grid is padded by as much, so nothing checks a bound."""
ROUTE = 32

NOTHING, BUILD, FIRST_ORDER, FIRST_MOVE, ACTIONS = 0, 1, 2, 46, 50


def _record(*fields: tuple[Any, ...]) -> np.dtype:
    return np.dtype(list(fields), align=True)


WORLD = _record(
    ("random", "u8"),
    *((name, "i8") for name in ("time", "steps", "period", "height", "width", "brackets", "searches")),
    ("regrowth", "f8"),
    ("floors", "f8", MOST_BRACKETS),
    ("rates", "f8", MOST_BRACKETS),
    ("offsets", "i8", 4),  # to the cell left, right, above and below
    ("orders", "i8", (2, 2)),  # by good and side
    ("depth", "i4", (2, 2, PRICES)),
    ("history", "f8", (2, PRICES)),
    ("trades", "i8", 2),
    ("turnover", "f8", 2),
)
WORKER = _record(
    *((name, "f8") for name in ("coin", "escrow", "labour", "payment", "skill_draw", "bonus")),
    # `opening` is wealth at the period's start; `prospect` is wealth if tax were settled now.
    *((name, "f8") for name in ("opening", "prospect", "last_income", "last_rate", "tax", "transfers")),
    *((name, "i4") for name in ("rank", "cell", "action", "houses", "gathered", "bought", "sold")),
    ("mover", "i4"),  # this column is the order in which workers move
    ("goods", "i4", 2),  # outside escrow
    ("open", "i4", 2),
    ("depth", "i1", (2, 2, PRICES)),
    *((name, "i4") for name in ("goal", "target", "ahead")),
    ("route", "i4", ROUTE),
)
CELL = _record(
    ("ripe", "i4"),  # the time from which it holds a unit
    *((name, "i2") for name in ("terrain", "owner", "occupant")),
)
SEARCH = _record(("seen", "i4"), ("parent", "i4"), ("queue", "i4"))
ORDER = _record(("price", "i2"), ("worker", "i2"), ("placed", "i4"))


@uncounted
def uniform(world: Any) -> float:
    """The economy's next draw from [0, 1). Each has its own stream, so batching changes no draw."""
    world.random, draw = split_mix(world.random)
    return draw


@uncounted
def order_action(good: int, side: int, price: int) -> int:
    return FIRST_ORDER + (2 * good + side) * PRICES + price
