"""The workers' shared policy, and the batch of economies in which it plays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import jax
import numpy as np
from pydantic import Field

from tatonne.core.contracts import Discrete, Key, Outcome, Role
from tatonne.core.spec import NonNegative, Positive, Spec
from tatonne.core.types import Tensor, Tree
from tatonne.learners import ppo
from tatonne.learners.contract import Widths
from tatonne.learners.trained import Policy
from tatonne.learners.trainees import Trainee
from tatonne.tax.planners import Period
from tatonne.tax.world import macro, observations
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS

ROLE = "worker"
_REWARD_SCALE = 0.1  # brings rewards to about unit size
_MINIBATCH = 1600  # decisions
_DISCOUNT, _GAE_LAMBDA = 0.998, 0.984  # a step


class Workforce(NamedTuple):
    """What workers have learnt."""

    learner: ppo.TrainState
    outlook: np.ndarray
    """The coin with which each skill rank has lately ended an episode."""


class Workers(Spec):
    """How workers act and learn. They all share one network, which PPO trains."""

    actions: Literal["macro", "primitive"] = "macro"
    """Three intentions every ten steps, or one of the 50 actions at every step."""
    hidden: Widths = (32, 32)
    """The widths of the network's layers."""
    learning_rate: Positive = 5e-3
    """At the start of each stage. It falls to a tenth."""
    entropy_weight: NonNegative = 0.02
    """At the start of each stage. It falls to a quarter."""
    epochs: Annotated[int, Field(ge=1, le=100)] = 1
    """Passes over each round."""

    @property
    def interval(self) -> int:
        """Steps from one decision to the next."""
        return macro.INTERVAL if self.actions == "macro" else 1

    def inputs(self, economy: Economy) -> int:
        """Count the numbers that a worker sees.

        Args:
            economy: The economy in which they work.

        Returns:
            The width of the network's input.
        """
        brackets, tastes = len(economy.brackets), economy.tastes.shape[1]
        if self.actions == "macro":
            return macro.FEATURES + brackets + tastes
        return observations.worker_inputs(economy.workers, brackets) + tastes

    def learner(self, economy: Economy) -> ppo.PPO:
        """Set up the workers' learner. Their features are of about unit size already, so it does not rescale them.

        Args:
            economy: The economy in which they work.

        Returns:
            PPO, seated in the workers' role.
        """
        settings = {name: getattr(self, name) for name in ("hidden", "learning_rate", "entropy_weight", "epochs")}
        settings |= {"discount": _DISCOUNT**self.interval, "gae_lambda": _GAE_LAMBDA**self.interval}
        learner = ppo.PPO(shared=True, normalise=False, minibatch=_MINIBATCH, optimism=0, **settings)
        actions = Discrete(macro.MASK.shape[1], (len(macro.HEADS),)) if self.actions == "macro" else Discrete(ACTIONS)
        return learner.as_it_is(Role(ROLE, economy.workers, actions), self.inputs(economy))

    def start(self, economy: Economy, key: Key) -> Workforce:
        """Make workers who have learnt nothing.

        Args:
            economy: The economy in which they work.
            key: For the network's first weights.

        Returns:
            The untrained workers.
        """
        networks = self.learner(economy).begin(key, (0, 0, 0), None).networks
        return Workforce(networks, np.zeros(economy.workers))

    def policy(self, economy: Economy, by_seed: Sequence[Workforce], first_seed: int) -> Policy:
        """Freeze what workers have learnt.

        Args:
            economy: The economy in which they work.
            by_seed: The trained workers of each of some consecutive seeds.
            first_seed: The first of those seeds.

        Returns:
            One policy that holds a network for each seed.
        """
        learner = self.learner(economy)
        each = (Trainee(learner, learner.own_role, 0, 1, 1, learner.state_of(own.learner)).weights() for own in by_seed)
        return learner.policy_of(jax.tree.map(lambda *seeds: np.array(seeds), *each), first_seed)

    def step(self, episodes: Episodes, decisions: np.ndarray) -> None:
        """Play one decision of every worker, which lasts for `interval` steps.

        Args:
            episodes: They change in place.
            decisions: By episode and worker: three intentions, or one primitive action.
        """
        if self.actions == "macro":
            episodes.step_macro(decisions)
        else:
            episodes.step(decisions)

    def observe(self, episodes: Episodes) -> dict[str, np.ndarray]:
        """Show the workers their economy.

        Args:
            episodes: The batch, as it stands.

        Returns:
            The network's inputs as `seen`, and the legal choices as `mask`, by episode and worker.
        """
        if self.actions == "macro":
            seen = episodes.observe_macro()
            legal = np.broadcast_to(macro.MASK, (*episodes.workers.shape, *macro.MASK.shape))
        else:
            seen, legal = episodes.observe()
        if (tastes := episodes.economy.tastes).size:
            seen = np.concatenate([seen, tastes[episodes.workers["rank"]]], axis=-1, dtype=np.float32)
        return {"seen": seen, "mask": legal}


