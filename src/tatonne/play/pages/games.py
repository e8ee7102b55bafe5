"""A finite game's page: the payoff table, or the board, and what was played so far."""

from collections.abc import Collection, Sequence
from itertools import product
from math import prod
from string import ascii_uppercase
from typing import Any

import numpy as np

from tatonne.core.contracts import Role
from tatonne.core.kinds import name_of
from tatonne.core.plan import Group, Plan
from tatonne.games.meeting import Meeting, meeting_of
from tatonne.play.pages.generic import Fields, Page
from tatonne.play.policies import Policies
from tatonne.play.settings import Wording

_MOST_CELLS_SHOWN = 2000
_REPEATED = """You play the same game in every round, against the same others. Everyone chooses at the same time, \
and your payoff depends on all the choices."""
_STOCHASTIC = """In every round all players move at the same time. The moves decide the payoffs and the next position. \
When an episode ends, the next one begins."""
_BOARDS = {
    "Littman's soccer": (
        "A scores by carrying the ball off the left edge, and B off the right edge, from one of the two middle rows. "
        "A goal pays 1 and costs the other player 1. Whoever walks into the other player gives up the ball."
    ),
    "Greenwald and Hall's soccer": (
        "A scores when the ball reaches the left column, and B when it reaches the right one. A goal pays 100 and "
        "costs the other player 100. Whoever walks into the other player gives up the ball."
    ),
    "Hu and Wellman's grid game 1": "Reach the top corner across from where you start, for 100. A collision costs 1.",
    "Hu and Wellman's grid game 2": (
        "Reach the middle of the top row, for 100. A collision costs 1. Going north from a starting corner fails half "
        "of the time."
    ),
}
"""The rules of the bundled games whose states are cells on a board, by title."""


class GamePage(Page):
    """A person sees the payoffs, actions and rewards that the world's `observed` allows a learner."""

    def __init__(self, plan: Plan, steps: int, head_start: int | None) -> None:
        super().__init__(meeting_of(plan, steps, head_start=0), steps, head_start=0)
        self._whole, self._rounds_first = plan, head_start
        self._world: Meeting = self.plan.world
        self._game, self._players = self._world.game, [role.name for role in self._world.roles()]
        # Everyone is shown as choosing the row, so the names Row and Column would mislead.
        letters, stage = list(ascii_uppercase[: len(self._players)]), self._game.stage
        self._titles = letters if stage is None or stage.players == ("Row", "Column") else list(stage.players)

    def trained(self, policies: Policies, taken: Collection[str]) -> Plan:
        return meeting_of(self._whole, self.plan.steps, self._rounds_first)

    def script(self, role: Role) -> str:
        return "games"

    def kind_of(self, agents: Group) -> str:
        return name_of(type(agents.agent.learner))

    def wording(self, role: Role) -> Wording:
        player, stage = self._players.index(role.name), self._game.stage
        rules = _REPEATED if stage else f"{_STOCHASTIC}\n\n{_BOARDS.get(self._game.title, '')}"
        title, choices = self._titles[player], stage.actions[player] if stage else ()
        title = f"player {title}" if len(title) == 1 else title
        return Wording.model_construct(title=title, instructions=rules, reward="Payoff", choices=choices)

    def setup(self, role: Role, place: int) -> dict[str, object]:
        player, stage = self._players.index(role.name), self._game.stage
        setup: dict[str, object] = {"player": player, "roles": self._players, "titles": self._titles}
        if stage:
            return setup | {"actions": stage.actions, "table": self._table(player)}
        if len(self._game.moves) <= _MOST_CELLS_SHOWN:  # to name the moves of past rounds
            setup["moves"] = self._game.moves
        if self._game.title in _BOARDS:
            cells = np.array([state[:2] for state in self._states]).reshape(-1, 2)
            setup["board"] = (cells.max(axis=0) + 1).tolist()
        return setup

    @property
    def _states(self) -> Sequence[Any]:
        return self._game.states or ()

    def _table(self, player: int) -> dict[str, object] | None:
        """A row for each own action and a column for each joint action of the others. Own payoffs come first."""
        stage, observed = self._game.require_stage(), self._world.observed
        if not {"payoffs", "own-payoffs"} & set(observed) or prod(stage.shape) > _MOST_CELLS_SHOWN:
            return None
        others = [other for other in range(len(stage.shape)) if other != player]
        payoffs = np.moveaxis(stage.payoffs[[player, *others] if "payoffs" in observed else [player]], 0, -1)
        return {
            "columns": list(product(*(range(stage.shape[other]) for other in others))),
            "cells": np.moveaxis(payoffs, player, 0).reshape(stage.shape[player], -1, payoffs.shape[-1]).tolist(),
        }

    def show(self, role: Role, fields: Fields, place: int) -> dict[str, object]:
        shown = super().show(role, fields, place)
        if self._states:
            state = int(fields["state"][place])
            label = self._states[state]
            shown["position"] = label if self._game.title in _BOARDS else str(label)
            shown["moves"] = self._game.moves[state][self._players.index(role.name)]
        return shown
