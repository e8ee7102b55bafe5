"""Stochastic games. One player makes an MDP, and one stage played for ever makes a repeated game."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, TypeVar

import numpy as np

from tatonne.core.errors import InputError, brief
from tatonne.games.normal_form import GivenNumbers, NormalForm, mixture

_State = TypeVar("_State", bound=Hashable)
END = -1
"""The successor that ends an episode. An array of values with a last entry of 0 can be indexed by it."""
_MOST_CELLS = 5_000_000
Branch = tuple[float, Any, Sequence[float]]
"""A probability, the next state (None ends the episode) and each player's reward."""


@dataclass(frozen=True, eq=False, repr=False)
class StochasticGame:
    """A game that moves between states. Make one with `from_arrays`, `from_rules`, `mdp` or `repeated`.

    Its arrays are by state, joint action (the last player's varies fastest) and chance's branch.
    """

    shape: tuple[int, ...]
    """The most actions that each player has in any state."""
    choices: np.ndarray
    """[state, player]: how many actions are legal. They are the first ones."""
    successors: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray
    """With a last axis for the player."""
    start: np.ndarray
    discount: float
    title: str = ""
    states: Sequence[Hashable] = ()
    """Labels, if the game was built from rules."""
    moves: Sequence[Sequence[Sequence[str]]] = ()
    """The names of the legal actions by state and player, if the game was built from rules."""
    stage: NormalForm | None = None
    """The game that is played every round, if this is a repeated game."""

    def __post_init__(self) -> None:
        if not (isinstance(self.discount, int | float) and 0 <= self.discount <= 1):
            raise InputError(f"discount = {brief(self.discount)}: it should be from 0 to 1")
        if self.discount == 1 and (len(self.shape) > 1 or self.stage):
            raise InputError("discount = 1 is only for an MDP that ends. For this game it should be below 1")
        if not np.isfinite(self.rewards).all():
            raise InputError("rewards must be finite")
        totals = self.probabilities.sum(axis=-1)
        wrong = ~(abs(totals - 1) <= 1e-8) | (self.probabilities < 0).any(axis=-1)
        if wrong.any():
            state, joint = np.argwhere(wrong)[0]
            actions = tuple(map(int, np.unravel_index(joint, self.shape)))
            raise InputError(
                f"in state {self.name_of(state)}, the probabilities after "
                f"actions {actions} add up to {totals[state, joint]:g}. They should add up to 1, with none negative"
            )

    @classmethod
    def from_arrays(
        cls,
        rewards: GivenNumbers,
        transitions: GivenNumbers,
        discount: float,
        start: GivenNumbers | None = None,
        title: str = "",
    ) -> "StochasticGame":
        """Make a game from full tables.

        Args:
            rewards: `rewards[state][player][a1]...[an]`.
            transitions: `transitions[state][a1]...[an][next state]`, as probabilities.
            discount: On the next step's reward.
            start: The probability of each first state; by default play starts in state 0.
            title: For reports.

        Returns:
            The game.
        """
        try:
            rewards, transitions = np.asarray(rewards, float), np.asarray(transitions, float)
            (count, players, *shape) = rewards.shape
        except (ValueError, TypeError) as error:
            raise InputError(f"rewards and transitions must be full tables of numbers: {error}") from error
        if players != len(shape) or transitions.shape != (count, *shape, count):
            raise InputError(
                f"rewards have shape {rewards.shape} and transitions {transitions.shape}. Give "
                "rewards[state][player][a1]...[an] and transitions[state][a1]...[an][next state]"
            )
        dense = transitions.reshape(count, -1, count)
        successors = np.argsort(dense == 0, kind="stable")[..., : max(np.count_nonzero(dense, axis=-1).max(), 1)].copy()
        paid = rewards.reshape(count, players, -1).transpose(0, 2, 1)[:, :, None].repeat(successors.shape[-1], axis=2)
        first = np.eye(1, count)[0] if start is None else mixture(start, count).astype(float)
        chances = np.take_along_axis(dense, successors, -1)
        return cls(tuple(shape), np.tile(shape, (count, 1)), successors, chances, paid, first, discount, title)

    @classmethod
    def from_rules(
        cls,
        start: Mapping[_State, float],
        moves: Callable[[_State], Sequence[Sequence[str]]],
        outcomes: Callable[[_State, tuple[str, ...]], Iterable[Branch]],
        discount: float,
        title: str = "",
    ) -> "StochasticGame":
        """Make a game by visiting every state that play can reach.

        Args:
            start: The probability of each first state. A state is any hashable value.
            moves: From a state to the names of each player's legal actions.
            outcomes: From a state and everyone's action to chance's branches. Each is a probability, the next state or
                None to end the episode, and each player's reward.
            discount: On the next step's reward.
            title: For reports.

        Returns:
            The game.
        """
        states, legal = list(start), []
        index = {state: number for number, state in enumerate(states)}
        rows: list[tuple[object, ...]] = []
        for number, state in enumerate(states):
            legal.append(tuple(map(tuple, moves(state))))
            if not (legal[-1] and all(legal[-1]) and len(legal[-1]) == len(legal[0])):
                raise InputError(f"in state {brief(state)}, every player needs at least one move")
            for joint in product(*(enumerate(names) for names in legal[-1])):
                actions, names = zip(*joint, strict=True)
                for branch, (chance, following, paid) in enumerate(outcomes(state, names)):
                    if following is not None and following not in index:
                        index[following] = len(states)
                        states.append(following)
                    if len(paid) != len(names):
                        raise InputError(f"in state {brief(state)}, give one reward to each of {len(names)} players")
                    rows.append((number, actions, branch, chance, index.get(following, END), paid))
            _require_room(len(rows))
        choices = np.array([list(map(len, names)) for names in legal])
        shape = tuple(map(int, choices.max(axis=0)))
        at, played, branches, chances, nexts, payments = map(np.array, zip(*rows, strict=True))
        size = (len(states), prod(shape), branches.max() + 1)
        _require_room(prod(size))
        successors, probabilities, rewards = np.full(size, END), np.zeros(size), np.zeros((*size, len(shape)))
        is_illegal = (np.indices(shape).reshape(len(shape), -1) >= choices[:, :, None]).any(axis=1)
        probabilities[..., 0] = is_illegal  # so that every row adds up to 1
        cells = (at, np.ravel_multi_index(tuple(played.T), shape), branches)
        successors[cells], probabilities[cells], rewards[cells] = nexts, chances, payments
        first = np.pad(mixture(list(start.values()), len(start)).astype(float), (0, len(states) - len(start)))
        return cls(shape, choices, successors, probabilities, rewards, first, discount, title, states, legal)

    @cached_property
    def expected_rewards(self) -> np.ndarray:
        """The mean reward by [player, state, joint action]."""
        return np.einsum("sjb,sjbp->psj", self.probabilities, self.rewards, order="C")

    @cached_property
    def reward_range(self) -> float:
        """The largest reward less the smallest, or 1 if all are equal."""
        return float(np.ptp(self.rewards)) or 1.0

    @cached_property
    def is_zero_sum(self) -> bool:
        """Whether it has two players whose expected rewards always add up to 0."""
        return len(self.shape) == 2 and abs(self.expected_rewards.sum(axis=0)).max() <= 1e-12 * self.reward_range

    @cached_property
    def goes_on(self) -> np.ndarray:
        """[state, joint action, branch]: whether the episode continues.

        With a discount of 1 it also ends in a state that every action stays in, with no reward.
        """
        continues = self.successors != END
        if self.discount < 1:
            return continues
        stays = (self.successors == np.arange(len(self.start))[:, None, None]) & ~self.rewards.any(axis=-1)
        is_final = (stays | (self.probabilities == 0) | ~self.legal(0)[..., None]).all(axis=(1, 2))
        return continues & ~is_final[:, None, None]

    def name_of(self, state: int) -> str:
        """Name a state for a message.

        Args:
            state: Its number.

        Returns:
            Its label, if it has one, or else its number.
        """
        return brief(self.states[state] if self.states else int(state))

    def require_stage(self) -> NormalForm:
        """The table that a repeated game plays every round. Any other game is refused."""
        if self.stage is None:
            raise InputError("it needs one payoff table, and this is a stochastic game. Choose one of the Q-learners")
        return self.stage

    def legal(self, player: int) -> np.ndarray:
        """Say which actions a player may take.

        Args:
            player: Counted from 0.

        Returns:
            A mask by state and action.
        """
        return np.arange(self.shape[player]) < self.choices[:, player, None]

    def uniform(self, player: int) -> np.ndarray:
        """Give the policy that picks any legal action.

        Args:
            player: Counted from 0.

        Returns:
            Probabilities by state and action.
        """
        return self.legal(player) / self.choices[:, player, None]

    def q_values(self, values: np.ndarray) -> np.ndarray:
        """Look one step ahead.

        Args:
            values: By player and state.

        Returns:
            The reward plus the discounted value that follows, by [player, state, joint action].
        """
        following = np.pad(values, ((0, 0), (0, 1)))[:, self.successors]
        return self.expected_rewards + self.discount * np.einsum("psjb,sjb->psj", following, self.probabilities)

    def stage_game(self, state: int, values: np.ndarray) -> NormalForm:
        """Give the one-shot game that is played in a state.

        Args:
            state: Its number.
            values: What later play is worth, by player and state.

        Returns:
            The table of the legal actions' Q values.
        """
        table = self.q_values(values)[:, state].reshape(-1, *self.shape)
        legal = table[:, *map(slice, self.choices[state])]
        return NormalForm(legal, actions=self.moves[state] if self.moves else ())

    def __repr__(self) -> str:
        return f"StochasticGame({self.title!r}, {len(self.start)} states)"


