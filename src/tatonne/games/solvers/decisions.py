"""One player's problem in a stochastic game: values of policies, best responses, and value and policy iteration."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from tatonne.core.errors import InputError
from tatonne.games.solvers.regret import Unsolved
from tatonne.games.stochastic import END, StochasticGame

Policies = Sequence[np.ndarray]
"""For each player, probabilities by state and action."""
MOST_SWEEPS = 100_000


class Control(NamedTuple):
    values: np.ndarray
    actions: np.ndarray
    """The best action in each state."""


class _Problem(NamedTuple):
    rewards: np.ndarray
    """[state, action], and −∞ where the action is illegal."""
    flows: sparse.csr_array
    """Discounted transitions, with a row for each state and action."""

    def q_values(self, values: np.ndarray) -> np.ndarray:
        return self.rewards + (self.flows @ values).reshape(self.rewards.shape)


def joint_policy(policies: Policies) -> np.ndarray:
    """[state, joint action], for players who draw independently."""
    return reduce(lambda joint, own: (joint[:, :, None] * own[:, None]).reshape(len(own), -1), policies)


def _flows(game: StochasticGame, weights: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
    """Discounted transitions, with each state and joint action weighted and added into its row."""
    mass = game.discount * weights[..., None] * game.probabilities * (game.successors != END)
    cells = np.nonzero(mass)
    places = (np.broadcast_to(rows, weights.shape)[cells[:2]], game.successors[cells])
    return sparse.csr_array((mass[cells], places), shape=(rows.max() + 1, len(weights)))


def present_value(flows: sparse.csr_array, rewards: np.ndarray) -> np.ndarray:
    system = sparse.eye_array(len(rewards), format="csr") - flows
    # A direct solve fills in on large tangled chains, which are the ones where iteration is quick.
    if len(rewards) > 1000:
        values, _ = bicgstab(system, rewards, rtol=1e-14, maxiter=500)
        if abs(system @ values - rewards).max() <= 1e-12 * abs(rewards).max():
            return values
    return spsolve(system.tocsc(), rewards)


def evaluate(game: StochasticGame, joint: np.ndarray, rewards: np.ndarray | None = None) -> np.ndarray:
    """Each player's discounted value in each state under a joint policy, for the game's rewards or others."""
    flows = _flows(game, joint, np.arange(len(joint))[:, None])
    paid = ((game.expected_rewards if rewards is None else rewards) * joint).sum(axis=-1)
    return np.array([present_value(flows, own) for own in paid])


def _problem(game: StochasticGame, policies: Policies, player: int, rewards: np.ndarray) -> _Problem:
    legal = game.legal(player)
    weights = joint_policy([legal if i == player else policy for i, policy in enumerate(policies)])
    rows = np.arange(legal.size).reshape(legal.shape)[:, np.indices(game.shape)[player].ravel()]
    paid = np.bincount(rows.ravel(), (weights * rewards).ravel(), legal.size).reshape(legal.shape)
    return _Problem(np.where(legal, paid, -np.inf), _flows(game, weights, rows))


def _improve(problem: _Problem) -> Control:
    states, width = np.arange(len(problem.rewards)), problem.rewards.shape[1]
    actions = problem.rewards.argmax(axis=1)
    for _ in range(MOST_SWEEPS):
        values = present_value(problem.flows[states * width + actions], problem.rewards[states, actions])
        q = problem.q_values(values)
        better = q.max(axis=1) > q[states, actions] + 1e-11 * abs(values).max()
        if not better.any():
            return Control(values, actions)
        actions = np.where(better, q.argmax(axis=1), actions)
    raise Unsolved("policy iteration did not settle")


def _alone(game: StochasticGame) -> _Problem:
    if len(game.shape) != 1:
        raise InputError(f"an MDP has one player, and this game has {len(game.shape)}")
    return _problem(game, [game.uniform(0)], 0, game.expected_rewards[0])


def policy_iteration(game: StochasticGame) -> Control:
    """Howard's method for an MDP. It stops when no action gains anything in any state."""
    return _improve(_alone(game))


def value_iteration(game: StochasticGame, tolerance: float = 1e-8) -> Control:
    """Bellman's method for an MDP, until the values and the policy's regret are provably within `tolerance`."""
    problem, values = _alone(game), np.zeros(len(game.start))
    horizon, may_end = game.discount / (1 - game.discount), (game.successors == END).any()
    for _ in range(MOST_SWEEPS):
        q = problem.q_values(values)
        actions = q.argmax(axis=1)
        best = q[np.arange(len(q)), actions]
        # MacQueen's bounds. The end of an episode is a state whose value never moves.
        change = np.append(best - values, [0.0] if may_end else [])
        if horizon * np.ptp(change) <= tolerance + 1e-14 * horizon * abs(best).max():
            return Control(best + horizon * (change.min() + change.max()) / 2, actions)
        values = best
    raise Unsolved(f"value iteration did not settle in {MOST_SWEEPS:,} sweeps. Use policy iteration")


def best_policy(game: StochasticGame, policies: Policies, player: int, rewards: np.ndarray | None = None) -> Control:
    """The player's best response to the others' policies, for its own rewards or others."""
    return _improve(_problem(game, policies, player, game.expected_rewards[player] if rewards is None else rewards))


def policy_regrets(game: StochasticGame, policies: Policies) -> np.ndarray:
    """[player, state]: what a player would gain by changing policy alone."""
    best = np.array([best_policy(game, policies, player).values for player in range(len(policies))])
    return np.maximum(best - evaluate(game, joint_policy(policies)), 0)
