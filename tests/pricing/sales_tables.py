"""Invented tables of sales whose best price is known: clean ones, and ones that would fool a plain regression."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

DAY = 86_400
START = datetime(2023, 1, 2)
SHAPES = {
    "linear": (lambda y: np.maximum(2 - y, 0), 0.0),
    "linear with a cost": (lambda y: np.maximum(3 - 2 * y, 0), 0.5),
    "exponential": (lambda y: np.exp(1 - y), 0.0),
    "logit": (lambda y: 4 / (3 + y**4), 0.0),
    "constant elasticity": (lambda y: y**-2.5, 0.6),
}
"""Demand and cost, in units of the price at which each earns most."""


class Invented(NamedTuple):
    table: pl.DataFrame
    best: float
    options: dict


def wandering(random, rows, persistence, spread):
    shocks = random.normal(0, spread, rows)
    for row in range(1, rows):
        shocks[row] = persistence * shocks[row - 1] + np.sqrt(1 - persistence**2) * shocks[row]
    return shocks


def times(rows, step):
    return pl.Series(np.datetime64(START, "us") + np.arange(rows) * np.timedelta64(int(step), "s"))


class Shop:
    """One product, with a shape of demand and a level of prices drawn at random."""

    def __init__(self, seed, rows, step=DAY, traffic=100.0, noise=0.1):
        self.random = random = np.random.default_rng(seed)
        self.rows, self.step, self.traffic, self.noise = rows, step, traffic, noise
        self.demand, cost = list(SHAPES.values())[seed % len(SHAPES)]
        self.best = float(np.exp(random.uniform(1.5, 4.5)))
        self.cost = cost * self.best
        self.centre = random.uniform(-0.15, 0.1)
        self.place = np.arange(rows) / rows
        self.days = np.arange(rows) * step / DAY

    def scatter(self, width=0.25, spell=1):
        return np.repeat(self.random.uniform(-width, width, self.rows), spell)[: self.rows]

    def cycle(self, days):
        return np.sin(2 * np.pi * (self.days / days + self.random.random()))

    def sell(self, log_price, log_traffic=0.0, felt=None, options=None, **columns):
        price = (self.best * np.exp(self.centre + log_price)).round(2)
        acting = price / self.best if felt is None else np.exp(self.centre + felt)
        luck = self.random.normal(0, self.noise, self.rows)
        units = self.random.poisson(self.traffic * self.demand(acting) * np.exp(log_traffic + luck))
        table = pl.DataFrame({"date": times(self.rows, self.step), "price": price, "units": units, **columns})
        return Invented(table, self.best, {"cost": self.cost, **(options or {})})


def random_prices(rows, step=DAY, **shop):
    return lambda seed: (each := Shop(seed, rows, step, **shop)).sell(each.scatter())


def few_prices(count):
    def invent(seed):
        shop = Shop(seed, 120)
        return shop.sell(shop.random.choice(np.linspace(-0.18, 0.18, count), shop.rows))

    return invent


def long_spells(seed):
    shop = Shop(seed, 730)
    return shop.sell(shop.scatter(spell=60), 0.2 * shop.cycle(7))


def best_beyond_the_range(seed):
    shop = Shop(seed, 200)
    return shop.sell(shop.scatter(0.12) + shop.random.choice([-0.35, 0.25]) - shop.centre)


def bursts(seed):
    shop = Shop(seed, 200)
    return shop.sell(shop.scatter(), 1.2 * (shop.random.random(shop.rows) < 0.04))


def wandering_traffic(seed):
    shop = Shop(seed, 365)
    return shop.sell(shop.scatter(spell=14), wandering(shop.random, shop.rows, 0.95, 0.2))


def no_dates(seed):
    table, best, options = random_prices(80)(seed)
    return Invented(table.drop("date"), best, options)


def stores(seed):
    """Dear stores are busy stores, and all share each week's luck."""
    parts, luck = [], np.random.default_rng(seed + 1).normal(0, 0.1, 52)
    shop = Shop(seed, 52, 7 * DAY, traffic=40)
    chain = shop.scatter(0.15)
    for store, level in enumerate(shop.random.normal(0, 0.06, 12)):
        sold = shop.sell(chain + shop.scatter(0.05) + level, 6 * level + luck)
        parts.append(sold.table.with_columns(store=store))
    return sold._replace(table=pl.concat(parts))


