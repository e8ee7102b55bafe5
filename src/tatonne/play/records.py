"""A sitting's moves, times and pay, as tables."""

from collections.abc import Iterator
from math import prod

import polars as pl

from tatonne.play.game import Choice, Game
from tatonne.play.moves import Action
from tatonne.play.room import Party, Room

_PLACE = {"group": pl.Int64, "part": pl.Int64, "treatment": pl.String, "step": pl.Int64, "seat": pl.String}
_WHO = {"player": pl.String, "made_by": pl.String, "seconds": pl.Float64, "time": pl.Float64, "reward": pl.Float64}


def moves(room: Room) -> pl.DataFrame:
    """A row for every seat at every step, agents' included, with what the seat had observed."""
    parts = [part for party in room.parties for game in party.games if game.now for part in _by_seat(party, game)]
    table = pl.concat([pl.DataFrame(schema=_PLACE | _WHO), *parts], how="diagonal_relaxed")
    return _dated(table.sort("group", "part", "step", maintain_order=True))


def _by_seat(party: Party, game: Game) -> Iterator[pl.DataFrame]:
    treatment, steps = game.treatment, game.steps
    for number, (seat, (role, place, _)) in enumerate(treatment.seats.items()):
        choices = [step.choices.get(seat) for step in steps]
        actions = [step.actions[number] for step in steps]
        columns = {
            "group": party.number,
            "part": party.games.index(game) + 1,
            "treatment": treatment.name or None,
            "step": range(1, game.now + 1),
            "seat": seat,
            "player": party.members[seat].name if seat in party.members else None,
            "made_by": list(map(_made_by, choices, actions)),
            "seconds": [choice and choice.seconds for choice in choices],
            "time": [step.at for step in steps],
            "reward": [step.rewards[number] for step in steps],
        }
        if role.actions.shape:
            own = {f"action.{i}": [_part(action, i) for action in actions] for i in range(prod(role.actions.shape))}
        else:
            own = {"action": actions}
        for name in steps[0].noted[role.name]:
            own[f"seen.{name}"] = [step.noted[role.name][name][place] for step in steps]
        yield pl.DataFrame(columns | own, schema_overrides=_PLACE | _WHO, strict=False).fill_nan(None)


def _made_by(choice: Choice | None, action: Action | None) -> str | None:
    """None while a slow role's earlier action holds."""
    if choice:
        return choice.made_by
    return None if action is None else "agent"


def _part(action: Action | None, place: int) -> Action | None:
    return action[place] if isinstance(action, list) else None


def times(room: Room) -> pl.DataFrame:
    """When each player connected, joined, was ready, dropped out and finished, and what the host did."""
    schema = {"time": pl.Float64, "event": pl.String, "player": pl.String, "group": pl.Int64}
    rows = []
    for event in room.happenings:
        party = room.players[event["player"]].party if "player" in event else None
        rows.append((event["at"], event["event"], event.get("player"), party.number if party else event.get("group")))
    return _dated(pl.DataFrame(rows, schema, orient="row"))


def pay(room: Room) -> pl.DataFrame:
    """A row for each link."""
    rows = []
    for player in room.players.values():
        games, seat = player.party.games if player.party else (), player.seat
        makers = [step.choices[seat].made_by for game in games for step in game.steps if seat in step.choices]
        rows.append(
            {
                "player": player.name,
                "group": player.party and player.party.number,
                "seat": seat,
                "joined": player.has_joined,
                "own_moves": len(makers) - makers.count("stand-in"),
                "stand_in_moves": makers.count("stand-in"),
                "reward": float(sum(game.earned[seat] for game in games)),
                "own_reward": float(sum(game.earned_in_person[seat] for game in games)),
                "pay": room.pay_of(player),
                "comment": player.comment or None,
            }
        )
    return pl.DataFrame(rows, schema_overrides={"group": pl.Int64, "comment": pl.String})


def _dated(table: pl.DataFrame) -> pl.DataFrame:
    milliseconds = (pl.col("time") * 1000).round().cast(pl.Int64)
    return table.with_columns(time=milliseconds.cast(pl.Datetime("ms", "UTC")))
