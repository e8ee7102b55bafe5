"""A stochastic game as a world, for agents that are not tabular learners."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tatonne.core.contracts import Discrete, Outcome, Role
from tatonne.games.stochastic import END, StochasticGame


class Position(NamedTuple):
    """What a player sees of a stochastic game."""

    state: np.ndarray
    """One-hot."""
    mask: np.ndarray
    """Which actions are legal."""


@dataclass(frozen=True)
class GameWorld:
    """Each player is a role. When an episode ends, the next begins."""

    game: StochasticGame

    def roles(self) -> list[Role]:
        return [Role(f"player{i + 1}", 1, Discrete(actions)) for i, actions in enumerate(self.game.shape)]

    def init(self, key: np.ndarray | np.random.Generator) -> int:
        return int(np.random.default_rng(key).choice(len(self.game.start), p=self.game.start))

    def observe(self, state: int) -> dict[str, Position]:
        here = np.arange(len(self.game.start))[None] == state
        legal = zip(self.roles(), self.game.shape, self.game.choices[state], strict=True)
        return {role.name: Position(here, np.arange(actions)[None] < choices) for role, actions, choices in legal}

    def step(
        self, key: np.ndarray | np.random.Generator, state: int, actions: Mapping[str, np.ndarray]
    ) -> tuple[int, Outcome]:
        """An illegal action counts as the last legal one."""
        game, draw = self.game, np.random.default_rng(key)
        moves = np.minimum([actions[role.name][0] for role in self.roles()], game.choices[state] - 1)
        place = state, np.ravel_multi_index(tuple(moves), game.shape)
        branch = draw.choice(game.probabilities.shape[-1], p=game.probabilities[place])
        rewards = {role.name: [paid] for role, paid in zip(self.roles(), game.rewards[place][branch], strict=True)}
        successor = int(game.successors[place][branch])
        return self.init(draw) if successor == END else successor, Outcome(rewards, {"ended": float(successor == END)})
