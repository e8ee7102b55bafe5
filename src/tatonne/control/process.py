"""A finite Markov decision process in sparse form, and the two iterations that solve it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from tatonne.core.errors import Unsolved

MOST_SWEEPS = 100_000
_WARMING_SWEEPS = 40
_MOST_DIRECT_STATES, _TANGLED_STATES, _TANGLED_LINKS = 1000, 300, 3000
"""Where an iterative solve overtakes a direct one: in any chain, and in one with many links."""
ROUNDING = 1e-11
"""A gain below this share of the largest value is a tie."""


class Solved(NamedTuple):
    """The optimum of a finite Markov decision process."""

    policy: np.ndarray
    """The best action in each state."""
    values: np.ndarray
    """The value of each state under that policy."""


class Process(NamedTuple):
    """A Markov decision process in the sparse form that both iterations work on. Rewards are by state and action."""

    rewards: np.ndarray
    flows: sparse.csr_array
    """Discounted transitions, with a row for each state and action."""
    discount: float
    may_end: bool = False
    """Whether some rows lack the chance that the episode ends."""

    def q_values(self, values: np.ndarray) -> np.ndarray:
        return self.rewards + (self.flows @ values).reshape(self.rewards.shape)

    def iterate_values(self, tolerance: float, sweeps: int = MOST_SWEEPS) -> Solved:
        """Bellman's method, until the values and the policy's regret are provably within `tolerance`."""
        values, horizon = np.zeros(len(self.rewards)), self.discount / (1 - self.discount)
        for _ in range(sweeps):
            action_values = self.q_values(values)
            policy = action_values.argmax(axis=1)
            best = action_values[np.arange(len(action_values)), policy]
            # MacQueen's bounds. The end of an episode is a state whose value never moves.
            change = np.append(best - values, [0.0] if self.may_end else [])
            if horizon * np.ptp(change) <= tolerance + 1e-14 * horizon * abs(best).max():
                return Solved(policy, best + horizon * (change.min() + change.max()) / 2)
            values = best
        raise Unsolved(f"value iteration did not settle in {sweeps:,} sweeps. Use policy iteration")

    def near_best_policy(self) -> np.ndarray:
        """A start for `iterate_policies`. These sweeps cost as much as one of its steps, and save most of them."""
        values = np.zeros(len(self.rewards))
        for _ in range(_WARMING_SWEEPS):
            values = np.ascontiguousarray(self.q_values(values).T).max(axis=0)  # far faster than along short rows
        return self.q_values(values).argmax(axis=1)

    def iterate_policies(
        self, start: np.ndarray | None = None, vet: Callable[[np.ndarray], None] | None = None
    ) -> Solved:
        """Howard's method. It stops when no action gains anything in any state.

        It begins from `start`, or else from the best immediate rewards. `vet` may refuse each improved policy.
        """
        states = np.arange(len(self.rewards))
        policy = self.rewards.argmax(axis=1) if start is None else start
        for _ in range(MOST_SWEEPS):
            values = present_value(self.flows[states * self.rewards.shape[1] + policy], self.rewards[states, policy])
            action_values = self.q_values(values)
            is_better = action_values.max(axis=1) > action_values[states, policy] + ROUNDING * abs(values).max()
            if not is_better.any():
                return Solved(policy, values)
            policy = np.where(is_better, action_values.argmax(axis=1), policy)
            if vet:
                vet(policy)
        raise Unsolved("policy iteration did not settle")


def present_value(flows: sparse.csr_array, rewards: np.ndarray) -> np.ndarray:
    """Each state's value in a chain with these discounted transitions."""
    system = sparse.eye_array(len(rewards), format="csr") - flows
    # A direct solve fills in on large tangled chains, which are the ones where iteration is quick.
    is_tangled = len(rewards) > _TANGLED_STATES and flows.nnz > _TANGLED_LINKS
    if len(rewards) > _MOST_DIRECT_STATES or is_tangled:
        values, _ = bicgstab(system, rewards, rtol=1e-14, maxiter=500)
        if abs(system @ values - rewards).max() <= 1e-12 * abs(rewards).max():
            return values
    return spsolve(system.tocsc(), rewards)
