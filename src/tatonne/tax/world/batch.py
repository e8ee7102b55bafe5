"""Many episodes of one economy, stepped together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.errors import InputError
from tatonne.tax.world import macro, observations, rules, state
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS, LAND, MOST_ORDERS, NEVER, NOBODY, OUTSIDE, SIGHT

PLANNER_CHOICES = 22
"""For each bracket: keep the rate, or set it to 0, 0.05, ..., 1."""
_RATE_STEPS = PLANNER_CHOICES - 2


class Episodes:
    """Arrays have an episode axis, then a worker axis. `workers`, `cells` and `worlds` are the live records."""

    def __init__(self, economy: Economy, count: int = 1, steps: int = 1000, seed: int | Sequence[int] = 0) -> None:
        self.economy, self.count, self.steps, self.time = economy, count, steps, 0
        random, terrain = np.random.default_rng(seed), economy.map.terrain()
        padded = np.pad(terrain, SIGHT, constant_values=OUTSIDE)
        self.shape = padded.shape
        self.worlds = self._worlds(terrain.shape, random)
        self.workers = self._workers(terrain.shape, random)
        grid = np.zeros(padded.size, state.CELL)
        grid["terrain"], grid["ripe"] = padded.ravel(), np.where(padded.ravel() < LAND, 0, NEVER)
        grid["owner"] = grid["occupant"] = NOBODY
        self.cells = np.tile(grid.view(np.uint8), (count, 1)).view(state.CELL)
        np.put_along_axis(self.cells["occupant"], self.workers["cell"], np.arange(economy.workers), axis=1)
        self.books = np.zeros((count, 2, 2, MOST_ORDERS * economy.workers), state.ORDER)
        self._sources = np.column_stack([np.flatnonzero(padded < LAND), *np.nonzero(padded < LAND)])
        self._searches = np.zeros(self.cells.shape, state.SEARCH)
        self._incomes = np.zeros(self.workers.shape)

    def _worlds(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        economy, worlds = self.economy, np.zeros(self.count, state.WORLD)
        worlds["random"] = random.integers(2**63, size=self.count)
        worlds["steps"], worlds["period"], worlds["regrowth"] = self.steps, economy.period, economy.regrowth
        worlds["height"], worlds["width"] = shape
        worlds["offsets"] = -1, 1, -self.shape[1], self.shape[1]
        worlds["brackets"] = len(economy.brackets)
        worlds["floors"][:, : len(economy.brackets)] = economy.brackets
        return worlds

    def _workers(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        economy, workers = self.economy, np.zeros((self.count, self.economy.workers), state.WORKER)
        workers["mover"], workers["goal"] = np.arange(economy.workers), NOBODY
        workers["rank"] = ranks = random.permuted(workers["mover"], axis=1)
        workers["payment"] = economy.payments_by_rank[ranks]
        workers["skill_draw"] = random.pareto(4, workers.shape)
        workers["bonus"] = np.minimum(2, random.pareto(3, workers.shape)) / 2
        if economy.gathering_bonus is not None:
            workers["bonus"] = economy.trait("gathering_bonus", ranks)
        starts = economy.map.start_cells(economy.workers, self.count, random)
        rows, columns = np.divmod(np.take_along_axis(starts, ranks, axis=1), shape[1])
        workers["cell"] = (rows + SIGHT) * self.shape[1] + columns + SIGHT
        return workers

    @property
    def rates(self) -> np.ndarray:
        return self.worlds["rates"][:, : len(self.economy.brackets)]

    @property
    def coin(self) -> np.ndarray:
        """Escrow included."""
        return self.workers["coin"] + self.workers["escrow"]

    @property
    def utility(self) -> np.ndarray:
        """A worker's reward is the change in this."""
        return self.economy.utility(self.coin, self.workers["labour"], self.workers["rank"])

    @property
    def welfare(self) -> np.ndarray:
        """The planner's reward is the change in this."""
        return self.economy.welfare(self.coin, self.workers["labour"], self.workers["rank"])

    def by_rank(self, values: np.ndarray) -> np.ndarray:
        """Reorder the workers of each episode, the least skilled first."""
        order = self.workers["rank"].argsort(axis=1)
        return np.take_along_axis(values, np.broadcast_to(order, values.shape), axis=-1)

    def set_rates(self, rates: ArrayLike) -> None:
        """One schedule, or one for each episode. Rates hold until they are set again."""
        given = np.asarray(rates, float)
        if given.shape not in (self.rates.shape, self.rates.shape[1:]) or not ((given >= 0) & (given <= 1)).all():
            raise InputError(f"give a rate from 0 to 1 for each of the {self.rates.shape[1]} brackets.")
        if self.time % self.economy.period:
            raise InputError(f"rates change only as a period begins, and this is step {self.time}.")
        self.rates[:] = given

    def rates_chosen(self, choices: ArrayLike) -> np.ndarray:
        """The rates that the planner's discrete choices stand for."""
        chosen = _actions(choices, self.rates.shape, PLANNER_CHOICES)
        return np.where(chosen == 0, self.rates, (chosen - 1) / _RATE_STEPS)

    def observe_planner(self, cap: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """What the planner sees, and its legal choices for each bracket."""
        seen = np.zeros((self.count, observations.planner_inputs(self.economy.workers, self.rates.shape[1])), "f4")
        observations.observe_planners(self.worlds, self.workers, self._incomes, seen)
        legal = (np.arange(-1, PLANNER_CHOICES - 1) / _RATE_STEPS <= cap) & (self.time % self.economy.period == 0)
        legal[0] = True
        return seen, np.broadcast_to(legal, (*self.rates.shape, PLANNER_CHOICES))

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        """What each worker sees in full, and which of its 50 actions are legal."""
        inputs = observations.worker_inputs(self.economy.workers, len(self.economy.brackets))
        seen, legal = np.empty((*self.workers.shape, inputs), "f4"), np.empty((*self.workers.shape, ACTIONS), bool)
        observations.observe_workers(self.worlds, self.workers, self.cells, self._incomes, seen, legal)
        return seen, legal

    def step(self, actions: ArrayLike) -> None:
        self.workers["action"] = _actions(actions, self.workers.shape, ACTIONS)
        rules.step_all(self.worlds, self.workers, self.cells, self.books)
        self._tick(1)

    def observe_macro(self) -> np.ndarray:
        seen = np.empty((*self.workers.shape, macro.FEATURES + len(self.economy.brackets)), "f4")
        macro.observe(self.worlds, self.workers, self.cells, self.books, self._sources, seen)
        return seen

    def step_macro(self, intentions: ArrayLike) -> None:
        """Ten steps, given each worker's choice for each of `macro.HEADS`."""
        chosen = _actions(intentions, (*self.workers.shape, len(macro.HEADS)), macro.MASK.sum(axis=1))
        macro.advance(self.worlds, self.workers, self.cells, self.books, self._searches, chosen, macro.INTERVAL)
        self._tick(macro.INTERVAL)

    def directed(self, intentions: ArrayLike) -> np.ndarray:
        """The ordinary actions that `step_macro` would take at this step. Intentions hold for `macro.INTERVAL`."""
        chosen = _actions(intentions, (*self.workers.shape, len(macro.HEADS)), macro.MASK.sum(axis=1))
        for lane in zip(self.worlds, self.workers, self.cells, self._searches, chosen, strict=True):
            macro.direct(*lane, self.time % macro.INTERVAL == 0)
        return self.workers["action"].copy()

    def _tick(self, steps: int) -> None:
        self.time += steps
        if self.time % self.economy.period < steps:
            self._incomes = np.sort(self.workers["last_income"], axis=1)


def _actions(given: ArrayLike, shape: tuple[int, ...], options: Any) -> np.ndarray:
    # The kernels check no bounds.
    actions = np.asarray(given)
    if actions.shape != shape or actions.dtype.kind not in "iu" or ((actions < 0) | (actions >= options)).any():
        raise InputError(f"actions must be whole numbers from 0 to {options - 1}, in an array of shape {shape}.")
    return actions.astype(np.int32, order="C")
