"""One seed played a step at a time, with some seats' actions given from outside."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Experience, Key, Outcome
from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.plan import Experiment, Plan
from tatonne.core.types import IntLike, Tree
from tatonne.engine import schedule
from tatonne.engine.conformance import random_groups
from tatonne.engine.groups import JointGroup, PlainGroup, SeatedGroup, is_double
from tatonne.engine.schedule import Carry, System
from tatonne.engine.seating import all_compiled, host_system, seat, system_of
from tatonne.engine.stepper import PlainStepper, Stepper
from tatonne.engine.vetting import IllegalAction, is_traced
from tatonne.engine.wrapping import Wrapper

Given = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""By role: which seats have an action from outside, and those actions."""


class Driven:
    """A run that its caller steps. A seed gives the world the same draws as that seed does in the engine.

    Args:
        plan: Its agents play every seat that is given no action. Without agents, random ones do.
        learning: Whether those agents go on learning.

    Example:
        >>> from tatonne.core.plan import Plan
        >>> from tatonne.engine.driven import Driven
        >>> from tatonne.mechanisms import Auction
        >>> rewards, metrics = Driven(Plan(Auction())).step({"bidder_0": 0.25, "bidder_1": 0.5})
        >>> float(metrics["revenue"])
        0.5
    """

    def __init__(self, plan: Plan, learning: bool = False) -> None:
        if isinstance(plan.world, Experiment):
            plan = Plan(plan.world.stepped(plan.steps), steps=plan.steps)
        self.plan = seat(replace(plan, agents=plan.agents or random_groups(plan.world)))
        self.roles = list(self.plan.world.roles())
        self.seats = {f"{role.name}_{i}": (role, i) for role in self.roles for i in range(role.count)}
        """Each seat's role, and its place in that role."""
        self._takes_any_action = getattr(self.plan.world, "takes_any_action", False)
        self._double, self._step = is_double(self.plan.world), _STEPS[learning]
        with jax.enable_x64(self._double):
            if all_compiled(self.plan):
                self._new_stepper: Any = partial(Stepper, system_of(self.plan), _start_compiled)
            else:
                self._new_stepper = partial(PlainStepper, host_system(self.plan), _start)
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Start again from the first step of a seed."""
        self.now, self.ended = 0, False
        """The steps played, and whether the last of them ended an episode."""
        self.actions: dict[str, Array] = {}
        """By role, what was played at the last step."""
        self._given = {
            role.name: (np.zeros(role.count, bool), np.zeros((role.count, *role.actions.shape))) for role in self.roles
        }
        with jax.enable_x64(self._double):
            self._stepper = self._new_stepper(int(seed) % 2**32)
        self.observations = self.last_observations = self._stepper.first
        """By role: what the next step's agents will see, and what the last step left. They differ after an episode."""

    def step(self, actions: Mapping[str, ArrayLike]) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        """Each seat's reward, and the step's metrics. A slow role's action counts only when it is due."""
        chosen = {name: self._checked(name, action) for name, action in actions.items()}
        for role in self.roles:
            if self.now % role.every == 0:
                self._given[role.name][0][:] = False
        for name, action in chosen.items():
            role, place = self.seats[name]
            if self.now % role.every == 0:
                is_given, given = self._given[role.name]
                is_given[place], given[place] = True, action
        with jax.enable_x64(self._double):
            shown = self._stepper.call(self._step, self.now, self._given)
        flows, self.actions, self.last_observations, following = shown
        self.observations = self.last_observations if following is None else following
        self.now, self.ended = self.now + 1, following is not None and bool(flows["episodes"])
        metrics = {name: np.array(flow) for name, flow in flows.items()}
        return dict(zip(self.seats, metrics.pop("reward").tolist(), strict=True)), metrics

    def describe(self) -> dict[str, np.ndarray]:
        """The levels that the world and its agents describe now."""
        with jax.enable_x64(self._double):
            return {name: np.array(level, float) for name, level in self._stepper.call(_describe).items()}

    def _checked(self, name: str, action: object) -> np.ndarray:
        if name not in self.seats:
            raise InputError(f"no seat {name!r}. {suggest(name, self.seats)}")
        role = self.seats[name][0]
        try:
            numbers = np.reshape(np.asarray(action, float), role.actions.shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}: the action {brief(action)} does not fit {role.actions}.") from error
        is_checked = not self._takes_any_action and self.now % role.every == 0
        if is_checked and IllegalAction.none().after(0, 0, role, numbers, None).step >= 0:
            raise InputError(f"{name}: the action {brief(action)} is outside {role.actions}.")
        return numbers


def _overruled(given: Given, actions: Mapping[str, Array]) -> dict[str, Array]:
    """The agents' actions by role, with those from outside in their places."""

    def of(role: str, own: Array) -> Any:
        is_given, chosen = given[role]
        where = jnp.where if is_traced(chosen) else np.where
        return where(is_given, chosen.T.astype(own.dtype), own.T).T

    return {role: of(role, own) for role, own in actions.items()}


@dataclass(frozen=True)
class _Overruled(Wrapper):
    """A world that takes some actions from outside, and notes all that were played."""

    given: Given
    played: dict[str, Array]

    def step(self, key: Key, state: Tree, actions: Mapping[str, Array]) -> tuple[Tree, Outcome]:
        self.played.update(_overruled(self.given, actions))
        return self.world.step(key, state, dict(self.played))


class _Resting:
    """A group whose members learn nothing from a step that they did not play; or, unless `learning`, from any."""

    def __init__(self, group: SeatedGroup, given: Given, learning: bool) -> None:
        self._group, self._learning = group, learning
        self._is_given = group.mine({role: is_given for role, (is_given, _) in given.items()})

    def __getattr__(self, name: str) -> object:
        return getattr(self._group, name)

    def learn(self, keys: Key, states: Any, experience: Experience) -> Tree:
        if not self._learning:
            return states
        if isinstance(self._group, PlainGroup):
            return self._group.learn(keys, states, experience, resting=self._is_given)
        rests = self._is_given.any() if isinstance(self._group, JointGroup) else self._is_given
        learnt = self._group.learn(keys, states, experience)
        return jax.tree.map(lambda old, new: jnp.where(rests, jnp.transpose(old), jnp.transpose(new)).T, states, learnt)


def _start(system: System, seed: IntLike) -> tuple[Carry, Tree]:
    carry = schedule.start(system, seed)
    return carry, system.world.observe(carry.world)


def _start_compiled(system: System, seed: IntLike) -> tuple[Carry, Tree]:
    carry = schedule.start_compiled(system, seed)
    return carry, system.world.observe(carry.world)


def _step(learning: bool, system: System, carry: Carry, now: IntLike, given: Given) -> tuple[Carry, Tree]:
    world = _Overruled(system.world, given, played={})
    groups: Any = tuple(_Resting(group, given, learning) for group in system.groups)
    carry, played = schedule.step(System(world, groups), carry, now)
    left = system.world.observe(carry.world)
    following: Mapping[str, Tree] | None
    if is_traced(now) and carry.episode:  # compiled code can look ahead, and leave the last state for `describe`
        following = system.world.observe(schedule.opened(system, carry, now + 1).world)
    else:
        carry = schedule.opened(system, carry, now + 1)
        following = system.world.observe(carry.world) if carry.episode else None
    return carry, (played.flows, world.played, left, following)


_STEPS = {learning: partial(_step, learning) for learning in (False, True)}
"""Programs are kept by function, so each is made once."""


def _describe(system: System, carry: Carry) -> tuple[Carry, Tree]:
    return carry, schedule.describe(system, carry)
