"""Sealed-bid auctions of one item: first price, second price and all-pay, with a reserve."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array
from pydantic import Field

from tatonne.core.contracts import Continuous, Discrete, Key, Outcome, Role, World
from tatonne.core.result import Result
from tatonne.mechanisms import presenting


class Lot(NamedTuple):
    """The item on sale now, and the auction before it."""

    values: Array
    """What the item on sale is worth to each bidder."""
    last_bids: Array
    last_values: Array


class Auction(World[Lot]):
    """Each step is one auction. Values are drawn afresh, and a bidder sees only its own."""

    meanings = presenting.AUCTION

    rule: Literal["first-price", "second-price", "all-pay"] = "first-price"
    """The winner pays its own bid, or the next highest; or everyone pays."""
    bidders: Annotated[int, Field(ge=2, le=1000)] = 2
    """How many bid."""
    reserve: Annotated[float, Field(ge=0, le=1)] = 0.0
    """A lower bid is void, and costs nothing."""
    lowest_value: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Values are uniform between this and 1."""
    grid: Annotated[int, Field(ge=2, le=1000)] | None = None
    """If given, bids are so many evenly spaced amounts strictly between 0 and 1. Otherwise, any from 0 to 1."""
    feedback: bool = False
    """On a grid, whether bidders are told what each bid would have earned in the auction before."""

    def roles(self) -> list[Role]:
        return [Role("bidder", self.bidders, Discrete(self.grid) if self.grid else Continuous(0, 1))]

    def init(self, key: Key) -> Lot:
        return Lot(self._values(key), jnp.zeros(self.bidders), jnp.zeros(self.bidders))

    def observe(self, lot: Lot) -> Mapping[str, Mapping[str, Array]]:
        seen = {"value": lot.values}
        if self.grid and self.feedback:
            seen["hindsight"] = jax.vmap(self._hindsight, (0, None))(jnp.arange(self.bidders), lot)
        return {"bidder": seen}

    def step(self, key: Key, lot: Lot, actions: Mapping[str, Array]) -> tuple[Lot, Outcome]:
        drawing, tossing = jax.random.split(key)
        bids = self._amounts(actions["bidder"])
        # Among the highest bids, the one with the highest toss wins.
        tosses = jnp.where(self._chances(bids) > 0, jax.random.uniform(tossing, bids.shape), -1)
        wins = (jnp.arange(self.bidders) == tosses.argmax()) & (tosses >= 0)
        paid = self._payments(bids, wins)
        metrics = {"revenue": paid.sum(), "welfare": (wins * lot.values).sum(), "sold": wins.any()}
        return Lot(self._values(drawing), bids, lot.values), Outcome({"bidder": wins * lot.values - paid}, metrics)

    def present(self, result: Result) -> Result:
        return presenting.of_auction(super().present(result), self.rule)

    def _values(self, key: Key) -> Array:
        return jax.random.uniform(key, (self.bidders,), minval=self.lowest_value)

    def _amounts(self, actions: Array) -> Array:
        return (actions + 1) / (self.grid + 1) if self.grid else actions

    def _chances(self, bids: Array) -> Array:
        """Each bidder's chance of winning."""
        is_highest = (bids == bids.max()) & (bids >= self.reserve)
        return is_highest / jnp.maximum(is_highest.sum(), 1)

    def _payments(self, bids: Array, wins: Array) -> Array:
        if self.rule == "all-pay":
            return jnp.where(bids >= self.reserve, bids, 0)
        runner_up = jnp.where(jnp.arange(self.bidders) == bids.argmax(), 0, bids).max()
        return wins * (bids if self.rule == "first-price" else jnp.maximum(runner_up, self.reserve))

    def _hindsight(self, bidder: Array, lot: Lot) -> Array:
        """What one bidder could have expected from each bid, against the others' last ones."""

        def expected(bid: Array) -> Array:
            bids = jnp.where(jnp.arange(self.bidders) == bidder, bid, lot.last_bids)
            chances = self._chances(bids)
            return (chances * lot.last_values - self._payments(bids, chances))[bidder]

        return jax.vmap(expected)(self._amounts(jnp.arange(self.grid or 0)))
