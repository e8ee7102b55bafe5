"""Putting a web application on a port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from tatonne.core.errors import InputError


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int, flag: str) -> AsyncIterator[str]:
    """Serve an application, and yield its URL."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}. Choose another {flag}.") from error
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
