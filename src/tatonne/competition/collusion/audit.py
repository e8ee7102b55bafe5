"""Tests of a tabular pricing policy: `policy[state, firm]` is the next price, as a place in the market's grid."""

from typing import NamedTuple

import numpy as np

from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.core.errors import InputError
from tatonne.games.solvers.decisions import policy_iteration
from tatonne.games.stochastic import StochasticGame

PERIODS_AFTER_CUT = 15
_DOUBLINGS = 32
_ROUNDING = 1e-9


class Audit(NamedTuple):
    metrics: dict[str, float]
    cycle: list[int]
    """The states that play repeats."""
    response: np.ndarray
    """[period, (deviator, rivals)]: mean prices around a forced cut in period 1."""


def _successors(market: Oligopoly, policy: np.ndarray) -> np.ndarray:
    policy, shape = np.asarray(policy), market.last_prices.shape
    if (
        policy.shape != shape
        or policy.dtype.kind not in "iu"
        or not 0 <= policy.min() <= policy.max() < len(market.grid)
    ):
        raise InputError(f"a policy has shape {shape}, and holds whole numbers from 0 to {len(market.grid) - 1}.")
    return policy.astype(np.int64) @ market.strides


def _far_ahead(successors: np.ndarray, rewards: np.ndarray, discount: float) -> tuple[np.ndarray, np.ndarray]:
    """From every state: where play is after 2³² periods, and the discounted rewards on the way."""
    for _ in range(_DOUBLINGS):
        rewards, successors, discount = rewards + discount * rewards[successors], successors[successors], discount**2
    return successors, rewards


def _cycle(successors: np.ndarray, start: int | None) -> list[int]:
    ahead, _ = _far_ahead(successors, successors, 0)
    if start is None:
        lowest, jump = np.arange(len(successors)), successors
        for _ in range(len(successors).bit_length()):
            lowest, jump = np.minimum(lowest, lowest[jump]), jump[jump]
        start = int(np.bincount(lowest[ahead]).argmax())
    cycle = [int(ahead[start])]
    while (following := int(successors[cycle[-1]])) != cycle[0]:
        cycle.append(following)
    return cycle


def long_run_gain(market: Oligopoly, policy: np.ndarray) -> float:
    """The profit gain once play has settled, averaged over every first state."""
    ahead, total = _far_ahead(_successors(market, policy), market.gains, 1)
    return float(total[ahead].mean() / 2**_DOUBLINGS)


def cross_play(market: Oligopoly, policy: np.ndarray, strangers: np.ndarray) -> float:
    """The long-run gain when each firm in turn, frozen, meets rivals that were trained elsewhere."""
    teams = (np.where(np.arange(market.firms) == firm, policy, strangers) for firm in range(market.firms))
    return float(np.mean([long_run_gain(market, team) for team in teams]))


def _best_values(market: Oligopoly, options: np.ndarray, firm: int) -> np.ndarray:
    """With the rivals' policies fixed, a firm faces an MDP in which price a leads to state `options[state, a]`."""
    (states, count), following = options.shape, options[..., None]
    rewards, sure = market.profits[following, firm][..., None], np.ones(following.shape)
    problem = StochasticGame(
        (count,), np.full((states, 1), count), following, sure, rewards, sure[:, 0, 0] / states, market.discount
    )
    return policy_iteration(problem).values


def audit(market: Oligopoly, policy: np.ndarray, start: int | None = None) -> Audit:
    """Judge the cycle that play reaches from `start`: by default, the one that most states lead to."""
    successors = _successors(market, policy)
    cycle, prices = _cycle(successors, start), market.grid[market.last_prices]
    _, values = _far_ahead(successors, market.profits[successors], market.discount)
    step_gains, full_gains, cut_gains, responses, away = [], [], [], [], []
    for firm, stride in enumerate(market.strides):
        options = successors[:, None] + stride * (
            np.arange(len(market.grid)) - market.last_prices[successors, firm, None]
        )
        own, now = values[cycle, firm], market.profits[options[cycle], firm]
        worth = now + market.discount * values[options[cycle], firm]
        stakes, cut = np.maximum(abs(own), 1e-300), (np.arange(len(cycle)), now.argmax(axis=1))
        step_gains.append((worth.max(axis=1) - own) / stakes)
        full_gains.append((_best_values(market, options, firm)[cycle] - own) / stakes)
        cut_gains.append((worth[cut] - own) / stakes)
        path = [np.array(cycle), options[cycle][cut]]
        while len(path) <= PERIODS_AFTER_CUT:
            path.append(successors[path[-1]])
        posted = prices[np.array(path)].mean(axis=1)
        responses.append(np.stack([posted[:, firm], np.delete(posted, firm, axis=1).mean(axis=1)], axis=1))
        away.append((~np.isin(path, cycle)).sum(axis=0))
    response = np.mean(responses, axis=0)
    metrics = {
        "profit_gain": market.gains[cycle].mean(),
        "price": prices[cycle].mean(),
        "cycle_length": len(cycle),
        "rival_cut": 1 - response[2, 1] / response[1, 1],
        "punishment_periods": np.mean(away),
        "cut_unprofitable": np.mean(np.array(cut_gains) <= _ROUNDING),
        "one_step_equilibrium": np.max(step_gains) <= _ROUNDING,
        "nash_equilibrium": np.max(full_gains) <= _ROUNDING,
        "best_response_gain": np.mean(full_gains).clip(0),
        "any_start_gain": long_run_gain(market, policy),
        "random_gain": market.gains.mean(),
    }
    return Audit({name: float(value) for name, value in metrics.items()}, cycle, response)
