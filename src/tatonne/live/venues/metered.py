"""Any metered service as a venue: a Prometheus counter in, a webhook or a JSON page out."""

from collections import Counter
from collections.abc import Mapping

from tatonne.live.clock import Clock
from tatonne.live.meters.counters import Counters, Place, Source, Tally
from tatonne.live.settings import ONLY_PRODUCT, Settings
from tatonne.live.venues.venue import Author, Listing, Reading, Restoration, Sales
from tatonne.live.venues.webhook import Webhook

_LONGEST_NAME = 200
_SURELY_SOME = 10
"""Sales that a holdout should have made, before its silence is put down to its selector."""
_LAST_CALL, _CHECKS = 60.0, 120
"""The most seconds that a stop waits for the service to fetch its last prices, and how often it looks meanwhile."""


def counters_of(settings: Settings) -> dict[str, str]:
    """The holdout comes first, so that its series are not counted again if the main selector matches them too."""
    wanted = {"holdout": settings.holdout_counter, "queries": settings.counter}
    return {role: selector for role, selector in wanted.items() if selector}


class MeteredVenue:
    """The service cannot be asked for its prices, so this keeps track of what it has accepted.

    Args:
        webhook: Without one, a price is in force once the service has fetched it from `/prices`.
        posted: The price that an earlier run left for each product; None where that is not known.
    """

    def __init__(
        self,
        settings: Settings,
        source: Source,
        webhook: Webhook | None,
        posted: Mapping[str, float | None],
        clock: Clock,
    ) -> None:
        self._webhook, self._label, self._clock = webhook, settings.counter_label, clock
        self._last_call = min(settings.settle, _LAST_CALL)
        self._counters, self._holdout_share = Counters(source, self._sort), settings.holdout_share
        self._old_prices = settings.start_prices
        self._in_force: dict[str, float | None] = {**self._old_prices, **posted}
        self._offered: dict[str, float] = {}
        """Prices that wait to be fetched."""
        self._seen: Counter[str] = Counter()
        """All that has been counted, by counter."""
        self.problem = ""

    def _sort(self, counter: str, labels: Mapping[str, str]) -> Place | None:
        product = labels.get(self._label) if self._label else ONLY_PRODUCT
        return (product, (counter, "")) if product and product.isprintable() and len(product) <= _LONGEST_NAME else None

    async def listings(self, refresh: bool = True) -> dict[str, Listing]:
        old = {name: repr(price) for name, price in self._old_prices.items()}
        return {
            name: Listing(price, old.get(name), Author.US if name in old else Author.OTHER)
            for name, price in self._in_force.items()
        }

    def hand_over(self) -> dict[str, float]:
        """The prices for `/prices`. Whoever fetches them is taken to be the service."""
        self._in_force |= self._offered
        self._offered = {}
        return {name: price for name, price in self._in_force.items() if price is not None}

    async def publish(self, prices: Mapping[str, float], is_final: bool = False) -> dict[str, str]:
        if is_final:
            self._offered = {name: price for name, price in self._offered.items() if name not in prices}
            prices = {name: price for name, price in prices.items() if price != self._in_force.get(name)}
        if self._webhook is None:
            return await self._offer(prices, is_final)
        before = dict(self._in_force)
        self._in_force |= dict.fromkeys(prices)  # not known, should the request be cancelled
        failures = await self._webhook.send(prices) if prices else {}
        self._in_force |= prices
        self._in_force |= {name: before.get(name) if failure.is_certain else None for name, failure in failures.items()}
        return {name: failure.cause for name, failure in failures.items()}

    async def _offer(self, prices: Mapping[str, float], is_final: bool) -> dict[str, str]:
        """`/prices` closes at a stop, so final prices are waited for."""
        self._offered |= prices
        deadline = self._clock.now() + self._last_call
        while is_final and self._offered and self._clock.now() < deadline:
            await self._clock.sleep(self._last_call / _CHECKS)
        return dict.fromkeys(self._offered if is_final else (), "the service did not fetch /prices in time")

    async def restore(
        self, originals: Mapping[str, str | None], unmarked: set[str], dry_run: bool = False
    ) -> Restoration:
        prices = {name: self._old_prices.get(name) or float(text or 0) for name, text in originals.items()}
        # Format 1 saved one starting price for all of a label's products. Where the others have their own, it is wrong.
        unknown = unmarked - self._old_prices.keys() if self._old_prices else set()
        prices = {name: price for name, price in prices.items() if name not in unknown}
        failures = dict.fromkeys(
            unknown, "its own old price was never saved. Give it a start_price, or set it yourself"
        )
        if self._webhook is None:
            remedy = "there is no --webhook to send it to. Set it to {:g} yourself"
            failures |= {name: remedy.format(price) for name, price in prices.items()}
        elif not dry_run:
            failures |= await self.publish(prices)
        return Restoration({name: repr(price) for name, price in prices.items() if name not in failures}, {}, failures)

    async def read(self, seconds: float) -> Reading:
        counts = await self._counters.read(seconds)
        self._in_force = dict.fromkeys(counts.total) | self._in_force
        for tally in counts.total.values():
            self._seen.update({counter: count for (counter, _), count in tally.items()})
        doubt = "" if counts.problem else self._doubt_about_the_selectors()
        problem, interruption = counts.problem or doubt, counts.interruption or doubt
        measured = [name for name in self._in_force if counts.vouches_for(name) and not interruption]
        window = {name: self._sales(counts.window.get(name, {})) for name in measured}
        takings = {name: self._sales(tally) for name, tally in counts.total.items()}
        return Reading(window, takings, problem, interruption)

    def _doubt_about_the_selectors(self) -> str:
        """A selector that matches nothing must not pass for customers who buy nothing."""
        if self._label and not self._seen:
            return f"no series of the counter has a label {self._label}. Check --counter-label"
        if "holdout" not in self._seen and self._seen["queries"] * self._holdout_share >= _SURELY_SOME:
            return "no series matches --holdout-counter. Check it"
        return ""

    def _sales(self, tally: Mapping[Tally, float]) -> Sales:
        queries, holdout = (tally.get((counter, ""), 0.0) for counter in ("queries", "holdout"))
        return Sales(queries, holdout=holdout if self._holdout_share else None)
