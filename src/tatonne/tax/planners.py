"""Who sets the rates. A planner's state is a tree of arrays, so that it can go into a checkpoint."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Generic, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field
from scipy.linalg import toeplitz
from scipy.optimize import isotonic_regression

from tatonne.core.contracts import Memo, State
from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, Positive, Spec
from tatonne.core.types import Tree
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
    """The share of the stage's rounds that are done."""
    cap: float
    """The curriculum's highest rate."""
    random: np.random.Generator


class Period(NamedTuple):
    """One tax period of a batch of episodes, with the fields of `Periods`."""

    rates: np.ndarray
    incomes: np.ndarray
    marginal_rates: np.ndarray
    welfare: np.ndarray
    memo: Tree


class Periods(NamedTuple, Generic[Memo]):
    """What the tax periods of a round came to: arrays by period and episode, then worker or bracket."""

    rates: np.ndarray
    incomes: np.ndarray
    marginal_rates: np.ndarray
    welfare: np.ndarray
    memos: list[Memo]

    @classmethod
    def of(cls, periods: list[Period]) -> "Periods":
        """The periods of a round, stacked along a first axis."""
        rates, incomes, marginal_rates, welfare, memos = zip(*periods, strict=True)
        return cls(np.array(rates), np.array(incomes), np.array(marginal_rates), np.array(welfare), list(memos))


class Planner(Spec, Generic[State]):
    """A rule that sets the marginal tax rates of each period. Only `rates` is required.

    A planner whose `learns` is true goes through `explore` and `learn` while its schedule is designed, and is
    frozen after that. Its state is a tree of arrays. To inform a type checker, subclass `Planner[State]`.

    Example:
        >>> import numpy as np
        >>> from tatonne import tax
        >>> class Flat(tax.Planner):
        ...     rate: float = 0.3
        ...
        ...     def rates(self, state, episodes, now):
        ...         return np.full_like(episodes.rates, self.rate)
        >>> Flat().rates((), tax.Episodes(tax.Economy(brackets=(0, 100))), None).tolist()
        [[0.3, 0.3]]
    """

    family: ClassVar[str] = "tax-planner"
    learns: ClassVar[bool] = False

    def check(self, economy: Economy, episodes: int) -> None:
        """Raise `InputError` if the planner cannot work in a study.

        Args:
            economy: The economy that it would tax.
            episodes: How many episodes a round has.
        """

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> State:
        """Begin to design a schedule.

        Args:
            economy: The economy that it will tax.
            episodes: How many episodes a round has.
            random: For any draws.

        Returns:
            The first state: by default, nothing.
        """
        return cast(State, ())

    @abstractmethod
    def rates(self, state: State, episodes: Episodes, now: Round) -> np.ndarray:
        """Set the frozen policy's rates for the period that begins.

        Args:
            state: From `start`, or from the last `learn`.
            episodes: The batch, as the period begins.
            now: Where training stands, with the cap on rates and a random generator.

        Returns:
            A rate for each bracket, or a row of them for each episode.
        """

    def explore(self, state: State, episodes: Episodes, now: Round) -> tuple[np.ndarray, Tree]:
        """Choose rates to try, while the schedule is designed.

        Args:
            state: From `start`, or from the last `learn`.
            episodes: The batch, as the period begins.
            now: Where training stands, with the cap on rates and a random generator.

        Returns:
            The rates, and a memo of anything else, which comes back in `Periods.memos`.
        """
        return self.rates(state, episodes, now), None

    def learn(self, state: State, economy: Economy, periods: Periods, now: Round) -> State:
        """Take in a round of the design stage.

        Args:
            state: The state in which it explored.
            economy: The economy that it taxed.
            periods: The rates, incomes and welfare of each period.
            now: Where training stands, with the cap on rates and a random generator.

        Returns:
            The next state. By default it does not change.
        """
        return state

    def describe(self, state: State) -> dict[str, float]:
        """Report what it has learnt besides rates.

        Args:
            state: The frozen state.

        Returns:
            Numbers by name, which join the table `scores`.
        """
        return {}


class FreeMarket(Planner):
    """Levies no tax."""

    def rates(self, state: Tree, episodes: Episodes, now: Round) -> np.ndarray:
        return np.zeros_like(episodes.rates)


class UsFederal(Planner):
    """Levies the US federal rates, from 10% to 37%, with a coin standing for a thousand dollars."""

    def rates(self, state: Tree, episodes: Episodes, now: Round) -> np.ndarray:
        return us_rates(episodes.economy.brackets)


