"""A game written as an ordinary function: `if` is branching, a loop is repetition and a call is composition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tatonne.core.errors import InputError, brief, suggest
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.moments import log_spaced
from tatonne.games.open import backup, checking, parts
from tatonne.games.open.algebra import OpenGame
from tatonne.games.open.arrays import Arrays
from tatonne.games.open.chances import as_chances
from tatonne.games.open.ending import require_an_end
from tatonne.games.open.finite import Staged, as_tree
from tatonne.games.open.opening import as_open
from tatonne.games.open.profiles import as_profile, tabulate
from tatonne.games.open.strategies import Profile
from tatonne.games.open.survey import Survey
from tatonne.games.open.tracing import END, Play, Size, trace
from tatonne.games.stochastic import StochasticGame

if TYPE_CHECKING:
    from tatonne.games.learners.contract import Learner

_MOST_ENTRIES = 50_000_000
_MARKS = 30
"""How often learning stops to measure exploitability."""


class Learnt(NamedTuple):
    profile: dict[str, Any]
    exploitability: dict[int, float]
    """By round, from 0."""


@dataclass(frozen=True, eq=False)
class Game:
    """Made by `@game` or `markov`. It is traced and compiled once, on first use."""

    stage: Callable[[Play, Any], Any]
    start: Any = None
    discount: float = 1.0
    stages: int | None = 1
    players: tuple[str, ...] = ()
    title: str = ""

    def __post_init__(self) -> None:
        if self.stages is not None and not (isinstance(self.stages, int) and self.stages >= 1):
            raise InputError(f"stages = {brief(self.stages)}. Give a whole number from 1, or None for no end.")
        if not 0 <= self.discount <= 1:
            raise InputError(f"discount = {self.discount}. Give a number from 0 to 1.")

    @cached_property
    def arrays(self) -> Arrays:
        start = as_chances(self.start, "start")
        arrays = Arrays(Survey(self.stage, start, self.stages, self.players), start, self.discount, self.stages)
        if arrays.size * (self.stages or 1) > _MOST_ENTRIES:
            raise InputError(
                f"{self.stages:,} stages of {arrays.size:,} moves are over the limit of {_MOST_ENTRIES:,}."
            )
        if self.discount == 1 and self.stages is None:
            require_an_end(arrays.survey)
        return arrays

    def check(self, profile: Profile, epsilon: float = 0.0) -> checking.Report:
        """Judge a profile, letting gains of up to `epsilon` pass."""
        return checking.check(self.arrays, tabulate(self.arrays, profile), epsilon)

    def values(self, profile: Profile) -> dict[Any, dict[str, float]]:
        """Each player's value in each state. With a last stage, it counts from the first that can meet the state."""
        arrays = self.arrays
        backups = backup.evaluate(arrays, tabulate(arrays, profile))
        first_stages = backup.reached(arrays, arrays.uniform()).argmax(axis=0)
        found = {}
        for state, tree in arrays.survey.trees.items():
            piece = arrays.piece_of[tree[0]]
            found[state] = dict(zip(arrays.players, backups[first_stages[piece]].values[piece].tolist(), strict=True))
        return found

    def best_response(self, player: str, others: Profile | None = None) -> dict[str, Any]:
        """The profile, with this player's strategies replaced by the best ones: dynamic programming."""
        arrays, others = self.arrays, others or {}
        if player not in arrays.players:
            raise InputError(f"unknown player {player!r}. {suggest(player, arrays.players)}")
        backups = backup.evaluate(arrays, tabulate(arrays, others, free=player), best=True)
        return {**others, **as_profile(arrays, np.array([each.greedy for each in backups]), only=player)}

    def solve(self) -> dict[str, Any]:
        """One subgame or Markov perfect profile, verified. For one player, the optimum."""
        from tatonne.games.open.solving import solve

        return as_profile(self.arrays, solve(self.arrays))

    def learn(
        self, start: Profile | None = None, rounds: int = 200, learners: Sequence["Learner"] = (), seed: int = 0
    ) -> Learnt:
        """All players learn at once: from exact expected payoffs, by CFR learners, or by tabular learners from play."""
        from tatonne.games.learners.cfr import CFR
        from tatonne.games.open.learning import improve, minimise_regret, sample

        if rounds < 1:
            raise InputError(f"rounds = {rounds}. Give at least 1.")
        arrays, marks = self.arrays, log_spaced(1, rounds, _MARKS)
        policies = arrays.uniform() if start is None else tabulate(arrays, start)
        given = None if start is None else policies
        if any(isinstance(learner, CFR) for learner in learners):
            steps = minimise_regret(arrays, given, marks, learners)
        else:
            steps = sample(arrays, given, marks, learners, seed) if learners else improve(arrays, policies, marks)
        path = {0: backup.exploitability(arrays, policies)}
        for mark, policies in zip(marks, steps, strict=True):
            path[mark] = backup.exploitability(arrays, policies)
        return Learnt(as_profile(arrays, policies), path)

    def finite(self) -> ExtensiveForm | StochasticGame:
        """The model for the solvers and learners of `tatonne.games`: a tree or, if it has stages, a stochastic game."""
        if self.stages == 1 and len(self.arrays.survey.trees) == 1:
            return as_tree(self.arrays, self.arrays.roots[0], self.title)
        return Staged(self.arrays, self.title).game

    def open(self) -> OpenGame:
        """One stage as an open game, from a state to what the function returns, followed by the discount."""
        stage = parts.branch(cache(lambda state: as_open(trace(self.stage, state, self.players, Size())[0])))
        return stage >> parts.discount(self.discount)

    def inside(self, g: Play, given: Any) -> Any:
        """Run as a part of another game, from the state `given` or else its own start."""
        if self.stages != 1:
            raise InputError("a game of several stages cannot be a part. Call its stage function from your own stage.")
        return self.stage(g, self.start if given is None else given)


def as_title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def game(function: Callable[..., Any] | None = None, *, players: Sequence[str] = ()) -> Any:
    """Turn `function(g, ...)` into one that takes the other arguments and gives a `Game`."""
    if function is None:
        return partial(game, players=players)

    @wraps(function)
    def make(*arguments: Any, **settings: Any) -> Game:
        title = as_title(function.__name__)
        return Game(lambda g, _: function(g, *arguments, **settings), players=tuple(players), title=title)

    return make


def markov(
    *parts: Callable[[Play, Any], Any],
    start: Any,
    discount: float = 1.0,
    stages: int | None = None,
    players: Sequence[str] = (),
    title: str = "",
) -> Game:
    """Repeat a stage, for ever or `stages` times. Each part takes `(g, state)` and returns the next state, or `END`.

    Everyone sees the state that a stage begins in. `start` is a state, or a dict of their chances.
    """

    def stage(g: Play, state: Any) -> Any:
        for part in parts:
            state = state if state is END else part(g, state)
        return state

    return Game(stage, start, discount, stages, tuple(players), title)
