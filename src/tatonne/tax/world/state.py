"""The records that hold an economy. Kernels take one world record and its rows of the other arrays."""

from typing import Annotated, Protocol

import numpy as np

from tatonne.core.kernels import split_mix, subroutine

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


# Each annotation below gives a field's NumPy type and shape, from which `_record` lays the record out.
_Real = Annotated[float, "f8"]
_Long = Annotated[int, "i8"]
_Int = Annotated[int, "i4"]
_Short = Annotated[int, "i2"]


class World(Protocol):
    """What the workers of one episode share: its settings, its clock, its tax and its markets."""

    random: Annotated[np.uint64, "u8"]  # the state of its random stream
    time: _Long
    steps: _Long
    period: _Long
    height: _Long
    width: _Long
    brackets: _Long  # how many of `floors` and `rates` are in use
    searches: _Long  # how many routes have been searched for
    regrowth: _Real
    floors: Annotated[np.ndarray, "f8", MOST_BRACKETS]
    rates: Annotated[np.ndarray, "f8", MOST_BRACKETS]
    offsets: Annotated[np.ndarray, "i8", 4]  # to the cell left, right, above and below
    orders: Annotated[np.ndarray, "i8", (2, 2)]  # how many are open, by good and side
    depth: Annotated[np.ndarray, "i4", (2, 2, PRICES)]  # the same, by price too
    history: Annotated[np.ndarray, "f8", (2, PRICES)]  # a fading count of trades, by good and price
    trades: Annotated[np.ndarray, "i8", 2]
    turnover: Annotated[np.ndarray, "f8", 2]


class Worker(Protocol):
    """One worker's wealth, skills, orders and route."""

    coin: _Real  # outside escrow
    escrow: _Real  # coin that is held for open bids
    labour: _Real
    payment: _Real  # for each house that it builds
    skill_draw: _Real  # only observed, as in the AI Economist
    bonus: _Real  # the chance of gathering a second unit
    opening: _Real  # wealth at the period's start
    prospect: _Real  # wealth if tax were settled now
    last_income: _Real
    last_rate: _Real
    tax: _Real
    transfers: _Real
    rank: _Int  # of skill, from 0 for the least skilled
    cell: _Int
    action: _Int
    houses: _Int
    gathered: _Int
    bought: _Int
    sold: _Int
    mover: _Int  # this column is the order in which workers move
    goods: Annotated[np.ndarray, "i4", 2]  # outside escrow
    open: Annotated[np.ndarray, "i4", 2]  # its orders, by good
    depth: Annotated[np.ndarray, "i1", (2, 2, PRICES)]  # the same, by side and price too
    goal: _Int  # the kind of cell that it is walking to
    target: _Int  # that cell
    ahead: _Int  # the cells of the way that are left
    route: Annotated[np.ndarray, "i4", ROUTE]


class Cell(Protocol):
    """One square of the map."""

    ripe: _Int  # the time from which it holds a unit
    terrain: _Short
    owner: _Short  # of the house on it
    occupant: _Short


class Search(Protocol):
    """Scratch space of the breadth-first search, with a record for each cell."""

    seen: _Int  # the number of the last search that reached it
    parent: _Int
    queue: _Int  # this column is the search's queue


class Order(Protocol):
    """A bid or an ask for one unit."""

    price: _Short
    worker: _Short
    placed: _Int  # the time


def _record(fields: type) -> np.dtype:
    return np.dtype([(name, *hint.__metadata__) for name, hint in fields.__annotations__.items()], align=True)


WORLD, WORKER, CELL, SEARCH, ORDER = map(_record, (World, Worker, Cell, Search, Order))


@subroutine
def uniform(world: World) -> float:
    """The economy's next draw from [0, 1). Each has its own stream, so batching changes no draw."""
    world.random, draw = split_mix(world.random)
    return draw


@subroutine
def order_action(good: int, side: int, price: int) -> int:
    """The number of the action that places this order."""
    return FIRST_ORDER + (2 * good + side) * PRICES + price
