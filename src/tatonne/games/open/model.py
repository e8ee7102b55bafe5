"""A game written as an ordinary function: `if` is branching, a loop is repetition and a call is composition."""

from collections.abc import Callable, Hashable, Sequence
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
from tatonne.games.open.tracing import END, Play, Size, Stage, trace
from tatonne.games.stochastic import StochasticGame

if TYPE_CHECKING:
    from tatonne.games.learners.contract import Learner

_MOST_ENTRIES = 50_000_000
_MARKS = 30
"""How often learning stops to measure exploitability."""


class Learnt(NamedTuple):
    """Where learning ended, and how exploitable play was on the way."""

    profile: dict[str, object]
    exploitability: dict[int, float]
    """By round, from 0."""


@dataclass(frozen=True, eq=False)
class Game:
    """A model to check, solve or learn in. Make one with `@game` or `markov`. It is traced once, on first use."""

    stage: Stage
    start: object = None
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
        """The model, traced and compiled to flat arrays."""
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
        """Judge whether a profile is an equilibrium, and if not, who gains by doing what.

        Args:
            profile: A strategy for each decision, by name: a move, a dict of chances, or a function of what is seen.
            epsilon: Gains up to this pass.

        Returns:
            The verdicts `one_step`, `nash` and `perfect`, with a diagnostic for each decision.
        """
        return checking.check(self.arrays, tabulate(self.arrays, profile), epsilon)

    def values(self, profile: Profile) -> dict[Hashable, dict[str, float]]:
        """Value each state under a profile.

        Args:
            profile: A strategy for each decision.

        Returns:
            By state, each player's value. With a last stage, it counts from the first that can meet the state.
        """
        arrays = self.arrays
        backups = backup.evaluate(arrays, tabulate(arrays, profile))
        first_stages = backup.reached(arrays, arrays.uniform()).argmax(axis=0)
        found = {}
        for state, tree in arrays.survey.trees.items():
            piece = arrays.piece_of[tree[0]]
            found[state] = dict(zip(arrays.players, backups[first_stages[piece]].values[piece].tolist(), strict=True))
        return found

    def best_response(self, player: str, others: Profile | None = None) -> dict[str, object]:
        """Find one player's optimum, by dynamic programming.

        Args:
            player: The player's name.
            others: A strategy for each of the other players' decisions.

        Returns:
            That profile, with the player's best strategies in it.
        """
        arrays, others = self.arrays, others or {}
        if player not in arrays.players:
            raise InputError(f"unknown player {player!r}. {suggest(player, arrays.players)}")
        backups = backup.evaluate(arrays, tabulate(arrays, others, free=player), best=True)
        return {**others, **as_profile(arrays, np.array([each.greedy for each in backups]), only=player)}

    def solve(self) -> dict[str, object]:
        """Find one subgame or Markov perfect profile, verified. For one player it is the optimum."""
        from tatonne.games.open.solving import solve

        return as_profile(self.arrays, solve(self.arrays))

    def learn(
        self, start: Profile | None = None, rounds: int = 200, learners: Sequence["Learner"] = (), seed: int = 0
    ) -> Learnt:
        """Let all players learn at once. It need not converge.

        Args:
            start: The profile to begin from; by default every action is equally likely.
            rounds: How long to learn.
            learners: One for each player, from `tatonne.games`. Without them, each decision moves towards its best move
                by exact expected payoffs.
            seed: Of the play that tabular learners sample.

        Returns:
            The last `profile`, and the `exploitability` by round.
        """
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

    def inside(self, g: Play, given: Hashable) -> Hashable:
        """Run as a part of another game. `Play.play` calls this.

        Args:
            g: The other game's `g`.
            given: The state to begin in, or None for this game's own start.

        Returns:
            What the game's function returns.
        """
        if self.stages != 1:
            raise InputError("a game of several stages cannot be a part. Call its stage function from your own stage.")
        return self.stage(g, self.start if given is None else given)


def as_title(name: str) -> str:
    """A function's or a file's name as a title."""
    return name.replace("_", " ").capitalize()


def game(function: Callable[..., Hashable] | None = None, *, players: Sequence[str] = ()) -> Any:
    """Write a game as an ordinary function. It is run again for each path, so it must be pure.

    Args:
        function: It takes a `Play`, by custom named `g`, and then any arguments of your own.
        players: Their names. They are needed only if some are paid but never decide, or the reverse.

    Returns:
        A function that takes your own arguments and gives a `Game`.

    Example:
        >>> from tatonne.games.open import game
        >>> @game
        ... def gamble(g, prize):
        ...     bets = g.decide("bet", player="you", actions=[True, False])
        ...     g.pay("you", bets * (prize * g.chance("coin", {1: 0.5, 0: 0.5}) - 1))
        >>> gamble(prize=3).check({"bet": False}).exploitability
        0.5
    """
    if function is None:
        return partial(game, players=players)

    @wraps(function)
    def make(*arguments: object, **settings: object) -> Game:
        title = as_title(function.__name__)
        return Game(lambda g, _: function(g, *arguments, **settings), players=tuple(players), title=title)

    return make


def markov(
    *parts: Stage,
    start: object,
    discount: float = 1.0,
    stages: int | None = None,
    players: Sequence[str] = (),
    title: str = "",
) -> Game:
    """Make a game that repeats a stage. Everyone sees the state that a stage begins in, and equal states merge.

    Args:
        *parts: Played in turn in each stage. Each takes `(g, state)` and returns the next state, or `END`.
        start: The first state, or a dict of the chances of several.
        discount: On each later stage.
        stages: How many times to play the stage; by default for ever.
        players: Their names, if some are paid but never decide.
        title: For reports.

    Returns:
        The model.
    """

    def stage(g: Play, state: Hashable) -> Hashable:
        for part in parts:
            state = state if state is END else part(g, state)
        return state

    return Game(stage, start, discount, stages, tuple(players), title)
