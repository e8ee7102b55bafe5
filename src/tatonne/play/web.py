"""The addresses of a sitting. Each page is behind a secret, and a wrong one looks like no page at all."""

import asyncio
import hashlib
import hmac
from base64 import urlsafe_b64encode
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json

from tatonne.play import views
from tatonne.play.connection import CONNECTING_COSTS, REPLACED, SERVER_STOPPED, Allowance, Connection
from tatonne.play.journal import Unwritable
from tatonne.play.referee import COMMANDS, Referee

HOST = "host"
_SECRET_BYTES = 18
_FAREWELL_SECONDS = 0.1
"""For the last screens to leave before the port closes."""
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def path_of(key: bytes, name: str) -> str:
    """The secret path of a player's page, or of the `HOST`'s. No path tells anything of another."""
    secret = urlsafe_b64encode(hmac.digest(key, name.encode(), "sha256")[:_SECRET_BYTES]).decode()
    return f"/{HOST if name == HOST else 'seat'}/{secret}"


def _digest(path: str) -> bytes:
    """Secrets are looked up by digest, so the time that a look-up takes gives none of them away."""
    return hashlib.sha256(path.encode(errors="replace")).digest()


def application(referee: Referee, key: bytes, public_url: str | None) -> web.Application:
    """The web application of a sitting: the players' pages and sockets, and the host's page."""
    players = referee.room.players
    paths = {name: path_of(key, name) for name in players}
    holders = {_digest(path_of(key, name)): name for name in (HOST, *players)}
    allowances, connections = {name: Allowance() for name in players}, dict[str, Connection]()
    static = {file.name: file.read_bytes() for file in files("tatonne.play").joinpath("static").iterdir()}

    def holder(request: web.Request, audience: str) -> str:
        if (name := holders.get(_digest(f"/{audience}/{request.match_info['secret']}"))) is None:
            raise web.HTTPNotFound(text="There is no such page. Check that you have the whole link.")
        return name

    def file(name: str) -> web.Response:
        if name not in static:
            raise web.HTTPNotFound
        return web.Response(body=static[name], content_type=_TYPES[PurePath(name).suffix], charset="utf-8")

    async def asset(request: web.Request) -> web.Response:
        return file(request.match_info["name"])

    async def page(request: web.Request) -> web.Response:
        audience = request.match_info["audience"]
        holder(request, audience)
        return file(f"{audience}.html")

    async def socket(request: web.Request) -> web.StreamResponse:
        name = holder(request, "seat")
        if not allowances[name].spend(CONNECTING_COSTS):
            raise web.HTTPTooManyRequests
        if not web.WebSocketResponse().can_prepare(request):
            raise web.HTTPBadRequest
        if earlier := connections.get(name):
            earlier.close(REPLACED)
        connections[name] = Connection(referee, players[name], allowances[name])
        return await connections[name].serve(request)

    async def overview(request: web.Request) -> web.Response:
        holder(request, HOST)
        shown = views.overview(referee.room) | {"paths": paths, "url": public_url}
        return web.Response(body=to_json(shown), content_type="application/json")

    async def command(request: web.Request) -> web.Response:
        holder(request, HOST)
        referee.obey(request.match_info["command"])
        return await overview(request)

    async def guard(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def farewell(app: web.Application) -> None:
        for connection in connections.values():
            connection.close(SERVER_STOPPED)
        await asyncio.sleep(_FAREWELL_SECONDS)

    @web.middleware
    async def stop_if_unsaved(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except Unwritable as error:
            referee.fail(error)
            raise asyncio.CancelledError from error  # this closes the connection, which may be a WebSocket by now

    app = web.Application(middlewares=[stop_if_unsaved])
    app.on_response_prepare.append(guard)
    app.on_shutdown.append(farewell)
    app.add_routes(
        [
            web.get("/static/{name}", asset),
            web.get("/{audience:seat|host}/{secret}", page),
            web.get("/seat/{secret}/socket", socket),
            web.get("/host/{secret}/overview", overview),
            web.post(f"/host/{{secret}}/{{command:{'|'.join(COMMANDS)}}}", command),
        ]
    )
    return app
