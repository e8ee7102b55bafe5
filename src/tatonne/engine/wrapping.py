"""Worlds that are another world with one thing changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Key, Outcome, State
from tatonne.core.types import BoolLike, Tree
from tatonne.engine.groups import is_compiled, is_double
from tatonne.engine.playable import Playable
from tatonne.engine.schedule import has_ended
from tatonne.engine.vetting import copies_of


def static(**options: Any) -> Any:
    """Mark a field of a registered dataclass that decides a shape or a Python branch."""
    return field(metadata={"static": True}, **options)


@dataclass(frozen=True)
class Wrapper(Generic[State]):
    """Passes everything on to the world inside. A subclass replaces what it changes."""

    world: Playable

    @property
    def original(self) -> object:
        """The world to name in a message."""
        return getattr(self.world, "original", self.world)

    @property
    def compiled(self) -> bool:
        return is_compiled(self.world)

    @property
    def double(self) -> bool:
        return is_double(self.world)

    @property
    def takes_any_action(self) -> bool:
        return bool(getattr(self.world, "takes_any_action", False))

    @property
    def copies(self) -> tuple[int, ...]:
        """The axes that follow the seats' in each observation, action and reward."""
        return copies_of(self.world)

    def init(self, key: Key) -> State:
        return self.world.init(key)

    def observe(self, state: State) -> Mapping[str, Tree]:
        return self.world.observe(state)

    def step(self, key: Key, state: State, actions: Mapping[str, Array]) -> tuple[State, Outcome]:
        return self.world.step(key, state, actions)

    def ended(self, state: State) -> BoolLike | None:
        return has_ended(self.world, state)

    def describe(self, state: State) -> Mapping[str, ArrayLike]:
        return self.world.describe(state)
