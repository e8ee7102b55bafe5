"""A one-agent episode as learners see it: vectors in, a number out. Any JAX world can be wrapped as one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key, World


@dataclass(frozen=True)
class Task:
    init: Callable[[Key], Any]
    observe: Callable[[Any], Any]
    """From a state to a vector."""
    step: Callable[[Key, Any, Any], tuple[Any, Any]]
    """From a key, a state and an action to the next state and the reward."""
    steps: int

    @property
    def inputs(self) -> int:
        return jax.eval_shape(lambda: self.observe(self.init(jnp.zeros(2, jnp.uint32)))).shape[-1]

    @classmethod
    def of(
        cls,
        world: World,
        steps: int,
        encode: Callable[[Any], Any],
        decode: Callable[[Any, Any], Any],
        reward_scale: float = 1.0,
    ) -> "Task":
        """A world with one seat. `encode(observation)` gives the vector; `decode(observation, action)` the move."""
        (role,) = world.roles()

        def observation(state: Any) -> Any:
            return jax.tree.map(lambda rows: rows[0], world.observe(state)[role.name])

        def step(key: Key, state: Any, action: Any) -> tuple[Any, Any]:
            state, outcome = world.step(key, state, {role.name: decode(observation(state), action)[None]})
            return state, outcome.rewards[role.name][0] / reward_scale

        return cls(world.init, lambda state: encode(observation(state)), step, steps)


class Transitions(NamedTuple):
    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    continues: Any
    """0 at the last step of an episode, otherwise 1."""


def episode(task: Task, choose: Callable[[Key, Any], tuple[Any, Any]], key: Key) -> tuple[Transitions, Any]:
    """Play once. `choose(key, observation)` gives an action and a memo; the memos come back too."""

    def step(state: Any, inputs: Any) -> tuple[Any, Any]:
        (acting, stepping), now = inputs
        observation = task.observe(state)
        action, memo = choose(acting, observation)
        state, reward = task.step(stepping, state, action)
        continues = jnp.asarray(now < task.steps - 1, reward.dtype)
        return state, (Transitions(observation, action, reward, task.observe(state), continues), memo)

    keys = jax.random.split(key, (task.steps + 1, 2))
    return jax.lax.scan(step, task.init(keys[0, 0]), (keys[1:], jnp.arange(task.steps)))[1]


def collect(task: Task, choose: Callable[[Key, Any], Any], key: Key, episodes: int) -> Transitions:
    """The transitions of several episodes, a row each. `choose(key, observation)` gives an action."""
    seen, _ = jax.vmap(lambda key: episode(task, lambda *a: (choose(*a), ()), key))(jax.random.split(key, episodes))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), seen)


def epsilon_greedy(key: Key, values: Any, epsilon: Any) -> Any:
    """The best action or, with probability `epsilon`, any."""
    draw = jax.random.uniform(key)
    return jnp.where(draw < epsilon, (draw / epsilon * len(values)).astype(int), values.argmax())
