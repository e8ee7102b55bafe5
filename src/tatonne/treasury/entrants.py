"""The controllers that a scenario names, checked and fitted."""

from threading import Event
from typing import Any

from tatonne.core.compiling import use_disk_cache
from tatonne.core.cores import spread
from tatonne.core.errors import InputError, located
from tatonne.core.plan import Group, Plan, named
from tatonne.core.progress import progress
from tatonne.treasury.world import Treasury

MOST_STEPS = 10_000


def entrants(plan: Plan) -> tuple[Group, ...]:
    """The plan's controllers, named. Each runs the treasury alone."""
    if not plan.agents:
        raise InputError('agents: there are none. Add an [[agents]] block, such as kind = "pid".')
    if any(group.count != 1 for group in plan.agents):
        raise InputError("agents: each controller runs the treasury alone. Remove `count`.")
    if plan.steps > MOST_STEPS:
        raise InputError(f"steps = {plan.steps:,}: controllers are fitted for at most {MOST_STEPS:,}.")
    return named(plan.agents)


def fit_all(world: Treasury, plan: Plan, seed: int) -> dict[str, Any]:
    """Each controller by name, ready to run."""
    use_disk_cache()
    groups = entrants(plan)
    with progress("fitting controllers", len(groups)) as advance:

        def fit(group: Group, stop: Event) -> Any:
            with located(group.name):
                agent = group.agent.fitted(world, plan.steps, seed) if hasattr(group.agent, "fitted") else group.agent
            advance(1)
            return agent

        return dict(zip((group.name for group in groups), spread(fit, groups), strict=True))
