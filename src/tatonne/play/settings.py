"""A scenario's `[play]` table: who plays, for how long, for what pay, and in which words."""

from typing import Annotated

from pydantic import Field, field_validator

from tatonne.core.spec import Fraction, Spec

Label = Annotated[str, Field(max_length=200)]
Prose = Annotated[str, Field(max_length=20_000)]
Money = Annotated[float, Field(ge=0, le=1e12)]
Wait = Annotated[float, Field(ge=0, le=86_400)]

BY_TREATMENT = ("steps", "head_start", "real_time", "step_seconds", "pay_rate", "roles")
"""The settings that a compared case may change. The others hold for the whole sitting."""


class Wording(Spec):
    """How one role is put to a person. What is left out comes from the world."""

    title: Label = ""
    """What the role is called."""
    instructions: Prose = ""
    """Plain text. An empty line starts a new paragraph."""
    action: Label = ""
    """What a move is called."""
    choices: tuple[Label, ...] = ()
    """A name for each discrete action."""
    parts: tuple[Label, ...] = ()
    """A name for each number of an action that has several."""
    reward: Label = ""
    """What a reward is called."""
    observations: dict[str, Label] = Field(default_factory=dict)
    """A label for each field that the role observes. An empty one hides the field."""
    idle: float | None = None
    """In real time, the action of someone who does nothing. By default their last move holds."""

    def over(self, other: "Wording") -> "Wording":
        """`other`, with whatever was given here in its place."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return other.model_copy(update=given | {"observations": other.observations | self.observations})


class Settings(Spec):
    """The defaults let one person play at once, unpaid."""

    people: tuple[str, ...] = ()
    """Seats, roles, the names of `[[agents]]` blocks, or "all". By default, the first seat."""
    groups: Annotated[int, Field(ge=1, le=500)] = 1
    """How many play at once."""
    treatments: Annotated[tuple[str, ...], Field(min_length=1)] = ("*",)
    """The compared cases that every group plays; `*` is a wildcard."""
    steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """In one game. By default the scenario's, but at most 20 in a game of turns."""
    head_start: Annotated[int, Field(ge=0, le=10**7)] | None = None
    """Steps that the agents play among themselves before people take their seats."""
    real_time: bool | None = None
    """Whether steps keep a fixed pace. Otherwise a step ends when everyone has moved."""
    step_seconds: Annotated[float, Field(ge=0.05, le=86_400)] | None = None
    """The time for a turn, or the length of a step in real time."""
    lobby_seconds: Wait = 180.0
    """How long someone who is ready waits for the others, before stand-ins take their places."""
    grace_seconds: Wait = 10.0
    """How long a lost connection is waited for."""
    least_own_moves: Fraction = 0.5
    """A group counts towards the verdicts if its people made this share of their moves in every game."""
    base_pay: Money = 0.0
    """For joining."""
    pay_rate: Money = 0.0
    """For each unit of reward."""
    currency: Annotated[str, Field(max_length=10)] = "$"
    """What is written before an amount of pay."""
    instructions: Prose = ""
    """What everyone reads before joining."""
    roles: dict[str, Wording] = Field(default_factory=dict)
    """Instructions and labels, by role."""

    @field_validator("people", "treatments", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names
