"""Looking for a better peak far from the present one, without assuming a shape.

Demand never rises with price. So if a price sells q, no higher price can beat the present profit until its
margin is profit / q. A sweep starts low and leaps to each such price in turn, which takes two looks on a
plain cliff and five or so on a smooth curve.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from tatonne.core.contracts import Key
from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.sellers.tracker.belief import Belief
from tatonne.pricing.sellers.tracker.choice import Objective

ON_THE_WAY, AT_LOOK = 1.0, 2.0
"""Where a price was, if not at home."""

_LOWEST, _HIGHEST = -2.4, 3.0
"""The range of a sweep, in log-margin from the present price."""
_NEAR = (-0.12, 0.25)
"""The filter's own ground, which a sweep passes over."""
_FAR = 0.6
"""A close call beyond this reach hints at a second peak."""
_LEAST_LEAP = 0.3
"""Each look is at least this far above the one before, in log-margin, so a sweep always ends."""
_LEAST_MARGIN = 0.05
"""Where the price is at the cost, reaches are measured from this part of the cost."""
_WORTH = 1.25
"""A leap goes to the first price that could earn this many times the present profit."""
_BETTER, _SURE = 1.03, 1.5
"""A look wins if it earns this many times the present profit, by this many standard errors."""
_CLOSE = 0.3
"""One that falls short by fewer standard errors than this is tried again."""
_SAME_MARGIN = 0.1
"""A look whose margin is within this part of the present one is not worth trying again."""
_LARGEST_ERROR = 0.3
"""The most that doubt about a look's sales may shorten the next leap."""
_MOST_TRIES = 4
"""A close call is tried at most this often."""
_MOSTLY = 0.85
"""The part of a window that must run at a look's price, for the look to be judged."""
_LEAST_PART = 0.4
"""A look's sales are scaled up to a whole window from no less than this part of one, which bounds their noise."""
_USUAL_EXCESS = 1.1
"""What ran at the usual price is known only roughly, so this many times it is taken off a look's sales."""
_AT_CEILING = 0.02
"""A look this near to the ceiling, in log-price, is the sweep's last."""
_STUCK = 30.0
"""Windows after which a look that never arrives is given up: whoever posts our prices may not go as far as we ask."""
_PAUSE = 3.0
"""Windows between looks."""
_FIRST_REST, _SHORTEST_REST, _LONGEST_REST, _REST_GROWTH = 25.0, 6.0, 1000.0, 25.0
"""Windows between sweeps, and the factor by which they grow when one finds nothing."""
_REST_JITTER = 0.3
"""Rivals who run the same rule must not sweep in step."""


Tree = TypeVar("Tree")


def either(condition: Flag, first: Tree, second: Tree) -> Tree:
    """`jnp.where`, for every array in two trees of the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


class Look(NamedTuple):
    """How a look's price did. Sales and margin are relative to the present price's."""

    sales: Scalar
    most_sales: Scalar
    """What they may have been at most."""
    margin: Scalar
    noise: Scalar
    """The relative standard deviation of a window's count."""
    is_last: Flag
    """Whether the sweep can go no higher."""


