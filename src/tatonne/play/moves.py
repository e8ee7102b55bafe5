"""What a player may send, and which moves are legal."""

from math import prod
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tatonne.core.contracts import Discrete, Role

MOST_ACTION_NUMBERS = 500
MOST_COMMENT_CHARACTERS = 1000
LARGEST = 1e9
"""Where an action has no bound. A world in float32 can still square this, so no one's move spoils another's reward."""

Action = float | list[float]
"""A move: one number, or a flat list of them for a role whose action has a shape."""


class Refused(Exception):
    """A message that changes nothing. Its text goes back to the player."""


class Illegal(Refused):
    """A move that the role may not make, however well it was timed."""


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Join(_Message):
    """A player has read the general instructions, and enters the lobby."""

    type: Literal["join"]


class Ready(_Message):
    """A player has read the instructions for one part of the sitting."""

    type: Literal["ready"]
    part: int


class Move(_Message):
    """A player's action. It names the step that they were looking at, so a late or repeated move is known."""

    type: Literal["move"]
    part: int
    step: int
    action: float | Annotated[list[float], Field(max_length=MOST_ACTION_NUMBERS)]


class Finish(_Message):
    """A player leaves, perhaps with a comment."""

    type: Literal["finish"]
    comment: Annotated[str, Field(max_length=MOST_COMMENT_CHARACTERS)] = ""


Message = Join | Ready | Move | Finish
MESSAGES: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def bounds_of(role: Role) -> tuple[float, float]:
    """The lowest and highest number that a move may hold."""
    if isinstance(role.actions, Discrete):
        return 0, role.actions.choices - 1
    low, high = float(role.actions.low), float(role.actions.high)
    return (low if np.isfinite(low) else min(high, 0) - LARGEST), (high if np.isfinite(high) else max(low, 0) + LARGEST)


def filled(role: Role, number: float) -> list[float]:
    """The move in which every number is this one."""
    return [number] * prod(role.actions.shape)


def legal_action(role: Role, action: Action, mask: np.ndarray | None) -> Action:
    """A move as it is stored: one number, or a flat list for a role whose action has a shape.

    Raises:
        Illegal: If it is outside the role's actions, or this seat's `mask` rules it out.
    """
    numbers: list[float] = action if isinstance(action, list) else [action]
    if len(numbers) != prod(role.actions.shape):
        raise Illegal(f"A move here is {prod(role.actions.shape)} number(s), not {len(numbers)}.")
    low, high = bounds_of(role)
    if not all(low <= number <= high for number in numbers):
        raise Illegal("That move is out of range.")
    if isinstance(role.actions, Discrete):
        if any(number % 1 for number in numbers):
            raise Illegal("That move is not one of the choices.")
        numbers = list(map(int, numbers))
        if mask is not None:
            rows = np.broadcast_to(mask, (*role.actions.shape, role.actions.choices)).reshape(len(numbers), -1)
            if not all(row[int(number)] for row, number in zip(rows, numbers, strict=True)):
                raise Illegal("That move is not allowed now.")
    return numbers if role.actions.shape else numbers[0]
