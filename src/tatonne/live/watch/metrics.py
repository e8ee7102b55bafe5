"""The daemon's figures for Prometheus."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tatonne.live.daemon import Daemon
from tatonne.live.products.ledger import Purpose
from tatonne.live.venues.autoagora import DEFAULT_COST
from tatonne.live.watch.overview import Figures, figures_of

Reading = Callable[[Figures], Any]


def _field(key: str) -> Reading:
    return lambda figures: figures[key]


def _per_second(key: str) -> Reading:
    return lambda figures: figures[key] and figures[key] / figures["seconds"]


def _gain(key: str) -> Reading:
    """A bound that proves nothing is left out, so that no alert or panel can rest on it."""
    return lambda figures: gain[key] if (gain := figures["gain"]) and (key == "value" or _can_prove(gain)) else None


def _can_prove(gain: Figures) -> bool:
    return gain["basis"] in ("controls", "holdout")


_GAUGES: dict[str, tuple[Reading, str]] = {
    "price": (_field("price_now"), "The price in force, in money a sale"),
    "old_price": (_field("old_price"), "The starting price, against which the gain is measured"),
    "best_price": (_field("best_price"), "The best known price"),
    "price_spread": (_field("spread"), "Doubt about the best log-price, as a standard deviation"),
    "proposed_price": (_field("proposed_price"), "A price that waits for approval"),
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
    return [figures_of(name, product.ledger, product.last) for name, product in daemon.portfolio.products.items()]


class Metrics(Collector):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def collect(self) -> Iterator[Metric]:
        daemon, products = self._daemon, figures_now(self._daemon)
        for name, (read, meaning) in _GAUGES.items():
            yield _filled(GaugeMetricFamily(f"tatonne_{name}", meaning, labels=["deployment"]), products, read)
        for name, (ours, scale) in _AUTOAGORA_GAUGES.items():
            family = GaugeMetricFamily(name, "As in AutoAgora", labels=["subgraph"])
            yield _filled(family, products, _GAUGES[ours][0], scale)
        revenue = CounterMetricFamily("tatonne_revenue", "Revenue while the daemon has run", labels=["deployment"])
        yield _filled(revenue, products, _field("total_revenue"))

        purposes = GaugeMetricFamily("tatonne_purpose", "Why it has this price", labels=["deployment", "purpose"])
        for figures in products:
            purposes.add_metric([figures["deployment"], figures["purpose"]], 1)
        yield purposes
        yield CounterMetricFamily("tatonne_cycles", "Cycles finished", daemon.cycle)
        yield GaugeMetricFamily("tatonne_healthy", "1 while nothing is known to be wrong", not daemon.problems)


def _filled(family: Any, products: list[Figures], read: Reading, scale: float = 1) -> Metric:
    for figures in products:
        if (value := read(figures)) is not None:
            family.add_metric([figures["deployment"]], value * scale)
    return family
