"""Running a room on an event loop: what players and the host say, and the timers that follow from it."""

import asyncio
import logging
from collections.abc import Callable
from math import inf

from tatonne.play import clock, lobby, views
from tatonne.play.journal import Unwritable
from tatonne.play.moves import Finish, Join, Message, Move, Ready, Refused
from tatonne.play.room import Party, Player, Room, Send

COMMANDS = ("start", "pause", "resume", "end")
_LOBBY, _CLOSING = "lobby", "closing"


class Referee:
    """Acts on each message and each timer. Nothing here waits, so each is dealt with whole.

    Attributes:
        over: Done when all games are over and the players have left. It fails if the journal cannot be written.
    """

    def __init__(self, room: Room) -> None:
        self.room, self._loop = room, asyncio.get_running_loop()
        self.over: asyncio.Future[None] = self._loop.create_future()
        self._timers: dict[object, asyncio.TimerHandle] = {}
        self._played_out_at: float | None = None
        self._look(_CLOSING, self._close)

    def connect(self, player: Player, send: Send) -> None:
        if self.over.done():
            return
        now, was_connected = self._loop.time(), player.send is not None
        player.send, player.screen = send, None
        if not was_connected:
            player.waiting_since = now
            self.room.record("connected", player=player.name)
        views.show_all(self.room, [player], now)
        if not player.has_joined and len(self.room.players) == 1:  # there is no one to wait for
            self.hear(player, Join(type="join"))
        self._attend(player)

    def disconnect(self, player: Player) -> None:
        player.send, player.dropped_at = None, self._loop.time()
        if not self.over.done():
            self.room.record("disconnected", player=player.name)
            self._attend(player)

    def hear(self, player: Player, message: Message) -> None:
        """Act on a player's message, or raise `Refused`."""
        room, now = self.room, self._loop.time()
        match message, "" if self.over.done() else views.phase_of(room, player):
            case Move() as move, "playing":
                clock.accept(room, player, move, now)
                if player.send:
                    player.send({"type": "saved", "step": move.step, "action": move.action})
                if player.party and player.party.game.treatment.real_time:
                    return  # the step comes at its own time
            case Join(), "welcome":
                player.waiting_since = now
                room.record("joined", player=player.name)
            case Ready(part=part), "briefing" if player.party and part == player.party.part:
                room.record("ready", player=player.name)
            case Finish(comment=comment), "finished":
                room.record("finished", player=player.name, comment=comment.strip())
            case _:
                raise Refused("That cannot be done now.")
        views.show_all(room, [player], now)
        self._attend(player)

    def obey(self, command: str) -> None:
        """Carry out one of the host's `COMMANDS`."""
        if self.room.is_played_out or self.over.done():
            return
        if command == "start":
            self._seat(self._loop.time(), at_once=True)
            return
        self.room.record({"pause": "paused", "resume": "resumed", "end": "ended"}[command])
        for party in self.room.parties:
            self._look_at(party)
        views.show_all(self.room, self.room.players.values(), self._loop.time())
        self._look(_CLOSING, self._close)

    def stop(self) -> bool:
        """Let nothing more happen, and return whether the sitting was over."""
        return not self.over.cancel()

    def fail(self, error: Unwritable) -> None:
        if not self.over.done():
            self.over.set_exception(error)

    def _attend(self, player: Player) -> None:
        """Look at whatever may have been waiting for this player."""
        if self.room.is_played_out:
            self._look(_CLOSING, self._close)
        elif player.party:
            self._look_at(player.party)
        else:
            self._look(_LOBBY, self._seat)

    def _look_at(self, party: Party) -> None:
        self._look(party, lambda now: self._advance(party, now))

    def _look(self, subject: object, act: Callable[[float], float]) -> None:
        """Call `act` with the time, and again when it asks to be. A subject has one timer."""
        if timer := self._timers.pop(subject, None):
            timer.cancel()
        if self.over.done():
            return
        try:
            again_at = act(self._loop.time())
        except Unwritable as error:
            self.fail(error)
        else:
            if again_at < inf:
                self._timers[subject] = self._loop.call_at(again_at, self._look, subject, act)

    def _seat(self, now: float, at_once: bool = False) -> float:
        if self.room.was_ended:
            return inf
        parties, again_at = lobby.seat_arrivals(self.room, now, at_once=at_once)
        for party in parties:
            views.show_all(self.room, party.members.values(), now)
        return again_at

    def _advance(self, party: Party, now: float) -> float:
        try:
            again_at = clock.advance(self.room, party, now)
        except Unwritable:
            raise
        except Exception as error:  # a fault in a user's world or agent must not take the other groups with it
            party.failure, again_at = f"{type(error).__name__}: {error}", inf
            logging.getLogger("tatonne").error("group %d has stopped. %s", party.number, party.failure)
            views.show_all(self.room, party.members.values(), now)
        if party.is_done:
            self._look(_CLOSING, self._close)
        return again_at

    def _close(self, now: float) -> float:
        """Once no game is left, give the players time to read their pay and to leave a comment."""
        room, settings = self.room, self.room.settings
        if not room.is_played_out:
            return inf
        if self._played_out_at is None:
            self._played_out_at = now
            views.show_all(room, (player for player in room.players.values() if not player.party), now)
        staying = (player for player in room.players.values() if views.phase_of(room, player) == "finished")
        seen_at = (inf if player.send else max(player.dropped_at, self._played_out_at) for player in staying)
        left_at = max(seen_at, default=-inf) + settings.grace_seconds
        if now < (over_at := min(left_at, self._played_out_at + settings.lobby_seconds)):
            return over_at
        self.over.set_result(None)
        return inf
