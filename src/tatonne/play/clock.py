"""When a group's game begins and steps, and who moves for whom. The time is always passed in."""

from math import inf

from tatonne.play import views
from tatonne.play.game import Choice
from tatonne.play.moves import Move, Refused, filled, legal_action
from tatonne.play.room import Party, Player, Room

_MISSES_UNTIL_AWAY = 2
"""After so many missed turns in a row, the others no longer wait for a person."""
_LATEST_SECONDS = 2.0
"""In real time, a move made this long ago still counts, at the coming step. It allows for a slow network."""


def accept(room: Room, player: Player, move: Move, now: float) -> None:
    """Save a move for the coming step.

    Raises:
        Refused: If it is out of turn, repeated or illegal.
    """
    party = player.party
    if party is None or party.is_done or not (party.has_begun and player.is_ready) or move.part != party.part:
        raise Refused("You are not in that game now.")
    if room.is_paused:
        raise Refused("The host has paused the sitting.")
    game, treatment = party.game, party.game.treatment
    role = treatment.seats[player.seat].role
    if player.seat in party.pending or move.step <= player.answered:
        raise Refused("You have made this move already.")
    lag = _LATEST_SECONDS / treatment.step_seconds if treatment.real_time else 0
    if not game.now - lag <= move.step <= game.now:
        raise Refused("That move came too late." if move.step < game.now else "That step has not begun.")
    if not (treatment.real_time or game.is_due(role)):
        raise Refused("It is not your turn.")
    action = legal_action(role, move.action, game.mask(player.seat))
    seconds = round(max(now - party.opened_at, 0.0), 3)
    room.record("move", player=player.name, step=move.step, action=action, seconds=seconds)


def advance(room: Room, party: Party, now: float) -> float:
    """Do what is due in a group, at most one step, and return when to look again.

    A game stands still while none of its people is there, so a reload neither loses a turn nor buys more time.
    """
    is_attended = any(player.is_ready and player.send for player in party.members.values())
    if party.is_done or room.is_paused or room.was_ended or not is_attended:
        if party.woke_at is not None:
            party.woke_at, party.seconds_spent = None, max(now - party.opened_at, 0.0)
        return inf
    if party.woke_at is None:
        party.woke_at = now
        _start_clock(room, party, now - party.seconds_spent)
    if now < (due_at := _due_at(room, party, now)):
        return due_at
    if party.has_begun:
        _step(room, party, now, due_at)
    else:
        room.record("began", group=party.number)
        _start_clock(room, party, now)
        views.show_all(room, party.members.values(), now)
    return now if party.woke_at is None else _due_at(room, party, now)


def _start_clock(room: Room, party: Party, now: float) -> None:
    """In real time each group has its own moment within a step, so that groups which start together do not queue."""
    length = party.game.treatment.step_seconds
    is_paced = party.has_begun and party.game.treatment.real_time
    party.opened_at = now + (length * party.number / len(room.parties) - now) % length if is_paced else now


def _expected_until(room: Room, party: Party, player: Player) -> float:
    """When the wait for a lost connection ends."""
    return inf if player.send else max(player.dropped_at, party.woke_at or -inf) + room.settings.grace_seconds


def _due_at(room: Room, party: Party, now: float) -> float:
    """When the time is up, or sooner if by then there will be no one left to wait for."""
    game, treatment, members = party.game, party.game.treatment, party.members.values()
    if not party.has_begun:
        awaited, allowed = [player for player in members if not player.is_ready], room.settings.lobby_seconds
    elif treatment.real_time:
        return party.opened_at + treatment.step_seconds
    else:
        to_move = (player for player in members if game.is_due(treatment.seats[player.seat].role))
        awaited = [player for player in to_move if player.is_ready and player.seat not in party.pending]
        allowed = treatment.step_seconds
    all_gone_at = max((_expected_until(room, party, player) for player in awaited), default=now)
    return min(party.opened_at + allowed, all_gone_at)


def _step(room: Room, party: Party, now: float, due_at: float) -> None:
    game, treatment = party.game, party.game.treatment
    playing = [player for player in party.members.values() if player.is_ready]
    due = (seat for seat in treatment.people if game.is_due(treatment.seats[seat].role))
    choices = {seat: _choice(room, party, seat, now) for seat in due}
    room.record_step(party, choices)
    # A fixed pace is kept from the time that was due, but a server that has fallen behind does not rush to catch up.
    party.opened_at = max(due_at, now - treatment.step_seconds / 2) if treatment.real_time else now
    for player in playing:
        views.show_step(player, game, now)
    if game.is_over:
        views.show_all(room, party.members.values(), now)
    elif not treatment.real_time:
        for player in playing:
            player.missed += player.seat in choices and choices[player.seat].made_by == "stand-in"
            if player.missed >= _MISSES_UNTIL_AWAY:
                room.record("away", player=player.name)
                views.show_all(room, [player], now)


def _choice(room: Room, party: Party, seat: str, now: float) -> Choice:
    """The person's move; or in real time the one that holds while they do nothing; or else the stand-in's."""
    game, player = party.game, party.members.get(seat)
    role, saved = game.treatment.seats[seat].role, party.pending.get(seat)
    if saved and role.every == 1:
        return saved
    is_there = player is not None and player.is_ready and now < _expected_until(room, party, player)
    if not saved and game.treatment.real_time and is_there:
        idle = game.treatment.wordings[role.name].idle
        saved = Choice("held", game.last_move.get(seat) if idle is None else filled(role, idle))
    try:
        # The mask may have changed since the move was made.
        if saved and saved.action is not None:
            return saved._replace(action=legal_action(role, saved.action, game.mask(seat)))
    except Refused:
        pass
    return Choice("stand-in")
