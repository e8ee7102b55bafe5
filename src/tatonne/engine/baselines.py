"""The two agents that need no training and fit any world."""

from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Agent, Continuous, Discrete, Key, Role, World, field_of
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers
from tatonne.core.spec import internal
from tatonne.core.types import Tensor, Tree


def usual_range(world: World, role: Role) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest actions worth trying in a continuous role: the world's advice, or else the bounds."""
    assert not isinstance(role.actions, Discrete)
    advised = world.usual_actions(role) if hasattr(world, "usual_actions") else None
    low, high = advised or (role.actions.low, role.actions.high)
    shape = role.actions.shape
    return np.full(shape, np.maximum(low, role.actions.low), float), np.full(shape, np.minimum(high, role.actions.high))


def _finite(ends: Tensor | tuple[Tensor, Tensor], xp: ModuleType = jnp) -> tuple[Tensor, Tensor]:
    """The ends of a range, with an infinite one brought to within 1 or 2 of the other, or of 0."""
    low, high = ends
    low = xp.where(xp.isfinite(low), low, xp.minimum(high, 1.0) - 2)
    return low, xp.where(xp.isfinite(high), high, xp.maximum(low, 0.0) + 1)


def legal_moves(actions: Discrete, observation: Tree) -> Array:
    """Which choices the observation allows, along the last axis."""
    mask = field_of(observation, "mask")
    return jnp.ones((*actions.shape, actions.choices), bool) if mask is None else jnp.asarray(mask, bool)


def random_action(key: Key, actions: Continuous | Discrete, ends: np.ndarray | None, observation: Tree) -> Array:
    """Any legal action, each as likely as the next. A continuous one lies between the two `ends`."""
    if isinstance(actions, Discrete):
        legal = jnp.broadcast_to(legal_moves(actions, observation), (*actions.shape, actions.choices))
        return jax.random.categorical(key, jnp.where(legal, 0.0, -jnp.inf))
    assert ends is not None
    low, high = _finite(ends)
    return jax.random.uniform(key, actions.shape, minval=low, maxval=high)


class RandomAgent(Agent):
    """Draws any legal action, each as likely as the next."""

    role: Role | None = internal()
    ends: np.ndarray | None = internal()

    def seated(self, world: World, role: Role) -> "RandomAgent":
        is_discrete = isinstance(role.actions, Discrete)
        return self.replace(role=role, ends=None if is_discrete else np.array(usual_range(world, role)))

    def act(self, key: Key, state: Tree, observation: Tree) -> tuple[Array, Tree]:
        assert self.role is not None
        return random_action(key, self.role.actions, self.ends, observation), ()


class FixedAgent(Agent):
    """Takes the same action every time."""

    action: Numbers | None = None
    """By default, the middle of a continuous range, or the first legal choice."""
    choices: Discrete | None = internal()

    def seated(self, world: World, role: Role) -> "FixedAgent":
        actions, action = role.actions, self.action
        if action is None:
            is_discrete = isinstance(actions, Discrete)
            return (
                self.replace(choices=actions)
                if is_discrete
                else self.replace(action=sum(_finite(usual_range(world, role), np)) / 2)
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

    def act(self, key: Key, state: Tree, observation: Tree) -> tuple[Array, Tree]:
        if self.choices is None:
            return jnp.asarray(self.action), ()
        if self.action is None:
            return legal_moves(self.choices, observation).argmax(axis=-1), ()
        return jnp.asarray(self.action).astype(int), ()
