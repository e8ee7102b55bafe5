"""One player's problem in a stochastic game: values of policies, best responses, and value and policy iteration."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tatonne.control.episodes import best_total, total_reward
from tatonne.control.process import Process, Solved, present_value
from tatonne.core.errors import InputError
from tatonne.games.stochastic import END, StochasticGame

Policies = Sequence[np.ndarray]
"""For each player, probabilities by state and action."""


class OptimalPolicy(NamedTuple):
    """One player's optimum: the value of each state, and the action that earns it."""

    values: np.ndarray
    actions: np.ndarray
    """The best action in each state."""


def joint_policy(policies: Policies) -> np.ndarray:
    """Combine the policies of players who draw independently.

    Args:
        policies: For each player, probabilities by state and action.

    Returns:
        Probabilities by state and joint action, in which the last player's action varies fastest.
    """
    return reduce(lambda joint, own: (joint[:, :, None] * own[:, None]).reshape(len(own), -1), policies)


def _flows(game: StochasticGame, weights: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
    """Discounted transitions, with each state and joint action weighted and added into its row."""
    mass = game.discount * weights[..., None] * game.probabilities * game.goes_on
    cells = np.nonzero(mass)
    places = (np.broadcast_to(rows, weights.shape)[cells[:2]], game.successors[cells])
    return sparse.csr_array((mass[cells], places), shape=(rows.max() + 1, len(weights)))


def _may_end(game: StochasticGame) -> np.ndarray:
    """[state, joint action]."""
    return ((game.probabilities > 0) & ~game.goes_on).any(axis=-1)


def evaluate(game: StochasticGame, joint: np.ndarray, rewards: np.ndarray | None = None) -> np.ndarray:
    """Value a joint policy exactly.

    Args:
        game: Any stochastic game.
        joint: Probabilities by state and joint action, as from `joint_policy`.
        rewards: By player, state and joint action, in place of the game's own.

    Returns:
        Discounted values, by player and state.
    """
    flows = _flows(game, joint, np.arange(len(joint))[:, None])
    paid = ((game.expected_rewards if rewards is None else rewards) * joint).sum(axis=-1)
    if game.discount == 1:
        ends = (_may_end(game) & (joint > 0)).any(axis=1)
        return np.array([total_reward(flows, ends, own, game.name_of) for own in paid])
    return np.array([present_value(flows, own) for own in paid])


def _problem(game: StochasticGame, policies: Policies, player: int, rewards: np.ndarray) -> Process:
    legal = game.legal(player)
    weights = joint_policy([legal if i == player else policy for i, policy in enumerate(policies)])
    rows = np.arange(legal.size).reshape(legal.shape)[:, np.indices(game.shape)[player].ravel()]
    paid = np.bincount(rows.ravel(), (weights * rewards).ravel(), legal.size).reshape(legal.shape)
    may_end = bool((game.successors == END).any())
    return Process(np.where(legal, paid, -np.inf), _flows(game, weights, rows), game.discount, may_end)


def _as_optimal(solved: Solved) -> OptimalPolicy:
    return OptimalPolicy(solved.values, solved.policy)


def _optimum(game: StochasticGame, process: Process) -> OptimalPolicy:
    if game.discount == 1:
        return _as_optimal(best_total(process, _may_end(game).ravel(), game.name_of))
    return _as_optimal(process.iterate_policies())


def _alone(game: StochasticGame) -> Process:
    if len(game.shape) != 1:
        raise InputError(f"an MDP has one player, and this game has {len(game.shape)}")
    return _problem(game, [game.uniform(0)], 0, game.expected_rewards[0])


def policy_iteration(game: StochasticGame) -> OptimalPolicy:
    """Solve an MDP by Howard's method, which stops when no action gains anything in any state.

    Args:
        game: A game of one player, as from `mdp`.

    Returns:
        The `values` of the states, and the best `actions`.
    """
    return _optimum(game, _alone(game))


def value_iteration(game: StochasticGame, tolerance: float = 1e-8) -> OptimalPolicy:
    """Solve an MDP by Bellman's method. With a discount of 1, policy iteration gives the answer.

    Args:
        game: A game of one player, as from `mdp`.
        tolerance: The values and the policy's regret are provably within this of the optimum.

    Returns:
        The `values` of the states, and the best `actions`.
    """
    if game.discount == 1:
        return policy_iteration(game)
    return _as_optimal(_alone(game).iterate_values(tolerance))


def best_policy(
    game: StochasticGame, policies: Policies, player: int, rewards: np.ndarray | None = None
) -> OptimalPolicy:
    """Find a player's best response in a stochastic game.

    Args:
        game: Any stochastic game.
        policies: For each player, probabilities by state and action. The player's own are ignored.
        player: Counted from 0.
        rewards: By state and joint action, in place of the player's own.

    Returns:
        The `values` of the states, and the best `actions`.
    """
    rewards = game.expected_rewards[player] if rewards is None else rewards
    return _optimum(game, _problem(game, policies, player, rewards))


def _best_values(game: StochasticGame, policies: Policies, player: int) -> np.ndarray:
    """The values of `best_policy`, found from a start that is quicker but may break ties another way."""
    process = _problem(game, policies, player, game.expected_rewards[player])
    if game.discount == 1:
        return _optimum(game, process).values
    return process.iterate_policies(process.near_best_policy()).values


def policy_regrets(game: StochasticGame, policies: Policies) -> np.ndarray:
    """Measure how far policies are from an equilibrium.

    Args:
        game: Any stochastic game.
        policies: For each player, probabilities by state and action.

    Returns:
        By player and state, what the player would gain by changing policy alone.
    """
    best = np.array([_best_values(game, policies, player) for player in range(len(policies))])
    return np.maximum(best - evaluate(game, joint_policy(policies)), 0)
