"""RAI's per-second PI controller, which sets the rate at which a redemption price drifts."""

import math
from typing import NamedTuple

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, NonNegative, Spec


class Update(NamedTuple):
    """One update of the controller, at `time` in seconds, with the error and its leaky integral."""

    time: float
    error: float
    integral: float
    output: float
    """Before the bounds and the noise barrier."""
    rate: float
    """What the redemption price is multiplied by each second."""


class RaiController(Spec):
    """RAI's PI controller, which sets the rate at which a redemption price drifts.

    z ← leak^dt · z + dt · (e + previous e) / 2, and rate = 1 + clip(proportional · e + integral · z). The error e is
    the redemption price minus the market price. The defaults are RAI's of March 2022.

    Example:
        >>> from tatonne import control
        >>> control.RaiController().step(None, time=0, redemption_price=3.0, market_price=2.97).rate > 1
        True
    """

    proportional: float = 7.5e-8
    """The gain on the error, for each second."""
    integral: float = 2.4e-14
    """The gain on the error's integral over seconds."""
    leak: Fraction = 0.9999997112
    """The share of the integral that is kept each second. It is the only guard against wind-up."""
    period: NonNegative = 21_600.0
    """The fewest seconds between two updates."""
    noise_barrier: Fraction = 1.0
    """The rate is 1 while |output| < redemption price × (1 - noise_barrier)."""
    low: float = -1.0
    """The lowest output."""
    high: float = 1e18
    """The highest output."""
    scaled: bool = False
    """Divide the error by the redemption price."""

    def step(self, last: Update | None, time: float, redemption_price: float, market_price: float) -> Update:
        """Update the rate.

        Args:
            last: The update before, or None on the first call.
            time: In seconds, at least `period` after the last update.
            redemption_price: The price that the protocol aims for.
            market_price: The price at which the coin trades, in the same currency.

        Returns:
            The update. Its `rate` multiplies the redemption price each second.
        """
        if not (0 < redemption_price < math.inf and 0 < market_price < math.inf):
            raise InputError(f"prices must be finite and above 0, not {redemption_price} and {market_price}.")
        error = (redemption_price - market_price) / (redemption_price if self.scaled else 1)
        total = 0.0
        if last is not None:
            if not (elapsed := time - last.time) >= self.period:
                raise InputError(f"only {elapsed:g} s have passed since the last update. Wait {self.period:g} s.")
            total = self.leak**elapsed * last.integral + elapsed * (error + last.error) / 2
        output = self.proportional * error + self.integral * total
        is_noise = abs(output) < redemption_price * (1 - self.noise_barrier)
        return Update(time, error, total, output, 1.0 if is_noise else 1 + min(max(output, self.low), self.high))
