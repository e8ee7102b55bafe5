"""A controller's metrics on many paths, with no series kept."""

import numpy as np
import polars as pl

from tatonne.core.contracts import Agent, Totals
from tatonne.core.errors import InputError
from tatonne.engine.schedule import System
from tatonne.engine.seating import seated_agent, seated_group
from tatonne.engine.totals import totals
from tatonne.treasury.world import Treasury

_MOST_PATHS = 10**7


def system_of(world: Treasury, agent: Agent) -> System:
    """The treasury with one agent in its seat, as the engine plays it."""
    return System(world, (seated_group(agent, world.roles()[0], 0, 1),))


def monte_carlo(world: Treasury, controller: Agent, steps: int, paths: int, seed: int = 0) -> pl.DataFrame:
    """Run a controller on many paths. The metrics are those of `tatonne.run`, without its fixed cost.

    Args:
        world: The treasury.
        controller: Any compiled agent. A controller that is not yet fitted is fitted first.
        steps: The length of each path.
        paths: How many, up to ten million.
        seed: The first path's. The others follow in order.

    Returns:
        A row for each path, with its seed and metrics such as `cost`, `exhausted` and `value`.
    """
    if not (1 <= paths <= _MOST_PATHS and steps >= 1):
        raise InputError(f"paths must be from 1 to {_MOST_PATHS:,} and steps at least 1, not {paths:,} and {steps:,}.")
    if hasattr(controller, "fitted"):
        controller = controller.fitted(world, steps)
    controller = seated_agent(controller, world, world.roles()[0])
    whole, end, final = totals(system_of(world, controller), range(seed, seed + paths), steps)
    return pl.DataFrame({"seed": seed + np.arange(paths), **world.summarise(Totals(steps, whole, 0, end, final, {}))})
