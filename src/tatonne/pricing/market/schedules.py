"""How a level moves over time. Both the budget and the traffic follow one of these."""

from abc import abstractmethod
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from pydantic import Field, model_validator

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF, Params
from tatonne.core.spec import Fraction
from tatonne.pricing.trade import Amount

Step = Annotated[int, Field(ge=0, le=10**9)]
Period = Annotated[int, Field(ge=1, le=10**9)]


class Schedule(Params):
    """A bare number stands for a constant."""

    family: ClassVar[str] = "schedule"

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        is_table = isinstance(value, dict) or (isinstance(value, str) and value[:1].isalpha())
        return super().shorthand(value) if is_table else {"kind": "constant", "level": value}

    @abstractmethod
    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        """The level at a step. The key is the same throughout a run."""

    @abstractmethod
    def span(self) -> tuple[Any, Any]:
        """The lowest and highest levels."""

    def on_steps(self, seconds: float) -> "Schedule":
        """The schedule for steps of this length. Only one that is read from a table depends on it."""
        return self

    def last_jump(self) -> int | None:
        """The last step at which the level jumps, if that is known beforehand."""
        return None


class Constant(Schedule):
    """One level throughout. A bare number stands for this."""

    level: Amount
    """At every step."""

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        return jnp.asarray(self.level)

    def span(self) -> tuple[Any, Any]:
        return self.level, self.level


class Stepped(Schedule):
    """`levels[i]` from step `starts[i]` on. With a `period`, the pattern repeats."""

    levels: Annotated[tuple[Amount, ...], Field(min_length=1, max_length=500)]
    """In order."""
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

    def span(self) -> tuple[Any, Any]:
        return _extreme(jnp.min, min, self.levels), _extreme(jnp.max, max, self.levels)

    def last_jump(self) -> int | None:
        return self.starts[-1] or None


def _extreme(traced: Any, plain: Any, levels: tuple[Any, ...]) -> Any:
    # Validation reads the span too, and must not compile anything.
    return plain(levels) if isinstance(levels[0], float) else traced(jnp.array(levels))


class Cyclic(Schedule):
    """A smooth cycle, level · swing^(sin(2πt / period) / 2), whose peak is `swing` times its trough."""

    level: Schedule
    """A number, or another schedule to lay the cycle over."""
    swing: Annotated[float, Field(ge=1, le=1e6)] = 2.0
    """The peak over the trough."""
    period: Annotated[Period, LEAF] = 720
    """In steps."""

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        phase = 2 * jnp.pi * (step % self.period) / self.period
        return self.level.at(key, step) * self.swing ** (0.5 * jnp.sin(phase))

    def span(self) -> tuple[Any, Any]:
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
    """The greatest."""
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

    def span(self) -> tuple[Any, Any]:
        return self.low * (self.absent == 0), self.high


class Absent(Schedule):
    """Zero from step `start` until just before `stop`, and otherwise `level`."""

    level: Amount = 1.0
    """Outside the absence."""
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

    def span(self) -> tuple[Any, Any]:
        return 0.0, self.level

    def last_jump(self) -> int | None:
        return self.stop
