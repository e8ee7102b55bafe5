"""The two agents that need no training and fit any world."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from tatonne.core.contracts import Agent, Discrete, Key, Role, field_of
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers


def usual_range(world: Any, role: Role) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest actions worth trying in a continuous role: the world's advice, or else the bounds."""
    assert not isinstance(role.actions, Discrete)
    advised = world.usual_actions(role) if hasattr(world, "usual_actions") else None
    low, high = advised or (role.actions.low, role.actions.high)
    shape = role.actions.shape
    return np.full(shape, np.maximum(low, role.actions.low), float), np.full(shape, np.minimum(high, role.actions.high))


def finite_range(world: Any, role: Role) -> tuple[np.ndarray, np.ndarray]:
    """The same, with an infinite end brought to within 1 or 2 of the other, or of 0."""
    low, high = usual_range(world, role)
    low = np.where(np.isfinite(low), low, np.minimum(high, 1.0) - 2)
    return low, np.where(np.isfinite(high), high, np.maximum(low, 0.0) + 1)


def legal_moves(actions: Discrete, observation: Any) -> Any:
    """Which choices the observation allows, along the last axis."""
    mask = field_of(observation, "mask")
    return jnp.ones((*actions.shape, actions.choices), bool) if mask is None else jnp.asarray(mask, bool)


class RandomAgent(Agent):
    """Draws any legal action, each as likely as the next."""

    role: Role | None = Field(default=None, exclude=True, repr=False)
    ends: Numbers | None = Field(default=None, exclude=True, repr=False)

    def seated(self, world: Any, role: Role) -> "RandomAgent":
        is_discrete = isinstance(role.actions, Discrete)
        return self.replace(role=role, ends=None if is_discrete else finite_range(world, role))

    def act(self, key: Key, state: Any, observation: Any) -> tuple[Any, Any]:
        assert self.role is not None
        actions = self.role.actions
        if isinstance(actions, Discrete):
            return jax.random.categorical(key, jnp.where(legal_moves(actions, observation), 0.0, -jnp.inf)), ()
        assert self.ends is not None
        return jax.random.uniform(key, actions.shape, minval=self.ends[0], maxval=self.ends[1]), ()


class FixedAgent(Agent):
    """Takes the same action every time."""

    action: Numbers | None = None
    """By default, the middle of a continuous range, or the first legal choice."""
    choices: Discrete | None = Field(default=None, exclude=True, repr=False)

    def seated(self, world: Any, role: Role) -> "FixedAgent":
        actions, action = role.actions, self.action
        if action is None:
            is_discrete = isinstance(actions, Discrete)
            return (
                self.replace(choices=actions)
                if is_discrete
                else self.replace(action=sum(finite_range(world, role)) / 2)
            )
        if action.shape not in ((), actions.shape):
            raise InputError(f"action has shape {action.shape}, and the role {role.name!r} takes {actions.shape}.")
        if isinstance(actions, Discrete):
            is_legal = np.isin(action, np.arange(actions.choices))
        else:
            is_legal = (actions.low <= action) & (action <= actions.high)
        if not is_legal.all():
            raise InputError(f"action = {action.tolist()} is outside {actions}. Give one that the role allows.")
        choices = actions if isinstance(actions, Discrete) else None
        return self.replace(action=np.broadcast_to(action, actions.shape), choices=choices)

    def act(self, key: Key, state: Any, observation: Any) -> tuple[Any, Any]:
        if self.choices is None:
            return jnp.asarray(self.action), ()
        if self.action is None:
            return legal_moves(self.choices, observation).argmax(axis=-1), ()
        return jnp.asarray(self.action).astype(int), ()
