"""Stationary equilibria of stochastic games, verified by each player's best response in every state."""

from typing import NamedTuple

import numpy as np

from tatonne.control.process import MOST_SWEEPS
from tatonne.core.errors import InputError, Unsolved
from tatonne.games.normal_form import marginals
from tatonne.games.solvers.bimatrix import extreme_equilibria
from tatonne.games.solvers.decisions import (
    Policies,
    evaluate,
    joint_policy,
    policy_iteration,
    policy_regrets,
)
from tatonne.games.solvers.regret import TOLERANCE, TooLarge
from tatonne.games.stochastic import StochasticGame

_MOST_OPENINGS = 10
_MOST_ADJUSTMENTS = 300
_MOST_LABELS = 8
_HORIZONS = 40
"""After this many times 1 / (1 - discount) sweeps, a contraction has shrunk its error below rounding."""
_ADJUSTMENT = 0.3
"""The share of a step by which values follow an opening. A full step can jump past a mixed one."""


class MarkovEquilibrium(NamedTuple):
    """Stationary policies from which no player gains by deviating in any state, with their values."""

    policies: tuple[np.ndarray, ...]
    """For each player, probabilities by state and action."""
    values: np.ndarray
    """[player, state]."""


def verified_policies(game: StochasticGame, policies: Policies) -> MarkovEquilibrium | None:
    """The policies with their values, if no player gains more than rounding over the steps that play lasts."""
    if not all(np.allclose(policy.sum(axis=1), 1) for policy in policies):
        return None
    joint = joint_policy(policies)
    horizon = evaluate(game, joint, np.ones((1, *joint.shape))).max()
    if policy_regrets(game, policies).max() <= TOLERANCE * game.reward_range * horizon:
        return MarkovEquilibrium(tuple(policies), evaluate(game, joint))
    return None


def _settled(game: StochasticGame, values: np.ndarray, updated: np.ndarray) -> bool:
    return not abs(updated - values).max() > 1e-12 * max(game.reward_range, abs(values).max())


def shapley_iteration(game: StochasticGame) -> MarkovEquilibrium:
    """Solve a zero-sum stochastic game by iterating V(s) ← value of the matrix game Q(s) (Shapley, 1953).

    Args:
        game: For two players, whose rewards add up to 0.

    Returns:
        Both players' `policies`, and their `values` in each state.
    """
    from tatonne.games.solvers.stage import maximin_by_state

    if not game.is_zero_sum:
        raise InputError("Shapley iteration needs two players whose rewards add up to 0")
    rows, columns = game.shape
    own, others = game.choices.T.copy()
    values = np.zeros(len(own))
    first, second = np.zeros((len(own), rows)), np.zeros((len(own), columns))
    for _ in range(MOST_SWEEPS):
        q = game.q_values(np.array([values, -values]))[0].copy()
        before, values = values, maximin_by_state(q, own, others, columns, first)
        if _settled(game, before, values):
            break
    seen_by_second = -q.reshape(-1, rows, columns).transpose(0, 2, 1).copy().reshape(len(q), -1)
    maximin_by_state(seen_by_second, others, own, rows, second)
    if found := verified_policies(game, [first, second]):
        return found
    raise Unsolved("Shapley iteration found no policies that pass verification")


def _nash_iteration(game: StochasticGame, label: int) -> MarkovEquilibrium | None:
    from tatonne.games.solvers.stage_nash import select_all

    values, joint = np.zeros((2, len(game.start))), np.zeros(game.successors.shape[:2])
    for _ in range(min(int(_HORIZONS / (1 - game.discount)), MOST_SWEEPS)):
        q = np.ascontiguousarray(game.q_values(values))
        select_all(q, game.choices, game.shape[1], label, joint)
        values, before = (q * joint).sum(axis=-1), values
        if _settled(game, before, values):
            break
    return verified_policies(game, marginals(joint.reshape(-1, *game.shape), 1))


def _other_openings(game: StochasticGame, known: MarkovEquilibrium) -> list[MarkovEquilibrium]:
    """Equilibria that differ from a known one only in the first state.

    Play may come back to that state, so its game depends on the opening. Each opening is followed as values adjust.
    """
    state, found = int(game.start.argmax()), []

    def openings(values: np.ndarray) -> np.ndarray:
        equilibria = extreme_equilibria(game.stage_game(state, values.round(11)))
        return np.array([np.concatenate(equilibrium.profile) for equilibrium in equilibria], float)

    # A good first state is a reason to come back to it, which hides other openings. So try a worthless one too.
    for start in (known.values, known.values * (np.arange(len(game.start)) != state)):
        for opening in openings(start)[:_MOST_OPENINGS]:
            policies, values = [policy.copy() for policy in known.policies], start
            for _ in range(_MOST_ADJUSTMENTS):
                options = openings(values)
                opening = options[abs(options - opening).max(axis=1).argmin()]
                for policy, strategy in zip(policies, np.split(opening, game.choices[state, :1]), strict=True):
                    policy[state, : len(strategy)] = strategy
                updated = (game.q_values(values) * joint_policy(policies)).sum(axis=-1)
                if _settled(game, values, updated):
                    break
                values = values + _ADJUSTMENT * (updated - values)
            found.append(verified_policies(game, policies))
    return list(filter(None, found))


def markov_equilibria(game: StochasticGame) -> list[MarkovEquilibrium]:
    """Find the optimum of an MDP, the solution of a zero-sum game, or some equilibria of a general game.

    Args:
        game: For one or two players.

    Returns:
        The equilibria found, each with its `policies` and `values`. There may be others.

    Raises:
        Unsolved: If Nash value iteration settles under none of its selection rules.
    """
    if len(game.shape) == 1:
        values, actions = policy_iteration(game)
        return [MarkovEquilibrium((np.eye(game.shape[0])[actions],), values[None])]
    if len(game.shape) > 2:
        raise InputError("stochastic games are solved for one or two players. For more, use `tatonne game learn`")
    if game.is_zero_sum:
        return [shapley_iteration(game)]
    for label in range(-1, min(sum(game.shape), _MOST_LABELS)):
        if known := _nash_iteration(game, label):
            try:
                found = [known, *_other_openings(game, known)]
            except TooLarge:
                return [known]
            return list({np.hstack(each.policies).round(7).tobytes(): each for each in found}.values())
    raise Unsolved("Nash value iteration did not settle on an equilibrium. Try `tatonne game learn`")