@dataclass
class Economies:
    """A batch of episodes as copies of a world, for the trainer. They are its state, and they change in place.

    Rewards are changes in the utility of the coin that a worker can expect to end with, so they sum to utility, less a
    constant. Tax and transfers count as they accrue. Counting the income still to come values a coin at the marginal
    utility that it will really have; without that, a discounting worker overworks while it is still poor.
    """

    episodes: Episodes
    workers: Workers
    outlook: np.ndarray
    rule: Callable[[], tuple[np.ndarray, Tree]]
    """Gives a period's rates, and a memo."""
    labour_share: float = 1.0
    """Of the cost of labour, that workers feel."""
    watch: Callable[[Episodes], None] = lambda episodes: None
    periods: list[Period] = field(default_factory=list)
    """The rates, incomes, marginal rates, welfare and memo of each one that has ended."""

    original, takes_any_action, double = None, True, False

    @property
    def copies(self) -> tuple[int, ...]:
        return (self.episodes.count,)

    def init(self, key: Key) -> dict[str, Tree]:
        self._expected = self._expected_utility()
        return self._opened()

    def describe(self, state: object) -> dict[str, float]:
        return {}

    def observe(self, state: dict[str, Tree]) -> dict[str, Tree]:
        return state

    def step(self, key: Key, state: Tree, actions: Mapping[str, Tensor]) -> tuple[dict[str, Tree], Outcome]:
        episodes, before = self.episodes, self._expected
        self.workers.step(episodes, np.swapaxes(np.asarray(actions[ROLE]), 0, 1))
        self.watch(episodes)
        if episodes.time % episodes.economy.period == 0:
            incomes, marginal_rates = episodes.workers["last_income"].copy(), episodes.workers["last_rate"].copy()
            self.periods.append(Period(episodes.rates.copy(), incomes, marginal_rates, episodes.welfare, self._memo))
        self._expected = self._expected_utility()
        return self._opened(), Outcome({ROLE: _REWARD_SCALE * (self._expected - before).T})

    def _opened(self) -> dict[str, Tree]:
        """What workers see next, with new rates if a period begins. The trainer wants the seats first."""
        episodes = self.episodes
        if episodes.time % episodes.economy.period == 0 and episodes.time < episodes.steps:
            rates, self._memo = self.rule()
            episodes.set_rates(rates)
        return {ROLE: jax.tree.map(lambda rows: rows.swapaxes(0, 1), self.workers.observe(episodes))}

    def _expected_utility(self) -> np.ndarray:
        episodes, seats = self.episodes, self.episodes.workers
        to_come = (1 - episodes.time / episodes.steps) * self.outlook[seats["rank"]]
        return episodes.economy.utility(seats["prospect"] + to_come, self.labour_share * seats["labour"], seats["rank"])
