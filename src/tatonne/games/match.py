"""Seating learners in a game, and playing them against each other."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from math import prod
from threading import Event
from typing import NamedTuple

import numpy as np
from numba import typeof

from tatonne.core.errors import InputError, located
from tatonne.core.kernels import random_streams
from tatonne.core.kinds import name_of
from tatonne.games import loop
from tatonne.games.forms import Game, tabular
from tatonne.games.learners.cfr import CFR
from tatonne.games.learners.contract import OBSERVABLES, Learner, Observable, Seat
from tatonne.games.normal_form import NormalForm, marginals
from tatonne.games.pointers import ACT, LEARN, function_pointer
from tatonne.games.stochastic import END, StochasticGame, repeated

_STEPS_A_CALL = 100_000
_SIGNALS = 256
"""A shared draw is averaged over this many evenly spaced values."""


class _Functions(NamedTuple):
    play: Callable[..., int]
    tabulate: Callable[..., None]
    acts: tuple[loop.Act, ...]
    learns: tuple[loop.Learn, ...]


class Lineup:
    """One learner for each player, checked against the game and what can be observed in it.

    Args:
        game: A table is played again and again, and a tree through its reduced normal form.
        learners: In the order of the players.
        observed: What players can see; by default everything.

    Raises:
        InputError: If a learner does not fit the game, or needs to see more.
    """

    def __init__(
        self,
        game: Game,
        learners: Sequence[Learner],
        observed: Collection[Observable] = tuple(OBSERVABLES),
    ) -> None:
        game = tabular(game)
        self.game = game = repeated(game) if isinstance(game, NormalForm) else game
        self.learners = tuple(learners)
        if len(learners) != len(game.shape):
            raise InputError(f"the game has {len(game.shape)} players, so give that many learners, not {len(learners)}")
        self.settings, self.memories = [], []
        for player, learner in enumerate(learners):
            with located(name_of(type(learner))):
                _require_fit(learner, game, observed)
                self.settings.append(np.array(learner.settings(game, player), float))
                self.memories.append(np.array(learner.memory(game, player), float, order="C", ndmin=2))
        if sum(learner.moves_last for learner in learners) > 1:
            raise InputError("two learners each need to see the other's strategy first. Replace one of them")
        self.is_compiled = all(learner.compiled for learner in learners)

    @cached_property
    def functions(self) -> _Functions:
        """The loop, the tabulator, and each learner's `act` and `learn`. The first use compiles them."""
        if not self.is_compiled:
            acts, learns = zip(*((learner.act, learner.learn) for learner in self.learners), strict=True)
            return _Functions(loop.play, loop.tabulate, acts, learns)
        acts = tuple(function_pointer(learner.act, ACT) for learner in self.learners)
        learns = tuple(function_pointer(learner.learn, LEARN) for learner in self.learners)
        return _Functions(loop.compiled_play(typeof(self.arena(0)), len(acts)), loop.compiled_tabulate(), acts, learns)

    def compile(self) -> None:
        """Compile the learners now, so that threads do not race to."""
        _ = self.functions

    def arena(self, seed: int) -> loop.Arena:
        """Make the arrays that one match reads and writes.

        Args:
            seed: Of every random draw in it.

        Returns:
            The game's arrays, and fresh counters.
        """
        game, learners, players = self.game, self.learners, len(self.learners)
        traits = [
            ["actions" in each.needs, "signal" in each.needs, each.explore, 1 / (each.explore_halves_at or np.inf)]
            for each in learners
        ]
        return loop.Arena(
            shape=np.ascontiguousarray(np.vstack([game.choices, game.shape]), np.int64),
            successors=np.ascontiguousarray(game.successors, np.int64),
            probabilities=np.ascontiguousarray(game.probabilities, float),
            payments=np.ascontiguousarray(game.rewards, float),
            start=np.ascontiguousarray(game.start, float),
            traits=np.array(traits, float),
            order=np.argsort([each.moves_last for each in learners], kind="stable"),
            reveals=any("strategies" in each.needs for each in learners),
            streams=random_streams(seed, players + 2),
            actions=np.zeros(players, np.int64),
            rewards=np.zeros(players),
            strategies=np.zeros((players, max(game.shape))),
            revealed=np.zeros((players, max(game.shape))),
            counts=np.zeros(prod(game.shape), np.int64),
            earned=np.zeros(players),
            unsolved=np.zeros(players, np.int64),
        )


