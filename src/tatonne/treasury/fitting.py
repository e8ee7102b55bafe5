"""The controllers that a scenario names, checked and fitted."""

from dataclasses import replace

from tatonne.core.errors import InputError
from tatonne.core.plan import Group, Plan, named
from tatonne.training.running import fitted, trained
from tatonne.treasury.world import Treasury

MOST_STEPS = 10_000


def named_controllers(plan: Plan) -> tuple[Group, ...]:
    """The plan's controllers, named. Each runs the treasury alone."""
    if not plan.agents:
        raise InputError('agents: there are none. Add an [[agents]] block, such as kind = "pid".')
    if any(group.count != 1 for group in plan.agents):
        raise InputError("agents: each controller runs the treasury alone. Remove `count`.")
    if plan.steps > MOST_STEPS:
        raise InputError(f"steps = {plan.steps:,}: controllers are fitted for at most {MOST_STEPS:,}.")
    return named(plan.agents)


def ready_plan(world: Treasury, plan: Plan, group: Group, seed: int) -> Plan:
    """The plan for one controller alone, in which it has been fitted or trained."""
    (own,) = fitted([replace(plan, world=world, agents=(group,))], seed=seed)
    return trained(own)


def ready_plans(world: Treasury, plan: Plan, seed: int) -> dict[str, Plan]:
    """A plan for each controller, by name, in which it has been fitted or trained."""
    plans = fitted([replace(plan, world=world, agents=(group,)) for group in named_controllers(plan)], seed=seed)
    return {own.agents[0].name: trained(own) for own in plans}
