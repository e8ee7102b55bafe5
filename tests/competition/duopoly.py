"""The benchmark duopoly, built by composition, and a hand-vectorised NumPy solver for it alone."""

from functools import reduce
from operator import matmul

import numpy as np

from tatonne.competition import flight, itinerary, market

LOCAL, THROUGH = [80, 110, 140, 170, 200], [140, 190, 240, 290, 340]


def duopoly(seats, airlines="AB", arrival=0.3):
    def airline(name, first, second):
        inbound, outbound = flight(name, "in", seats), flight(name, "out", seats)
        return (
            itinerary(name, "local 1", inbound, quality=first)
            @ itinerary(name, "local 2", outbound, quality=second)
            @ itinerary(name, "connecting", inbound, outbound, quality=220)
        )

    demand = [("local 1", 30, LOCAL), ("local 2", 30, LOCAL), ("connecting", 50, THROUGH)]
    markets = [market(name, arrival=arrival, scale=scale, fares=fares, growth=0.4) for name, scale, fares in demand]
    qualities = {"A": (130, 120), "B": (120, 130), "C": (125, 125)}
    return reduce(matmul, [*markets, *(airline(name, *qualities[name]) for name in airlines)])


def one_route(seats):
    """Ample seats, where waiting for the rival to sell out matters most."""
    a, b = (itinerary(name, "m", flight(name, "leg", seats), quality=q) for name, q in (("A", 130), ("B", 120)))
    return market("m", arrival=1, scale=30, fares=LOCAL, growth=0.4) @ a @ b


def numpy_equilibrium(periods, seats):
    """Revenues under the first pure equilibrium of each stage game."""
    left = np.indices((seats + 1,) * 4).reshape(4, -1)
    state, steps = np.arange(left.shape[1]), (seats + 1) ** np.arange(3, -1, -1)
    markets = []
    for legs, fares, quality, scale in (
        ([0], LOCAL, (130, 120), 30),
        ([1], LOCAL, (120, 130), 30),
        ([0, 1], THROUGH, (220, 220), 50),
    ):
        used = [np.array(legs), np.array(legs) + 2]
        has = [left[own].all(axis=0) for own in used]
        after = [state - steps[own].sum() * ok for own, ok in zip(used, has, strict=True)]
        barred = [np.where(ok | (np.arange(6) == 5)[:, None], 0, -np.inf) for ok in has]
        markets.append((np.array([*fares, 0.0]), quality, scale, after, barred))
    values = np.zeros((2, len(state)))
    for t in reversed(range(periods)):
        now = values.copy()
        for fares, quality, scale, after, barred in markets:
            wa, wb = (np.exp((q * (1 + 0.4 * t / (periods - 1)) - fares) / scale) * (fares > 0) for q in quality)
            total = 1 + wa[:, None] + wb
            qa, qb = (wa[:, None] / total)[..., None], (wb / total)[..., None]
            da, db = values[:, after[0]] - values, values[:, after[1]] - values
            a = qa * (fares[:, None, None] + da[0]) + qb * db[0] + barred[0][:, None]
            b = qb * (fares[:, None] + db[1]) + qa * da[1] + barred[1]
            stable = (a >= a.max(axis=0) - 1e-9) & (b >= b.max(axis=1, keepdims=True) - 1e-9)
            first = stable.reshape(36, -1).argmax(axis=0)
            now[0] += 0.3 * a.reshape(36, -1)[first, state]
            now[1] += 0.3 * b.reshape(36, -1)[first, state]
        values = now
    return values[:, -1]