def orders(traffic):
    def invent(seed):
        shop = Shop(seed, 365, traffic=traffic)
        days = shop.sell(shop.scatter(spell=7), 0.2 * shop.cycle(7))
        table = days.table[np.repeat(np.arange(shop.rows), days.table["units"])]
        moment = pl.duration(seconds=pl.Series(shop.random.integers(9 * 3600, 18 * 3600, len(table))))
        table = table.with_columns(pl.col("date") + moment, units=1 + shop.random.poisson(0.4, len(table)))
        return days._replace(table=table.sort("date"))

    return invent


def budget_cliff(seed):
    shop = Shop(seed, 600, 120, traffic=300)
    shop.demand, shop.cost = lambda y: 0.85 * (y < 1) + 0.15 * (y < 2), 0.0
    return shop.sell(shop.scatter(0.7))


def growth(rows, step):
    def invent(seed):
        shop = Shop(seed, rows, step, traffic=500, noise=0.07)
        season = shop.cycle(365.25)
        price = 0.35 * (shop.place - 0.5) + 0.05 * season + shop.scatter(0.1)
        return shop.sell(price, 0.8 * shop.place + 0.2 * season)

    return invent


def yearly_rises(seed):
    """Growth that levels off, and a price that only ever goes up."""
    shop = Shop(seed, 208, 7 * DAY, traffic=500, noise=0.05)
    return shop.sell(0.1 * (np.floor(4 * shop.place) - 1.5), 1 / (1 + np.exp(-8 * (shop.place - 0.4))))


def dear_weekends(seed):
    shop = Shop(seed, 180)
    weekend = shop.days % 7 >= 5
    return shop.sell(0.15 * weekend + shop.scatter(0.15), 0.5 * weekend)


def dear_rush_hours(seed):
    shop = Shop(seed, 24 * 21, 3600)
    rush = sum(np.exp(-(((24 * shop.days) % 24 - hour) ** 2) / 3) for hour in (8, 18))
    return shop.sell(0.25 * rush + shop.scatter(0.12), rush)


def promotions(seed):
    shop = Shop(seed, 104, 7 * DAY)
    promoted = shop.random.random(shop.rows) < 0.25
    return shop.sell(shop.scatter(0.18) - 0.2 * promoted, promoted * 1.0, on_promotion=promoted)


def surge(rows, strength, lag=0):
    def invent(seed):
        shop = Shop(seed, rows, 600)
        demand = wandering(shop.random, rows, 0.8, 0.3)
        return shop.sell(strength * np.roll(demand, lag) + shop.scatter(0.15), demand)

    return invent


def instrumented(seed):
    shop = Shop(seed, 400)
    demand, wholesale = wandering(shop.random, shop.rows, 0.5, 0.25), shop.scatter(0.2)
    price = 0.3 * demand + wholesale + shop.scatter(0.04)
    return shop.sell(price, demand, options={"instruments": "wholesale"}, wholesale=wholesale)


def slow_buyers(memory, spell, at_once=0.0):
    def invent(seed):
        shop = Shop(seed, 600, 3600)
        price = shop.scatter(spell=spell)
        remembered = price.copy()
        for row in range(1, shop.rows):
            remembered[row] = remembered[row - 1] + (price[row - 1] - remembered[row - 1]) / memory
        return shop.sell(price, felt=at_once * price + (1 - at_once) * remembered)

    return invent


def stockpiling(seed):
    shop = Shop(seed, 156, 7 * DAY)
    price = shop.scatter(0.2)
    return shop.sell(price, -0.8 * np.diff(price, prepend=price[0]))


def random_walks(seed):
    shop = Shop(seed, 300, traffic=300)
    price, traffic = np.cumsum(shop.random.normal(0, 0.025, (2, shop.rows)), axis=1)
    return shop.sell(0.25 * np.tanh(4 * price), traffic)


def sudden_break(seed):
    """Traffic jumps by half, at about the time when prices go up."""
    shop = Shop(seed, 200)
    return shop.sell(0.15 * (shop.place > 0.55) + shop.scatter(0.12, spell=5), 0.4 * (shop.place > 0.5))


def december_sales(seed):
    shop = Shop(seed, 156, 7 * DAY, traffic=300)
    december = shop.days % 365.25 > 330
    return shop.sell(shop.scatter(0.15) - 0.15 * december, 0.7 * december)