class FixedRates(Planner):
    """Levies marginal rates of your own."""

    schedule: tuple[Fraction, ...]
    """The marginal rate of each bracket."""

    def check(self, economy: Economy, episodes: int) -> None:
        if len(self.schedule) != len(economy.brackets):
            raise InputError(f"there are {len(self.schedule)} rates for {len(economy.brackets)} brackets.")

    def rates(self, state: Tree, episodes: Episodes, now: Round) -> np.ndarray:
        return np.array(self.schedule)


class RandomRates(Planner):
    """A new schedule for each episode, of any shape and height up to the cap. It teaches workers to read rates."""

    def rates(self, state: Tree, episodes: Episodes, now: Round) -> np.ndarray:
        if episodes.time:
            return episodes.rates
        return now.cap * now.random.random((episodes.count, 1)) * now.random.random(episodes.rates.shape)


class _LateMean(NamedTuple):
    """A running mean that follows the latest value until late in training."""

    value: np.ndarray
    samples: int = 0

    def including(self, value: np.ndarray, now: Round) -> "_LateMean":
        samples = self.samples + (now.progress >= _AVERAGED_FROM)
        return _LateMean(self.value + (value - self.value) / max(samples, 1), samples)


class _SaezState(NamedTuple):
    elasticities: np.ndarray
    pairs: np.ndarray
    """The latest incomes and marginal rates of each episode of the batch; NaN until there are enough."""
    latest: np.ndarray
    schedules: _LateMean
    welfare: _LateMean


class Saez(Planner[_SaezState]):
    """Applies Saez's formula to recent incomes, keeping the latest 500 for each episode of the batch.

    Given several elasticities, each gets an equal share of the episodes, and the one with most welfare is kept.
    """

    learns: ClassVar[bool] = True

    elasticity: Literal["estimated"] | Positive | Annotated[tuple[Positive, ...], Field(min_length=1)] = "estimated"
    """The elasticity of income to 1 minus the rate: estimated by regression, given, or the best of several."""

    def check(self, economy: Economy, episodes: int) -> None:
        if len(economy.brackets) < 2:
            raise InputError("Saez's formula needs at least two brackets.")
        if np.size(self.elasticity) > episodes:
            raise InputError(f"{np.size(self.elasticity)} elasticities need as many training.episodes, not {episodes}.")

    def start(self, economy: Economy, episodes: int, random: np.random.Generator) -> _SaezState:
        first = _FIRST_ELASTICITY if self.elasticity == "estimated" else self.elasticity
        elasticities = np.array(first, float, ndmin=1)
        rates = np.zeros((len(elasticities), len(economy.brackets)))
        pairs = np.full((2, episodes, _SAEZ_INCOMES), np.nan)
        return _SaezState(elasticities, pairs, rates, _LateMean(rates), _LateMean(np.zeros(len(elasticities))))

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
        shares = [slice(first, None, len(elasticities)) for first in range(len(elasticities))]
        incomes = pairs[0]
        pools = [incomes[share][np.isfinite(incomes[share])] for share in shares]
        rates = np.array([saez_rates(pool, e, economy.brackets) for pool, e in zip(pools, elasticities, strict=True)])
        welfare = np.array([periods.welfare[-1, share].mean() for share in shares])
        means = state.schedules.including(rates, now), state.welfare.including(welfare, now)
        return _SaezState(elasticities, pairs, rates, *means)

    def describe(self, state: _SaezState) -> dict[str, float]:
        return {"elasticity": float(state.elasticities[state.welfare.value.argmax()])}


class _EvolutionState(NamedTuple):
    search: evolution.Search
    seed: int
    schedule: _LateMean


class Evolution(Planner[_EvolutionState]):
    """One fixed schedule, found by CMA-ES while workers adapt. Each episode of a round tries one candidate."""

    learns: ClassVar[bool] = True

    progressive: bool = True
    """Whether rates may only rise with income. Where they fall, workers learn in time to dodge them by bunching."""
    spread: Annotated[float, Field(gt=0, le=1)] = 0.15
    """The standard deviation of the candidate rates. It stays fixed, since workers only learn from rates that vary."""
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
        search = evolution.start(rates)._replace(covariance=covariance)
        return _EvolutionState(search, int(random.integers(2**31)), _LateMean(rates))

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
