"""Making groups in order of arrival, from those who have joined and are still connected."""

from math import inf

from tatonne.play.room import Party, Player, Room


def waiting(room: Room) -> list[Player]:
    """Those in the lobby, the longest there first."""
    found = (player for player in room.players.values() if player.has_joined and player.send and not player.party)
    return sorted(found, key=lambda player: player.waiting_since)


def seat_arrivals(room: Room, now: float, *, at_once: bool = False) -> tuple[list[Party], float]:
    """Start each group that is full or has waited long enough, and give latecomers the seats that were left empty.

    Args:
        now: The time on the server's clock.
        at_once: Whether to start a group for whoever is there, as the host may ask.

    Returns:
        The groups that gained a member, and when to look again.
    """
    queue, changed = waiting(room), list[Party]()
    unused = [party for party in room.parties if not party.members]
    while queue and unused:
        first_for_seat = {player.seat: player for player in reversed(queue)}
        overdue_at = queue[0].waiting_since + room.settings.lobby_seconds
        if len(first_for_seat) < len(room.treatments[0].people) and now < overdue_at and not at_once:
            return changed, overdue_at
        party = unused.pop(0)
        changed.append(party)
        for player in first_for_seat.values():
            room.record("seated", player=player.name, group=party.number)
            queue.remove(player)
    for player in queue:
        if vacant := [party for party in room.parties if player.seat not in party.members]:
            # The group that has the most left to play. If it has none, the latecomer is told that all is over.
            party = min(vacant, key=lambda party: (party.is_done, sum(game.now for game in party.games)))
            room.record("seated", player=player.name, group=party.number)
            changed.append(party)
    return changed, inf
