"""Contract tests for authors of worlds and agents. Each raises `ContractError` with what to mend."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.contracts import Agent, Discrete, Key, Role
from tatonne.core.plan import Group, Plan
from tatonne.engine import compiled, schedule
from tatonne.engine.seating import all_compiled, cast_of, host_cast, seat


class ContractError(AssertionError):
    """A world or agent breaks its contract."""


class RandomAgent(Agent):
    """Draws any legal action. Where a bound is infinite, it stays within 1 of the other, or of 0."""

    role: Role

    def act(self, key: Key, state: Any, observation: Any) -> tuple[Any, Any]:
        space = self.role.actions
        if isinstance(space, Discrete):
            legal = getattr(observation, "mask", jnp.ones((*space.shape, space.choices), bool))
            return jax.random.categorical(key, jnp.where(legal, 0.0, -jnp.inf)), ()
        low = space.low if np.isfinite(space.low) else min(space.high, 1.0) - 2
        high = space.high if np.isfinite(space.high) else max(low, 0.0) + 1
        return jax.random.uniform(key, space.shape, minval=low, maxval=high), ()


def random_cast(world: Any) -> tuple[Group, ...]:
    """Random agents for every role."""
    return tuple(Group(RandomAgent(role=role), role.count, role.name, role.name) for role in _roles(world, None))


def check_world(world: Any, agents: Sequence[Any] = (), steps: int = 30) -> None:
    """Play a world against `agents`, by default random ones.

    It must give every role observations and finite rewards of the right shape, and must repeat itself
    exactly from the same seed.
    """
    groups = tuple(agent if isinstance(agent, Group) else Group(agent) for agent in agents)
    plan = seat(Plan(world, groups or random_cast(world)))
    with jax.enable_x64(getattr(world, "double", False)):
        first, second = _play(plan, steps), _play(plan, steps)
    if not all(np.array_equal(a, b) for a, b in zip(first, second, strict=True)):
        raise ContractError("two runs of one seed differ. Draw from the key, and keep all memory in the state.")
    if all_compiled(plan):
        compiled.preview(compiled.Shape.of(cast_of(plan)))


def check_agent(agent: Any, world: Any, role: str = "", steps: int = 30) -> None:
    """Play an agent in a world, with random agents in the other roles.

    Its actions must be finite, legal and of the role's shape, and must repeat exactly from the same seed.
    """
    roles = _roles(world, agent)
    role = role or roles[0].name
    groups = [Group(agent if r.name == role else RandomAgent(role=r), r.count, r.name, r.name) for r in roles]
    check_world(world, groups, steps)


def _roles(world: Any, agent: Any) -> Sequence[Role]:
    """A world may size its roles from its agents, so offer it two."""
    trial = [Group(agent, 2, traits=world.traits() if getattr(world, "traits", None) else {})]
    return (world.seat(trial) if hasattr(world, "seat") else world).roles()


def _play(plan: Plan, steps: int) -> list[np.ndarray]:
    """Every action and reward of a short run, checked as it goes."""
    cast, roles, history = host_cast(plan), plan.world.roles(), []
    step, observe = cast.world.step, cast.world.observe

    def checked_observe(state: Any) -> Any:
        observations = observe(state)
        for role in roles:
            leaves = jax.tree.leaves(_of(role, observations, "observations"))
            if any(np.shape(leaf)[:1] != (role.count,) for leaf in leaves):
                raise ContractError(f"observations of {role.name!r} need a leading axis of {role.count}.")
        return observations

    def checked_step(key: Key, state: Any, actions: Any) -> Any:
        for role in roles:
            history.append(_legal(role, np.asarray(actions[role.name]), observe(state)[role.name]))
        state, outcome = step(key, state, actions)
        for role in roles:
            history.append(rewards := np.asarray(_of(role, outcome.rewards, "rewards")))
            if rewards.shape != (role.count,) or not np.isfinite(rewards).all():
                raise ContractError(f"rewards of {role.name!r} must be {role.count} finite numbers, not {rewards}.")
        for name, metric in outcome.metrics.items():
            if np.shape(metric) not in ((), (roles[0].count,)) or not np.isfinite(metric).all():
                raise ContractError(f"metric {name!r} must be finite: a scalar, or one for each {roles[0].name}.")
        return state, outcome

    cast.world.observe, cast.world.step = checked_observe, checked_step
    carry = schedule.start(cast, np.uint32(0))
    for now in range(steps):
        carry = schedule.step(cast, carry, now)[0]
    return history


def _of(role: Role, by_role: Any, what: str) -> Any:
    if role.name not in by_role:
        raise ContractError(f"{what} have no entry for the role {role.name!r}.")
    return by_role[role.name]


def _legal(role: Role, actions: np.ndarray, observations: Any) -> np.ndarray:
    space = role.actions
    if actions.shape != (role.count, *space.shape):
        raise ContractError(f"an action of {role.name!r} must have shape {space.shape}, not {actions.shape[1:]}.")
    if isinstance(space, Discrete):
        legal = np.isin(actions, np.arange(space.choices)).all()
        if legal and role.every == 1 and hasattr(observations, "mask"):
            legal = np.take_along_axis(observations.mask, actions[..., None].astype(int), axis=-1).all()
    else:
        legal = (np.isfinite(actions) & (space.low <= actions) & (actions <= space.high)).all()
    if not legal:
        raise ContractError(f"the actions {actions} of {role.name!r} are outside {space} or its mask.")
    return actions
