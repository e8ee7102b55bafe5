"""What the pricer has gained over the starting price, with an interval that is valid whenever it is read.

The profit so far is known. What the starting price would have earned is estimated, from random control windows or from
a holdout of customers. Its error is a sum of independent errors with mean 0, so with V their variance, it stays within

    √((V + ρ) · log((V + ρ) / (ρ·α²)))

at all times at once, with probability about 1 − α (Waudby-Smith et al., 2024; Ham et al., 2022). ρ is V when the first
interval is given.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Basis = Literal["holdout", "controls", "model"]

_ALPHA = 0.05
"""The chance that the interval ever misses."""
_LEAST_CONTROLS, _LEAST_HOLDOUT_WINDOWS, _LEAST_SALES = 10, 30, 20
"""The evidence at the starting price without which a variance cannot be trusted."""
_MOST_CONTROLS, _CONTROL_DECAY, _FEWEST_CONTROLS = 0.3, 1.5, 0.01
"""The share of control windows is the second over √windows, between the other two. A proved gain has the least."""
_DEAD_CONTROLS, _DEAD_SALES = 3, 30.0
"""The starting price sells nothing if this many controls in a row were empty, when this many sales were due in all."""
_SMOOTHING = (0.1, 0.4, 1.0)
"""Three forecasts of sales move by these parts of each error. The one that has lately done best is used."""
_ERROR_MEMORY = 0.98
"""The part of a forecast's past errors that is kept after each window."""
_RATIO_MEMORY = 0.9
"""The part of the evidence on the starting price's share of sales that is kept after each new piece."""
_BATCH = 16
"""A holdout's errors are also summed over so many windows, in case they run in streaks."""
_IMBALANCE = 0.01
"""A holdout's customers are never exactly like the others. The interval allows them to buy this much more or less."""
_LARGEST_EFFECT = 20.0
"""A price's effect on log sales is cut to this, which keeps its exponential finite."""


@dataclass(frozen=True)
class Gain:
    """Profit so far over what the starting price would have earned, less 1.

    Example:
        >>> from tatonne.pricing import Gain
        >>> str(Gain(0.12, 0.04, 0.21, "holdout"))
        'Profit is +12.0% against the starting price (95% interval +4.0% to +21.0%), measured on a holdout.'
    """

    value: float
    """The gain, as a fraction. It is NaN until there is something to compare."""
    low: float = -math.inf
    """The lower end of a 95% interval that holds however often it is read; unbounded where nothing is proved."""
    high: float = math.inf
    """The upper end of that interval."""
    basis: Basis = "model"
    """What it rests on. The model's estimate proves nothing."""

    @property
    def proved(self) -> bool:
        """Whether the whole interval is above 0."""
        return self.low > 0

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "The gain over the starting price is not known yet."
        if math.isinf(self.value):
            return "The starting price would have earned nothing, so all of the profit is gain."
        claim = f"Profit is {self.value:+.1%} against the starting price"
        if self.basis == "model":
            return f"{claim}, by the model's estimate, which is no proof."
        source = "a holdout" if self.basis == "holdout" else "control windows"
        if self.low == -math.inf:
            return f"{claim}, measured on {source}, which is too little evidence for an interval yet."
        interval = f"{self.low:+.1%} to {self.high:+.1%}" if self.high < math.inf else f"{self.low:+.1%} or more"
        return f"{claim} (95% interval {interval}), measured on {source}."


class WindowSales(NamedTuple):
    """One measured window."""

    sales: float
    profit: float
    seconds: float
    old_margin: float
    """The profit on a sale at the starting price."""


def _gain(profit: float, baseline: float) -> float:
    if baseline > 0:
        return profit / baseline - 1
    return math.inf if profit > 0 else math.nan


@dataclass
class Estimate:
    """The model's own account, from each window's estimated effect of the price on sales."""

    profit: float = 0.0
    baseline: float = 0.0

    def add(self, window: WindowSales, effect: float) -> None:
        if not math.isnan(effect):
            self.profit += window.profit
            self.baseline += window.old_margin * window.sales * math.exp(min(-effect, _LARGEST_EFFECT))

    def gain(self, most: float) -> Gain:
        return Gain(_gain(self.profit, min(self.baseline, most)))


@dataclass
class _Experiment:
    """What both designs keep. `most` is always the most that the starting price could have earned from the stock."""

    profit: float = 0.0
    baseline: float = 0.0
    old_sales: float = 0.0
    """Seen at the starting price."""
    first_variance: float = 0.0
    """ρ; 0 until there is enough evidence."""

    def _judged(self, basis: Basis, variance: float, bias: float, most: float) -> Gain:
        value = _gain(self.profit, min(self.baseline, most))
        if not self.first_variance:
            return Gain(value, basis=basis)
        spread = variance + self.first_variance
        radius = math.sqrt(spread * math.log(spread / (self.first_variance * _ALPHA**2))) + bias * abs(self.baseline)
        if self.baseline + radius <= 0 or self.profit <= 0:
            return Gain(value, basis=basis)
        low, high = (_gain(self.profit, min(self.baseline + error, most)) for error in (radius, -radius))
        return Gain(value, low, high, basis)


