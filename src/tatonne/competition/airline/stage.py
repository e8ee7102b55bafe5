"""A small network as an open game, to check, solve or learn in like any other."""

import numpy as np

from tatonne.competition.airline.menus import compile_menus
from tatonne.competition.airline.network import Network
from tatonne.games.open.model import Game, markov
from tatonne.games.open.tracing import Play

_State = tuple[int, tuple[int, ...]]
"""The tick, and the seats left on each leg."""


def _or_none(chances: np.ndarray) -> dict[int | None, float]:
    return dict([*enumerate(chances), (None, max(1 - chances.sum(), 0))])


def as_game(network: Network, periods: int) -> Game:
    """Write a small network as an open game.

    The state is (tick, seats left on each leg). Decision `AIRLINE/fares` sees the state and the customer's market. Its
    move has a fare, or 0 for closed, for each of the airline's itineraries there.

    Args:
        network: The airlines' legs, the markets and the itineraries.
        periods: In the selling season.

    Returns:
        The model, to check, solve or learn in.
    """
    menus, airlines = compile_menus(network, periods), network.airlines

    def post(g: Play, airline: int, state: _State, m: int) -> int:
        own = np.flatnonzero(menus.owner[m, : menus.slots[m]] == airline)
        _, seats = state
        has_seats = ~(menus.uses[m, own] & (np.array(seats) == 0)).any(axis=1)
        steps = (menus.strides[m, airline] * np.arange(menus.counts[m, airline])).tolist()
        offers = {tuple(menus.fares[m, own, step].tolist()): step for step in steps}
        actions = [fares for fares in offers if not np.any(np.array(fares) * ~has_seats)]
        seen = (state, network.markets[m].name)
        return offers[g.decide(f"{airlines[airline]}/fares", player=airlines[airline], actions=actions, sees=seen)]

    def stage(g: Play, state: _State) -> _State:
        tick, seats = state
        if (m := g.chance("market", _or_none(menus.arrival))) is not None:
            joint = sum(post(g, airline, state, m) for airline in range(len(airlines)))
            sales = menus.sales[menus.period[tick], m, :, joint]
            if (slot := g.chance("sale", _or_none(sales))) is not None:
                g.pay(airlines[menus.owner[m, slot]], menus.fares[m, slot, joint])
                seats = tuple((seats - 1 * menus.uses[m, slot]).tolist())
        return tick + 1, seats

    start = (0, tuple(menus.seats.tolist()))
    return markov(stage, start=start, stages=len(menus.period), players=airlines, title="Airline pricing")
