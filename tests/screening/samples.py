"""A made-up day, and a plain NumPy Eva that assigns one test at a time."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import betainc

from tatonne.screening import Eva

TODAY = date(2020, 9, 1)


def people(rng, count, countries, sites):
    share = 1 / np.arange(2, countries + 2)
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "site": rng.integers(sites, size=count),
            "country": rng.choice(countries, count, p=share / share.sum()),
            "region": rng.integers(8, size=count),
            "age": rng.integers(90, size=count),
            "gender": pl.Series(["F", "M"]).gather(rng.integers(2, size=count)),
        }
    ).with_columns(
        *(pl.format(f"{name[0].upper()}{{}}", name).alias(name) for name in ("id", "site", "country", "region"))
    )


def made_up_day(travellers=6000, tests=800, past=60_000, countries=20, sites=10, hot=8.0, seed=0):
    """A manifest, budgets and 16 days of results. Region R3 of country C1 is `hot` times as infected."""
    rng = np.random.default_rng(seed)
    results = people(rng, past, countries, sites)
    is_hot = ((results["country"] == "C1") & (results["region"] == "R3")).to_numpy()
    results = results.with_columns(
        date=pl.Series([TODAY - timedelta(ago) for ago in range(1, 17)]).gather(rng.integers(16, size=past)),
        result=pl.Series(["negative", "positive"]).gather((rng.random(past) < 0.005 * np.where(is_hot, hot, 1)) * 1),
    )
    budgets = pl.DataFrame({"site": [f"S{site}" for site in range(sites)], "budget": tests // sites})
    return people(rng, travellers, countries, sites), budgets, results


def plain_index(a, b, discount, form, level):
    mean, extra = a / (a + b), discount * (form == "eva")
    while True:
        new = mean * (1 - discount * betainc(a + 1, b, level)) / (1 - discount * betainc(a, b, level) + extra)
        if abs(new - level) < 1e-6 * level:
            return new
        level = new


class PlainEva(Eva):
    def assign(self, evidence, belief, budget, rng):
        mean, waiting, left = belief.mean, evidence.arrivals.copy(), budget.copy()
        weight = belief.a + belief.b + evidence.pending

        def index_of(k, guess):
            a, b = mean[k] * weight[k] + self.widening, (1 - mean[k]) * weight[k] + self.widening
            return plain_index(a, b, self.discount, self.index, guess)

        index = np.array([index_of(k, mean[k]) for k in range(len(mean))])
        while index[k := index.argmax()] >= 0:
            room = left * (waiting[k] > 0)
            if room[site := room.argmax()] == 0:
                index[k] = -1
                continue
            waiting[k, site] -= 1
            left[site] -= 1
            weight[k] += 1
            index[k] = index_of(k, index[k])
        return evidence.arrivals - waiting
