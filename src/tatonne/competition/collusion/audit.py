"""Tests of a tabular pricing policy: `policy[state, firm]` is the next price, as a place in the market's grid."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.control.process import Process
from tatonne.core.errors import InputError

PERIODS_AFTER_CUT = 15
_DOUBLINGS = 32
"""Play is followed for 2 to this power periods, by doubling the jump each time."""
_ROUNDING = 1e-9


class Audit(NamedTuple):
    """What `audit` found. `docs/collusion.md` defines the metrics."""

    metrics: dict[str, float]
    cycle: list[int]
    """The states that play repeats."""
    response: np.ndarray
    """[period, (deviator, rivals)]: mean prices around a forced cut in period 1."""


def _validated(market: Oligopoly, policy: np.ndarray) -> np.ndarray:
    policy, shape, prices = np.asarray(policy), market.last_prices.shape, len(market.grid)
    if not (policy.shape == shape and policy.dtype.kind in "iu" and 0 <= policy.min() <= policy.max() < prices):
        raise InputError(f"a policy has shape {shape}, and holds whole numbers from 0 to {prices - 1}.")
    return policy.astype(np.int64)


def _successors(market: Oligopoly, policy: np.ndarray) -> np.ndarray:
    return _validated(market, policy) @ market.strides


def _far_ahead(successors: np.ndarray, rewards: np.ndarray, discount: float) -> tuple[np.ndarray, np.ndarray]:
    """From every state: where play is after 2³² periods, and the discounted rewards on the way."""
    for _ in range(_DOUBLINGS):
        rewards, successors, discount = rewards + discount * rewards[successors], successors[successors], discount**2
    return successors, rewards


def _cycle(successors: np.ndarray, start: int | None) -> list[int]:
    ahead, _ = _far_ahead(successors, successors, 0)
    if start is None:  # name each cycle by its lowest state, and count the states that lead to it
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
    """Test whether high prices carry over to strangers. Each firm in turn, frozen, meets rivals trained elsewhere.

    Args:
        market: The firms and their demand.
        policy: By [state, firm], the next price's place in the market's grid.
        strangers: Another such policy, from which the rivals come.

    Returns:
        The long-run profit gain, from one-shot Nash (0) to the cartel (1).
    """
    policy, strangers = _validated(market, policy), _validated(market, strangers)
    teams = (np.where(np.arange(market.firms) == firm, policy, strangers) for firm in range(market.firms))
    return float(np.mean([long_run_gain(market, team) for team in teams]))


def _best_values(market: Oligopoly, options: np.ndarray, firm: int) -> np.ndarray:
    """With the rivals' policies fixed, a firm faces an MDP in which price a leads to state `options[state, a]`."""
    rows = np.arange(options.size)
    flows = sparse.csr_array((np.full(len(rows), market.discount), (rows, options.ravel())), (len(rows), len(options)))
    return Process(market.profits[options, firm], flows, market.discount).iterate_policies().values


class _Deviations(NamedTuple):
    """What one firm could do from each state of the cycle. Gains are shares of its discounted profit."""

    one_step_gain: np.ndarray
    full_gain: np.ndarray
    cut_gain: np.ndarray
    response: np.ndarray
    periods_away: np.ndarray


def _deviations(market: Oligopoly, successors: np.ndarray, cycle: list[int], firm: int) -> _Deviations:
    _, values = _far_ahead(successors, market.profits[successors, firm], market.discount)
    changes = np.arange(len(market.grid)) - market.last_prices[successors, firm, None]
    options = successors[:, None] + market.strides[firm] * changes
    profits = market.profits[options[cycle], firm]
    worth = profits + market.discount * values[options[cycle]]
    cut = np.arange(len(cycle)), profits.argmax(axis=1)
    path = [np.array(cycle), options[cycle][cut]]
    while len(path) <= PERIODS_AFTER_CUT:
        path.append(successors[path[-1]])
    posted = market.grid[market.last_prices[np.array(path)]].mean(axis=1)

    def gain(deviating: np.ndarray) -> np.ndarray:
        return (deviating - values[cycle]) / np.maximum(abs(values[cycle]), 1e-300)

    return _Deviations(
        one_step_gain=gain(worth.max(axis=1)),
        full_gain=gain(_best_values(market, options, firm)[cycle]),
        cut_gain=gain(worth[cut]),
        response=np.stack([posted[:, firm], np.delete(posted, firm, axis=1).mean(axis=1)], axis=1),
        periods_away=(~np.isin(path, cycle)).sum(axis=0),
    )


def audit(market: Oligopoly, policy: np.ndarray, start: int | None = None) -> Audit:
    """Judge the cycle of prices that a policy settles into: how high it is, and whether threats hold it up.

    Args:
        market: The firms and their demand.
        policy: By [state, firm], the next price's place in the market's grid.
        start: The first state. By default, the cycle that most states lead to is judged.

    Returns:
        The `metrics`, the `cycle` of states, and the prices in `response` to a forced cut.

    Example:
        >>> import numpy as np
        >>> from tatonne.competition import Oligopoly, audit
        >>> always_high = np.full((225, 2), 12)
        >>> audit(Oligopoly(), always_high).metrics["nash_equilibrium"]
        0.0
    """
    successors = _successors(market, policy)
    if start is not None and not 0 <= start < len(successors):
        raise InputError(f"start = {start}, but the states run from 0 to {len(successors) - 1}.")
    cycle = _cycle(successors, start)
    by_firm = [_deviations(market, successors, cycle, firm) for firm in range(market.firms)]
    found = _Deviations(*map(np.array, zip(*by_firm, strict=True)))
    response = found.response.mean(axis=0)
    _, rivals = response.T
    metrics = {
        "profit_gain": market.gains[cycle].mean(),
        "price": market.grid[market.last_prices[cycle]].mean(),
        "cycle_length": len(cycle),
        "rival_cut": 1 - rivals[2] / rivals[1],  # from the period of the cut to the next
        "punishment_periods": found.periods_away.mean(),
        "cut_unprofitable": np.mean(found.cut_gain <= _ROUNDING),
        "one_step_equilibrium": found.one_step_gain.max() <= _ROUNDING,
        "nash_equilibrium": found.full_gain.max() <= _ROUNDING,
        "best_response_gain": found.full_gain.mean().clip(0),
        "any_start_gain": long_run_gain(market, policy),
        "random_gain": market.gains.mean(),
    }
    return Audit({name: float(value) for name, value in metrics.items()}, cycle, response)