def _require_room(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise InputError(f"the game has more than {_MOST_CELLS:,} combinations of state, actions and chance")


def mdp(
    rewards: GivenNumbers, transitions: GivenNumbers, discount: float, start: GivenNumbers | None = None
) -> StochasticGame:
    """Make a Markov decision process, which is a stochastic game of one player.

    Args:
        rewards: `rewards[state][action]`.
        transitions: `transitions[state][action][next state]`, as probabilities.
        discount: From 0 to 1. A discount of 1 needs an end: a state that every action stays in, with no reward.
        start: The probability of each first state; by default play starts in state 0.

    Returns:
        The game.

    Example:
        >>> from tatonne import games
        >>> games.policy_iteration(games.mdp([[1, 2]], [[[1], [1]]], discount=0.5)).values.tolist()
        [4.0]
    """
    return StochasticGame.from_arrays([[row] for row in rewards], transitions, discount, start)


def repeated(stage: NormalForm, discount: float = 0.9, memory: int = 0) -> StochasticGame:
    """Make the game in which one table is played for ever.

    Args:
        stage: The table.
        discount: On the next round's payoff.
        memory: How many past joint actions make up the state. State 0 is the first round.

    Returns:
        The game.
    """
    joints = prod(stage.shape)
    # Histories are numbered as the nodes of a tree. A full one drops its oldest round.
    short, full = sum(joints**length for length in range(memory)), joints**memory
    _require_room((short + full) * joints)
    longer = np.arange(short + full)[:, None] * joints + np.arange(joints) + 1
    successors = np.where(longer < short + full, longer, short + (longer - short - full) % full)[..., None]
    rewards = np.tile(stage.payoffs.reshape(-1, joints).T[:, None], (short + full, 1, 1, 1))
    choices, start = np.tile(stage.shape, (short + full, 1)), np.eye(1, short + full)[0]
    chances = np.ones(successors.shape)
    rewards = np.ascontiguousarray(rewards)
    return StochasticGame(stage.shape, choices, successors, chances, rewards, start, discount, stage.title, stage=stage)
