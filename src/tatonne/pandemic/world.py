"""One day of the epidemic and the economy, after Trott et al. (arXiv:2108.02904). Nothing in it is random."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array
from pydantic import Field

from tatonne.core.contracts import Discrete, Key, Outcome, Role, World
from tatonne.core.types import Tensor
from tatonne.pandemic.model import KNOT_DAYS, LEVELS, MOST_SUBSIDY, SUBSIDY_STEP, Country, Fit, Rules, Values

MOST_DAYS = 2000
_OUTPUT_FELT = (0.1, 3)  # as multiples of normal output. Utility is flat beyond them.


class State(NamedTuple):
    """The country at the end of a day. Stocks count people, by region."""

    day: Array
    susceptible: Array
    infected: Array
    vaccinated: Array
    deaths: Array
    unemployment: Array
    """Percent."""
    output: Array
    """Dollars a day, subsidy included."""
    level: Array
    pending: Array
    """The last `delay` levels. Day t's is in row t mod delay."""
    changes: tuple[Array, ...]
    """Past changes of level, faded with each time constant."""
    subsidy: Array
    free_on: Array
    """The day on which each region may next choose."""


class Score(NamedTuple):
    """Both things that governments care about. The planner's stand apart, because joining them daily is slow."""

    health: Array
    economy: Array
    national_health: Array
    national_economy: Array

    def joined(self) -> tuple[Array, Array]:
        """Health and economy, for each region and then the planner."""
        return jnp.append(self.health, self.national_health), jnp.append(self.economy, self.national_economy)


class View(NamedTuple):
    """What a region sees; the planner sees the same of every region. Stocks are shares of the population."""

    region: Array
    share: Array
    """Of the country's population."""
    susceptible: Array
    infected: Array
    recovered: Array
    """The dead and the vaccinated included."""
    deaths: Array
    vaccinated: Array
    unemployed: Array
    output: Array
    """Over normal output."""
    level: Array
    delayed_level: Array
    """The one that sets tomorrow's transmission. Levels are fractions of the highest."""
    subsidy: Array
    subsidy_countdown: Array
    vaccine_due: Array
    time: Array
    mask: Array


def row(series: Tensor, index: Array) -> Array:
    """One row of a series. Past its end, the last row."""
    return jax.lax.dynamic_index_in_dim(jnp.asarray(series), index, keepdims=False, allow_negative_indices=False)


