"""Who is in a sitting and how far each group has come. All that matters follows from the journal's events."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypedDict, Unpack

import numpy as np

from tatonne.core.errors import InputError, located
from tatonne.core.stored import if_damaged
from tatonne.play.game import Choice, Game
from tatonne.play.journal import Journal
from tatonne.play.moves import Action
from tatonne.play.settings import Settings
from tatonne.play.treatments import Treatment

Send = Callable[[Mapping[str, object]], None]
_REPLAY_TOLERANCE = 1e-5
"""Relative. Another processor may round float32 differently."""


class Details(TypedDict, total=False):
    """What an event may say. Each kind has only some of these."""

    player: str
    group: int
    step: int
    action: Action
    seconds: float
    comment: str


class Event(Details):
    """A line of the journal, other than a step: its kind, and its Unix time."""

    event: str
    at: float


@dataclass(eq=False)
class Player:
    """The holder of one link. Times are on the server's monotonic clock."""

    name: str
    seat: str
    has_joined: bool = False
    party: "Party | None" = None
    ready_for: int | None = None
    """The part whose instructions they have read. None again once they are taken to be away."""
    has_finished: bool = False
    comment: str = ""

    send: Send | None = None
    """To their browser, while it is connected."""
    screen: object = None
    """What that browser was last told to show."""
    dropped_at: float = -inf
    waiting_since: float = -inf
    missed: int = 0
    """Turns in a row."""
    answered: int = -1
    """The latest step that a move of theirs has named, in this game."""

    @property
    def is_ready(self) -> bool:
        return self.party is not None and self.ready_for == self.party.part


@dataclass(eq=False)
class Party:
    """A group of players, who play every treatment together. `tatonne.Group` is a block of agents."""

    number: int
    seed: int
    games: Sequence[Game]
    """In the order of play."""
    members: dict[str, Player] = field(default_factory=dict)
    """By seat."""
    part: int = 0
    """The games that are over."""
    has_begun: bool = False
    """Whether this part's game is past its instructions."""
    pending: dict[str, Choice] = field(default_factory=dict)
    """Moves that are saved, and wait for the step."""
    failure: str = ""

    woke_at: float | None = None
    """Since when someone has been there to play; None while no one is."""
    opened_at: float = -inf
    """When the clock began on this step."""
    seconds_spent: float = 0.0
    """On this step, before the game last stood still."""

    @property
    def is_done(self) -> bool:
        return self.part == len(self.games) or bool(self.failure)

    @property
    def game(self) -> Game:
        return self.games[self.part]

    def play(self, choices: Mapping[str, Choice], at: float) -> None:
        """One step, which may end the part."""
        self.game.step(choices, at)
        self.pending = {seat: move for seat, move in self.pending.items() if seat not in choices}
        if self.game.is_over:
            self.part, self.has_begun, self.pending, self.woke_at = self.part + 1, False, {}, None
            self.seconds_spent = 0.0
            for player in self.members.values():
                player.answered, player.missed = -1, 0


class Room:
    """The players and their groups.

    Attributes:
        happenings: Every event but moves and steps, for `times.csv`.
    """

    def __init__(self, title: str, settings: Settings, treatments: Sequence[Treatment], parties: list[Party]) -> None:
        self.title, self.settings, self.treatments, self.parties = title, settings, treatments, parties
        seats = treatments[0].people * settings.groups
        self.players = {f"P{number}": Player(f"P{number}", seat) for number, seat in enumerate(seats, start=1)}
        self.is_paused = self.was_ended = False
        self.happenings: list[Event] = []

    @property
    def is_played_out(self) -> bool:
        return self.was_ended or all(party.is_done for party in self.parties)

    def pay_of(self, player: Player) -> float:
        """The base for joining, and the rate on what their own moves earned. Losses never cut into the base."""
        games = player.party.games if player.party else ()
        bonus = sum(game.treatment.settings.pay_rate * game.earned_in_person[player.seat] for game in games)
        return round(self.settings.base_pay * player.has_joined + max(bonus, 0.0), 2)

    def resume(self, journal: Journal) -> None:
        """Play the journal's events again, and write to it from now on."""
        self._journal = journal
        for number, line in journal.events():
            with located(f"{journal.path}, line {number}"), if_damaged("the journal is damaged", AttributeError):
                event = json.loads(line)
                (self._replay_step if event["event"] == "step" else self._apply)(event)

    def record(self, event: str, **details: Unpack[Details]) -> None:
        """Save an event, and then let it take effect."""
        entry: Event = {"event": event, "at": round(time.time(), 3), **details}
        self._journal.append(entry)
        self._apply(entry)

    def record_step(self, party: Party, choices: Mapping[str, Choice]) -> None:
        """Play a step and save it. If the server dies in between, the saved moves are still there to be played."""
        game, at = party.game, round(time.time(), 3)
        party.play(choices, at)
        played = game.steps[-1]
        people = {seat: choice._asdict() for seat, choice in choices.items()}
        entry = {"event": "step", "at": at, "group": party.number, "people": people}
        self._journal.append(entry | {"actions": played.actions, "rewards": played.rewards})

    def _replay_step(self, event: Mapping[str, Any]) -> None:
        party = self.parties[event["group"] - 1]
        game = party.game
        party.play({seat: Choice(**choice) for seat, choice in event["people"].items()}, event["at"])
        if not _are_alike(game.steps[-1].rewards, event["rewards"]):
            raise InputError(
                f"step {game.now} of group {party.number} no longer gives the rewards that were recorded. Go back to "
                "the code and the release of Tatonne that the sitting began with."
            )

    def _apply(self, event: Event) -> None:
        player: Any = self.players[event["player"]] if "player" in event else None
        party: Any = self.parties[event["group"] - 1] if "group" in event else None
        match event["event"]:
            case "move":
                player.party.pending[player.seat] = Choice("person", event["action"], event["seconds"])
                player.answered, player.missed = event["step"], 0
                return
            case "joined":
                player.has_joined = True
            case "seated":
                player.party, party.members[player.seat] = party, player
            case "ready":
                player.ready_for, player.missed = player.party.part, 0
            case "away":
                player.ready_for = None
            case "began":
                party.has_begun = True
            case "finished":
                player.has_finished, player.comment = True, event["comment"]
            case "paused" | "resumed":
                self.is_paused = event["event"] == "paused"
            case "ended":
                self.was_ended = True
        self.happenings.append(event)


def _are_alike(found: Iterable[float], recorded: Iterable[float | None]) -> bool:
    """JSON has null for a reward that was not finite."""
    now, then = np.array(found, float), np.array(recorded, float)
    return bool(np.isclose(now, then, _REPLAY_TOLERANCE, atol=0)[np.isfinite(now) | np.isfinite(then)].all())