def _require_fit(learner: Learner, game: StochasticGame, observed: Collection[Observable]) -> None:
    if isinstance(learner, CFR):
        raise InputError(
            "it learns a whole tree at once, and plays no sampled rounds. Give cfr or cfr-plus to every player in "
            "`game learn`, or use regret-matching"
        )
    if not isinstance(learner, Learner) or learner.act is Learner.act:
        raise InputError("a learner must be a subclass of tatonne.games.Learner, with its own act")
    if learner.players not in (None, len(game.shape)):
        raise InputError(f"it is for {learner.players} players, and this game has {len(game.shape)}")
    for need in learner.needs:
        if need not in OBSERVABLES:
            raise InputError(f"it needs {need!r}, which is none of {', '.join(OBSERVABLES)}")
        if need not in observed and not (need == "own-payoffs" and "payoffs" in observed):
            raise InputError(
                f"it must observe {OBSERVABLES[need]}. Add {need!r} to observed, or choose another learner"
            )
        if need.endswith("payoffs"):
            game.require_stage()


class Match:
    """One seed of a lineup, in progress.

    Args:
        lineup: The game and its learners.
        seed: Of every random draw in the match.
    """

    def __init__(self, lineup: Lineup, seed: int = 0) -> None:
        self.lineup, self.game, self.arena = lineup, lineup.game, lineup.arena(seed)
        self.steps, self.state = 0, END
        self.seats = tuple(self._seat(player, learner) for player, learner in enumerate(lineup.learners))

    def _seat(self, player: int, learner: Learner) -> Seat:
        game, arena, nothing = self.game, self.arena, np.zeros((0, 0))
        knows_payoffs = any(need.endswith("payoffs") for need in learner.needs)
        strategies = arena.strategies if learner.moves_last else arena.revealed
        return Seat(
            player=player,
            discount=float(game.discount),
            settings=self.lineup.settings[player],
            memory=self.lineup.memories[player].copy(),
            strategy=arena.strategies[player, : game.shape[player]],
            shape=arena.shape,
            payoffs=game.require_stage().facing(player).T.copy() if knows_payoffs else nothing,
            rewards=arena.rewards if "rewards" in learner.needs else nothing.ravel(),
            strategies=strategies if "strategies" in learner.needs else nothing,
        )

    def play(self, steps: int) -> "Match":
        """Play more rounds. How a run is cut into calls changes no draw.

        Args:
            steps: How many.

        Returns:
            The match itself, so that calls can be chained.
        """
        play, _, acts, learns = self.lineup.functions
        self.state = play(self.arena, self.seats, acts, learns, self.state, self.steps, self.steps + steps)
        if self.state < END:
            raise InputError(f"{name_of(type(self.lineup.learners[-2 - self.state]))}: act returned an illegal action")
        self.steps += steps
        return self

    def pausing(
        self, moments: Sequence[int], stop: Event | None = None, advance: Callable[[float], None] = lambda steps: None
    ) -> Iterator[int]:
        """Play up to each of several rounds in turn, in calls short enough for Ctrl-C.

        Args:
            moments: The rounds at which to pause.
            stop: Once it is set, no more is played.
            advance: Hears how many rounds each call played.

        Yields:
            Each moment, when play has reached it.
        """
        for moment in sorted(set(moments)):
            while self.steps < moment and not (stop and stop.is_set()):
                steps = min(moment - self.steps, _STEPS_A_CALL)
                self.play(steps)
                advance(steps)
            yield moment

    @property
    def counts(self) -> np.ndarray:
        """How often each joint action has been played, with an axis for each player."""
        return self.arena.counts.reshape(self.game.shape).copy()

    def policy(self, states: Sequence[int] | None = None) -> np.ndarray:
        """Ask what would be played now, exploration aside.

        Args:
            states: The states to ask about; by default all.

        Returns:
            The probability of each joint action, by [state, a1, ..., an].
        """
        _, tabulate, acts, _ = self.lineup.functions
        learners, players = self.lineup.learners, len(self.seats)
        chosen = np.arange(len(self.game.start)) if states is None else np.array(states, np.int64)
        operands: list[np.ndarray | list[int]] = []
        policies = {}
        for player in self.arena.order:
            count = _SIGNALS if "signal" in learners[player].needs else 1
            policy = policies[player] = np.zeros((count, len(chosen), self.game.shape[player]))
            tabulate(self.seats[player], acts[player], chosen, (np.arange(count) + 0.5) / count, policy)
            if not (abs(policy.sum(axis=-1) - 1).max() < 1e-6 and policy.min() > -1e-9):
                raise InputError(f"{name_of(type(learners[player]))}: its strategy's probabilities do not add up to 1")
            self.seats[player].strategy[:] = policy[:, -1].mean(axis=0)  # for a learner that moves last
            operands += [policy, [players, players + 1, player]]
        joint = np.einsum(*operands, [players + 1, *range(players)])
        return joint / max(map(len, policies.values()))

    def strategies(self) -> list[np.ndarray]:
        """Each player's part of the policy, in the state that play is in."""
        return marginals(self.policy([max(self.state, 0)])[0])

    def estimates(self) -> list[float | None]:
        """What each learner that keeps values thinks an episode is worth."""
        values = (learner.estimate(seat) for learner, seat in zip(self.lineup.learners, self.seats, strict=True))
        return [None if each is None else float(each @ self.game.start) for each in values]
