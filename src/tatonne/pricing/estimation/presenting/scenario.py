"""A scenario of the fitted market, in which to compare pricers."""

import numpy as np

from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.advising.advice import Advice
from tatonne.pricing.estimation.advising.choice import Market

_PRICERS = ("demand-model", "demand-tracker", "discounted-ucb", "thompson")
_STEPS, _SEEDS = 1440, 8
_MOST_SPREAD = 3.0
"""The most noise that the market's `bursty` kind accepts."""
_LONGEST_STEP = DAY
_BUDGET_REACH, _BUDGETS = 5, 240
"""The logit's budget is sought among so many, up to this factor beyond the prices tried."""
_STEEPNESSES = np.geomspace(1.1, 40, 48)
"""Its steepness is sought among these, from nearly flat revenue to nearly a cliff."""
_PAST_THE_LAST = 1.02
"""Stands for a next price after the highest tried, so that the highest still sells."""
_AUTOAGORA_RATE = 0.01
"""The learning rate that AutoAgora's bandit has in the scoreboard."""


def scenario_of(advice: Advice, market: Market) -> dict[str, object]:
    """The market as `tatonne run` reads it, with the advised price as one of the rivals to compare."""
    assert advice.choice is not None and advice.product.evidence is not None
    rates = market.rates(market.curve.prices)[0]
    fitted_shape = _tiers if market.curve.is_staircase else _logit
    budget, traffic, demand = fitted_shape(market.curve.prices, rates)
    pricers: dict[str, object] = {kind: {"agents.kind": kind} for kind in _PRICERS}
    pricers["autoagora"] = {"agents.kind": "gaussian-bandit", "agents.learning_rate": _AUTOAGORA_RATE}
    pricers["recommended"] = {"agents.kind": "fixed-price", "agents.price": advice.choice.price.value}
    spread = min(float(np.sqrt(advice.product.evidence.overdispersion)), _MOST_SPREAD)
    return {
        "title": "Pricers compared on the market in your table",
        "description": "Demand is fitted to the table. Beyond the prices in it, the curve is a guess.",
        "steps": _STEPS,
        "seeds": _SEEDS,
        "world": {
            "kind": "query-market",
            "budget": budget,
            "traffic": traffic,
            "seconds": min(advice.product.period, _LONGEST_STEP),
            "demand": demand,
            "noise": {"kind": "bursty", "persistence": 0.0, "spread": spread},
        },
        "agents": [{"kind": "demand-model", "name": "you", "start_price": market.current_price, "cost": market.cost}],
        "compare": {"pricer": pricers},
    }


def _logit(prices: np.ndarray, rates: np.ndarray) -> tuple[float, float, dict[str, object]]:
    """The budget, traffic and `logit` demand whose revenue is nearest to the fitted curve's."""
    budgets = np.geomspace(prices[0] / _BUDGET_REACH, prices[-1] * _BUDGET_REACH, _BUDGETS)[:, None, None]
    steepness = _STEEPNESSES[:, None]
    shapes, revenue = prices / (1 + (prices / budgets) ** steepness), prices * rates
    overlap, size = shapes @ revenue, (shapes**2).sum(axis=-1) + 1e-300
    row, column = np.unravel_index((overlap**2 / size).argmax(), size.shape)
    traffic = overlap[row, column] / size[row, column]
    return float(budgets[row, 0, 0]), float(traffic), {"kind": "logit", "steepness": float(steepness[column, 0])}


def _tiers(prices: np.ndarray, rates: np.ndarray) -> tuple[float, float, dict[str, object]]:
    """Each step falls midway to the next price tried. Nothing is known above the last, so demand ends there."""
    drops = -np.diff(rates, append=0) / rates[0]
    ends = np.sqrt(prices * np.append(prices[1:], prices[-1] * _PAST_THE_LAST))[drops > 0]
    budget = float(np.sqrt(ends[0] * ends[-1]))
    demand = {"kind": "tiers", "budgets": (ends / budget).tolist(), "shares": drops[drops > 0].tolist()}
    return budget, float(rates[0]), demand
