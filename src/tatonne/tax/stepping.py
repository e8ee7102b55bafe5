"""Gather-Trade-Build as a world, for workers and planners that are not our own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tatonne.core.contracts import Continuous, Discrete, Outcome, Role
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS


class View(NamedTuple):
    seen: np.ndarray
    mask: np.ndarray


@dataclass(frozen=True)
class TaxWorld:
    """Workers take primitive actions, and the planner sets each bracket's rate once a period."""

    economy: Economy
    steps: int = 1000

    def roles(self) -> list[Role]:
        rates = Continuous(0, 1, (len(self.economy.brackets),))
        return [Role("worker", self.economy.workers, Discrete(ACTIONS)), Role("planner", 1, rates, self.economy.period)]

    def init(self, key: Any) -> Episodes:
        return Episodes(self.economy, steps=self.steps, seed=key.tolist())

    def observe(self, episode: Episodes) -> dict[str, Any]:
        seen, legal = episode.observe()
        return {"worker": View(seen[0], legal[0]), "planner": episode.observe_planner()[0]}

    def step(self, key: Any, episode: Episodes, actions: Mapping[str, Any]) -> tuple[Episodes, Outcome]:
        """The episode changes in place. An illegal action does nothing."""
        utility, welfare, moves = episode.utility[0], episode.welfare, actions["worker"]
        if episode.time % self.economy.period == 0:
            episode.set_rates(actions["planner"][0])
        is_legal = episode.observe()[1][0, np.arange(len(moves)), moves]
        episode.step((moves * is_legal)[None])
        return episode, Outcome({"worker": episode.utility[0] - utility, "planner": episode.welfare - welfare})
