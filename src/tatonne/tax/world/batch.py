"""Many episodes of one economy, stepped together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.errors import InputError
from tatonne.tax.world import macro, observations, rules, state
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS, LAND, MOST_ORDERS, NEVER, NOBODY, OUTSIDE, SIGHT

PLANNER_CHOICES = 22
"""For each bracket: keep the rate, or set it to 0, 0.05, ..., 1."""
_RATE_STEPS = PLANNER_CHOICES - 2
_BUILDING_TAIL, _GATHERING_TAIL = 4, 3  # the Pareto exponents of the two skills, as in the AI Economist


class Episodes:
    """A batch of episodes of Gather-Trade-Build, which are stepped together and change in place.

    Arrays have an episode axis, and then a worker axis. `workers`, `cells` and `worlds` are the live records.

    Args:
        economy: The rules.
        count: How many episodes to play side by side.
        steps: The length of each.
        seed: For the skills, the starting places and every later draw.

    Example:
        >>> from tatonne import tax
        >>> episodes = tax.Episodes(tax.Economy(workers=4), count=8)
        >>> episodes.set_rates([0.2] * 7)
        >>> episodes.coin.shape, episodes.rates.shape
        ((8, 4), (8, 7))
    """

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
        workers["skill_draw"] = random.pareto(_BUILDING_TAIL, workers.shape)
        workers["bonus"] = np.minimum(2, random.pareto(_GATHERING_TAIL, workers.shape)) / 2
        if economy.gathering_bonus is not None:
            workers["bonus"] = economy.trait("gathering_bonus", ranks)
        starts = economy.map.start_cells(economy.workers, self.count, random)
        rows, columns = np.divmod(np.take_along_axis(starts, ranks, axis=1), shape[1])
        workers["cell"] = (rows + SIGHT) * self.shape[1] + columns + SIGHT
        return workers

    @property
    def rates(self) -> np.ndarray:
        """The marginal rates in force, by episode and bracket."""
        return self.worlds["rates"][:, : len(self.economy.brackets)]

    @property
    def coin(self) -> np.ndarray:
        """Each worker's coin, including what is held for its open bids."""
        return self.workers["coin"] + self.workers["escrow"]

    @property
    def utility(self) -> np.ndarray:
        """Each worker's utility so far. Its reward is the change in this."""
        return self.economy.utility(self.coin, self.workers["labour"], self.workers["rank"])

    @property
    def welfare(self) -> np.ndarray:
        """Each episode's social welfare so far. The planner's reward is the change in this."""
        return self.economy.welfare(self.coin, self.workers["labour"], self.workers["rank"])

    def by_rank(self, values: np.ndarray) -> np.ndarray:
        """Put the workers of each episode in order of skill.

        Args:
            values: Any array whose last two axes are episode and worker.

        Returns:
            The same values, with the least skilled worker first.
        """
        order = self.workers["rank"].argsort(axis=1)
        return np.take_along_axis(values, np.broadcast_to(order, values.shape), axis=-1)

    def set_rates(self, rates: ArrayLike) -> None:
        """Set the marginal rates, which hold until they are set again.

        Args:
            rates: One from 0 to 1 for each bracket, or a row of them for each episode.

        Raises:
            InputError: If a rate is out of range, or a period is not beginning.
        """
        given = np.asarray(rates, float)
        if given.shape not in (self.rates.shape, self.rates.shape[1:]) or not ((given >= 0) & (given <= 1)).all():
            raise InputError(f"give a rate from 0 to 1 for each of the {self.rates.shape[1]} brackets.")
        if self.time % self.economy.period:
            raise InputError(f"rates change only as a period begins, and this is step {self.time}.")
        self.rates[:] = given

    def rates_chosen(self, choices: ArrayLike) -> np.ndarray:
        """Translate the planner's discrete choices into rates.

        Args:
            choices: By episode and bracket: 0 keeps the rate, and 1 to 21 stand for 0%, 5%, ..., 100%.

        Returns:
            The rates, for `set_rates`.
        """
        chosen = _actions(choices, self.rates.shape, PLANNER_CHOICES)
        return np.where(chosen == 0, self.rates, (chosen - 1) / _RATE_STEPS)

    def observe_planner(self, cap: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Show the planner its economy.

        Args:
            cap: The highest rate that it may choose.

        Returns:
            What it sees, by episode; and which choices are legal, by episode, bracket and choice.
        """
        seen = np.zeros((self.count, observations.planner_inputs(self.economy.workers, self.rates.shape[1])), "f4")
        observations.observe_planners(self.worlds, self.workers, self._incomes, seen)
        rate_of_choice = np.arange(-1, PLANNER_CHOICES - 1) / _RATE_STEPS
        legal = (rate_of_choice <= cap) & (self.time % self.economy.period == 0)
        legal[0] = True
        return seen, np.broadcast_to(legal, (*self.rates.shape, PLANNER_CHOICES))

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        """What each worker sees in full, and which of its 50 actions are legal."""
        inputs = observations.worker_inputs(self.economy.workers, len(self.economy.brackets))
        seen, legal = np.empty((*self.workers.shape, inputs), "f4"), np.empty((*self.workers.shape, ACTIONS), bool)
        observations.observe_workers(self.worlds, self.workers, self.cells, self._incomes, seen, legal)
        return seen, legal

    def step(self, actions: ArrayLike) -> None:
        """Play one step.

        Args:
            actions: One from 0 to 49 for each episode and worker. An illegal one does nothing.
        """
        self.workers["action"] = _actions(actions, self.workers.shape, ACTIONS)
        rules.step_all(self.worlds, self.workers, self.cells, self.books)
        self._tick(1)

    def observe_macro(self) -> np.ndarray:
        """What each worker with macro actions sees: 30 features, and then the tax rates."""
        seen = np.empty((*self.workers.shape, macro.FEATURES + len(self.economy.brackets)), "f4")
        macro.observe(self.worlds, self.workers, self.cells, self.books, self._sources, seen)
        return seen

    def step_macro(self, intentions: ArrayLike) -> None:
        """Play ten steps, in which a controller carries out the workers' intentions.

        Args:
            intentions: By episode and worker, a choice for each of `macro.HEADS`: gathering, building and trading.
        """
        chosen = _actions(intentions, (*self.workers.shape, len(macro.HEADS)), macro.MASK.sum(axis=1))
        macro.advance(self.worlds, self.workers, self.cells, self.books, self._searches, chosen, macro.INTERVAL)
        self._tick(macro.INTERVAL)

    def directed(self, intentions: ArrayLike) -> np.ndarray:
        """Work out what `step_macro` would do at this step, without playing it.

        Args:
            intentions: As for `step_macro`. They should hold for `macro.INTERVAL` steps.

        Returns:
            An ordinary action for each episode and worker.
        """
        chosen = _actions(intentions, (*self.workers.shape, len(macro.HEADS)), macro.MASK.sum(axis=1))
        macro.direct(self.worlds, self.workers, self.cells, self._searches, chosen, self.time % macro.INTERVAL == 0)
        return self.workers["action"].copy()

    def _tick(self, steps: int) -> None:
        self.time += steps
        if self.time % self.economy.period < steps:
            self._incomes = np.sort(self.workers["last_income"], axis=1)


class IdleEpisodes(Episodes):
    """Episodes in which nothing happens and nothing is seen. They have a round's shapes, and need no kernel."""

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = observations.worker_inputs(self.economy.workers, len(self.economy.brackets))
        return np.zeros((*self.workers.shape, inputs), "f4"), np.ones((*self.workers.shape, ACTIONS), bool)

    def observe_macro(self) -> np.ndarray:
        return np.zeros((*self.workers.shape, macro.FEATURES + len(self.economy.brackets)), "f4")

    def step(self, actions: ArrayLike) -> None:
        self._tick(1)

    def step_macro(self, intentions: ArrayLike) -> None:
        self._tick(macro.INTERVAL)


def _actions(given: ArrayLike, shape: tuple[int, ...], options: int | np.ndarray) -> np.ndarray:
    # The kernels check no bounds.
    actions = np.asarray(given)
    if actions.shape != shape or actions.dtype.kind not in "iu" or ((actions < 0) | (actions >= options)).any():
        raise InputError(f"actions must be whole numbers from 0 to {options - 1}, in an array of shape {shape}.")
    return actions.astype(np.int32, order="C")
