"""Judging frozen planners fairly: equal retraining, the same unseen episodes, and the gain from deviating."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.core.panels import Metric
from tatonne.tax import welfare
from tatonne.tax.planners import Planner
from tatonne.tax.replay import Replay
from tatonne.tax.schedules import bracket_labels, tax_on
from tatonne.tax.training import Rule, Trainer, deviant_seats
from tatonne.tax.workers import Workforce
from tatonne.tax.world.economy import Economy
from tatonne.training.levels import Levels, designed

MEANINGS = {
    "welfare": Metric(
        label="social welfare",
        meaning="The planner's objective, with workers retrained under its frozen policy.",
        better="higher",
    ),
    "productivity": Metric(
        label="productivity", meaning="All workers' coin at the end of an episode.", unit="coin", better="higher"
    ),
    "equality": Metric(label="equality", meaning="1 minus the Gini index of coin.", unit="fraction", better="higher"),
    "weighted_utility": Metric(
        label="weighted utility",
        meaning="Mean utility, weighted by 1 / coin. It counts the cost of labour.",
        better="higher",
        for_whom="poorer workers",
    ),
    "deviation_gain": Metric(
        label="gain from deviating",
        meaning="What one worker gains by learning alone, as a share of mean utility.",
        unit="fraction",
        better="lower",
    ),
    "tax_avoided": Metric(
        label="tax avoided by bunching",
        meaning="How much less tax workers pay than if they had earned the same income steadily.",
        unit="fraction",
    ),
    "specialisation": Metric(
        label="best builders' share of houses",
        meaning="The share of houses built by the most skilled quarter of the workers.",
        unit="fraction",
    ),
}
WELFARE_MEASURES = {
    "equality-times-productivity": "equality × coin per worker",
    "weighted-utility": "utility weighted by 1 / coin",
}
"""What each objective computes, in words."""
_MOST_POINTS = 100  # of a learning curve
_PER_WORKER = ("tax", "transfers", "labour", "houses", "gathered", "bought", "sold")
_INCOME_EDGES = np.append(np.arange(-20, 400, 10), np.inf)

Tables = dict[str, pl.DataFrame]


class Played(NamedTuple):
    """Evaluation episodes, with workers in order of skill."""

    by_worker: dict[str, np.ndarray]
    """By episode and rank."""
    incomes: np.ndarray
    """By episode, period and rank."""
    rates: np.ndarray
    trades: np.ndarray
    turnover: np.ndarray


def meanings_under(economy: Economy) -> dict[str, Metric]:
    """Each metric's meaning, with welfare defined by this economy's objective."""
    measure = WELFARE_MEASURES[economy.objective]
    return MEANINGS | {"welfare": MEANINGS["welfare"].replace(meaning=f"The planner's objective: {measure}.")}


def specialisation(houses: np.ndarray) -> float:
    """The most skilled quarter's share of the houses, given each worker's count in order of skill."""
    return houses[3 * len(houses) // 4 :].sum() / max(houses.sum(), 1)


def evaluate(trainer: Trainer, rule: Rule, workforce: Workforce, deviants: Workforce) -> Played:
    """Play the evaluation episodes. With `workforce` as the `deviants` too, nobody deviates, on the same draws."""
    by_worker, rest = [], []
    for number in range(trainer.training.evaluation):
        episodes, now, periods = trainer.play(number, rule, workforce, deviants)
        columns = {name: episodes.workers[name] for name in _PER_WORKER}
        columns |= {"coin": episodes.coin, "utility": episodes.utility, "deviant": deviant_seats(episodes, now)}
        by_worker.append({name: episodes.by_rank(values) for name, values in columns.items()})
        by_period = episodes.by_rank(periods.incomes).swapaxes(0, 1), periods.rates.swapaxes(0, 1)
        rest.append((*by_period, episodes.worlds["trades"], episodes.worlds["turnover"]))
        trainer.after_round()
    joined = {name: np.concatenate([part[name] for part in by_worker]) for name in by_worker[0]}
    return Played(joined, *map(np.concatenate, zip(*rest, strict=True)))


def tax_avoided(incomes: np.ndarray, rates: np.ndarray, floors: tuple[float, ...]) -> float:
    """1 - tax on incomes as earned / tax on each worker's mean income, both at the episode's mean rates.

    Averaging the rates leaves out what a worker gains by timing a planner that varies them.
    """
    earned = steady = 0.0
    for income, schedule in zip(incomes, rates.mean(axis=1), strict=True):
        earned += tax_on(income, floors, schedule).sum()
        steady += len(income) * tax_on(income.mean(axis=0), floors, schedule).sum()
    return 1 - earned / steady if steady else 0.0


def judge(trainer: Trainer, planner: Planner, pretrained: Workforce, with_replay: bool) -> tuple[Tables, Workforce]:
    """Design, freeze, retrain and evaluate one planner in one seed. The workers are those retrained under it."""
    workforce, rule = designed(trainer, Levels(pretrained, Rule(planner)))
    deviants = trainer.train("deviation", Levels(workforce, rule)).followers
    played, deviating = (evaluate(trainer, rule, workforce, seated) for seated in (workforce, deviants))
    gains = deviating.by_worker["utility"] - played.by_worker["utility"]
    tables = _tabulate(trainer, played, gains, planner.describe(rule.state))
    tables |= {stage: learning_curve(trainer.curves.get(stage, np.zeros(0))) for stage in ("design", "retraining")}
    if with_replay:
        replay = Replay()
        trainer.play(0, rule, workforce, workforce, replay.watch)
        tables |= replay.tables()
    return tables, workforce


def learning_curve(means: np.ndarray) -> pl.DataFrame:
    """A stage's welfare by round, thinned to at most 100 points that are each the mean since the one before."""
    rounds = pl.DataFrame({"welfare": means}).with_row_index("round", 1)
    stretch = (pl.col("round") - 1) // (1 + len(means) // (_MOST_POINTS + 1))
    return rounds.group_by(stretch.alias("_"), maintain_order=True).agg(pl.max("round"), pl.mean("welfare")).drop("_")


