"""A subgame or Markov perfect equilibrium: solve the last subgames first, and verify the whole."""

from math import prod

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.normal_form import NormalForm
from tatonne.games.open.arrays import Arrays, Tier
from tatonne.games.open.backup import Backup, back_up_tier, evaluate, piece_values, reached
from tatonne.games.open.checking import subgame_gains
from tatonne.games.open.finite import as_tree, write_behaviour
from tatonne.games.open.tracing import Node
from tatonne.games.solvers.nash import one_equilibrium
from tatonne.games.trees.solving import tree_equilibrium

_MOST_RESPONSES = 12
_MOST_SWEEPS = 3000
_SWEEPS_A_CHECK = 10
_MOST_EXACT_CELLS = 100
"""A small game that is solved only once costs less in fractions than loading a compiled solver does."""
_MOST_TABULATED_PROFILES = 2_000
"""A larger piece for two players is solved in sequence form. For more, only the normal form is sure of an answer."""


def _solve_piece(arrays: Arrays, piece: int, policy: np.ndarray, now: np.ndarray, later: np.ndarray) -> None:
    def beyond(node: Node) -> np.ndarray | None:
        if node in arrays.piece_of:
            return now[arrays.piece_of[node]]
        return None if node.options else arrays.discount * later[arrays.following(node)]

    tree = as_tree(arrays, arrays.roots[piece], beyond=beyond)
    if not tree.has_normal_form or (len(tree.players) <= 2 and prod(tree.plan_counts) > _MOST_TABULATED_PROFILES):
        found = tree_equilibrium(tree)
        if found.concept == "approximate Nash":
            raise Unsolved(
                f"a subgame has only an approximate solution, from which a player gains {found.exploitability:.3g}. "
                "Get it from `tatonne game solve`, or from learn() with CFRPlus learners"
            )
        write_behaviour(arrays, found.behaviour, policy)
        return
    table = tree.normal_form
    if arrays.stages != 1 or table.payoffs[0].size > _MOST_EXACT_CELLS:
        table = NormalForm(table.payoffs)
    write_behaviour(arrays, tree.behaviour(one_equilibrium(table).profile), policy)


def _solve_tier(
    arrays: Arrays, tier: Tier, policy: np.ndarray, later: np.ndarray, wanted: np.ndarray, found: Backup
) -> None:
    """Best responses in turn settle most pieces at once, however many plans they have. The rest need mixing."""
    best = Backup(*(each.copy() for each in found))
    for turn in range(_MOST_RESPONSES * len(arrays.players) + 1):
        back_up_tier(tier, policy, later, False, found)
        back_up_tier(tier, policy, later, True, best)
        gains = subgame_gains(arrays, found.values, best.values) * wanted[:, None]
        if not gains.any():
            return
        moving = (gains[arrays.homes, arrays.movers] > 0) & (arrays.movers == turn % len(arrays.players))
        policy[moving] = best.greedy[moving]
        unsettled = np.flatnonzero(gains.any(axis=1))
    for piece in unsettled.tolist():
        _solve_piece(arrays, piece, policy, found.values, later)
    back_up_tier(tier, policy, later, False, found)


def _solve_stage(arrays: Arrays, policy: np.ndarray, later: np.ndarray, possible: np.ndarray) -> np.ndarray:
    found = Backup.blank(arrays)
    for tier in reversed(arrays.tiers):
        _solve_tier(arrays, tier, policy, later, np.append(possible, False), found)
    return found.values


def solve(arrays: Arrays) -> np.ndarray:
    """With no last stage this is Nash value iteration, which need not settle."""
    policies, values = arrays.uniform(), Backup.blank(arrays).values
    possible = reached(arrays, policies)
    for sweep in range(1 if arrays.stages else _MOST_SWEEPS):
        for stage in reversed(range(len(policies))):
            values = _solve_stage(arrays, policies[stage], values, possible[stage])
        if sweep % _SWEEPS_A_CHECK == 0:
            played = piece_values(evaluate(arrays, policies))
            best = piece_values(evaluate(arrays, policies, best=True))
            if not subgame_gains(arrays, played, best)[possible].any():
                return policies
            # One player's values may jump ahead, as in policy iteration. Rivals' jumps can chase each other.
            values = np.pad(best[0], ((0, 1), (0, 0))) if len(arrays.players) == 1 else values
    raise Unsolved("no equilibrium passed verification. Try learn(), or give finite() to the finite-game solvers")
