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


class Control(NamedTuple):
    values: np.ndarray
    actions: np.ndarray
    """The best action in each state."""


def joint_policy(policies: Policies) -> np.ndarray:
    """[state, joint action], for players who draw independently."""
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
    """Each player's discounted value in each state under a joint policy, for the game's rewards or others."""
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


def _control(solved: Solved) -> Control:
    return Control(solved.values, solved.policy)


def _optimum(game: StochasticGame, process: Process) -> Control:
    if game.discount == 1:
        return _control(best_total(process, _may_end(game).ravel(), game.name_of))
    return _control(process.iterate_policies())


def _alone(game: StochasticGame) -> Process:
    if len(game.shape) != 1:
        raise InputError(f"an MDP has one player, and this game has {len(game.shape)}")
    return _problem(game, [game.uniform(0)], 0, game.expected_rewards[0])


def policy_iteration(game: StochasticGame) -> Control:
    """Howard's method for an MDP. It stops when no action gains anything in any state."""
    return _optimum(game, _alone(game))


def value_iteration(game: StochasticGame, tolerance: float = 1e-8) -> Control:
    """Bellman's method for an MDP, until the values and the policy's regret are provably within `tolerance`.

    With a discount of 1 there is no such proof, and policy iteration gives the answer.
    """
    if game.discount == 1:
        return policy_iteration(game)
    return _control(_alone(game).iterate_values(tolerance))


def best_policy(game: StochasticGame, policies: Policies, player: int, rewards: np.ndarray | None = None) -> Control:
    """The player's best response to the others' policies, for its own rewards or others."""
    rewards = game.expected_rewards[player] if rewards is None else rewards
    return _optimum(game, _problem(game, policies, player, rewards))


def _best_values(game: StochasticGame, policies: Policies, player: int) -> np.ndarray:
    """The values of `best_policy`, found from a start that is quicker but may break ties another way."""
    process = _problem(game, policies, player, game.expected_rewards[player])
    if game.discount == 1:
        return _optimum(game, process).values
    return process.iterate_policies(process.near_best_policy()).values


def policy_regrets(game: StochasticGame, policies: Policies) -> np.ndarray:
    """[player, state]: what a player would gain by changing policy alone."""
    best = np.array([_best_values(game, policies, player) for player in range(len(policies))])
    return np.maximum(best - evaluate(game, joint_policy(policies)), 0)