def three_spells(seed):
    shop = Shop(seed, 12, 30.4 * DAY, traffic=2000, noise=0.05)
    return shop.sell(np.repeat(shop.random.permutation([-0.15, 0, 0.15]), 4), 0.1 * shop.cycle(365.25))


def steep_fall(seed):
    shop = Shop(seed, 400, 300, traffic=200)
    shop.demand, shop.cost = lambda y: 12 / (11 + y**12), 0.0
    return shop.sell(shop.scatter(0.5), 0.5 * shop.cycle(1))


def kinked(seed):
    shop = Shop(seed, 300)
    shop.demand, shop.cost = lambda y: np.minimum(y**-0.4, y**-3.0), 0.0
    return shop.sell(shop.scatter())


def slow_weeks(seed):
    shop = Shop(seed, 104, 7 * DAY, traffic=500, noise=0.05)
    price = shop.scatter(spell=4)
    return shop.sell(price, felt=np.convolve(np.append([price[0]] * 3, price), [0.25] * 4, "valid"))


def catalogue(seed, products=40, rows=60, traffic=20.0):
    """Constant elasticities that differ, and prices that follow a market which all products share."""
    random = np.random.default_rng(seed)
    elasticity = np.minimum(random.normal(-2.5, 0.4, products), -1.5)
    best, market = np.exp(random.uniform(1, 4, products)), wandering(random, rows, 0.7, 0.25)
    log_price = random.uniform(-0.2, 0.2, (products, rows)) + 0.2 * market + random.normal(0, 0.08, (products, 1))
    promoted = random.random((products, rows)) < 0.1
    log_price -= 0.1 * promoted
    mean = np.exp(elasticity[:, None] * log_price + market + 0.5 * promoted + random.normal(0, 0.7, (products, 1)))
    table = {
        "sku": np.repeat([f"item {number}" for number in range(products)], rows),
        "date": np.tile(times(rows, DAY).to_numpy(), products),
        "price": (best[:, None] * np.exp(log_price)).round(2).ravel(),
        "units": random.poisson(traffic * mean * random.lognormal(0, 0.1, mean.shape)).ravel(),
        "promo": promoted.ravel().astype(int),
        "unit_cost": np.repeat((best * (1 + 1 / elasticity)).round(4), rows),
    }
    truth = pl.DataFrame({"product": table["sku"][::rows], "best": best, "true_elasticity": elasticity})
    return pl.DataFrame(table), truth


CLEAN = {
    "12 months": random_prices(12, 30 * DAY, traffic=1000, noise=0.05),
    "24 weeks": random_prices(24, 7 * DAY),
    "100 days": random_prices(100),
    "5,000 minutes": random_prices(5000, 60),
    "two sales a day": random_prices(730, traffic=2),
    "two prices": few_prices(2),
    "four prices": few_prices(4),
    "a price every 60 days": long_spells,
    "best beyond the range": best_beyond_the_range,
    "bursts": bursts,
    "wandering traffic": wandering_traffic,
    "no dates": no_dates,
    "twelve stores": stores,
    "orders, 20 a day": orders(20),
    "orders, 2 a day": orders(2),
    "budget cliff": budget_cliff,
    "steep fall": steep_fall,
    "kinked demand": kinked,
    "very noisy days": random_prices(365, noise=0.6),
}
THIN = {"12 noisy months": random_prices(12, 30 * DAY, traffic=30, noise=0.2), "three prices in a year": three_spells}
CONFOUNDED = {
    "growth and seasons, weekly": growth(156, 7 * DAY),
    "growth and seasons, monthly": growth(36, 30.4 * DAY),
    "growth, 18 months": growth(18, 30.4 * DAY),
    "yearly rises": yearly_rises,
    "dear weekends": dear_weekends,
    "dear rush hours": dear_rush_hours,
    "promotions": promotions,
    "surge": surge(1000, 0.4),
    "mild surge": surge(1000, 0.08),
    "surge, 150 rows": surge(150, 0.3),
    "surge a period late": surge(1000, 0.3, lag=1),
    "surge with an instrument": instrumented,
    "buyers 5 rows slow": slow_buyers(5, 1),
    "buyers 30 rows slow": slow_buyers(30, 12),
    "buyers half slow": slow_buyers(10, 6, at_once=0.5),
    "buyers a little slow": slow_buyers(3, 24, at_once=0.7),
    "buyers a month slow": slow_weeks,
    "random walks": random_walks,
    "a sudden break": sudden_break,
    "December sales": december_sales,
    "stockpiling": stockpiling,
}
