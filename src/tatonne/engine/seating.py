"""From a plan to a system: filling a world's roles, and refusing what cannot work before anything compiles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from tatonne.core.contracts import Agent, Role, World
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.plan import Group, Plan, named
from tatonne.core.spec import explained
from tatonne.core.types import Tree
from tatonne.engine.groups import JointGroup, PlainGroup, SeatedGroup, is_compiled, overrides
from tatonne.engine.schedule import System, has_ended


def seat(plan: Plan) -> Plan:
    """The plan with its groups named, given their traits and put in role order, and its world set up."""
    _require_methods(plan.world, "init", "step")
    # A world that sets itself up for its agents may not know its roles until then.
    sizes_its_roles = overrides(plan.world, World, "seat") and overrides(plan.world, World, "roles")
    if not plan.agents and (sizes_its_roles or method(plan.world, "roles")()):
        raise InputError('agents: there are none. Add an [[agents]] block with a kind, such as "ppo" or "random".')
    if plan.agents:
        _require_methods(plan.world, "roles", "init", "observe", "step")
    groups = [_with_traits(plan.world, group, i) for i, group in enumerate(named(plan.agents))]
    world = plan.world.seat(groups) if hasattr(plan.world, "seat") else plan.world
    roles = {role.name: role for role in method(world, "roles")()}
    if groups and not roles:
        raise InputError(
            f"agents: {type(world).__name__} has no roles. Give it a method `roles`, or remove the agents."
        )
    groups = [replace(group, role=group.role or next(iter(roles))) for group in groups]
    for group in groups:
        _require_methods(group.agent, "act")
        if group.role not in roles:
            raise InputError(f"agents: unknown role {group.role!r}. {suggest(group.role, roles)}")
    for role in roles.values():
        if (count := sum(group.count for group in groups if group.role == role.name)) != role.count:
            raise InputError(f"agents: the role {role.name!r} takes {role.count}, not {count}. Change a count.")
    groups = [_in_role(world, group, roles[group.role]) for group in groups]
    return replace(plan, world=world, agents=tuple(sorted(groups, key=lambda g: list(roles).index(g.role))))


def seated_agent(agent: object, world: World, role: Role) -> Any:
    """The agent set up for a role. A plain class needs no setting up."""
    return agent.seated(world, role) if isinstance(agent, Agent) else agent


def _in_role(world: World, group: Group, role: Role) -> Group:
    with located(f"agents.{group.name}"):
        return replace(group, agent=seated_agent(group.agent, world, role))


def _require_methods(part: object, *names: str) -> None:
    if isinstance(part, type):
        raise InputError(f"{part.__name__} is a class. Pass an instance: {part.__name__}().")
    if missing := [name for name in names if not callable(getattr(part, name, None))]:
        raise InputError(f"{type(part).__name__} has no method {missing[0]!r}. It needs: {', '.join(names)}.")


def _with_traits(world: World, group: Group, index: int) -> Group:
    if (traits := getattr(world, "traits", None)) is None:
        return group
    with explained("agents", index):
        return replace(group, traits=traits.model_validate(group.traits))


def all_compiled(plan: Plan) -> bool:
    """Whether the world and every agent can be compiled."""
    return all(map(is_compiled, plan.parts))


def seated_group(agent: Agent, role: Role, first: int, count: int) -> SeatedGroup:
    """An agent in `count` seats of a role, from seat `first` on."""
    if not is_compiled(agent):
        return PlainGroup(agent, role, first, count)
    kind = JointGroup if getattr(agent, "joint", False) else SeatedGroup
    return kind(agent, role, first, count)


def seated_groups(world: World, groups: Sequence[Group]) -> tuple[SeatedGroup, ...]:
    """A plan's groups in their seats, in order."""
    roles = {role.name: role for role in method(world, "roles")()}
    taken = dict.fromkeys(roles, 0)
    seated = []
    for group in groups:
        seated.append(seated_group(group.agent, roles[group.role], taken[group.role], group.count))
        taken[group.role] += group.count
    return tuple(seated)


def system_of(plan: Plan) -> System:
    """The world and the seated groups of a plan that `seat` has prepared."""
    return System(plan.world, seated_groups(plan.world, plan.agents))


def method(world: object, name: str) -> Callable[..., Any]:
    """A world's optional method, or the default for a plain class that lacks it."""
    return getattr(world, name, None) or partial(getattr(World, name), world)


def host_system(plan: Plan) -> System:
    """A system for the host driver. A compiled world's methods are each compiled alone."""
    world = plan.world
    if is_compiled(world):
        world = jax.device_put(world)
        names = ("init", "step", "ended", "describe")
        methods: Mapping[str, Any] = {name: partial(_call, name, world) for name in names}
        observe = lambda state: jax.tree.map(np.asarray, _call("observe", world, state))  # noqa: E731
    else:
        methods = {
            "init": lambda key: world.init(np.asarray(key)),
            "step": lambda key, state, actions: world.step(np.asarray(key), state, jax.device_get(actions)),
            "ended": partial(has_ended, world),
            "describe": method(world, "describe"),
        }
        observe = method(world, "observe")
    facts = {"original": plan.world, "takes_any_action": getattr(world, "takes_any_action", False)}
    return System(SimpleNamespace(observe=observe, **methods, **facts), seated_groups(plan.world, plan.agents))


@partial(jax.jit, static_argnums=0)
def _call(name: str, world: World, *args: Tree) -> Any:
    return method(world, name)(*args)
