"""Who sets the rates. A planner's state is a tree of arrays, so that it can go into a checkpoint."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.linalg import toeplitz
from scipy.optimize import isotonic_regression

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, Positive, Spec
from tatonne.learners import evolution
from tatonne.tax.saez import regressed_elasticity, saez_rates
from tatonne.tax.schedules import us_rates
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy

_AVERAGED_FROM = 0.7
"""A designed schedule is the mean of the rates tried from this share of the rounds onwards."""
# These three are the AI Economist's.
_SAEZ_INCOMES = 500
_FIRST_ELASTICITY = 0.5
_ELASTICITY_MEMORY = 0.98  # a period


class Round(NamedTuple):
    """Where training stands. A round is one batch of episodes."""

    number: int
    progress: float
    cap: float
    """The curriculum's highest rate."""
    random: np.random.Generator


class Periods(NamedTuple):
    """What the tax periods of a round came to: arrays by period and episode, then worker or bracket."""

    rates: np.ndarray
    incomes: np.ndarray
    marginal_rates: np.ndarray
    welfare: np.ndarray
    memos: list[Any]

    @classmethod
    def of(cls, periods: list[tuple[Any, ...]]) -> "Periods":
        rates, incomes, marginal_rates, welfare, memos = zip(*periods, strict=True)
        return cls(np.array(rates), np.array(incomes), np.array(marginal_rates), np.array(welfare), list(memos))


class Planner(Spec):
    """One that `learns` uses `explore` and `learn` while its schedule is designed. After that it is frozen."""

    family: ClassVar[str] = "tax-planner"
    learns: ClassVar[bool] = False

    def check(self, economy: Economy, episodes: int) -> None:
        """Refuse an economy, or a number of episodes in a round, that does not suit."""

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> Any:
        return ()

    @abstractmethod
    def rates(self, state: Any, episodes: Episodes, now: Round) -> np.ndarray:
        """The frozen policy's rates for the period that begins: one schedule, or one for each episode."""

    def explore(self, state: Any, episodes: Episodes, now: Round) -> tuple[np.ndarray, Any]:
        """Rates to try, and a memo that comes back in `Periods`."""
        return self.rates(state, episodes, now), None

    def learn(self, state: Any, economy: Economy, periods: Periods, now: Round) -> Any:
        return state

    def describe(self, state: Any) -> dict[str, float]:
        """What it learnt besides rates."""
        return {}


class FreeMarket(Planner):
    """No tax."""

    def rates(self, state: Any, episodes: Episodes, now: Round) -> np.ndarray:
        return np.zeros_like(episodes.rates)


class UsFederal(Planner):
    """10% to 37%."""

    def rates(self, state: Any, episodes: Episodes, now: Round) -> np.ndarray:
        return us_rates(episodes.economy.brackets)


class FixedRates(Planner):
    """Your own marginal rates."""

    schedule: tuple[Fraction, ...]
    """The marginal rate of each bracket."""

    def check(self, economy: Economy, episodes: int) -> None:
        if len(self.schedule) != len(economy.brackets):
            raise InputError(f"there are {len(self.schedule)} rates for {len(economy.brackets)} brackets.")

    def rates(self, state: Any, episodes: Episodes, now: Round) -> np.ndarray:
        return np.array(self.schedule)


class RandomRates(Planner):
    """A new schedule for each episode, of any shape and height up to the cap. It teaches workers to read rates."""

    def rates(self, state: Any, episodes: Episodes, now: Round) -> np.ndarray:
        if episodes.time:
            return episodes.rates
        return now.cap * now.random.random((episodes.count, 1)) * now.random.random(episodes.rates.shape)


class _Mean(NamedTuple):
    """A running mean that follows the latest value until late in training."""

    value: np.ndarray
    samples: int = 0

    def including(self, value: np.ndarray, now: Round) -> "_Mean":
        samples = self.samples + (now.progress >= _AVERAGED_FROM)
        return _Mean(self.value + (value - self.value) / max(samples, 1), samples)


class _SaezState(NamedTuple):
    elasticities: np.ndarray
    pairs: np.ndarray
    """The latest incomes and marginal rates of each episode's lane; NaN until there are enough."""
    latest: np.ndarray
    schedules: _Mean
    welfare: _Mean


