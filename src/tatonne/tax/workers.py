"""The workers' shared policy: how it sees and acts, and how it learns from a round."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from tatonne.core.spec import NonNegative, Positive, Spec
from tatonne.learners import ppo
from tatonne.learners.policies import Choices
from tatonne.tax.world import macro, observations
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS

_REWARD_SCALE = 0.1
_MINIBATCH = 1600
_DISCOUNT, _TRACE_DECAY = 0.998, 0.984  # a step


def draw_key(random: np.random.Generator) -> Any:
    return random.integers(2**32, size=2, dtype=np.uint32)


class Workforce(NamedTuple):
    """What workers have learnt."""

    learner: ppo.TrainState
    outlook: np.ndarray
    """The coin with which each skill rank has lately ended an episode."""


class Decisions(NamedTuple):
    """Arrays by decision, episode and worker. `prospect` and `labour` are as each decision left them."""

    observation: np.ndarray
    mask: np.ndarray
    action: np.ndarray
    log_probability: np.ndarray
    value: np.ndarray
    prospect: np.ndarray
    labour: np.ndarray


class Workers(Spec):
    """One network for all workers, trained by PPO."""

    actions: Literal["macro", "primitive"] = "macro"
    hidden: Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(max_length=8)] = (32, 32)
    learning_rate: Positive = 5e-3
    """At the start of each stage. It falls to a tenth."""
    entropy_weight: NonNegative = 0.02
    """At the start of each stage. It falls to a quarter."""
    epochs: Annotated[int, Field(ge=1, le=100)] = 1

    @property
    def interval(self) -> int:
        """Steps from one decision to the next."""
        return macro.INTERVAL if self.actions == "macro" else 1

    @property
    def choices(self) -> Choices:
        return Choices(macro.MASK.shape[1], len(macro.HEADS)) if self.actions == "macro" else Choices(ACTIONS)

    def inputs(self, economy: Economy) -> int:
        brackets = len(economy.brackets)
        if self.actions == "macro":
            return macro.FEATURES + brackets
        return observations.worker_inputs(economy.workers, brackets)

    def start(self, economy: Economy, random: np.random.Generator) -> Workforce:
        learner = ppo.start(draw_key(random), self.inputs(economy), self.choices, self.hidden)
        return Workforce(learner, np.zeros(economy.workers))

    def observe(self, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
        if self.actions == "macro":
            return episodes.observe_macro(), macro.MASK
        seen, legal = episodes.observe()
        return seen, legal[:, :, None]

    def step(self, episodes: Episodes, action: np.ndarray) -> None:
        if self.actions == "macro":
            episodes.step_macro(action)
        else:
            episodes.step(action[..., 0])

    def learn(
        self,
        workforce: Workforce,
        episodes: Episodes,
        decisions: Decisions,
        random: np.random.Generator,
        progress: float,
        labour_share: float = 1.0,
        learning: Any = True,
    ) -> Workforce:
        """One update, from the seats marked `learning`, who feel `labour_share` of the cost of labour."""
        reward = shaped_rewards(episodes, decisions, workforce.outlook, labour_share).astype("f4") * _REWARD_SCALE
        mask = decisions.mask
        if self.actions == "macro":  # one mask serves every seat
            mask = np.broadcast_to(mask[0], (*reward.shape, *mask.shape[1:]))
        rollout = ppo.Rollout(
            decisions.observation,
            decisions.action,
            decisions.log_probability,
            decisions.value,
            reward,
            continues=np.ones_like(reward),
            mask=mask,
            weight=np.broadcast_to(learning, reward.shape).astype("f4"),
        )
        settings = ppo.Settings(
            learning_rate=self.learning_rate * (1 - 0.9 * progress),
            entropy_weight=self.entropy_weight * (1 - 0.75 * progress),
            discount=_DISCOUNT**self.interval,
            gae_lambda=_TRACE_DECAY**self.interval,
            epochs=self.epochs,
            minibatches=max(1, reward.size // _MINIBATCH),
        )
        learner, _ = ppo.update(draw_key(random), workforce.learner, self.choices, rollout, 0.0, settings)
        return Workforce(learner, 0.8 * workforce.outlook + 0.2 * episodes.by_rank(episodes.coin).mean(axis=0))


def shaped_rewards(episodes: Episodes, decisions: Decisions, outlook: np.ndarray, labour_share: float) -> np.ndarray:
    """Changes in the utility of the coin that a worker can expect to end with. They sum to utility, less a constant.

    Tax and transfers count as they accrue. Counting the income still to come values a coin at the marginal
    utility that it will really have; without that, a discounting worker overworks while it is still poor.
    """
    prospect, labour = (np.insert(values, 0, 0, axis=0) for values in (decisions.prospect, decisions.labour))
    to_come = np.linspace(1, 0, len(prospect))[:, None, None] * outlook[episodes.workers["rank"]]
    return np.diff(episodes.economy.utility(prospect + to_come, labour_share * labour), axis=0)
