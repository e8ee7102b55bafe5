"""A one-agent episode written as three functions: vectors in, a number out. Any world with one seat can be one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Agent, Continuous, Discrete, Experience, Key, Outcome, Role, World
from tatonne.core.types import IntLike, RealLike, Tree
from tatonne.engine import rollout
from tatonne.engine.copies import Copies, copied
from tatonne.engine.groups import SeatedGroup, without
from tatonne.engine.schedule import System
from tatonne.engine.wrapping import static
from tatonne.learners import rounds as training
from tatonne.learners.contract import Learner
from tatonne.learners.trainees import Trainee

_ROLE = "learner"


@dataclass(frozen=True)
class Task:
    """An episode of a fixed number of steps, in JAX.

    Attributes:
        init: From a key to the first state.
        observe: From a state to a vector.
        step: From a key, a state and an action to the next state and the reward.
        steps: The length of an episode.
    """

    init: Callable[[Key], Any]
    observe: Callable[[Any], Array]
    step: Callable[[Key, Any, Any], tuple[Any, Any]]
    steps: int

    @property
    def inputs(self) -> int:
        """The length of an observation."""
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
        """Make a task of a world that has one seat.

        Args:
            world: The world.
            steps: The length of an episode.
            encode: From the seat's observation to a vector.
            decode: From that observation and the learner's action to the seat's action.
            reward_scale: What rewards are divided by.

        Returns:
            The task.
        """
        (role,) = world.roles()

        def observation(state: Tree) -> Tree:
            return jax.tree.map(lambda rows: rows[0], world.observe(state)[role.name])

        def step(key: Key, state: Tree, action: Array) -> tuple[Tree, RealLike]:
            state, outcome = world.step(key, state, {role.name: decode(observation(state), action)[None]})
            return state, outcome.rewards[role.name][0] / reward_scale

        return cls(world.init, lambda state: encode(observation(state)), step, steps)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _TaskWorld:
    compiled: ClassVar[bool] = True
    task: Task = static()

    def init(self, key: Key) -> Tree:
        return self.task.init(key)

    def observe(self, state: Tree) -> Mapping[str, Tree]:
        return {_ROLE: self.task.observe(state)[None]}

    def step(self, key: Key, state: Tree, actions: Mapping[str, Array]) -> tuple[Tree, Outcome]:
        state, reward = self.task.step(key, state, actions[_ROLE][0])
        return state, Outcome({_ROLE: jnp.asarray(reward)[None]})

    def describe(self, state: Tree) -> Mapping[str, ArrayLike]:
        return {}


def _system(task: Task, agent: Agent, actions: Continuous | Discrete, layout: Copies) -> System:
    return copied(System(_TaskWorld(task), (SeatedGroup(agent, Role(_ROLE, 1, actions), 0, 1),)), layout)


def train_alone(
    key: Key, task: Task, learner: Learner, actions: Continuous | Discrete, rounds: int, episodes: int
) -> tuple[Any, Array]:
    """A learner's state after training on a task, and each round's mean return. Its actions are its own positions."""
    learner = learner.as_it_is(Role(_ROLE, 1, actions), task.inputs)
    system = _system(task, learner, actions, Copies(episodes, learner.mirrors))
    system = system._replace(groups=(Trainee.of(system.groups[0], episodes),))
    shape = training.Rounds(rounds, task.steps, ends_run=True)

    @jax.jit
    def run(key: Key) -> tuple[Any, Array]:
        def one(state: training.Learning, number: IntLike) -> tuple[training.Learning, Array]:
            state, score = training.play_round(system, shape, state, key, number)
            return state, score.rewards[0] / episodes

        trained, returns = jax.lax.scan(one, training.begin(system.groups, shape, key), jnp.arange(rounds))
        return jax.tree.map(lambda members: members[0], trained.states[0]), returns

    return run(key)


def collect(key: Key, task: Task, agent: Agent, actions: Continuous | Discrete, episodes: int) -> Experience:
    """What an agent meets in several episodes, with a row for each step of each."""
    system = _system(task, agent, actions, Copies(episodes))
    carry = rollout.begin(system, jax.random.bits(key, dtype=jnp.uint32) | training.FIRST_TRAINING_SEED)
    kept = rollout.rollout(system, carry, 0, task.steps, lambda _, played: played.experiences[0]).kept
    return jax.tree.map(lambda rows: rows.reshape(-1, *rows.shape[3:]), without(kept, "memo", "step", "ended"))
