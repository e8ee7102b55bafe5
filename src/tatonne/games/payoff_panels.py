"""The panel that shows a game's own payoffs, in the report of a solution or of learning."""

from collections.abc import Sequence
from math import prod

import numpy as np
import polars as pl

from tatonne.core.numbers import listed
from tatonne.core.panels import Table
from tatonne.core.result import Result
from tatonne.games.normal_form import NormalForm
from tatonne.games.stochastic import StochasticGame
from tatonne.games.trees.nodes import Number

_MOST_ROWS, _MOST_COLUMNS = 30, 12
"""Of a larger table, only the first so many are shown."""


def with_payoffs(
    result: Result, game: NormalForm, title: str = "The game's payoffs", table: str = "payoffs", note: str = ""
) -> Result:
    """Add a game's table. The last player's actions are its columns, and the others' are its rows."""
    # Numbers keep equal names apart.
    names = [[f"{number}. {name}" for number, name in enumerate(actions, 1)] for actions in game.actions]
    has_columns = len(names) > 1
    row_players = game.players[:-1] if has_columns else game.players
    shape = game.shape[: len(row_players)]
    rows = np.transpose(np.unravel_index(np.arange(min(prod(shape), _MOST_ROWS)), shape)).tolist()
    columns = {listed(row_players) + " plays": [", ".join(names[i][a] for i, a in enumerate(row)) for row in rows]}
    for column, name in enumerate(names[-1][:_MOST_COLUMNS] if has_columns else ["payoff"]):
        cells = ((*row, column) if has_columns else row for row in rows)
        columns[name] = [", ".join(map(_spelt, game.payoffs_at(cell))) for cell in cells]
    notes = [note]
    if has_columns:
        notes.append(f"{game.players[-1]} picks the column. Each cell has the payoffs of {listed(game.players)}.")
    if len(rows) * (len(columns) - 1) < game.payoffs[0].size:
        notes.append(f"This is the first corner of a {game.size} table.")
    panel = Table(title=title, note=" ".join(filter(None, notes)), table=table, wide=True)
    return result.with_panels(panel, **{table: pl.DataFrame(columns)})


def with_rewards(result: Result, game: StochasticGame, players: Sequence[str]) -> Result:
    """Add what a step of a stochastic game can pay, the commonest first. A repeated game gets its table."""
    if game.stage:
        pairs = zip(players, game.stage.players, strict=True)
        seats = [f"{name} is {seat}" for name, seat in pairs if name.lower() != seat.lower()]
        return with_payoffs(result, game.stage, note=f"Here {listed(seats)}." if seats else "")
    actions = np.indices(game.shape).reshape(len(game.shape), -1)
    is_legal = np.all(actions < game.choices[:, :, None], axis=1)[..., None]
    rewards = game.rewards[is_legal & (game.probabilities > 0)]
    paid = pl.DataFrame(rewards, [f"reward of {player}" for player in players], orient="row")
    counted = paid.group_by(paid.columns, maintain_order=True).len("outcomes that pay it")
    shown = counted.sort("outcomes that pay it", descending=True, maintain_order=True).head(_MOST_ROWS)
    note = (
        f"What one step can pay, over the {len(game.start):,} states and every joint action in them. "
        f"Later steps are discounted by {game.discount:g}."
    )
    note += f" These are the commonest {len(shown)} of {len(counted):,}." if len(shown) < len(counted) else ""
    return result.with_panels(Table(title="The game's payoffs", note=note, table="rewards"), rewards=shown)


def _spelt(payoff: Number) -> str:
    """A short fraction as it stands, and anything else to six figures."""
    return str(payoff) if not isinstance(payoff, float) and len(str(payoff)) <= 12 else f"{float(payoff):z.6g}"
