"""The daemon's figures for Prometheus."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tatonne.live.daemon import Daemon
from tatonne.live.products.ledger import Purpose
from tatonne.live.venues.autoagora import DEFAULT_COST
from tatonne.live.watch.figures import Figures
from tatonne.live.watch.overview import figures_of

Reading = Callable[[Figures], float | None]


def _per_second(key: Literal["queries", "refused", "revenue"]) -> Reading:
    def read(figures: Figures) -> float | None:
        amount, seconds = figures[key], figures["seconds"]
        return amount / seconds if amount and seconds else amount

    return read


def _gain(key: Literal["value", "low", "high"]) -> Reading:
    """A bound that proves nothing is left out, so that no alert or panel can rest on it."""

    def read(figures: Figures) -> float | None:
        if (gain := figures["gain"]) is None:
            return None
        can_prove = gain["basis"] in ("controls", "holdout")
        return gain[key] if key == "value" or can_prove else None

    return read


_GAUGES: dict[str, tuple[Reading, str]] = {
    "price": (itemgetter("price_now"), "The price in force, in money a sale"),
    "old_price": (itemgetter("old_price"), "The starting price, against which the gain is measured"),
    "best_price": (itemgetter("best_price"), "The best known price"),
    "price_spread": (itemgetter("spread"), "Doubt about the best log-price, as a standard deviation"),
    "proposed_price": (itemgetter("proposed_price"), "A price that waits for approval"),
    "queries_per_second": (_per_second("queries"), "Sales in the last window"),
    "refused_per_second": (_per_second("refused"), "Receipts refused in the last window"),
    "revenue_per_second": (_per_second("revenue"), "Fees in the last window; price times sales without receipts"),
    "gain": (_gain("value"), "Profit so far over what the old price would have earned, less 1"),
    "gain_low": (_gain("low"), "The lower end of the gain's 95% interval"),
    "gain_high": (_gain("high"), "The upper end of the gain's 95% interval"),
    "probing": (lambda figures: figures["purpose"] == Purpose.PROBE, "1 while the price is a probe"),
    "product_healthy": (lambda figures: not figures["problem"], "0 while this product has a problem"),
}
_AUTOAGORA_GAUGES = {  # its price was 50 times its multiplier
    "bandit_reward": ("revenue_per_second", 1 / DEFAULT_COST),
    "bandit_price_multiplier": ("price", 1 / DEFAULT_COST),
    "bandit_mean": ("best_price", 1 / DEFAULT_COST),
    "bandit_stddev": ("price_spread", 1),
}


def figures_now(daemon: Daemon) -> list[Figures]:
    """Each product's figures, from a running daemon's memory."""
    return [figures_of(name, product.ledger, product.last) for name, product in daemon.portfolio.products.items()]


class Metrics(Collector):
    """Gives Prometheus the daemon's figures at each scrape."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def collect(self) -> Iterator[Metric]:
        daemon, products = self._daemon, figures_now(self._daemon)
        for name, (read, meaning) in _GAUGES.items():
            yield _filled(GaugeMetricFamily(f"tatonne_{name}", meaning, labels=["deployment"]), products, read)
        for name, (ours, scale) in _AUTOAGORA_GAUGES.items():
            read, _ = _GAUGES[ours]
            family = GaugeMetricFamily(name, "As in AutoAgora", labels=["subgraph"])
            yield _filled(family, products, read, scale)
        revenue = CounterMetricFamily("tatonne_revenue", "Revenue while the daemon has run", labels=["deployment"])
        yield _filled(revenue, products, itemgetter("total_revenue"))

        purposes = GaugeMetricFamily("tatonne_purpose", "Why it has this price", labels=["deployment", "purpose"])
        for figures in products:
            purposes.add_metric([figures["deployment"], figures["purpose"]], 1)
        yield purposes
        yield CounterMetricFamily("tatonne_cycles", "Cycles finished", daemon.cycle)
        yield GaugeMetricFamily("tatonne_healthy", "1 while nothing is known to be wrong", not daemon.problems)


def _filled(
    family: GaugeMetricFamily | CounterMetricFamily, products: list[Figures], read: Reading, scale: float = 1
) -> Metric:
    for figures in products:
        if (value := read(figures)) is not None:
            family.add_metric([figures["deployment"]], value * scale)
    return family
