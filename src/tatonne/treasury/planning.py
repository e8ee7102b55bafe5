"""The treasury as an optimal-control problem, and the controllers that solve it at every step."""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jaxtyping import Array
from pydantic import Field, field_validator

from tatonne.control import ilqr
from tatonne.control.mpc import plan
from tatonne.control.problem import AnyArray, Problem
from tatonne.core.contracts import Experience, Key, Role
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers
from tatonne.treasury.controllers import Controller
from tatonne.treasury.world import Books, Terms, Treasury, View

Horizon = Annotated[int, Field(ge=1, le=2000)]


def terms_of(row: Array) -> Terms:
    """The terms at the start of a forecast's row, which may carry more after them."""
    return Terms._make(row[: len(Terms._fields)])


def problem(world: Treasury) -> Problem:
    """The treasury for a planner. A state is [supply, dollars, tokens, price], and a control [buy-back, payout,
    premium].
    """
    limits, units = world.bounds, world.units

    def miss(state: Array, row: Array) -> Array:
        # Past a supply of 0 the price turns negative, and a plan could never find its way back.
        books = Books._make(state)
        return jnp.where(books.supply > 0, world.miss(books.price, terms_of(row).target), jnp.nan)

    return Problem(
        dynamics=lambda state, control, row: jnp.stack(world.move(Books._make(state), control, terms_of(row))),
        stage_cost=lambda state, control, row: miss(state, row) + world.effort(control, terms_of(row)),
        final_cost=miss,
        controls=3,
        control_low=0.0,
        control_high=jnp.array([limits.buy_back, limits.payout, limits.premium]),
        state_low=jnp.array([limits.least_supply, 0, 0, limits.least_price]),
        state_scale=jnp.array([units.tokens, units.dollars, units.tokens, units.price]),
        control_scale=jnp.array(units.of_controls),
        cost_scale=world.costs.buy_back * units.dollars**2,
    )


def outlook(
    world: Treasury, steps: AnyArray, scenarios: np.ndarray | tuple[float] = (1.0,), surprise: Array | float = 1.0
) -> Array:
    """Forecast rows, shaped (step, scenario, term). A scenario multiplies demand and income, but not the budget."""
    factors, terms = jnp.asarray(scenarios), world.terms(steps[:, None], surprise)
    terms = terms._replace(income=terms.income * factors, next_turnover=terms.next_turnover * factors)
    return jnp.stack(jnp.broadcast_arrays(*terms), -1)


class Mpc(Controller):
    """Plans `horizon` steps ahead at every step. With several `scenarios` it is robust to them, equally weighted."""

    runs_alone: ClassVar[bool] = True

    horizon: Horizon = 20
    """Steps ahead."""
    scenarios: Numbers = Field(default_factory=lambda: np.ones(1))
    """Multiples of the forecast demand."""
    model: Treasury | None = None
    """What it believes; by default the world that it is fitted to."""

    @field_validator("scenarios")
    @classmethod
    def _are_factors(cls, scenarios: np.ndarray) -> np.ndarray:
        if not (scenarios.ndim == 1 and 1 <= len(scenarios) <= 50 and (scenarios > 0).all()):
            raise InputError("give 1 to 50 multiples of demand, each above 0")
        return scenarios

    @property
    def is_fitted(self) -> bool:
        return self.model is not None

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        return self.replace(model=world.replace(shocks=None))

    def _posed(self, step: Array | int, surprise: Array | float) -> tuple[Problem, Array]:
        assert self.model is not None
        steps = step + jnp.arange(self.horizon + 1, dtype=jnp.int32)
        return problem(self.model), outlook(self.model, steps, self.scenarios, surprise)

    def init(self, key: Key, role: Role) -> ilqr.Guess:
        posed, rows = self._posed(0, 1.0)
        return ilqr.cold_guess(posed, jnp.ones(4), rows)

    def act(self, key: Key, state: ilqr.Guess, observation: View) -> tuple[Array, ilqr.Guess]:
        """A failed solve gives NaN, which the world reports as an error."""
        # Weakly typed numbers would count as new shapes, and be traced again.
        typed = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), (self, state, observation))
        return _planned(*typed)

    def _plan(self, state: ilqr.Guess, seen: View) -> tuple[Array, ilqr.Guess]:
        count = len(self.scenarios)
        posed, rows = self._posed(seen.step, seen.surprise)
        books = jnp.stack([seen.supply, seen.dollars, seen.tokens, seen.price])
        found = ilqr.solve(posed, books, rows, jnp.full(count, 1 / count), state)
        return jnp.where(found.solved, found.guess.controls[0, 0], jnp.nan), found.guess.shifted()

    def learn(self, key: Key, state: ilqr.Guess, experience: Experience) -> ilqr.Guess:
        return experience.memo

    def formula(self) -> str:
        assert self.model is not None
        weights, factors = self.model.costs, ", ".join(f"{factor:g}" for factor in self.scenarios)
        return (
            f"At every step, choose the controls of the next {self.horizon} steps that minimise the sum of\n"
            f"  {weights.price:g} * (price - target)^2 + {weights.buy_back:g} * (buy-back - income)^2\n"
            f"  + {weights.payout:g} * (payout - income / target)^2 + {weights.premium:g} * premium^2,\n"
            f"with no reserve below 0, averaged over demand at {factors} times its forecast. Apply the first."
        )


_planned = jax.jit(sequential_vmap(Mpc._plan))
"""A study puts the solver in several programs. This way it is traced only once, and never batched: paths take different
numbers of iterations, so solving them abreast is slower to compile and to run."""


class Ilqr(Controller):
    """Plans the whole run once and never looks again. Without shocks, no controller costs less."""

    controls: Numbers | None = None
    """The buy-back, payout and premium of each step. Fitting fills them in."""

    @property
    def is_fitted(self) -> bool:
        return self.controls is not None

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        with jax.enable_x64(True):
            rows = outlook(world, np.arange(steps + 1))[:, 0]
            return self.replace(controls=plan(problem(world), jnp.stack(world.opening()), steps, rows).controls)

    def act(self, key: Key, state: object, observation: View) -> tuple[Array, tuple[()]]:
        controls = jnp.asarray(self.controls)
        return controls[jnp.minimum(observation.step, len(controls) - 1)], ()

    def formula(self) -> str:
        assert self.controls is not None
        rows = (f"{step:4}" + "".join(f"{x:14.6g}" for x in row) for step, row in enumerate(self.controls))
        return "\n".join(["step      buy-back        payout       premium", *rows])
