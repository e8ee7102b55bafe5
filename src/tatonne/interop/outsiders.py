"""Seating a policy that another library trained."""

from collections.abc import Callable

import jax
import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.contracts import Key, Role
from tatonne.core.types import Tree
from tatonne.interop import spaces


class OutsideAgent:
    """An agent whose actions come from a function of the observations that `GymEnv` and `ParallelEnv` give.

    Args:
        predict: From one observation to one action, in the environment's own units. For a Stable-Baselines3 model,
            this is `lambda observation: model.predict(observation, deterministic=True)[0]`.

    Example:
        >>> import tatonne
        >>> from tatonne.interop import OutsideAgent
        >>> bidders = tatonne.Group(OutsideAgent(lambda observation: 0.25), count=2)
        >>> auction = {"world": {"kind": "auction", "bidders": 2, "rule": "first-price"}}
        >>> tatonne.run(auction, [bidders], steps=2, seeds=1).quote("revenue")
        '0.25'
    """

    def __init__(self, predict: Callable[[spaces.Observation], ArrayLike]) -> None:
        self._predict = predict

    def init(self, key: Key, role: Role) -> Role:
        """Start a run.

        Args:
            key: Unused, since nothing is drawn here.
            role: The role that it plays.

        Returns:
            The role, which is all the state that it needs.
        """
        return role

    def act(self, key: Key, role: Role, observation: Tree) -> tuple[np.ndarray, None]:
        """Ask the policy what to do.

        Args:
            key: Unused, since nothing is drawn here.
            role: Its state, from `init`.
            observation: What the world shows this seat. The policy gets it as a flat vector.

        Returns:
            The action in the role's shape, and no memo.
        """
        seen = spaces.observation_of(jax.tree.map(lambda leaf: np.asarray(leaf)[None], observation), 0)
        return np.asarray(self._predict(seen)).reshape(role.actions.shape), None
