"""What the schedule needs of a world. A `World` has it, and so does a plain class or a wrapper around either."""

from collections.abc import Mapping
from typing import Protocol

from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Key, Outcome, State
from tatonne.core.types import Tree


class Playable(Protocol[State]):
    """The methods that every step calls. The engine passes the state back to them, and never looks into it."""

    def init(self, key: Key, /) -> State: ...

    def observe(self, state: State, /) -> Mapping[str, Tree]: ...

    def step(self, key: Key, state: State, actions: Mapping[str, Array], /) -> tuple[State, Outcome]: ...

    def describe(self, state: State, /) -> Mapping[str, ArrayLike]: ...
