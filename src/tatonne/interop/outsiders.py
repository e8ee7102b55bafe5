"""Seating a policy that another library trained."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from tatonne.core.contracts import Key, Role
from tatonne.interop import spaces


class OutsideAgent:
    """An agent whose actions come from a function of the observations that `GymEnv` and `ParallelEnv` give.

    Args:
        predict: From one observation to one action, in the environment's own units.

    Example:
        >>> agent = OutsideAgent(lambda observation: model.predict(observation, deterministic=True)[0])
        >>> result = tatonne.run("fixed-rivals", set={"agents.learner": tatonne.Group(agent, name="learner")})
    """

    def __init__(self, predict: Callable[[Any], Any]) -> None:
        self._predict = predict

    def init(self, key: Key, role: Role) -> Role:
        return role

    def act(self, key: Key, role: Role, observation: Any) -> tuple[np.ndarray, None]:
        seen = spaces.observation_of(jax.tree.map(lambda leaf: np.asarray(leaf)[None], observation), 0)
        return np.reshape(self._predict(seen), role.actions.shape), None
