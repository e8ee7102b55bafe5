"""The two environments. A seed gives the world the same draws as that seed does in the engine."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pettingzoo

from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.plan import Experiment, Plan
from tatonne.engine import schedule
from tatonne.engine.conformance import random_cast
from tatonne.engine.schedule import Carry, Cast
from tatonne.engine.seating import all_compiled, cast_of, host_cast, seat
from tatonne.engine.stepper import PlainStepper, Stepper
from tatonne.engine.teams import is_double
from tatonne.engine.vetting import Foul
from tatonne.interop import spaces
from tatonne.scenario.reading import read


class _Driven:
    """Plays the world, with some seats' actions given from outside and the rest from agents that do not learn."""

    def __init__(self, scenario: Any, changes: Mapping[str, Any]) -> None:
        plan = read(scenario, {key: value for key, value in changes.items() if value is not None}).cases[0].plan
        if isinstance(plan.world, Experiment):
            plan = Plan(plan.world.stepped(plan.steps), steps=plan.steps)
        self.plan = seat(replace(plan, agents=plan.agents or random_cast(plan.world)))
        self.seats = {f"{role.name}_{i}": (role, i) for role in self.plan.world.roles() for i in range(role.count)}
        self._takes_any_action = getattr(self.plan.world, "takes_any_action", False)
        self._double = is_double(self.plan.world)
        with jax.enable_x64(self._double):
            if all_compiled(self.plan):
                self._new_stepper: Any = partial(Stepper, cast_of(self.plan), _start_compiled)
            else:
                self._new_stepper = partial(PlainStepper, host_cast(self.plan), _start)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.now = 0
        self._given = {
            role.name: (np.zeros(role.count, bool), np.zeros((role.count, *role.actions.shape)))
            for role in self.plan.world.roles()
        }
        with jax.enable_x64(self._double):
            self._stepper = self._new_stepper(seed % 2**32)
        self._seen = self._stepper.first

    def observe(self, names: list[str]) -> dict[str, Any]:
        return {
            name: spaces.observation_of(self._seen[self.seats[name][0].name], self.seats[name][1]) for name in names
        }

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, Any]]:
        """Each seat's reward, and the step's metrics. A slow role's action counts only when it is due."""
        for name, action in actions.items():
            role, place = self.seats[name]
            if self.now % role.every == 0:
                is_given, chosen = self._given[role.name]
                is_given[place], chosen[place] = True, np.reshape(action, role.actions.shape)
                if not self._takes_any_action and Foul.none().after(0, 0, role, chosen[place], None).step >= 0:
                    raise InputError(f"{name}: the action {brief(action)} is outside {role.actions}.")
        with jax.enable_x64(self._double):
            flows, self._seen = self._stepper.call(_step, self.now, self._given)
        self.now += 1
        metrics = {name: np.array(flow) for name, flow in flows.items()}
        return dict(zip(self.seats, metrics.pop("reward").tolist(), strict=True)), metrics


def _start(cast: Cast, seed: Any) -> tuple[Carry, Any]:
    carry = schedule.start(cast, seed)
    return carry, cast.world.observe(carry.world)


def _start_compiled(cast: Cast, seed: Any) -> tuple[Carry, Any]:
    carry = schedule.start_compiled(cast, seed)
    return carry, cast.world.observe(carry.world)


def _step(cast: Cast, carry: Carry, now: Any, given: Mapping[str, tuple[Any, Any]]) -> tuple[Carry, Any]:
    def overruled(role: str, own: Any) -> Any:
        is_given, chosen = given[role]
        where = jnp.where if isinstance(chosen, jax.core.Tracer) else np.where
        return where(is_given, chosen.T.astype(own.dtype), own.T).T

    def step(key: Any, state: Any, actions: Mapping[str, Any]) -> Any:
        return cast.world.step(key, state, {role: overruled(role, own) for role, own in actions.items()})

    frozen: Any = tuple(map(_Frozen, cast.teams))
    world = SimpleNamespace(observe=cast.world.observe, step=step, original=getattr(cast.world, "original", cast.world))
    carry, flows = schedule.step(Cast(world, frozen), carry, now)
    return carry, (flows, cast.world.observe(carry.world))


class _Frozen:
    """A team that acts as it would at the start."""

    def __init__(self, team: Any) -> None:
        self._team = team

    def __getattr__(self, name: str) -> Any:
        return getattr(self._team, name)

    def learn(self, keys: Any, states: Any, experience: Any) -> Any:
        return states


class ParallelEnv(pettingzoo.ParallelEnv):
    """Every seat of a scenario or world, named like `seller_0`. An episode is cut off after the scenario's steps."""

    metadata: ClassVar[dict[str, Any]] = {"name": "tatonne_v0", "render_modes": []}
    render_mode = None

    def __init__(self, scenario: Any, agents: Any = None, *, steps: int | None = None, set: Any = None) -> None:
        self._driven = driven = _Driven(scenario, {"agents": agents, "steps": steps, **(set or {})})
        self.possible_agents, self.agents = list(driven.seats), list[str]()
        self.observation_spaces = {
            n: spaces.observation_space(o) for n, o in driven.observe(self.possible_agents).items()
        }
        self.action_spaces = {name: spaces.action_space(role) for name, (role, _) in driven.seats.items()}
        self._seeds = np.random.default_rng()

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._seeds = self._seeds if seed is None else np.random.default_rng(seed)
        self._driven.reset(int(self._seeds.integers(2**32)) if seed is None else seed)
        self.agents = list(self.possible_agents)
        return self._driven.observe(self.agents), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        names, (rewards, metrics) = self.agents, self._driven.step(actions)
        is_over = self._driven.now >= self._driven.plan.steps
        self.agents = [] if is_over else names
        infos = {name: dict(metrics) for name in names}
        return self._driven.observe(names), rewards, dict.fromkeys(names, False), dict.fromkeys(names, is_over), infos


class GymEnv(gymnasium.Env):
    """One seat, by default the first. The scenario's other agents act but do not learn."""

    def __init__(
        self, scenario: Any, agents: Any = None, *, seat: str | None = None, steps: int | None = None, set: Any = None
    ) -> None:
        self._driven = driven = _Driven(scenario, {"agents": agents, "steps": steps, **(set or {})})
        self._seat = seat or next(iter(driven.seats))
        if self._seat not in driven.seats:
            raise InputError(f"no seat {seat!r}. {suggest(seat, driven.seats)}")
        self.observation_space = spaces.observation_space(self._observe())
        self.action_space = spaces.action_space(driven.seats[self._seat][0])

    def _observe(self) -> Any:
        return self._driven.observe([self._seat])[self._seat]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._driven.reset(int(self.np_random.integers(2**32)) if seed is None else seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rewards, metrics = self._driven.step({self._seat: action})
        return self._observe(), rewards[self._seat], False, self._driven.now >= self._driven.plan.steps, metrics
