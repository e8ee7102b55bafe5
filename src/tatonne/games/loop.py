"""The tight loop in which any learners meet.

It calls learners through function pointers, so it is compiled once for each number of players, and each learner
once for all opponents. With a plain Python learner the same source runs uncompiled.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from numba import types

from tatonne.core.kernels import next_uniform, pick, uncounted
from tatonne.games.learners.contract import MIXED, Round, Seat
from tatonne.games.pointers import ACT, LEARN, SEAT, by_reference
from tatonne.games.stochastic import END

Act = Callable[[Seat, int, float], int]
Learn = Callable[[Seat, Round], bool]
_Answer = TypeVar("_Answer")
SEES_ACTIONS, SEES_SIGNAL, EXPLORE, FADING = range(4)
"""The columns of `Arena.traits`."""
_SIGNAL, _CHANCE = -2, -1
"""The streams after the players' own."""


class Arena(NamedTuple):
    """The game, and everything that the loop writes."""

    shape: np.ndarray
    successors: np.ndarray
    probabilities: np.ndarray
    payments: np.ndarray
    start: np.ndarray
    traits: np.ndarray
    order: np.ndarray
    """The players, in the order in which they choose."""
    reveals: bool
    """Whether anyone watches strategies."""
    streams: np.ndarray
    """Random states: each player's, the signal's and chance's."""
    actions: np.ndarray
    rewards: np.ndarray
    strategies: np.ndarray
    """Where the players write theirs, as they choose."""
    revealed: np.ndarray
    """A copy made once all have chosen."""
    counts: np.ndarray
    """How often each joint action was played."""
    earned: np.ndarray
    unsolved: np.ndarray


def play(
    arena: Arena,
    seats: tuple[Seat, ...],
    acts: tuple[Act, ...],
    learns: tuple[Learn, ...],
    state: int,
    first: int,
    last: int,
) -> int:
    """Play rounds `first` to `last`. Return the state reached, or -2 - player if a player's choice is illegal."""
    players, views = len(seats), by_reference(seats)
    shape, traits, streams, actions = arena.shape, arena.traits, arena.streams, arena.actions
    for number in range(first, last):
        if state == END:
            state = pick(arena.start, next_uniform(streams, _CHANCE))
        signal = next_uniform(streams, _SIGNAL)
        for player in arena.order:
            strategy, legal = arena.strategies[player], shape[state, player]
            action = acts[player](views[player], state, signal if traits[player, SEES_SIGNAL] else 0.0)
            if not MIXED <= action < legal:
                return -2 - player
            explore = traits[player, EXPLORE]
            if explore:
                explore /= 1 + number * traits[player, FADING]
            if explore and next_uniform(streams, player) < explore:
                actions[player] = int(next_uniform(streams, player) * legal)
            else:
                actions[player] = pick(strategy[:legal], next_uniform(streams, player)) if action == MIXED else action
            if arena.reveals:
                for each in range(len(strategy)):
                    chance = strategy[each] if action == MIXED else 1.0 * (each == action)
                    strategy[each] = (1 - explore) * chance + explore / legal if each < legal else 0.0
        if arena.reveals:
            for player in range(players):
                for each in range(arena.revealed.shape[1]):
                    arena.revealed[player, each] = arena.strategies[player, each]
        joint = 0
        for player in range(players):
            joint = joint * shape[-1, player] + actions[player]
        branch = 0
        if arena.probabilities.shape[2] > 1:
            branch = pick(arena.probabilities[state, joint], next_uniform(streams, _CHANCE))
        following = arena.successors[state, joint, branch]
        arena.counts[joint] += 1
        for player in range(players):
            arena.rewards[player] = arena.payments[state, joint, branch, player]
            arena.earned[player] += arena.rewards[player]
        for player in range(players):
            others = 0
            for other in range(players):
                others = others if other == player else others * shape[-1, other] + actions[other]
            others, seen_joint = (others, joint) if traits[player, SEES_ACTIONS] else (-1, -1)
            outcome = Round(number, state, actions[player], arena.rewards[player], following, others, seen_joint)
            if not learns[player](views[player], outcome):
                arena.unsolved[player] += 1
        state = following
    return state


def tabulate(seat: Seat, act: Act, states: np.ndarray, signals: np.ndarray, policy: np.ndarray) -> None:
    """Fill `policy[signal, state]` with what a learner would play, exploration aside."""
    view = by_reference((seat,))[0]
    for i in range(len(signals)):
        for j in range(len(states)):
            action = act(view, states[j], signals[i])
            for each in range(seat.shape[states[j], seat.player]):
                policy[i, j, each] = seat.strategy[each] if action == MIXED else 1.0 * (each == action)


def _entry(function: Callable[..., _Answer], *arguments: types.Type) -> Callable[..., _Answer]:
    # The entry point skips the dispatcher, which would work out these types again at every call.
    return uncounted(function).compile(arguments)


@cache
def compiled_play(arena: types.Type, players: int) -> Callable[..., int]:
    """`play`, compiled for an arena of this Numba type and so many players."""
    each = (types.UniTuple(kind, players) for kind in (SEAT, types.FunctionType(ACT), types.FunctionType(LEARN)))
    return _entry(play, arena, *each, types.int64, types.int64, types.int64)


@cache
def compiled_tabulate() -> Callable[..., None]:
    """`tabulate`, compiled."""
    return _entry(
        tabulate, SEAT, types.FunctionType(ACT), types.int64[::1], types.float64[::1], types.float64[:, :, ::1]
    )
