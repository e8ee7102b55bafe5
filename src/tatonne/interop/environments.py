"""The two environments. A seed gives the world the same draws as that seed does in the engine."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
import pettingzoo

from tatonne.core.errors import InputError, suggest
from tatonne.core.plan import Experiment, Plan
from tatonne.engine import schedule
from tatonne.engine.conformance import random_cast
from tatonne.engine.seating import host_cast, seat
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
        self._double = getattr(self.plan.world, "double", False)
        with jax.enable_x64(self._double):
            self._cast = host_cast(self.plan)
        self._cast = self._cast._replace(teams=tuple(map(_Frozen, self._cast.teams)))  # type: ignore[arg-type]
        self._world_step, self._cast.world.step = self._cast.world.step, self._step_with_given
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.now, self._given = 0, dict[str, Any]()
        with jax.enable_x64(self._double):
            self._carry = schedule.start(self._cast, np.uint32(seed % 2**32))

    def observe(self, names: list[str]) -> dict[str, Any]:
        with jax.enable_x64(self._double):
            seen = self._cast.world.observe(self._carry.world)
        return {name: spaces.observation_of(seen[self.seats[name][0].name], self.seats[name][1]) for name in names}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, Any]]:
        """Each seat's reward, and the step's metrics. A slow role's action counts only when it is due."""
        self._given |= {name: a for name, a in actions.items() if self.now % self.seats[name][0].every == 0}
        with jax.enable_x64(self._double):
            self._carry, flows = schedule.step(self._cast, self._carry, self.now)
        self.now += 1
        metrics = jax.tree.map(np.array, flows)
        return dict(zip(self.seats, metrics.pop("reward").tolist(), strict=True)), metrics

    def _step_with_given(self, key: Any, state: Any, actions: Mapping[str, Any]) -> Any:
        actions = {role: np.array(chosen) for role, chosen in actions.items()}
        for name, action in self._given.items():
            role, place = self.seats[name]
            actions[role.name][place] = np.reshape(action, role.actions.shape)
        return self._world_step(key, state, actions)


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