def _tabulate(trainer: Trainer, played: Played, gains: np.ndarray, learnt: Mapping[str, float]) -> Tables:
    economy, own = trainer.economy, played.by_worker
    ranks, is_deviant = np.arange(economy.workers), own["deviant"]
    scores = {
        "welfare": economy.welfare(own["coin"], own["labour"]).mean(),
        "productivity": own["coin"].sum(axis=1).mean(),
        "equality": welfare.equality(own["coin"]).mean(),
        "weighted_utility": welfare.weighted_utility(own["utility"], own["coin"]).mean(),
        "deviation_gain": gains[is_deviant].mean() / np.abs(own["utility"]).mean(),
        "tax_avoided": tax_avoided(played.incomes, played.rates, economy.brackets),
        "specialisation": specialisation(own["houses"].sum(axis=0)),
    }
    gains_by_rank = [gains[is_deviant[:, rank], rank] for rank in ranks]
    skills = {name: own[name].mean(axis=0) for name in (*_PER_WORKER, "coin", "utility")} | {
        "income": played.incomes.sum(axis=1).mean(axis=0),
        "net_transfer": (own["transfers"] - own["tax"]).mean(axis=0),
        "net_sales": (own["sold"] - own["bought"]).mean(axis=0),
        "deviation_gain": [found.mean() if found.size else None for found in gains_by_rank],
    }
    top = played.incomes[..., -1]
    counts = np.histogram(top.clip(_INCOME_EDGES[0]), _INCOME_EDGES)[0]
    totals = zip(played.turnover.sum(axis=0), played.trades.sum(axis=0), strict=True)
    prices = [coin / trades if trades else None for coin, trades in totals]  # a good that never trades has no price
    trade = {"trades": played.trades.mean(axis=0), "price": pl.Series(prices, dtype=pl.Float64)}
    return {
        "scores": pl.DataFrame([{**scores, **learnt}]),
        "skills": pl.DataFrame({"rank": ranks + 1, "payment": economy.payments_by_rank, **skills}),
        "schedules": pl.DataFrame({"bracket": bracket_labels(economy.brackets), "rate": played.rates.mean((0, 1))}),
        "trade": pl.DataFrame({"good": ["stone", "wood"], **trade}),
        "top_incomes": pl.DataFrame({"income": _INCOME_EDGES[:-1], "share": counts / top.size}),
        "one_episode": pl.DataFrame({"income": top[0]}).with_row_index("period", 1),
    }
