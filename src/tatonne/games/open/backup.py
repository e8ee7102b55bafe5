"""The Bellman backup on a compiled model: the stage's optic, followed by a table of values.

Values are [piece, player], with a last row of zeros for the end. Policies are [stage, move].
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from tatonne.control.process import MOST_SWEEPS, present_value
from tatonne.core.errors import Unsolved
from tatonne.games.open.arrays import Arrays, Paths, Tier


class Backup(NamedTuple):
    """One stage, valued: each piece's values, each move's, and the policy that is greedy for those."""

    values: np.ndarray
    worth: np.ndarray
    """Of each move, weighted by the chance that nature and the others lead there."""
    greedy: np.ndarray
    """The policy that takes the first best move everywhere."""

    @staticmethod
    def blank(arrays: Arrays) -> "Backup":
        values = np.zeros((len(arrays.roots) + 1, len(arrays.players)))
        return Backup(values, np.zeros(arrays.size), 1.0 * (np.arange(arrays.size) < arrays.empty))


def realised(policy: np.ndarray, *tiers: Tier) -> np.ndarray:
    """For each move, the chance that its player makes it and every own move before it in the piece."""
    plan = policy.copy()
    for level in (level for tier in tiers for level in tier.levels):
        plan[level.moves] = policy[level.moves] * plan[level.parents, None]
    return plan


def others_chances(paths: Paths, plan: np.ndarray) -> np.ndarray:
    """[path, player]: the chance of the path if that player does its part."""
    own = plan[paths.moves]
    return paths.chance[:, None] * np.where(np.eye(own.shape[1], dtype=bool), 1.0, own[:, None]).prod(axis=-1)


def exit_values(exits: Paths, now: np.ndarray, later: np.ndarray) -> np.ndarray:
    """By path and player, what is paid on the way to an exit plus the discounted value that follows."""
    return exits.paid + exits.carry * np.where(exits.crosses[:, None], later[exits.target], now[exits.target])


def back_up_tier(tier: Tier, policy: np.ndarray, later: np.ndarray, best: bool, into: Backup) -> None:
    """Value one tier, given the deeper ones. With `best`, each player's values are those of deviating alone."""
    values, worth, greedy = into
    earned = others_chances(tier.exits, realised(policy, tier)) * exit_values(tier.exits, values, later)
    openings = tier.pieces[:, None] * values.shape[1] + np.arange(values.shape[1])
    for entries in (openings, *(level.moves for level in tier.levels)):
        worth[entries] = 0
    np.add.at(worth, tier.exits.moves, earned)
    for level in reversed(tier.levels):
        options = worth[level.moves]
        top = options.max(axis=1, keepdims=True)
        first = (options >= top - 1e-12 * abs(top)).argmax(axis=1)
        greedy[level.moves] = 0
        greedy[level.moves[:, 0] + first] = 1
        np.add.at(worth, level.parents, top[:, 0] if best else (options * policy[level.moves] * level.real).sum(axis=1))
    values[tier.pieces] = worth[openings]


def back_up(arrays: Arrays, policy: np.ndarray, later: np.ndarray, best: bool = False) -> Backup:
    """Value one stage, given the values of the next."""
    found = Backup.blank(arrays)
    for tier in reversed(arrays.tiers):
        back_up_tier(tier, policy, later, best, found)
    return found


def _exit_chances(arrays: Arrays, policy: np.ndarray) -> np.ndarray:
    return arrays.exits.chance * realised(policy, *arrays.tiers)[arrays.exits.moves].prod(axis=1)


def _flows(arrays: Arrays, weights: np.ndarray) -> sparse.csr_array:
    exits, kept = arrays.exits, (arrays.exits.target >= 0) & (weights > 0)
    return sparse.csr_array((weights[kept], (exits.piece[kept], exits.target[kept])), shape=(len(arrays.roots),) * 2)


def _for_ever(arrays: Arrays, policy: np.ndarray, player: int) -> np.ndarray:
    exits, chances = arrays.exits, _exit_chances(arrays, policy)
    rewards = np.bincount(exits.piece, chances * exits.paid[:, player], len(arrays.roots))
    return np.append(present_value(_flows(arrays, chances * exits.carry[:, player]), rewards), 0)


def evaluate(arrays: Arrays, policies: np.ndarray, best: bool = False) -> list[Backup]:
    """A backup for each stage: by backward induction or, with no last stage, at the exact fixed point."""
    if arrays.stages:
        found = [Backup.blank(arrays)]
        for policy in policies[::-1]:
            found.append(back_up(arrays, policy, found[-1].values, best))
        return found[:0:-1]
    policy, players = policies[0], range(len(arrays.players))
    played = [policy for _ in players]
    for _ in range(MOST_SWEEPS):
        values = np.stack([_for_ever(arrays, played[player], player) for player in players], axis=1)
        backup = back_up(arrays, policy, values, best)
        rounding = 1e-11 * abs(values).max(axis=0) + 1e-13 * arrays.prizes
        if not best or (backup.values <= values + rounding).all():
            return [backup]
        played = [np.where(arrays.movers == player, backup.greedy, policy) for player in players]
    raise Unsolved("policy iteration did not settle")


def piece_values(backups: list[Backup]) -> np.ndarray:
    """[stage, piece, player], without the row for the end."""
    return np.array([each.values[:-1] for each in backups])


def reached(arrays: Arrays, policies: np.ndarray) -> np.ndarray:
    """[stage, piece]: whether play has a chance of getting there."""
    if not arrays.stages:
        flows = _flows(arrays, _exit_chances(arrays, policies[0]))
        return np.isfinite(dijkstra(flows, indices=np.flatnonzero(arrays.start), unweighted=True, min_only=True))[None]
    found = np.zeros((arrays.stages + 1, len(arrays.roots) + 1), bool)
    found[0, :-1] = arrays.start > 0
    for stage, policy in enumerate(policies):
        plan = realised(policy, *arrays.tiers)
        for _, exits, _ in arrays.tiers:
            taken = found[stage, exits.piece] & plan[exits.moves].all(axis=1)
            found[stage + exits.crosses[taken], exits.target[taken]] = True
    return found[:-1, :-1]


def exploitability(arrays: Arrays, policies: np.ndarray) -> float:
    """The most that one player gains from the start by any change of strategy."""
    played, best = (evaluate(arrays, policies, best)[0].values[:-1] for best in (False, True))
    return max(float((arrays.start @ (best - played)).max()), 0.0)
