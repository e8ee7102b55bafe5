"""Worlds that are another world with one thing changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tatonne.core.contracts import Key, Outcome
from tatonne.engine.schedule import has_ended
from tatonne.engine.teams import is_compiled, is_double
from tatonne.engine.vetting import copies_of


def static(**options: Any) -> Any:
    """Mark a field of a registered dataclass that decides a shape or a Python branch."""
    return field(metadata={"static": True}, **options)


@dataclass(frozen=True)
class Wrapper:
    """Passes everything on to the world inside. A subclass replaces what it changes."""

    world: Any

    @property
    def original(self) -> Any:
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

    def init(self, key: Key) -> Any:
        return self.world.init(key)

    def observe(self, state: Any) -> Mapping[str, Any]:
        return self.world.observe(state)

    def step(self, key: Key, state: Any, actions: Mapping[str, Any]) -> tuple[Any, Outcome]:
        return self.world.step(key, state, actions)

    def ended(self, state: Any) -> Any:
        return has_ended(self.world, state)

    def describe(self, state: Any) -> Mapping[str, Any]:
        return self.world.describe(state)
