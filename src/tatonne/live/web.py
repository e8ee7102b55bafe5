"""The daemon's own port: a status page, health, prices as JSON, and metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from aiohttp import web
from jinja2 import ChoiceLoader, Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tatonne.live.autoagora import DEFAULT_COST
from tatonne.live.daemon import Daemon
from tatonne.live.desk import Desk
from tatonne.live.journal import earned
from tatonne.pricing.sellers.tracker.agent import DemandTracker

_GAUGES = {
    "tatonne_price": ("price", "The price in force"),
    "tatonne_best_price": ("best_price", "The best known price"),
    "tatonne_price_spread": ("spread", "Doubt about the best log-price, as a standard deviation"),
    "tatonne_queries_per_second": ("queries", "Paid queries served in the last window"),
    "tatonne_refused_per_second": ("refused", "Receipts refused in the last window"),
    "tatonne_revenue_per_second": ("revenue", "Fees in the last window; ask times queries without receipts"),
}
# AutoAgora's price was 50 times its multiplier.
_AUTOAGORA_GAUGES = {
    "bandit_reward": ("revenue", 1 / DEFAULT_COST),
    "bandit_price_multiplier": ("price", 1 / DEFAULT_COST),
    "bandit_mean": ("best_price", 1 / DEFAULT_COST),
    "bandit_stddev": ("spread", 1),
}


def _figures(daemon: Daemon, desk: Desk) -> dict[str, Any]:
    """What is known of a desk now. Flows are for each second."""
    figures = {"name": desk.name, "price": getattr(daemon.listings.get(desk.name), "price", None), "fees": desk.fees}
    if last := desk.last:
        flows = {"queries": last["queries"], "refused": last["refused"], "revenue": earned(last)}
        figures |= {name: total / last["seconds"] for name, total in flows.items() if total is not None}
        figures |= {name: last[name] for name in ("best_price", "spread")}
    return figures | {"note": desk.problem or ("set by hand" if desk.manual is not None else "")}


def _is_alive(daemon: Daemon) -> bool:
    settings = daemon.settings
    return daemon.clock.now() - daemon.last_finished < 3 * (settings.settle + settings.window + 4 * settings.timeout)


class _Metrics(Collector):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def collect(self) -> Iterator[Metric]:
        desks = [_figures(self._daemon, desk) for desk in self._daemon.desks.values()]
        gauges = [(name, "deployment", key, 1.0, meaning) for name, (key, meaning) in _GAUGES.items()]
        gauges += [
            (name, "subgraph", key, scale, "As in AutoAgora") for name, (key, scale) in _AUTOAGORA_GAUGES.items()
        ]
        for name, label, key, scale, meaning in gauges:
            family = GaugeMetricFamily(name, meaning, labels=[label])
            for desk in desks:
                if desk.get(key) is not None:
                    family.add_metric([desk["name"]], desk[key] * scale)
            yield family
        yield CounterMetricFamily("tatonne_cycles", "Cycles finished", self._daemon.cycle)
        yield GaugeMetricFamily("tatonne_healthy", "1 if the last cycle went well", not self._daemon.problem)


def _belief(desk: Desk) -> dict[str, Any]:
    """The demand curve as SVG points, in a box of 100 by 100."""
    curve = desk.pricer.belief()
    top = curve["high"].to_numpy().max() or 1
    x = np.linspace(0, 100, len(curve))

    def points(column: str) -> list[str]:
        return [f"{a:.1f},{b:.1f}" for a, b in zip(x, 100 - 95 * curve[column].to_numpy() / top, strict=True)]

    band = [*points("high"), *reversed(points("low"))]
    return {"line": points("queries_per_second"), "band": band, "top": top / 0.95, "prices": curve["price"].to_list()}


def application(daemon: Daemon) -> web.Application:
    templates = ChoiceLoader([PackageLoader("tatonne.live"), PackageLoader("tatonne.report")])
    page = Environment(loader=templates, autoescape=True).get_template("status.html")
    registry = CollectorRegistry()
    registry.register(_Metrics(daemon))

    async def status(request: web.Request) -> web.Response:
        desks = list(daemon.desks.values())
        chosen = daemon.desks.get(request.query.get("name", ""), desks[0] if desks else None)
        has_belief = chosen is not None and chosen.last is not None and isinstance(chosen.pricer.agent, DemandTracker)
        html = page.render(
            daemon=daemon,
            desks=[_figures(daemon, desk) for desk in desks],
            chosen=chosen,
            belief=_belief(chosen) if chosen and has_belief else None,
        )
        policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
        return web.Response(text=html, content_type="text/html", headers=policy)

    async def health(request: web.Request) -> web.Response:
        problem = daemon.problem or ("" if _is_alive(daemon) else "no cycle has finished for a long time")
        body = {"healthy": not problem, "problem": problem, "cycle": daemon.cycle, "deployments": len(daemon.desks)}
        return web.json_response(body, status=503 if problem else 200)

    async def prices(request: web.Request) -> web.Response:
        listings = daemon.listings.items()
        return web.json_response(
            {"prices": {name: listing.price for name, listing in listings if name in daemon.desks}}
        )

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/", status), *(web.get(f"/{view.__name__}", view) for view in (health, prices, metrics))])
    return app