def _between_knots(knots: Tensor, day: Array) -> Array:
    before, after = row(knots, day // KNOT_DAYS), row(knots, day // KNOT_DAYS + 1)
    return before + (after - before) * (day % KNOT_DAYS / KNOT_DAYS)


def _utility(relative_output: Array) -> Array:
    """Constant relative risk aversion of 2, for one day."""
    return (2 - 1 / jnp.clip(relative_output, *_OUTPUT_FELT)) / 365


class Pandemic(World[State]):
    """A world in which regions set stringency and a planner sets subsidies, for `days` days and then an aftermath."""

    takes_any_action: ClassVar[bool] = True

    country: Country
    """The regions, and what history chose in them."""
    fit: Fit
    """How the epidemic and unemployment answer policy."""
    values: Values
    """How each government weighs health against output."""
    rules: Rules = Rules()
    """The model's constants."""
    days: Annotated[int, Field(ge=1, le=MOST_DAYS)] = 405
    """The days on which governments decide."""

    @property
    def steps(self) -> int:
        """The days that are scored."""
        return self.days + self.rules.aftermath

    def roles(self) -> list[Role]:
        planner = Role("planner", 1, Discrete(MOST_SUBSIDY + 1), every=self.rules.subsidy_days)
        return [Role("region", len(self.country.names), Discrete(LEVELS + 1)), planner]

    def init(self, key: Key | None = None) -> State:
        country, fit, delay = self.country, self.fit, self.rules.delay
        none = jnp.zeros_like(country.population)
        levels = jnp.concatenate([jnp.ones((delay, len(none))), country.earlier_levels])
        moves = levels[1:] - levels[:-1]
        ages = jnp.arange(len(moves))[::-1, None]
        return State(
            day=jnp.zeros((), int),
            susceptible=jnp.maximum(country.population - fit.infected - fit.recovered, 0),
            infected=none + fit.infected,
            vaccinated=none,
            deaths=none + fit.mortality * fit.recovered,
            unemployment=none + country.unemployment,
            output=none,
            level=levels[-1],
            pending=jnp.roll(levels[-delay:], 1, axis=0),
            changes=tuple((moves * jnp.exp(-ages / days)).sum(axis=0) for days in self.rules.fading_days),
            subsidy=jnp.zeros(()),
            free_on=jnp.zeros(len(none), int),
        )

    def view(self, state: State) -> View:
        """Show the regions the state of their epidemics.

        Args:
            state: The country today.

        Returns:
            Arrays with a row for each region.
        """
        people, period = self.country.population, self.rules.subsidy_days
        each = jnp.ones_like(people)
        _, normal_output = self._normal()
        may_choose = (state.day >= state.free_on) & (state.day < self.days)
        return View(
            region=jnp.arange(len(people)),
            share=people / people.sum(),
            susceptible=state.susceptible / people,
            infected=state.infected / people,
            recovered=1 - (state.susceptible + state.infected) / people,
            deaths=state.deaths / people,
            vaccinated=state.vaccinated / people,
            unemployed=self._unemployed(state.unemployment) / people,
            output=state.output / normal_output,
            level=state.level / LEVELS,
            delayed_level=row(state.pending, (state.day + 1) % self.rules.delay) / LEVELS,
            subsidy=each * state.subsidy / MOST_SUBSIDY,
            subsidy_countdown=each * (period - state.day % period) / period,
            vaccine_due=each * (row(self.country.doses, state.day) > 0),
            time=each * state.day / self.days,
            mask=(jnp.arange(LEVELS + 1) == 0) | may_choose[:, None],
        )

    def observe(self, state: State) -> dict[str, View]:
        view = self.view(state)
        whole = jax.tree.map(lambda leaf: leaf[None], view)
        return {"region": view, "planner": whole._replace(mask=jnp.ones((1, MOST_SUBSIDY + 1), bool))}

    def step(self, key: Key, state: State, actions: Mapping[str, Array]) -> tuple[State, Outcome]:
        """A region's action 0 keeps its level, and so does any action in a cooldown."""
        chooses = (actions["region"] > 0) & (state.day >= state.free_on)
        is_due = state.day % self.rules.subsidy_days == 0
        after, score = self.advance(
            state._replace(free_on=jnp.where(chooses, state.day + self.rules.cooldown, state.free_on)),
            jnp.where(chooses, jnp.minimum(actions["region"], LEVELS), state.level),
            jnp.where(is_due, jnp.clip(actions["planner"][0], 0, MOST_SUBSIDY), state.subsidy),
        )
        flows = {"new_deaths": (after.deaths - state.deaths).sum(), "subsidy": self.payments(after).sum()}
        weighed = self.weigh(*score.joined())
        return after, Outcome({"region": weighed[:-1], "planner": weighed[-1:]}, flows)

    def describe(self, state: State) -> dict[str, Array]:
        return {name: getattr(state, name) for name in ("level", "infected", "deaths", "unemployment")}

    def advance(self, state: State, level: Array, subsidy: Array) -> tuple[State, Score]:
        """Play one day, whatever the cooldowns.

        Args:
            state: The country today.
            level: Each region's stringency, from 1 to 10. It need not be whole.
            subsidy: The planner's level of subsidy, from 0 to 20.

        Returns:
            The country tomorrow, and every government's health and economy on that day.
        """
        fit, rules, people, day = self.fit, self.rules, self.country.population, state.day + 1
        level = jnp.where(day > self.days, state.level, level)
        subsidy = jnp.where(day > self.days, 0.0, subsidy).astype(level.dtype)

        signal = fit.intercept + fit.slope * row(state.pending, day % rules.delay) + _between_knots(fit.drift, day)
        transmission = jnp.exp(signal) if rules.link == "log" else signal
        vaccinated = jnp.minimum(row(self.country.doses, state.day), state.susceptible)
        exposed = state.susceptible - vaccinated
        caught = jnp.minimum(transmission * state.infected / people, 1) * exposed
        removed = rules.recovery * state.infected
        infected = jnp.maximum(state.infected + caught - removed, 0)
        died = fit.mortality * removed

        changes = tuple(
            change * jnp.exp(-1 / days) + level - state.level
            for change, days in zip(state.changes, rules.fading_days, strict=True)
        )
        response = jax.nn.softplus(sum(weight * change for weight, change in zip(fit.weights, changes, strict=True)))
        unemployment = (response + fit.baseline) * jnp.exp(_between_knots(fit.jobless_drift, day))

        after = state._replace(
            day=day,
            susceptible=exposed - caught,
            infected=infected,
            vaccinated=state.vaccinated + vaccinated,
            deaths=state.deaths + died,
            unemployment=unemployment,
            level=level,
            pending=jax.lax.dynamic_update_index_in_dim(state.pending, level, day % rules.delay, 0),
            changes=changes,
            subsidy=subsidy,
        )
        productivity, normal = self._normal()
        able = rules.working_share * (people - after.deaths - rules.too_sick * infected)
        made = productivity * jnp.maximum(able - self._unemployed(unemployment), 0)
        paid = self.payments(after)
        if rules.charge_infected:
            died += (day == self.steps) * fit.mortality * infected
        life = rules.value_of_life / 365
        return after._replace(output=made + paid), Score(
            health=died * (-life / normal),
            economy=_utility((made + paid) / normal),
            national_health=died.sum() * (-life / normal.sum()),
            national_economy=_utility((made - rules.interest * paid).sum() / normal.sum()),
        )

    def weigh(self, health: Array, economy: Array) -> Array:
        """Turn health and economy into rewards: alpha · health + (1 - alpha) · economy.

        Each is first scaled so that the worse of staying open and staying closed gives 0, and the better gives 1.

        Args:
            health: For each region, and then the planner.
            economy: In the same order.

        Returns:
            Each government's reward.
        """
        values = self.values
        health = (health - values.health_min) / (values.health_max - values.health_min)
        economy = (economy - values.economy_min) / (values.economy_max - values.economy_min)
        return values.alpha * health + (1 - values.alpha) * economy

    def payments(self, state: State) -> Array:
        """Work out the subsidy that is being paid.

        Args:
            state: The country today.

        Returns:
            Dollars a day to each region.
        """
        return state.subsidy * SUBSIDY_STEP * self.country.population

    def _unemployed(self, percent: Array) -> Array:
        share = self.rules.working_share if self.rules.unemployed_among == "workforce" else 1
        return percent / 100 * share * self.country.population

    def _normal(self) -> tuple[Array, Array]:
        """Dollars a worker-day, and each region's daily output without an epidemic."""
        people = self.country.population
        # With no change of level, the response to policy is softplus(0) = log 2.
        workers = self.rules.working_share * people - self._unemployed(jnp.log(2) + self.fit.baseline)
        productivity = self.rules.output_per_head * people.sum() / (365 * workers.sum())
        return productivity, productivity * workers
