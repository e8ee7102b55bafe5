"""One player's WebSocket, with the limits that keep it from harming the others."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from aiohttp import WSMsgType, web
from pydantic import ValidationError
from pydantic_core import to_json

from tatonne.play.moves import MESSAGES, Illegal, Refused
from tatonne.play.referee import Referee
from tatonne.play.room import Player

MOST_MESSAGE_BYTES = 16_384
MESSAGES_A_SECOND = 40
"""Twice what the fastest game needs. As many again may come in a burst, and connecting counts as several."""
CONNECTING_COSTS = 5
_MOST_UNSENT = 100
"""A browser that falls this many messages behind is cut off. It gets a fresh screen when it comes back."""
_HEARTBEAT_SECONDS = 10.0
_CLOSING_SECONDS = 1.0
REPLACED, TOO_FAST, TOO_SLOW, SERVER_STOPPED = 4000, 4001, 4002, 1001
"""Reasons for closing. After the first, a page does not connect again by itself."""


class Allowance:
    """A token bucket. It belongs to the link, so a new connection does not refill it."""

    def __init__(self) -> None:
        self._tokens, self._at = float(MESSAGES_A_SECOND), time.monotonic()

    def spend(self, tokens: int = 1) -> bool:
        """Whether there were enough. A refusal costs as much, down to a debt of one burst."""
        now = time.monotonic()
        held = min(self._tokens + (now - self._at) * MESSAGES_A_SECOND, MESSAGES_A_SECOND)
        self._tokens, self._at = max(held - tokens, -MESSAGES_A_SECOND), now
        return held >= tokens

    @property
    def is_exhausted(self) -> bool:
        return self._tokens <= -MESSAGES_A_SECOND


class Connection:
    """One browser's connection. Sending only queues a message, so a slow browser holds up no game."""

    def __init__(self, referee: Referee, player: Player, allowance: Allowance) -> None:
        self._referee, self._player, self._allowance = referee, player, allowance
        self._socket = web.WebSocketResponse(
            timeout=_CLOSING_SECONDS, heartbeat=_HEARTBEAT_SECONDS, max_msg_size=MOST_MESSAGE_BYTES, compress=False
        )
        self._unsent: asyncio.Queue[bytes | int] = asyncio.Queue()
        self._is_closing = False

    def send(self, message: Mapping[str, object]) -> None:
        if self._unsent.qsize() >= _MOST_UNSENT:
            self.close(TOO_SLOW)
        elif not self._is_closing:
            self._unsent.put_nowait(to_json(message, inf_nan_mode="null"))

    def close(self, reason: int) -> None:
        """Stop listening now, and close once what is queued has been sent."""
        if not self._is_closing:
            self._is_closing = True
            self._unsent.put_nowait(reason)

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        await self._socket.prepare(request)
        writing = asyncio.create_task(self._write())
        try:
            self._referee.connect(self._player, self.send)
            async for frame in self._socket:
                if self._is_closing or frame.type is WSMsgType.ERROR:
                    await asyncio.wait([writing], timeout=_CLOSING_SECONDS)
                    break
                self._read(frame.data)
        finally:
            writing.cancel()
            if self._player.send == self.send:
                self._referee.disconnect(self._player)
        return self._socket

    def _read(self, text: str | bytes) -> None:
        try:
            if not self._allowance.spend():
                raise Refused("Too many messages. Slow down.")
            self._referee.hear(self._player, MESSAGES.validate_json(text))
        except ValidationError:
            self.send({"type": "refused", "why": "That message was not understood.", "is_illegal": True})
        except Refused as refusal:
            self.send({"type": "refused", "why": str(refusal), "is_illegal": isinstance(refusal, Illegal)})
        if self._allowance.is_exhausted:
            self.close(TOO_FAST)

    async def _write(self) -> None:
        with suppress(ConnectionError):
            while isinstance(message := await self._unsent.get(), bytes):
                await self._socket.send_frame(message, WSMsgType.TEXT)
            await self._socket.close(code=message)
