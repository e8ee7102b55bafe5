"""The AI Economist's planner: a network that sets each period's rates from what it sees."""

from typing import ClassVar

import numpy as np

from tatonne.core.spec import NonNegative, Positive
from tatonne.core.types import Tree
from tatonne.learners import ppo
from tatonne.learners.policies import Choices
from tatonne.tax.planners import Periods, Planner, Round
from tatonne.tax.world.batch import PLANNER_CHOICES, Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.observations import planner_inputs

_TYPICAL_WELFARE_GAIN = 50  # in a period. Dividing by it brings rewards to about unit size.
_ENTROPY_FALL = 16  # the weight of entropy ends this many times smaller


def _key(random: np.random.Generator) -> np.ndarray:
    return random.integers(2**32, size=2, dtype=np.uint32)


def _choices(economy: Economy) -> Choices:
    return Choices(PLANNER_CHOICES, len(economy.brackets))


class PpoPlanner(Planner[ppo.TrainState]):
    """A network that sets each period's rates. PPO trains it on each period's change in welfare.

    Once frozen, it still samples from its policy.
    """

    learns: ClassVar[bool] = True

    learning_rate: Positive = 3e-3
    """Adam's step size."""
    entropy_weight: NonNegative = 0.05
    """The bonus for keeping choices open, at first. It falls to a sixteenth."""

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> ppo.TrainState:
        return ppo.start(_key(random), planner_inputs(economy.workers, len(economy.brackets)), _choices(economy))

    def rates(self, state: ppo.TrainState, episodes: Episodes, now: Round) -> np.ndarray:
        return self.explore(state, episodes, now)[0]

    def explore(self, state: ppo.TrainState, episodes: Episodes, now: Round) -> tuple[np.ndarray, Tree]:
        seen, legal = episodes.observe_planner(now.cap)
        seen = np.arcsinh(seen)
        action, log_probability, value = ppo.act(
            _key(now.random), state.policy, _choices(episodes.economy), seen, legal
        )
        return episodes.rates_chosen(action), (seen, action, log_probability, value, legal)

    def learn(self, state: ppo.TrainState, economy: Economy, periods: Periods, now: Round) -> ppo.TrainState:
        seen, action, log_probability, value, legal = map(np.stack, zip(*periods.memos, strict=True))
        reward = np.diff(periods.welfare, axis=0, prepend=0).astype("f4") / _TYPICAL_WELFARE_GAIN
        rollout = ppo.Rollout(seen, action, log_probability, value, reward, np.ones_like(reward), legal)
        settings = ppo.Settings(
            learning_rate=self.learning_rate,
            entropy_weight=self.entropy_weight / _ENTROPY_FALL**now.progress,
            discount=1.0,
            gae_lambda=0.7,
            epochs=2,
            minibatches=2,
        )
        updated, _ = ppo.update(_key(now.random), state, _choices(economy), rollout, 0.0, settings)
        return updated
