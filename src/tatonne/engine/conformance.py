"""Contract tests for authors of worlds and agents. Each raises `ContractError` with what to mend."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Key, Outcome, Role
from tatonne.core.freshness import refresh
from tatonne.core.plan import Group, Plan
from tatonne.core.types import Tree
from tatonne.core.users_code import place_of_result
from tatonne.engine import compiled, mixed, schedule, vetting
from tatonne.engine.baselines import RandomAgent
from tatonne.engine.groups import is_compiled, is_double
from tatonne.engine.seating import all_compiled, host_system, method, seat, system_of
from tatonne.engine.vetting import ContractError


def random_groups(world: object) -> tuple[Group, ...]:
    """Random agents for every role."""
    return tuple(Group(RandomAgent(), role.count, role.name, role.name) for role in _roles(world, None))


def check_world(world: object, agents: Sequence[object] = (), steps: int = 30) -> None:
    """Test a world that you have written, by playing a short run of it.

    It must give every role observations and finite rewards of the right shape, and must repeat itself exactly from the
    same seed.

    Args:
        world: A `World`, or a plain class with the same methods.
        agents: Agents or `Group`s to play in it. By default, random ones.
        steps: The length of the run.

    Raises:
        InputError: With the line at fault, and what to mend.

    Example:
        >>> import tatonne
        >>> from tatonne.mechanisms import Auction
        >>> tatonne.check_world(Auction(), steps=2)
    """
    groups = tuple(agent if isinstance(agent, Group) else Group(agent) for agent in agents)
    plan = seat(Plan(world, groups or random_groups(world)))
    refresh([part for part in Plan(world, groups).parts if is_compiled(part)])
    with jax.enable_x64(is_double(world)):
        if all_compiled(plan):
            compiled.preview(compiled.Shape.of(system_of(plan)))
        elif is_compiled(world):
            mixed.MixedRun(system_of(plan), 0).step(0)
        first, second = _play(plan, steps), _play(plan, steps)
    if not all(np.array_equal(a, b) for a, b in zip(first, second, strict=True)):
        raise ContractError("two runs of one seed differ. Draw from the key, and keep all memory in the state.")


def check_agent(agent: object, world: object, role: str = "", steps: int = 30) -> None:
    """Test an agent that you have written, by playing a short run with random agents in the other roles.

    Its actions must be finite, legal and of the role's shape, and must repeat exactly from the same seed.

    Args:
        agent: An `Agent`, or a plain class with the same methods.
        world: The world to play in.
        role: The role that it plays. By default, the world's first.
        steps: The length of the run.

    Raises:
        InputError: With the line at fault, and what to mend.
    """
    roles = _roles(world, agent)
    role = role or roles[0].name
    groups = [Group(agent if r.name == role else RandomAgent(), r.count, r.name, r.name) for r in roles]
    check_world(world, groups, steps)


def _roles(world: object, agent: object) -> Sequence[Role]:
    """A world may size its roles from its agents, so offer it two."""
    trial = [Group(agent, 2, traits=(getattr(world, "traits", None) or dict)())]
    return method(method(world, "seat")(trial), "roles")()


def _play(plan: Plan, steps: int) -> list[np.ndarray]:
    """Every action and reward of a short run. The schedule itself checks their shapes, and that actions are legal."""
    system, history = host_system(plan), list[np.ndarray]()
    step = system.world.step

    def recorded_step(key: Key, state: Tree, actions: Mapping[str, Array]) -> tuple[Tree, Outcome]:
        returned = step(key, state, actions)
        vetting.require_outcome(system.world, system.roles, returned)
        rewards, metrics = returned[1]
        for name, values in (*((f"rewards of {role!r}", each) for role, each in rewards.items()), *metrics.items()):
            if not np.isfinite(values).all():
                raise ContractError(f"{place_of_result(plan.world, 'step')}: {name} must be finite, not {values}.")
        history.extend(map(np.asarray, (*actions.values(), *rewards.values(), *metrics.values())))
        return returned

    vars(system.world).update(step=recorded_step, takes_any_action=False)
    carry = schedule.start(system, np.uint32(0))
    for now in range(steps):
        carry = schedule.step(system, carry, now)[0]
    return history
