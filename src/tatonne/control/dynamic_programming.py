"""Value and policy iteration on a finite Markov decision process.

`transitions[s, a, s']` are probabilities. `rewards[s, a]` is -inf for an action that is not allowed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from tatonne.core.errors import InputError, Unsolved

MOST_SWEEPS = 100_000


class Solved(NamedTuple):
    policy: np.ndarray
    """The best action in each state."""
    values: np.ndarray


class Process(NamedTuple):
    """The sparse form that both methods work on."""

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
            worth = self.q_values(values)
            policy = worth.argmax(axis=1)
            best = worth[np.arange(len(worth)), policy]
            # MacQueen's bounds. The end of an episode is a state whose value never moves.
            change = np.append(best - values, [0.0] if self.may_end else [])
            if horizon * np.ptp(change) <= tolerance + 1e-14 * horizon * abs(best).max():
                return Solved(policy, best + horizon * (change.min() + change.max()) / 2)
            values = best
        raise Unsolved(f"value iteration did not settle in {sweeps:,} sweeps. Use policy iteration")

    def iterate_policies(self) -> Solved:
        """Howard's method. It stops when no action gains anything in any state."""
        states, policy = np.arange(len(self.rewards)), self.rewards.argmax(axis=1)
        for _ in range(MOST_SWEEPS):
            values = present_value(self.flows[states * self.rewards.shape[1] + policy], self.rewards[states, policy])
            worth = self.q_values(values)
            is_better = worth.max(axis=1) > worth[states, policy] + 1e-11 * abs(values).max()
            if not is_better.any():
                return Solved(policy, values)
            policy = np.where(is_better, worth.argmax(axis=1), policy)
        raise Unsolved("policy iteration did not settle")


def present_value(flows: sparse.csr_array, rewards: np.ndarray) -> np.ndarray:
    """Each state's value in a chain with these discounted transitions."""
    system = sparse.eye_array(len(rewards), format="csr") - flows
    # A direct solve fills in on large tangled chains, which are the ones where iteration is quick.
    if len(rewards) > 1000 or (len(rewards) > 300 and flows.nnz > 3000):
        values, _ = bicgstab(system, rewards, rtol=1e-14, maxiter=500)
        if abs(system @ values - rewards).max() <= 1e-12 * abs(rewards).max():
            return values
    return spsolve(system.tocsc(), rewards)


def value_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float, tolerance: float = 1e-9) -> Solved:
    """Apply V ← max (r + γ P V) until the values are within `tolerance` of the optimum."""
    return _process(transitions, rewards, discount).iterate_values(tolerance, 100 * MOST_SWEEPS)


def policy_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> Solved:
    """Evaluate a policy exactly and improve it, until no action is better."""
    return _process(transitions, rewards, discount).iterate_policies()


def _process(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> Process:
    moves, gains = np.asarray(transitions, float), np.asarray(rewards, float)
    if not 0 <= discount < 1:
        raise InputError(f"discount = {discount}: it must be at least 0 and below 1.")
    if gains.ndim != 2 or moves.shape != (*gains.shape, len(gains)):
        raise InputError(f"transitions {moves.shape} and rewards {gains.shape} must be shaped (S, A, S) and (S, A).")
    if not np.isfinite(gains.max(1)).all():
        raise InputError(f"state {np.isfinite(gains.max(1)).argmin()} needs an action with a finite reward.")
    if not ((moves >= 0).all() and np.allclose(moves.sum(2)[np.isfinite(gains)], 1, rtol=0, atol=1e-6)):
        raise InputError("each transitions[state, action] must be probabilities that add up to 1.")
    chances = moves / np.maximum(moves.sum(2, keepdims=True), 1e-300)
    return Process(gains, sparse.csr_array(discount * chances.reshape(gains.size, -1)), discount)