@dataclass
class ControlTest(_Experiment):
    """Windows drawn at random for the starting price, each of which stands for those that were not.

    Only the difference from a forecast is scaled up, which takes most of the traffic's swings out of the error.
    """

    windows: int = 0
    controls: int = 0
    rates: list[float] = field(default_factory=lambda: [0.0] * len(_SMOOTHING))
    """The forecasts of sales a second at the pricer's own prices."""
    errors: list[float] = field(default_factory=lambda: [0.0] * len(_SMOOTHING))
    sold: float = 0.0
    due: float = 0.0
    """Fading sums over controls: their profit, and what the forecast would have earned at the old margin."""
    seen_variance: float = 0.0
    implied_variance: float = 0.0
    """From the controls alone, and from the forecast's errors in all windows. The first alone misses rare spikes."""
    carried: float = 0.0
    """How far earlier prices may have moved the controls' sales, in logs, as the agent last judged it."""
    empty_controls: int = 0
    missed_sales: float = 0.0

    @property
    def rate(self) -> float:
        return self.rates[self.errors.index(min(self.errors))]

    @property
    def is_dead(self) -> bool:
        """Whether the starting price sells nothing, so that more controls would only lose money."""
        return self.empty_controls >= _DEAD_CONTROLS and self.missed_sales >= _DEAD_SALES

    def share(self, most: float) -> float:
        """The probability that the next window is a control."""
        if self.is_dead or not any(self.rates):
            return 0.0
        if self.gain(most).proved:
            return _FEWEST_CONTROLS
        return min(max(_CONTROL_DECAY / math.sqrt(self.windows + 1), _FEWEST_CONTROLS), _MOST_CONTROLS)

    def add(self, window: WindowSales, share: float, is_control: bool, sells_dearer: bool) -> None:
        """Enter a window that was a control with probability `share`.

        `sells_dearer` says that it sold at the starting price or above, which shows that the starting price sells.
        """
        if share:
            self._compare(window, share, is_control)
        elif self.is_dead:
            self.profit += window.profit
        if sells_dearer:
            self.empty_controls, self.missed_sales = 0, 0.0
        elif is_control:
            self.empty_controls += 1
            self.missed_sales += self.rate * window.seconds
        if not is_control:
            self._forecast(window.sales / window.seconds)

    def _forecast(self, seen: float) -> None:
        rates = self.rates if any(self.rates) else [seen] * len(_SMOOTHING)
        self.errors = [_ERROR_MEMORY * error + abs(seen - rate) for error, rate in zip(self.errors, rates, strict=True)]
        self.rates = [rate + weight * (seen - rate) for rate, weight in zip(rates, _SMOOTHING, strict=True)]

    def _compare(self, window: WindowSales, share: float, is_control: bool) -> None:
        expected = self.rate * window.seconds
        per_sale = self.sold / self.due if self.due else window.old_margin
        forecast = per_sale * expected
        self.windows += 1
        self.profit += window.profit
        self.baseline += forecast
        error = window.profit - forecast if is_control else per_sale * (window.sales - expected)
        self.implied_variance += (1 - share) / share * error**2
        if is_control:
            self.controls += 1
            self.old_sales += window.sales
            self.baseline += error / share
            self.seen_variance += (1 - share) * (error / share) ** 2
            self.sold = _RATIO_MEMORY * self.sold + window.profit
            self.due = _RATIO_MEMORY * self.due + max(expected, window.sales / 2)
        has_evidence = self.controls >= _LEAST_CONTROLS and self.old_sales >= _LEAST_SALES
        if not self.first_variance and (has_evidence or self.is_dead):
            self.first_variance = self._variance()

    def _variance(self) -> float:
        # Even a market with no noise must have some variance, or no interval would ever begin.
        return max(self.seen_variance, self.implied_variance, (1e-6 * self.profit) ** 2)

    def gain(self, most: float) -> Gain:
        if self.is_dead and not self.old_sales:
            return Gain(_gain(self.profit, 0), 0.0, math.inf, "controls")
        return self._judged("controls", self._variance(), math.expm1(min(self.carried, _LARGEST_EFFECT)), most)


@dataclass
class HoldoutTest(_Experiment):
    """A fixed random share of customers who keep the starting price, and stand for all the others."""

    windows: int = 0
    held: float = 0.0
    total: float = 0.0
    """Fading sums of the holdout's sales and of everyone's."""
    poisson_variance: float = 0.0
    seen_variance: float = 0.0
    batch_variance: float = 0.0
    """If sales were independent; from the errors of single windows; and from those of batches of windows."""
    batch: float = 0.0

    def add(self, window: WindowSales, held: float, share: float) -> None:
        """Enter a window in which the holdout, this share of all customers, bought `held`."""
        worth = window.old_margin / share
        self.windows += 1
        self.old_sales += held
        self.profit += window.profit + window.old_margin * held
        self.baseline += worth * held
        # Traffic moves both groups alike, so only the holdout's part of the sales is in doubt.
        usual_part = self.held / self.total if self.total else share
        excess = held - usual_part * (held + window.sales)
        error = worth * excess / max(1 - usual_part, 1 - share) * (1 - share)
        self.poisson_variance += worth**2 * held * (1 - share)
        self.seen_variance += error**2
        self.batch += error
        if self.windows % _BATCH == 0:
            self.batch_variance, self.batch = self.batch_variance + self.batch**2, 0.0
        kept = 1 - (1 - _RATIO_MEMORY) / _BATCH
        self.held, self.total = kept * self.held + held, kept * self.total + held + window.sales
        if not self.first_variance and self.windows >= _LEAST_HOLDOUT_WINDOWS and self.old_sales >= _LEAST_SALES:
            self.first_variance = self._variance()

    def _variance(self) -> float:
        return max(self.poisson_variance, self.seen_variance, self.batch_variance + self.batch**2)

    def gain(self, most: float) -> Gain:
        return self._judged("holdout", self._variance(), _IMBALANCE, most)
