"""Small worlds whose true settings are known, written as a user would write them."""

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

import tatonne
from tatonne import Outcome, World


class Ishigami(World):
    x1: float = 0.0
    x2: float = 0.0
    x3: float = 0.0

    def init(self, key):
        return ()

    def step(self, key, state, actions):
        y = jnp.sin(self.x1) + 7 * jnp.sin(self.x2) ** 2 + 0.1 * self.x3**4 * jnp.sin(self.x1)
        return state, Outcome({}, {"y": y})


ISHIGAMI = {"first_order": (0.313905, 0.442411, 0), "total": (0.557589, 0.442411, 0.243684)}


class Sir(World):
    beta: float = 0.5
    gamma: float = 0.5
    contacts: float = 1.0

    def init(self, key):
        return 0.99, 0.01

    def step(self, key, state, actions):
        susceptible, infected = state
        caught = self.contacts * self.beta * susceptible * infected
        return (susceptible - caught, infected + caught - self.gamma * infected), Outcome()

    def describe(self, state):
        return {"susceptible": state[0], "infected": state[1], "recovered": 1 - state[0] - state[1]}


class PlainSir(Sir):
    compiled = False


class ChainBinomial(World):
    """An epidemic among 2,000 people, each of whom falls ill or recovers by chance."""

    compiled = False
    beta: float = 0.5
    gamma: float = 0.5

    def init(self, key):
        return np.random.default_rng(key), 1980, 20

    def step(self, key, state, actions):
        draw, susceptible, infected = state
        caught = draw.binomial(susceptible, 1 - np.exp(-self.beta * infected / 2000))
        return (draw, susceptible - caught, infected + caught - draw.binomial(infected, self.gamma)), Outcome()

    def describe(self, state):
        return {"infected": state[2]}


class Reverting(World):
    """An AR(1) process that starts at its mean, so that its mean path says nothing of `pull` or `noise`."""

    mean: float = 1.0
    pull: float = 0.5
    noise: float = 0.5

    def init(self, key):
        return self.mean

    def step(self, key, state, actions):
        return state + self.pull * (self.mean - state) + self.noise * jax.random.normal(key), Outcome()

    def describe(self, state):
        return {"price": state}


class Walk(World):
    """A geometric random walk."""

    drift: float = 0.0
    volatility: float = 0.05

    def init(self, key):
        return 1.0

    def step(self, key, state, actions):
        return state * jnp.exp(self.drift + self.volatility * jax.random.normal(key)), Outcome()

    def describe(self, state):
        return {"price": state}


class Adoption(World):
    """Bass's diffusion, with whole customers, whose draws have no gradient."""

    innovation: float = 0.05
    imitation: float = 0.5

    def init(self, key):
        return 0.0

    def step(self, key, state, actions):
        new = jax.random.poisson(key, (self.innovation + self.imitation * state / 3000) * jnp.maximum(3000 - state, 0))
        return state + new, Outcome({}, {"sales": new})


class Growth(World):
    """Logistic growth, which blows up at rates over 3."""

    rate: float = 4.0
    capacity: float = 5.0

    def init(self, key):
        return 0.1

    def step(self, key, state, actions):
        return state + self.rate * state * (1 - state / self.capacity), Outcome()

    def describe(self, state):
        return {"size": state}


class Regimes(World):
    """A Markov chain that is seen through noise."""

    rise: float = 0.5
    fall: float = 0.5

    def init(self, key):
        return 0.0

    def step(self, key, state, actions):
        switch, noise = jax.random.split(key)
        moves = jax.random.uniform(switch) < jnp.where(state > 0, self.fall, self.rise)
        state = jnp.where(moves, 1 - state, state)
        return state, Outcome({}, {"demand": state + 0.2 * jax.random.normal(noise)})


class Predators(World):
    """Lotka and Volterra's cycle, with random shocks to the prey."""

    births: float = 0.2
    deaths: float = 0.2
    shocks: float = 0.05

    def init(self, key):
        return 1.5, 1.0

    def step(self, key, state, actions):
        prey = state[0] * jnp.exp(self.births * (1 - state[1]) + self.shocks * jax.random.normal(key))
        return (prey, state[1] * jnp.exp(self.deaths * (prey - 1))), Outcome()

    def describe(self, state):
        return {"prey": state[0], "predators": state[1]}


class Queue(World):
    """Whole customers, who arrive and leave by chance."""

    arrivals: float = 5.0
    leaving: float = 0.5

    def init(self, key):
        return 0.0

    def step(self, key, state, actions):
        come, go = jax.random.split(key)
        return state + jax.random.poisson(come, self.arrivals) - jax.random.binomial(go, state, self.leaving), Outcome()

    def describe(self, state):
        return {"waiting": state}


def observed(world, steps, seed=1_000_000, signals=None):
    """One run, as a table for `calibrate`."""
    result = tatonne.run(world, steps=steps, seeds=1, seed=seed, record=tatonne.Record(points=steps))
    table = result.tables["series"].filter(pl.col("step") > 0).drop("seed")
    return table.select("step", *signals) if signals else table