class Saez(Planner):
    """Saez's formula on the latest 500 incomes of each lane, pooled.

    Given several elasticities, each gets an equal share of the lanes, and the one with most welfare is kept.
    """

    learns: ClassVar[bool] = True

    elasticity: Literal["estimated"] | Positive | Annotated[tuple[Positive, ...], Field(min_length=1)] = "estimated"
    """Of income to 1 - rate: estimated by regression, given, or the best of several."""

    def check(self, economy: Economy, episodes: int) -> None:
        if len(economy.brackets) < 2:
            raise InputError("Saez's formula needs at least two brackets.")
        if np.size(self.elasticity) > episodes:
            raise InputError(f"{np.size(self.elasticity)} elasticities need as many training.episodes, not {episodes}.")

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> _SaezState:
        elasticities = np.array(
            _FIRST_ELASTICITY if self.elasticity == "estimated" else self.elasticity, float, ndmin=1
        )
        rates = np.zeros((len(elasticities), len(economy.brackets)))
        pairs = np.full((2, episodes, _SAEZ_INCOMES), np.nan)
        return _SaezState(elasticities, pairs, rates, _Mean(rates), _Mean(np.zeros(len(elasticities))))

    def rates(self, state: _SaezState, episodes: Episodes, now: Round) -> np.ndarray:
        return state.schedules.value[state.welfare.value.argmax()]

    def explore(self, state: _SaezState, episodes: Episodes, now: Round) -> tuple[np.ndarray, None]:
        if np.isfinite(state.pairs[0]).sum() < _SAEZ_INCOMES:
            return now.cap * now.random.random(episodes.rates.shape), None
        return np.resize(state.latest, episodes.rates.shape), None

    def learn(self, state: _SaezState, economy: Economy, periods: Periods, now: Round) -> _SaezState:
        new = np.stack([np.hstack(list(values)) for values in (periods.incomes, periods.marginal_rates)])
        pairs = np.concatenate([state.pairs, new], axis=2)[..., -_SAEZ_INCOMES:]
        elasticities = state.elasticities
        if self.elasticity == "estimated" and (slope := regressed_elasticity(*pairs)) is not None:
            elasticities = slope + (elasticities - slope) * _ELASTICITY_MEMORY ** len(periods.incomes)
        lanes = [slice(first, None, len(elasticities)) for first in range(len(elasticities))]
        pools = [pairs[0, share][np.isfinite(pairs[0, share])] for share in lanes]
        rates = np.array([saez_rates(pool, e, economy.brackets) for pool, e in zip(pools, elasticities, strict=True)])
        welfare = np.array([periods.welfare[-1, share].mean() for share in lanes])
        means = state.schedules.including(rates, now), state.welfare.including(welfare, now)
        return _SaezState(elasticities, pairs, rates, *means)

    def describe(self, state: _SaezState) -> dict[str, float]:
        return {"elasticity": float(state.elasticities[state.welfare.value.argmax()])}


class _EvolutionState(NamedTuple):
    search: evolution.Search
    seed: int
    schedule: _Mean


class Evolution(Planner):
    """One fixed schedule, found by CMA-ES while workers adapt. Each episode of a round tries one candidate."""

    learns: ClassVar[bool] = True

    progressive: bool = True
    """Whether rates may only rise with income. Where they fall, workers learn in time to dodge them by bunching."""
    spread: Annotated[float, Field(gt=0, le=1)] = 0.15
    """Of the candidate rates. It is held there, because workers can only learn responses to rates that vary."""
    smoothness: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """The correlation between a candidate's changes to neighbouring rates."""
    pace: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of each move that is taken. A slow planner leaves workers time to respond."""

    def check(self, economy: Economy, episodes: int) -> None:
        if episodes < 2:
            raise InputError("evolution compares episodes. Set training.episodes to 2 or more.")

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> _EvolutionState:
        rates = np.zeros(len(economy.brackets))
        # Neighbouring rates move together. Workers learn to answer a change of level sooner than a wiggle.
        covariance = self.spread**2 * toeplitz(self.smoothness ** np.arange(len(rates)))
        return _EvolutionState(
            evolution.start(rates)._replace(covariance=covariance), int(random.integers(2**31)), _Mean(rates)
        )

    def rates(self, state: _EvolutionState, episodes: Episodes, now: Round) -> np.ndarray:
        return self._shaped(state.schedule.value).clip(0, 1)

    def explore(self, state: _EvolutionState, episodes: Episodes, now: Round) -> tuple[np.ndarray, None]:
        candidates = evolution.ask(state.search, episodes.count, state.seed)
        return np.array([self._shaped(rates) for rates in candidates]).clip(0, 1), None

    def learn(self, state: _EvolutionState, economy: Economy, periods: Periods, now: Round) -> _EvolutionState:
        search, welfare = state.search, periods.welfare[-1]
        moved = evolution.tell(search, evolution.ask(search, len(welfare), state.seed), -welfare)
        # The mean may sit a little outside the bounds, so that most candidates can be exactly at one.
        mean = search.mean + self.pace * (moved.mean - search.mean)
        mean = self._shaped(mean).clip(-self.spread, now.cap + self.spread)
        search = search._replace(mean=mean, generation=moved.generation)
        return _EvolutionState(search, state.seed, state.schedule.including(mean, now))

    def _shaped(self, rates: np.ndarray) -> np.ndarray:
        return isotonic_regression(rates).x if self.progressive else rates
