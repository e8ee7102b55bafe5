"""How a level moves over time. Both the budget and the traffic follow one of these."""

from abc import abstractmethod
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from pydantic import Field, model_validator

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF, Params
from tatonne.core.spec import Fraction
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.trade import Amount

Step = Annotated[int, Field(ge=0, le=10**9)]
Period = Annotated[int, Field(ge=1, le=10**9)]
Span = tuple[Scalar | float, Scalar | float]
"""The lowest and the highest level."""


class Schedule(Params):
    """How the budget or the traffic moves from step to step. In a scenario, a bare number stands for a constant.

    Example:
        >>> from tatonne.pricing import Stepped
        >>> Stepped(levels=(2e-6, 1e-6), starts=(0, 500)).span()
        (1e-06, 2e-06)
    """

    family: ClassVar[str] = "schedule"

    @classmethod
    def shorthand(cls, value: object) -> object:
        is_table = isinstance(value, dict) or (isinstance(value, str) and value[:1].isalpha())
        return super().shorthand(value) if is_table else {"kind": "constant", "level": value}

    @abstractmethod
    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        """The level at a step.

        Args:
            key: A random key, which is the same throughout a run.
            step: The step, counted from 0.

        Returns:
            The level.
        """

    @abstractmethod
    def span(self) -> Span:
        """The range that the level moves in.

        Returns:
            The lowest and the highest level.
        """

    def on_steps(self, seconds: float) -> "Schedule":
        """Fit the schedule to the market's steps. Only one that is read from a table depends on them.

        Args:
            seconds: The length of a step.

        Returns:
            The schedule for steps of that length.
        """
        return self

    def last_jump(self) -> int | None:
        """When recovery should be timed from.

        Returns:
            The last step at which the level jumps; None if it never does, or that is not known beforehand.
        """
        return None


class Constant(Schedule):
    """One level throughout. A bare number stands for this."""

    level: Amount
    """The level at every step."""

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        return jnp.asarray(self.level)

    def span(self) -> Span:
        return self.level, self.level


class Stepped(Schedule):
    """`levels[i]` from step `starts[i]` on. With a `period`, the pattern repeats."""

    levels: Annotated[tuple[Amount, ...], Field(min_length=1, max_length=500)]
    """The levels, in order."""
    starts: Annotated[tuple[Step, ...], LEAF]
    """The step at which each level begins."""
    period: Annotated[Period | None, LEAF] = None
    """Steps after which the pattern repeats."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if len(self.starts) != len(self.levels) or self.starts[0] or any(a >= b for a, b in pairwise(self.starts)):
            raise InputError(f"starts = {list(self.starts)} must rise from 0, one for each of the levels")
        return self

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        step = step if self.period is None else step % self.period
        return jnp.array(self.levels)[(jnp.array(self.starts) <= step).sum() - 1]

    def span(self) -> Span:
        # Validation reads the span too, and must not compile anything.
        if isinstance(self.levels[0], float):
            return min(self.levels), max(self.levels)
        return jnp.array(self.levels).min(), jnp.array(self.levels).max()

    def last_jump(self) -> int | None:
        return self.starts[-1] or None


class Cyclic(Schedule):
    """A smooth cycle, level · swing^(sin(2πt / period) / 2), whose peak is `swing` times its trough."""

    level: Schedule
    """A number, or another schedule to lay the cycle over."""
    swing: Annotated[float, Field(ge=1, le=1e6)] = 2.0
    """The peak over the trough."""
    period: Annotated[Period, LEAF] = 720
    """The length of the cycle, in steps."""

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        phase = 2 * jnp.pi * (step % self.period) / self.period
        return self.level.at(key, step) * self.swing ** (0.5 * jnp.sin(phase))

    def span(self) -> Span:
        low, high = self.level.span()
        return low / self.swing**0.5, high * self.swing**0.5

    def on_steps(self, seconds: float) -> Schedule:
        return self.model_copy(update={"level": self.level.on_steps(seconds)})

    def last_jump(self) -> int | None:
        return self.level.last_jump()


class Random(Schedule):
    """Each period, a new uniform draw; or with probability `absent`, zero."""

    low: Amount
    """The least draw."""
    high: Amount
    """The greatest draw."""
    period: Annotated[Period, LEAF] = 200
    """Steps between draws."""
    absent: Fraction = 0.0
    """The chance that a period's level is zero."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high:
            raise InputError(f"low = {self.low} is above high = {self.high}. Swap them")
        return self

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        where, whether = jax.random.uniform(jax.random.fold_in(key, step // self.period), (2,))
        return (self.low + where * (self.high - self.low)) * (whether >= self.absent)

    def span(self) -> Span:
        return self.low * (self.absent == 0), self.high


class Absent(Schedule):
    """Zero from step `start` until just before `stop`, and otherwise `level`."""

    level: Amount = 1.0
    """The level outside the absence."""
    start: Annotated[Step, LEAF] = 0
    """The first step of the absence."""
    stop: Annotated[Step, LEAF] = 10**9
    """The first step after it."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start >= self.stop:
            raise InputError(f"start = {self.start} must come before stop = {self.stop}")
        return self

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        return jnp.where((self.start <= step) & (step < self.stop), 0.0, self.level)

    def span(self) -> Span:
        return 0.0, self.level

    def last_jump(self) -> int | None:
        return self.stop
