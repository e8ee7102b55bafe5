"""Programs that take people's seats through their links, to rehearse a sitting before people are invited."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import aiohttp
import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.errors import InputError
from tatonne.core.loops import to_its_end
from tatonne.play.connection import MESSAGES_A_SECOND

Strategy = Callable[[Mapping[str, Any]], ArrayLike | None]
_PAUSE_SECONDS = 1 / MESSAGES_A_SECOND
"""After each message, to stay within the server's limit."""


def scripted_players(links: Iterable[str], strategy: Strategy) -> list[float]:
    """Play each link to the end of the sitting, all at once.

    Args:
        links: Seats' secret links.
        strategy: From a view to an action, or to None for no move. A view has what the page shows: the `step`, the
            observations by name under `seen`, and the `total` reward so far.

    Returns:
        Each player's pay, in the order of the links. `Sitting` has an example.
    """

    async def everyone() -> list[float]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(_play(session, link, strategy) for link in links))

    return to_its_end(everyone())


async def _play(session: aiohttp.ClientSession, link: str, strategy: Strategy) -> float:
    screen: Mapping[str, Any] = {}
    async with session.ws_connect(f"{link}/socket") as socket:
        async for frame in socket:
            message = frame.json()
            screen = message if message["type"] == "screen" else screen
            if screen["phase"] == "closed":
                break
            if answer := _answer(screen, message, strategy):
                await socket.send_json(answer)
                await asyncio.sleep(_PAUSE_SECONDS)
    return screen["pay"]


def _answer(screen: Mapping[str, Any], message: Mapping[str, Any], strategy: Strategy) -> Mapping[str, object] | None:
    # In real time a move can also turn illegal on its way, through no fault of the strategy's.
    if message["type"] == "refused" and message["is_illegal"] and not screen.get("rules", {}).get("real_time"):
        raise InputError(f"{screen['player']}'s move was refused: {message['why']}")
    if "seen" in message:
        is_to_move = message["is_due"] and message["saved"] is None and message["step"] < screen["rules"]["steps"]
        if not is_to_move or (action := strategy(message)) is None:
            return None
        numbers = np.asarray(action, float).ravel().tolist()
        return {"type": "move", "part": screen["part"], "step": message["step"], "action": numbers}
    if message is not screen:
        return None
    if screen["phase"] == "briefing":
        return {"type": "ready", "part": screen["part"]}
    return {"welcome": {"type": "join"}, "finished": {"type": "finish"}}.get(screen["phase"])
