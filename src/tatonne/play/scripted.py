"""Programs that take people's seats through their links, to rehearse a sitting before people are invited."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import aiohttp

from tatonne.core.cores import spread
from tatonne.core.errors import InputError

Strategy = Callable[[Mapping[str, Any]], Any]


def scripted_players(links: Iterable[str], strategy: Strategy) -> list[float]:
    """Play each link to the end of the sitting, all at once.

    Args:
        links: Seats' secret links.
        strategy: From a view to an action, or to None for no move. A view has what the page shows: the `step`, the
            observations by name under `seen`, and the `total` reward so far.

    Returns:
        Each player's pay.

    Example:
        >>> scripted_players(sitting.links.values(), lambda view: view["seen"]["value"] / 2)  # doctest: +SKIP
    """

    async def everyone() -> list[float]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(_play(session, link, strategy) for link in links))

    # On a thread, because a notebook's own event loop is running already.
    return spread(lambda _, stop: asyncio.run(everyone()), [None])[0]


async def _play(session: aiohttp.ClientSession, link: str, strategy: Strategy) -> float:
    screen: dict[str, Any] = {}
    async with session.ws_connect(f"{link}/socket") as socket:
        async for frame in socket:
            message = frame.json()
            screen = message if message["type"] == "screen" else screen
            phase, part = screen["phase"], screen.get("part")
            if phase == "closed":
                break
            if message["type"] == "refused" and message["is_illegal"]:
                raise InputError(f"{screen['player']}'s move was refused: {message['why']}")
            if "seen" in message and _is_to_move(screen["rules"], message):
                if (action := strategy(message)) is not None:
                    action = action.tolist() if hasattr(action, "tolist") else action
                    await socket.send_json({"type": "move", "part": part, "step": message["step"], "action": action})
            elif message is screen and phase in _ANSWERS:
                await socket.send_json(_ANSWERS[phase] | ({"part": part} if phase == "briefing" else {}))
    return screen["pay"]


_ANSWERS = {"welcome": {"type": "join"}, "briefing": {"type": "ready"}, "finished": {"type": "finish"}}


def _is_to_move(rules: Mapping[str, Any], view: Mapping[str, Any]) -> bool:
    return view["is_due"] and view["saved"] is None and view["step"] < rules["steps"]
