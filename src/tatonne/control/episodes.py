"""An MDP with a discount of 1, whose values are total rewards until it ends (Bertsekas and Tsitsiklis, 1991).

Policy iteration that starts from a policy that ends, and switches only for a strict gain, keeps to policies that end.
The one exception is a loop that pays for ever, and that is refused.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from tatonne.control.process import ROUNDING, Process, Solved, present_value
from tatonne.core.errors import InputError

Namer = Callable[[int], str]
"""Gives a state's name for a message."""


def _towards_the_end(flows: sparse.csr_array, ends: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each state an allowed action that may lead nearer to the end, or −1 if the end is out of reach.

    `allowed` is by state and action; `flows` and `ends` have a row for each pair. The search runs backwards from the
    end, through a graph whose nodes are the states, then the pairs, and then the end itself.
    """
    states, actions = allowed.shape
    end = states + allowed.size
    (pairs, successors), usable, last = flows.nonzero(), np.flatnonzero(allowed), np.flatnonzero(ends)
    sources = np.concatenate([successors, states + usable, np.full(len(last), end)])
    targets = np.concatenate([states + pairs, usable // actions, states + last])
    graph = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(end + 1, end + 1))
    reached_from = breadth_first_order(graph, end)[1][:states]
    return np.where(reached_from < 0, -1, (reached_from - states) % actions)


def total_reward(flows: sparse.csr_array, ends: np.ndarray, rewards: np.ndarray, name: Namer) -> np.ndarray:
    """Each state's value under one policy. `ends` marks the states in which the next step may be the last."""
    if (endless := _towards_the_end(flows, ends, np.ones((len(ends), 1), bool)) < 0).any():
        raise InputError(
            f"from state {name(int(endless.argmax()))} this policy never ends, so it has no total reward. "
            "Give a discount below 1"
        )
    return present_value(flows, rewards)


def best_total(process: Process, ends: np.ndarray, name: Namer) -> Solved:
    """The policy with the largest total reward. `ends` marks the states and actions that may end the episode."""

    def refuse(states: np.ndarray, cause: str) -> None:
        if states.any():
            raise InputError(
                f"discount = 1, but from state {name(int(states.argmax()))} {cause}. Give a discount below 1, or lead "
                "to an end: a state that every action stays in, with no reward"
            )

    def require_an_end(policy: np.ndarray) -> None:
        is_chosen = np.arange(process.rewards.shape[1]) == policy[:, None]
        refuse(_towards_the_end(process.flows, ends, is_chosen) < 0, "the best play never ends: it gains for ever")

    start = _towards_the_end(process.flows, ends, np.isfinite(process.rewards))
    refuse(start < 0, "the MDP never ends")
    policy, values = process.iterate_policies(start, require_an_end)
    action_values, rounding = process.q_values(values), ROUNDING * abs(values).max()
    is_tied = (action_values >= values[:, None] - rounding) & ~ends.reshape(action_values.shape)
    refuse(_can_stay(process.flows, is_tied, values < -rounding), "the best play never ends: it loops for free")
    return Solved(policy, values)


def _can_stay(flows: sparse.csr_array, allowed: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The states from which allowed actions can keep play inside a set for ever."""
    while True:
        stays = (flows @ ~inside == 0).reshape(allowed.shape)
        kept = inside & (allowed & stays).any(axis=1)
        if (kept == inside).all():
            return kept
        inside = kept
