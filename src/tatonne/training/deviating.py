"""A world in which one seat can depart from what its agent would do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Key, Outcome, Role
from tatonne.core.types import BoolLike, Tensor, Tree
from tatonne.engine.schedule import restarted
from tatonne.engine.vetting import is_traced
from tatonne.engine.wrapping import Wrapper, static

DEVIANT = "deviant"


def deviant_role(role: Role) -> Role:
    """The extra role, whose one agent plays in place of a seat of this one."""
    return replace(role, name=DEVIANT, count=1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Deviated(Wrapper):
    """Copies of a world with one more role. Its agent sees, acts and earns in place of one seat of `role`.

    That seat's own agent plays on unheeded. So the seat is only a number, and one program serves every seat.
    """

    role: str = static()
    seat: Tensor | int = 0
    """One for all the copies, or one for each."""
    departs: BoolLike = True
    """If False, the seat's own agent is heeded, and the deviant only reports what that earns."""

    def _own(self, rows: Any) -> Tensor:
        rows = jnp.asarray(rows) if is_traced(self.seat) else rows
        seat = self.seat if np.ndim(self.seat) == 0 else (self.seat, np.arange(np.size(self.seat)))
        return rows[seat][None]

    def observe(self, state: Tree) -> Mapping[str, Tree]:
        observations = self.world.observe(state)
        return {**observations, DEVIANT: jax.tree.map(self._own, observations[self.role])}

    def step(self, key: Key, state: Tree, actions: Mapping[str, Array]) -> tuple[Tree, Outcome]:
        xp = jnp if is_traced(key) else np
        given = dict(actions)
        own, usual = xp.asarray(given.pop(DEVIANT)), xp.asarray(given[self.role])
        is_deviant = (np.arange(len(usual))[:, None] == self.seat) & self.departs
        given[self.role] = xp.where(is_deviant.reshape(*is_deviant.shape, *[1] * (usual.ndim - 2)), own, usual)
        state, outcome = self.world.step(key, state, given)
        return state, Outcome({**outcome.rewards, DEVIANT: self._own(outcome.rewards[self.role])})

    def restart_copies(self, key: Key, states: Tree, ended: BoolLike) -> Tree:
        return restarted(self.world, key, states, ended)
