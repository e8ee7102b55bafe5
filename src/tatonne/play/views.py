"""What each browser is sent. A player's messages hold their own seat's observations, moves and rewards, and no more."""

from collections.abc import Iterable

from tatonne.core.contracts import Discrete
from tatonne.play.game import Game
from tatonne.play.moves import MOST_COMMENT_CHARACTERS, bounds_of
from tatonne.play.room import Party, Player, Room
from tatonne.play.treatments import Treatment

_HISTORY = 200
"""The moves that a page gets back after a reload."""
_IN_A_GAME = ("briefing", "waiting", "playing")


def phase_of(room: Room, player: Player) -> str:
    """Which screen a player is on."""
    party = player.party
    if room.is_played_out or (party and party.is_done):
        return "closed" if player.has_finished or not player.has_joined else "finished"
    if party is None:
        return "lobby" if player.has_joined else "welcome"
    if not player.is_ready:
        return "briefing"
    return "playing" if party.has_begun else "waiting"


def show_all(room: Room, players: Iterable[Player], now: float) -> None:
    """Send all that their page needs to each player whose screen has changed. The others keep what they are typing."""
    for player in players:
        phase, party = phase_of(room, player), player.party
        screen = phase, room.is_paused, (party.part, party.has_begun) if party and phase in _IN_A_GAME else None
        if player.send and screen != player.screen:
            player.screen = screen
            player.send(_screen(room, player, now))


def show_step(player: Player, game: Game, now: float) -> None:
    """Send a player the step that was just played, and what they see after it."""
    if player.send and player.party:
        view = _view(player.party, game, player.seat, now)
        player.send({"type": "step", "history": _history(game, player.seat, 1), **view})


def _screen(room: Room, player: Player, now: float) -> dict[str, object]:
    settings, party, phase = room.settings, player.party, phase_of(room, player)
    screen: dict[str, object] = {
        "type": "screen",
        "phase": phase,
        "player": player.name,
        "instructions": settings.instructions,
        "parts": len(room.treatments),
        "is_paused": room.is_paused,
        "currency": settings.currency,
        "base_pay": settings.base_pay,
        "is_paid": bool(settings.base_pay or any(treatment.settings.pay_rate for treatment in room.treatments)),
        "pay": room.pay_of(player),
        "comment_limit": MOST_COMMENT_CHARACTERS,
    }
    if party is None:
        return screen
    played = (game for game in party.games if game.is_over or (game.now and phase not in _IN_A_GAME))
    screen["totals"] = [game.earned[player.seat] * game.treatment.page.scale for game in played]
    if phase not in _IN_A_GAME:
        return screen
    game = party.game
    screen |= {"part": party.part, "has_begun": party.has_begun, "rules": _rules(party, player.seat)}
    if phase == "playing":
        screen |= {"history": _history(game, player.seat, _HISTORY), **_view(party, game, player.seat, now)}
    return screen


def _rules(party: Party, seat: str) -> dict[str, object]:
    """A treatment's name is left out: it would tell players what is being tested."""
    treatment = party.game.treatment
    role, place, _ = treatment.seats[seat]
    wording = treatment.wordings[role.name]
    return {
        "script": treatment.page.script(role),
        "wording": dict(wording) | {"title": wording.title or role.name},
        "shape": role.actions.shape,
        "is_discrete": isinstance(role.actions, Discrete),
        "bounds": bounds_of(role),
        "every": role.every,
        "steps": treatment.plan.steps,
        "real_time": treatment.real_time,
        "step_seconds": treatment.step_seconds,
        "scale": treatment.page.scale,
        "pay_rate": treatment.settings.pay_rate,
        "other_people": len(party.members) - 1,
        "agents": len(treatment.seats) - len(party.members),
        "setup": treatment.page.setup(role, place),
    }


def _view(party: Party, game: Game, seat: str, now: float) -> dict[str, object]:
    taken = party.seconds_spent if party.woke_at is None else now - party.opened_at
    return {
        "step": game.now,
        "seen": game.shown(seat),
        "is_due": game.is_due(game.treatment.seats[seat].role),
        "saved": party.pending[seat].action if seat in party.pending else None,
        "seconds": round(game.treatment.step_seconds - taken, 3),
        "total": game.earned[seat],
    }


def _history(game: Game, seat: str, moves: int) -> list[dict[str, object]]:
    """A seat's latest moves, each with all that it earned while it held. Steps are counted from 1."""
    (role, place, _), number = game.treatment.seats[seat], game.numbers[seat]
    first_due = -game.treatment.page.head_start % role.every
    return [
        {
            "step": index + 1,
            "action": game.steps[index].actions[number],
            "made_by": game.steps[index].choices[seat].made_by,
            "reward": sum(step.rewards[number] for step in game.steps[index : index + role.every]),
            "seen": {
                name: rows[place] for name, rows in game.visible(role, game.steps[index].noted[role.name]).items()
            },
        }
        for index in range(first_due, game.now, role.every)[-moves:]
    ]


def overview(room: Room) -> dict[str, object]:
    """The host's page."""
    return {
        "title": room.title,
        "currency": room.settings.currency,
        "is_paused": room.is_paused,
        "is_played_out": room.is_played_out,
        "players": [
            {
                "name": player.name,
                "seat": player.seat,
                "group": player.party and player.party.number,
                "phase": phase_of(room, player),
                "is_connected": player.send is not None,
                "has_joined": player.has_joined,
                "pay": room.pay_of(player),
                "comment": player.comment,
            }
            for player in room.players.values()
        ],
        "groups": [
            {
                "number": party.number,
                "members": [player.name for player in party.members.values()],
                "failure": party.failure,
                "games": [[game.treatment.name, game.now, game.treatment.plan.steps] for game in party.games],
            }
            for party in room.parties
        ],
        "treatments": [{"name": each.name, "seats": _seating(each)} for each in room.treatments],
    }


def _seating(treatment: Treatment) -> list[dict[str, object]]:
    return [
        {"name": name, "agent": treatment.page.kind_of(seat.agents), "is_persons": name in treatment.people}
        for name, seat in treatment.seats.items()
    ]
