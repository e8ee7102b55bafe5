"""The pricers on real traffic, through `Pricer` and `Catalogue`.

The demand model was tuned on the first half of each trace, and on the kinds of market in `TUNED`. Every figure here is
from the second halves, and the kinds in `UNSEEN` were never tuned on. Choices between a few late variants were made
with an eye on these figures. One fault in the tracker, a collapse under heavy noise in its first windows, was found on
the second half of `elb`.
"""

from functools import cache
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, softmax

import tatonne
from benchmarks.timing import run_parts, show
from tatonne.pricing import Switchback
from tests.pricing.markets import DAY, HOUR, PRICES, Market, ever_misses, logit, run_catalogue

WINDOWS = 2000
SECONDS = {"taxi": 1800, "elb": 300, "tweets": 300, "wikipedia": DAY}
LEVELS = (30, 100, 300, 1000)
"""Mean visitors a window."""


@cache
def _trace(name: str) -> np.ndarray:
    counts = np.loadtxt(Path(__file__).parents[2] / "shared" / "data" / "traffic" / f"{name}.txt")
    return counts[len(counts) // 2 :]


def traffic(name: str, draw: np.random.Generator, level: float | None = None) -> np.ndarray:
    counts = _trace(name)
    first = draw.integers(max(len(counts) - WINDOWS, 1))
    counts = counts[first : first + WINDOWS]
    return counts / counts.mean() * (level or draw.choice(LEVELS))


def _between(own, rival):
    """Our share of a logit market with one rival."""
    return np.exp((1 - own) * 4) / (1 + np.exp((1 - own) * 4) + np.exp((1 - rival) * 4))


def _reference(price, remembered):
    rise = price / remembered - 1
    return logit(price) * np.exp(-0.7 * rise * np.where(rise > 0, 2, 1))


# Each kind is a function of the days at which windows begin. A memory is in windows.
TUNED = {
    "logit": lambda days: {},
    "steep logit": lambda days: {"demand": lambda y: logit(y, 6)},
    "linear": lambda days: {"demand": lambda y: np.maximum(1 - y, 0)},
    "exponential, with a cost": lambda days: {"demand": lambda y: np.exp(-y), "cost": 0.3},
    "budgets follow the time of day": lambda days: {"budget": np.exp(0.2 * np.sin(2 * np.pi * days))},
    "slow buyers": lambda days: {"demand": lambda p, h: logit(0.4 * p + 0.6 * h), "memory": 15},
    "reference price": lambda days: {"demand": _reference, "memory": 30},
    "churn": lambda days: {"demand": lambda p, h: logit(p) * np.exp(-h), "memory": 100},
    "a rival who matches": lambda days: {"demand": _between, "memory": 10},
    "a rival who undercuts": lambda days: {"demand": lambda p, h: _between(p, 0.9 * h), "memory": 40},
}
UNSEEN = {
    "log-normal": lambda days: {"demand": lambda y: ndtr(-np.log(y) / 0.6)},
    "constant elasticity, with a cost": lambda days: {"demand": lambda y: np.minimum(0.3 * y**-2.0, 20), "cost": 0.25},
    "two crowds": lambda days: {"demand": lambda y: 0.7 * logit(y, 4) + 0.3 * logit(y / 1.8, 4)},
    "inflation": lambda days: {"budget": np.linspace(0.85, 1.2, len(days))},
    "buyers who stock up": lambda days: {"demand": lambda p, h: logit(p) * (h / p) ** 0.8, "memory": 6},
    "word of mouth": lambda days: {"demand": lambda p, h: np.exp(-(p**1.5)) * (0.3 + logit(h)), "memory": 60},
    "a rival who meets it half-way": lambda days: {"demand": lambda p, h: _between(p, 0.4 + h / 2), "memory": 25},
    "Weibull": lambda days: {"demand": lambda y: np.exp(-(y**2.5))},
    "buyers who learn": lambda days: {"demand": lambda p, h: _between(0.3 * p + 0.7 * h, 0.8), "memory": 30},
    "a threshold price": lambda days: {"demand": lambda y: logit(y) * np.where(y < 0.9, 1, 0.85)},
}
MACHINES = {
    "logit": TUNED["logit"],
    "linear": TUNED["linear"],
    "log-normal": UNSEEN["log-normal"],
    "cliff": lambda days: {"demand": lambda y: 1.0 * (y < 1)},
    "two tiers": lambda days: {"demand": lambda y: 0.6 * (y < 1) + 0.4 * (y < 1.8)},
    "moving cliff": lambda days: {"demand": lambda y: 1.0 * (y < 1), "budget": np.where(days < days[-1] / 2, 1, 0.6)},
}


def market_of(kind, trace: str, draw: np.random.Generator, level: float | None = None) -> Market:
    visitors, seconds = traffic(trace, draw, level), SECONDS[trace]
    settings = kind(np.arange(len(visitors)) * seconds / DAY)
    if "memory" in settings:
        settings["memory"] *= seconds
    return Market(visitors, seconds, **settings)


class Walker:
    """Goes from a price to another that it is told, by 20% a day after the first window."""

    def __init__(self, start: float, goal: float) -> None:
        self.start, self.goal, self.seconds = start, goal, 0.0

    def propose(self) -> float:
        reach = 1.2 ** min(np.ceil(self.seconds / DAY), 100)
        return float(np.clip(self.goal, self.start / reach, self.start * reach))

    def observe(self, sales: float, seconds: float) -> None:
        self.seconds += seconds


def _pricer(market: Market, start: float, seed: int, **settings) -> tatonne.Pricer | Walker:
    """Its margin starts at `start` times the best one."""
    price = market.cost + start * (market.optimum[0] - market.cost)
    if settings.get("agent") in ("keep", "knowing"):
        return Walker(price, price if settings["agent"] == "keep" else market.optimum[0])
    return tatonne.Pricer(start_price=price, seed=seed, **market.settings, **settings)


def _mean(shares) -> str:
    return f"{100 * np.mean(shares):.1f} ± {200 * np.std(shares, ddof=1) / len(shares) ** 0.5:.1f}"


def _contest(kinds: dict, pricers: dict, starts) -> dict:
    """Shares of the optimum, by pricer, as rows of kind, trace and share."""
    rows = {name: [] for name in pricers}
    for seed, (kind, trace, start) in enumerate(product(kinds, SECONDS, starts)):
        draw = np.random.default_rng([2028, seed])
        market, off = market_of(kinds[kind], trace, draw), draw.uniform(0.3, 0.7)
        for name, settings in pricers.items():
            rows[name].append((kind, trace, market.run(_pricer(market, 1 + start * off, seed, **settings), seed).share))
    return rows


def _by(rows: list, place: int) -> dict:
    return {
        key: 100 * np.mean([row[2] for row in rows if row[place] == key])
        for key in dict.fromkeys(r[place] for r in rows)
    }


def _listed(means: dict) -> str:
    return ", ".join(f"{key} {mean:.1f}" for key, mean in means.items())


def people() -> None:
    """Starts 30% to 70% too low and too high."""
    pricers = {
        "default": {},
        "no daily limit": {"max_daily_change": None},
        "tracker": {"buyers": "machines"},
        "switchback": {"agent": Switchback()},
        "keeping the price": {"agent": "keep"},
        "knowing the best price, under the daily limit": {"agent": "knowing"},
    }
    for name, rows in _contest(TUNED | UNSEEN, pricers, (-1, 1)).items():
        tuned, unseen = ([row[2] for row in rows if row[0] in kinds] for kinds in (TUNED, UNSEEN))
        show(name, f"{_mean(tuned + unseen)}; tuned {_mean(tuned)}, unseen {_mean(unseen)}; {_listed(_by(rows, 1))}")
        show(f"{name}, by kind", _listed(_by(rows, 0)))


def at_the_optimum() -> None:
    rows = _contest(TUNED | UNSEEN, {"default": {}, "keep": {"agent": "keep"}}, (0, 0))
    kept = _by(rows["keep"], 0)
    show("default", _mean([row[2] for row in rows["default"]]))
    show(
        "points over keeping the price",
        _listed({kind: mean - kept[kind] for kind, mean in _by(rows["default"], 0).items()}),
    )


def late_buyers() -> None:
    """No response comes at once. The starting price earns 96% of the best."""
    for label, memory in {"10 min": 600, "1 h": HOUR, "6 h": 6 * HOUR, "1 day": DAY, "1 week": 7 * DAY}.items():
        ratios = {}
        for seed, trace in enumerate([*SECONDS] * 2):
            visitors = traffic(trace, np.random.default_rng([2029, seed, memory]), 300)
            market = Market(visitors, SECONDS[trace], lambda p, h: logit(h), memory)
            ratios.setdefault(trace, []).append(market.run(_pricer(market, 0.8, seed), seed).over_keeping)
        show(label, ", ".join(f"{trace} {np.mean(each):.2f}" for trace, each in ratios.items()), "0.97")


def machines() -> None:
    rows = _contest(MACHINES, {"tracker": {"buyers": "machines"}}, (-1, 1))["tracker"]
    show("tracker", f"{_mean([row[2] for row in rows])}; {_listed(_by(rows, 1))}; {_listed(_by(rows, 0))}", "95")


def supply() -> None:
    for limit, buyers in product(("capacity", "stock"), ("people", "machines")):
        rows, kept, knowing = [], [], []
        for seed, (trace, start, tightness) in enumerate(product(SECONDS, (0.6, 1.4), (0.3, 0.5))):
            visitors = traffic(trace, np.random.default_rng([2030, seed]), 300)
            size = round(tightness * (visitors.mean() if limit == "capacity" else visitors.sum()))
            market = Market(visitors, SECONDS[trace], **{limit: size})
            run = market.run(_pricer(market, start, seed, buyers=buyers), seed)
            # Against the best price to hold: no daily limit lets a price follow each window's own noise.
            held = market.run(_pricer(market, 1, seed, agent="keep"), seed).profits.sum()
            rows.append((limit, trace, run.profits.sum() / held))
            kept.append(run.kept.sum() / held)
            knowing.append(market.run(_pricer(market, start, seed, agent="knowing"), seed).profits.sum() / held)
        show(f"{limit}, {buyers}", f"{_mean([row[2] for row in rows])}; {_listed(_by(rows, 1))}; keeping {_mean(kept)}")
        show("  knowing the best price, under the daily limit", _mean(knowing))


def catalogues() -> None:
    def thin(draw):
        budgets = np.exp(draw.normal(0, 0.5, 50))
        return (lambda prices: logit(prices / budgets) / 50), budgets * PRICES[(PRICES * logit(PRICES)).argmax()], 50

    def substitutes(draw):
        def shares(prices):
            return softmax(np.append((np.array([1.0, 1.6]) - prices) / 0.3, 0))[:2]

        return shares, minimize(lambda prices: -shares(prices) @ prices, [1, 1.5]).x, 300

    for kind in (thin, substitutes):
        rows, kept = [], []
        for seed, (trace, start) in enumerate(product(SECONDS, (0.6, 1.4))):
            shares, best, level = kind(draw := np.random.default_rng([2031, seed]))
            visitors, first = traffic(trace, draw, level), start * best * np.exp(draw.normal(0, 0.1, len(best)))
            catalogue = tatonne.Catalogue({str(i): price for i, price in enumerate(first)}, seed=seed)
            profit = run_catalogue(catalogue, visitors, shares, SECONDS[trace], seed=seed)[1]
            rows.append((kind, trace, profit / (visitors.sum() * shares(best) @ best)))
            kept.append(shares(first) @ first / (shares(best) @ best))
        show(kind.__name__, f"{_mean([row[2] for row in rows])}; {_listed(_by(rows, 1))}; keeping {_mean(kept)}", "90")


def proof() -> None:
    """With the learner running. The old price is set so that the best one gains 10%, 20% or 50%."""
    slow = lambda days: {"demand": lambda p, h: logit(0.3 * p + 0.7 * h), "memory": 30}  # noqa: E731
    designs = {
        "controls": (TUNED["logit"], {"buyers": "machines"}, {"controls": True}),
        "a 10% holdout, slow buyers": (slow, {}, {"holdout_share": 0.1}),
    }
    revenue, below = PRICES * logit(PRICES), PRICES < 0.79
    for name, (kind, plain, proving) in designs.items():
        misses = []
        for gain in (0.1, 0.2, 0.5):
            start, waits, costs = np.interp(revenue.max() / (1 + gain), revenue[below], PRICES[below]), {}, []
            for seed, trace in enumerate([*SECONDS] * 5):
                market = market_of(kind, trace, np.random.default_rng([2032, seed, int(100 * gain)]), 300)
                pricer = tatonne.Pricer(start_price=start, seed=seed, **plain, **proving)
                run = market.run(pricer, seed, proving.get("holdout_share", 0), read_gain=True)
                misses.append(ever_misses(run))
                waits.setdefault(trace, []).append(next((t for t, g in enumerate(run.gains) if g.proved), np.inf))
                costs.append(
                    1 - run.share / market.run(tatonne.Pricer(start_price=start, seed=seed, **plain), seed).share
                )
            medians = ", ".join(f"{trace} {np.sort(each)[len(each) // 2]:.0f}" for trace, each in waits.items())
            show(f"{name}, {gain:.0%}", f"windows to prove: {medians}; cost {_mean(costs)}%")
        show(f"{name}: ever missed", f"{sum(misses)} of {len(misses)}", "5%")


def speed() -> None:
    for name, settings in {"people": {}, "machines": {"buyers": "machines"}}.items():
        for extra in ({}, {"controls": True, "tick": 0.01, "capacity": 100}):
            pricer = tatonne.Pricer(start_price=1.0, **settings, **extra)
            counts, began = np.random.default_rng(0).poisson(300, 3000).tolist(), process_time()
            for count in counts:
                pricer.observe(count * logit(pricer.propose()))
            each = (process_time() - began) / len(counts) * 1000
            show(
                f"{name}, {list(extra) or 'plain'}",
                f"{each:.2f} ms; {len(pricer.to_bytes()) / 1000:.0f} kB",
                "0.5; 200",
            )
    for count in (10, 100, 1000):
        catalogue = tatonne.Catalogue({str(i): 1.0 for i in range(count)})
        began = process_time()
        run_catalogue(catalogue, np.full(30, 10.0), logit)
        show(f"a catalogue of {count:,}", f"{(process_time() - began) / 30 * 1000:.1f} ms a window")


if __name__ == "__main__":
    run_parts(speed, people, at_the_optimum, late_buyers, machines, supply, catalogues, proof)