class Scout(NamedTuple):
    """The progress of a global search: a sweep upwards through trials ("looks") of distant prices."""

    wait: Scalar
    """Windows until the next look."""
    reach: Scalar
    """Where it will be, in log-margin from the present price."""
    rest: Scalar
    """Windows between sweeps. It grows while they find nothing."""
    tries: Scalar
    """How often the present reach has been tried."""
    sales: Scalar
    """Summed over the tries at this reach, relative to the present price's."""

    @classmethod
    def ready(cls, key: Key, rest: Scalar | float = _FIRST_REST) -> "Scout":
        """A new sweep, which starts after about `rest` windows."""
        wait = rest * jax.random.uniform(key, minval=1 - _REST_JITTER, maxval=1 + _REST_JITTER)
        return cls(*jnp.array([wait, _LOWEST, rest, 0, 0]))

    def upwards(self) -> "Scout":
        """A sweep that starts soon, and only above the present price; unless a whole one is about to start."""
        is_resting = self.wait > _FIRST_REST * (1 + _REST_JITTER)
        return either(is_resting, Scout(*jnp.array([_SHORTEST_REST, _FAR, _SHORTEST_REST, 0, 0])), self)

    def postponed(self) -> "Scout":
        """The same sweep, with its next look held back for a few windows."""
        return self._replace(wait=jnp.maximum(self.wait, _PAUSE))

    def target(self, home: Scalar, objective: Objective) -> Scalar:
        """The log-price to look at."""
        fee = objective.cost + jnp.maximum(objective.margin(home), _LEAST_MARGIN * objective.cost) * jnp.exp(self.reach)
        return jnp.clip(jnp.log(fee), objective.low, objective.high)

    def is_looking(self, away: Float[Array, "3"], lag_parts: Float[Array, "3"]) -> Flag:
        """A look is held until, given the lag, some window is sure to run mostly at it."""
        held = (away == AT_LOOK).sum()
        # The most of any one window that will run at the look, once it has been posted 0, 1, 2 or 3 times.
        after_two = 1 - jnp.minimum(lag_parts[0], lag_parts[2])
        covered = jnp.array([0.0, lag_parts.max(), after_two, 1.0])[held]
        return (self.wait <= 0) & (covered < _MOSTLY) & ((held == 0) | (away[0] == AT_LOOK))

    def judge(
        self,
        key: Key,
        belief: Belief,
        objective: Objective,
        away: Array,
        looked: Scalar,
        count: Scalar,
        seconds: Scalar,
    ) -> tuple["Scout", Flag, Scalar]:
        """The scout after a window, whether a look has won, and what a whole window at the look would have sold."""
        is_at_look = away == AT_LOOK
        part = (belief.lag_parts() * is_at_look).sum()
        is_judged = (self.wait <= 0) & is_at_look.any() & ((part >= _MOSTLY) | is_at_look[-1])
        is_stuck = self.wait < -_STUCK

        usual = belief.rate_at_centre() * seconds + 1e-9
        noise = belief.noise(usual)
        at_home = (1 - part) * usual * (_USUAL_EXCESS + noise)
        sold = is_judged * jnp.maximum(count - at_home, 0) / jnp.maximum(part, _LEAST_PART)
        useful = sold if objective.most_sales is None else jnp.minimum(sold, objective.most_sales * seconds)
        bonus = objective.drop_penalty * objective.scale(belief.centre) + 1e-30
        look = Look(
            sales=jnp.maximum(useful - 1, 0) / usual,  # one stray query at a dear price is no evidence
            most_sales=count / usual,
            margin=(objective.margin(looked) + bonus) / (jnp.maximum(objective.margin(belief.centre), 0) + bonus),
            noise=noise,
            is_last=is_stuck | (looked >= objective.high - _AT_CEILING),
        )
        waiting = self._replace(wait=self.wait - 1), jnp.asarray(False)
        after, has_won = jax.lax.cond(is_judged | is_stuck, lambda: self._after(key, look), lambda: waiting)
        return after, is_judged & has_won, sold

    def _after(self, key: Key, look: Look) -> tuple["Scout", Flag]:
        """The next plan, and whether this look has won."""
        tries = self.tries + 1
        mean, error = (self.sales + look.sales) / tries, look.noise / jnp.sqrt(tries)
        profit = mean * look.margin
        has_won = profit > _BETTER + _SURE * error

        # A close call is tried again, which costs little just because it is close.
        is_distinct = abs(look.margin - 1) > _SAME_MARGIN
        is_close = (profit > _BETTER - _CLOSE * error) & (tries < _MOST_TRIES) & is_distinct
        rest = jnp.where(abs(self.reach) > _FAR, jnp.minimum(self.rest, _SHORTEST_REST), self.rest)
        again = Scout(jnp.asarray(_PAUSE), self.reach, rest, tries, self.sales + look.sales)

        allowance = jnp.minimum(error, _LARGEST_ERROR) / 2
        could_sell = jnp.maximum(mean, look.most_sales) * (1 + allowance) + 1e-6
        reach = jnp.maximum(jnp.log(_WORTH / could_sell), self.reach + _LEAST_LEAP + allowance)
        near_below, near_above = _NEAR
        reach = jnp.where((near_below < reach) & (reach < near_above), near_above, reach)
        resting = Scout.ready(key, jnp.minimum(self.rest * _REST_GROWTH, _LONGEST_REST))
        leaping = Scout(*jnp.array([_PAUSE, reach, self.rest, 0, 0]))
        onward = either(look.is_last | (reach > _HIGHEST), resting, leaping)
        return either(has_won, Scout.ready(key), either(is_close, again, onward)), has_won
