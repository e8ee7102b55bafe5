"""A controller's metrics on many paths, with no series kept."""

from typing import Any

import numpy as np
import polars as pl

from tatonne.core.contracts import Totals
from tatonne.core.errors import InputError
from tatonne.engine.schedule import Cast
from tatonne.engine.seating import seated_agent, team_of
from tatonne.engine.totals import totals
from tatonne.treasury.world import Treasury

_MOST_PATHS = 10**7


def cast_of(world: Treasury, agent: Any) -> Cast:
    return Cast(world, (team_of(agent, world.roles()[0], 0, 1),))


def monte_carlo(world: Treasury, controller: Any, steps: int, paths: int, seed: int = 0) -> pl.DataFrame:
    """The metrics of seeds `seed` onwards, a row each. They are those of `tatonne.run`, without its fixed cost."""
    if not (1 <= paths <= _MOST_PATHS and steps >= 1):
        raise InputError(f"paths must be from 1 to {_MOST_PATHS:,} and steps at least 1, not {paths:,} and {steps:,}.")
    if not getattr(controller, "is_fitted", True):
        controller = controller.fitted(world, steps)
    controller = seated_agent(controller, world, world.roles()[0])
    whole, end, final = totals(cast_of(world, controller), range(seed, seed + paths), steps)
    return pl.DataFrame({"seed": seed + np.arange(paths), **world.summarise(Totals(steps, whole, 0, end, final, {}))})
