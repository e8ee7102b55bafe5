"""The daemon's own port: a status page, health, prices as JSON, and metrics. Nothing here can change a price."""

from contextlib import suppress
from importlib.resources import files

from aiohttp import web
from jinja2 import ChoiceLoader, Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from tatonne.core.errors import InputError
from tatonne.core.loops import in_thread
from tatonne.live.daemon import Daemon
from tatonne.live.products.product import Product
from tatonne.live.state.reading import opened
from tatonne.live.state.schema import windows
from tatonne.live.venues.metered import MeteredVenue
from tatonne.live.watch import charts, wording
from tatonne.live.watch.figures import PastWindow
from tatonne.live.watch.metrics import Metrics, figures_now
from tatonne.live.watch.overview import history_in

_POINTS = 400
"""Windows in a chart: the latest, or so many spread over the whole journal."""
_PATIENCE = 5.0
"""Seconds to wait for the history. The page must still show when the state is lost."""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:"


def application(daemon: Daemon) -> web.Application:
    """The web application on the daemon's own port."""
    templates = ChoiceLoader([PackageLoader("tatonne.live.watch"), PackageLoader("tatonne.report")])
    page = Environment(loader=templates, autoescape=True).get_template("status.html", globals={"say": wording})
    registry = CollectorRegistry()
    registry.register(Metrics(daemon))

    async def status(request: web.Request) -> web.Response:
        # Those with a problem first, then the largest earners.
        products = sorted(figures_now(daemon), key=lambda each: (not each["problem"], -each["total_revenue"]))
        name, is_whole = request.query.get("name"), request.query.get("span") == "all"
        chosen = next((each for each in products if each["deployment"] == name), products[0] if products else None)
        drawn = await _charts(daemon, daemon.portfolio.products[chosen["deployment"]], is_whole) if chosen else {}
        view = {"products": products, "chosen": chosen, "charts": drawn, "is_whole": is_whole}
        html = page.render(report=daemon.report(), has_measured=daemon.cycles_run > 0, **view)
        return web.Response(text=html, content_type="text/html", headers={"Content-Security-Policy": _POLICY})

    async def script(request: web.Request) -> web.Response:
        source = files("tatonne.live.watch").joinpath("templates/refresh.js").read_text("utf-8")
        return web.Response(text=source, content_type="text/javascript")

    async def health(request: web.Request) -> web.Response:
        problems = daemon.problems
        body = {"healthy": not problems, "problem": "; ".join(problems), "cycle": daemon.cycle}
        return web.json_response(
            body | {"deployments": len(daemon.portfolio.products)}, status=503 if problems else 200
        )

    async def alive(request: web.Request) -> web.Response:
        return web.json_response({"alive": daemon.is_alive}, status=200 if daemon.is_alive else 503)

    async def prices(request: web.Request) -> web.Response:
        if isinstance(daemon.venue, MeteredVenue):
            return web.json_response({"prices": daemon.venue.hand_over()})
        return web.json_response(
            {"prices": {name: each.ledger.price for name, each in daemon.portfolio.products.items()}}
        )

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/", status), web.get("/refresh.js", script)])
    app.add_routes([web.get(f"/{view.__name__}", view) for view in (health, alive, prices, metrics)])
    return app


async def _charts(daemon: Daemon, product: Product, is_whole: bool) -> dict[str, charts.Chart | None]:
    drawn: dict[str, charts.Chart | None] = {}
    with suppress(InputError, TimeoutError):
        if history := await in_thread(lambda: _history(daemon, product, is_whole), _PATIENCE):
            drawn["price"] = charts.price_chart(history, product.ledger.old_price)
            drawn["revenue"] = charts.revenue_chart(history)
    if product.pricer and product.ledger.evidence and product.ledger.evidence.sold:
        with suppress(InputError):  # not every kind of pricer has a belief
            drawn["demand"] = charts.demand_chart(product.pricer.belief())
    return drawn


def _history(daemon: Daemon, product: Product, is_whole: bool) -> list[PastWindow]:
    """Cycles are asked for one by one, so that the journal's own index finds them."""
    span = min(daemon.cycle, daemon.settings.keep) if is_whole else _POINTS
    cycles = range(daemon.cycle, max(daemon.cycle - span, 0), -max(span // _POINTS, 1))
    with opened(daemon.settings.state_location) as state:
        conditions = (windows.c.cycle.in_(cycles), windows.c.deployment == product.name)
        return history_in(state, *conditions, old_prices={product.name: product.ledger.old_price}).get(product.name, [])
