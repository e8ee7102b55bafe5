"""A pricer's account against its starting price: which evidence counts, and what follows from it."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tatonne.pricing.cycles import DAY
from tatonne.pricing.service.product import Product
from tatonne.pricing.service.proof import ControlTest, Estimate, Gain, HoldoutTest, WindowSales

_log = logging.getLogger("tatonne")
_LEARNING_WINDOWS, _LEARNING_SECONDS = 200, 14 * DAY
"""Until one of these has passed, a loss is the cost of learning, which even a pricer that will gain has to pay."""
_SILENT_START = 2 * DAY
"""After a proved loss, the pricer starts again if the starting price sells nothing for this long."""
_SAVED_PARTS = ("estimate", "controls", "holdout")
_SAVED_VALUES = ("control_share", "is_control", "units_sold", "silence", "loss")


class Account:
    """The gain so far, from a holdout, from control windows, or else from the model's estimate."""

    def __init__(self, product: Product, has_controls: bool, holdout_share: float) -> None:
        self._product, self._has_controls, self.holdout_share = product, has_controls, holdout_share
        self.units_sold = 0.0
        self.silence = 0.0
        """Seconds since the last sale."""
        self.restart()

    def restart(self) -> None:
        """Count the gain afresh."""
        self.estimate = Estimate()
        self.controls = ControlTest() if self._has_controls else None
        self.holdout = HoldoutTest() if self.holdout_share else None
        self.is_control, self.control_share = False, 0.0
        """Whether the coming window is a control, and the probability with which it was drawn as one."""
        self.loss = ""
        """What was proved, once a loss has been."""

    def enter(self, window: WindowSales, held: float, effect: float) -> None:
        """Enter a measured window, with the holdout's sales and the model's estimate of the price's effect, or NaN."""
        self.estimate.add(window, math.nan if self.is_control else effect)
        self.units_sold += window.sales
        self.silence = 0.0 if window.sales else self.silence + window.seconds
        if self.holdout and not math.isnan(held):
            self.units_sold += held
            self.holdout.add(window, held, self.holdout_share)

    def enter_draw(self, window: WindowSales, is_dearer: bool, carryover: float | None) -> None:
        """Enter, for the controls, a window that ran at the price that was drawn for it.

        Args:
            window: The window.
            is_dearer: Whether that price was at least the starting price.
            carryover: How far earlier prices may move a control's sales, in logs; None if this window cannot tell.
        """
        if self.controls and not self.loss:
            self.controls.add(window, self.control_share, self.is_control, is_dearer and window.sales > 0)
            if carryover is not None:
                self.controls.carried = carryover

    def judge(self, windows: int, seconds: float) -> None:
        """Notice a proved loss, or that the starting price has stopped selling since one, at this age."""
        has_had_time = windows > _LEARNING_WINDOWS or seconds > _LEARNING_SECONDS
        # With a stock, selling less now is how it earns more later.
        if has_had_time and not self.loss and self._product.stock is None and self.gain.high < 0:
            self.loss = str(self.gain)
            _log.warning("%s", self.notice)
        elif self.loss and self.silence > _SILENT_START:
            self.restart()

    def draw_control(self, draw: float) -> None:
        """Decide, from a uniform draw, whether the coming window is a control."""
        start = self._product.start_price
        may_ask = not self.loss and self._product.bounded(start) == start
        self.control_share = self.controls.share(self._most()) if self.controls and may_ask else 0.0
        self.is_control = draw < self.control_share

    def _most(self) -> float:
        """The most that the starting price could have earned from the stock."""
        product = self._product
        if product.stock is None:
            return math.inf
        return (product.stock + self.units_sold) * (product.start_price - product.cost)

    @property
    def gain(self) -> Gain:
        """The gain so far, by the best evidence that there is."""
        if self.holdout:
            return self.holdout.gain(self._most())
        # Controls say nothing about the starting price while they still feel the prices before them.
        if self.controls and self.controls.carried < math.inf:
            return self.controls.gain(self._most())
        return self.estimate.gain(self._most())

    @property
    def notice(self) -> str:
        """What the seller should know, in a sentence; empty if all is as usual."""
        if self.loss:
            return f"A loss was proved, so the pricer has returned to the starting price. {self.loss}"
        if self.controls and self.controls.is_dead:
            return "The starting price sells nothing, so control windows have stopped until a price as high sells."
        if self.controls and self.controls.carried == math.inf:
            return "Prices seem to take effect late, so controls prove nothing. Use longer windows, or a holdout."
        return ""

    def to_header(self) -> dict[str, object]:
        """What a saved pricer keeps of the account, ready for JSON."""
        parts = {name: asdict(part) for name in _SAVED_PARTS if (part := getattr(self, name))}
        return parts | {name: getattr(self, name) for name in _SAVED_VALUES}

    def restore(self, header: Mapping[str, Any]) -> None:
        """Take up what was saved. Evidence of a kind that is no longer gathered is dropped."""
        for name in _SAVED_PARTS:
            if name in header and (part := getattr(self, name)):
                setattr(self, name, type(part)(**header[name]))
        for name in _SAVED_VALUES:
            setattr(self, name, header.get(name, getattr(self, name)))
        self.is_control &= self._has_controls
