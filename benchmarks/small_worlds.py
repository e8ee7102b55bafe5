"""Small worlds whose answers are known, written as a user would write them. The learners' defaults were tuned on
`TUNED` alone, and `HELD_OUT` was first run once they were fixed."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import tatonne
from tatonne import Continuous, Discrete, Outcome, Role, World
from tatonne.mechanisms import Auction

EVERY = ("bandit", "q-learning", "dqn", "ppo", "evolution")
OBSERVANT = EVERY[1:]


class Stateless(World):
    def init(self, key):
        return jnp.zeros(())

    def observe(self, state):
        return {role.name: jnp.zeros(role.count) for role in self.roles()}


class Monopoly(Stateless):
    """Large, noisy profits on top of a larger constant. The best price is 30."""

    def roles(self):
        return [Role("firm", 1, Continuous(0, 200))]

    def step(self, key, state, actions):
        price = actions["firm"]
        expected = price * jnp.exp(-price / 30)
        profit = 1e6 * (50 + expected * (1 + 0.5 * jax.random.normal(key)))
        return state, Outcome({"firm": profit}, {"score": expected[0] / (30 / np.e)})


class Doors(World):
    """One of five doors pays in each of six rooms, and a mask bars another that would pay more."""

    def roles(self):
        return [Role("visitor", 1, Discrete(5))]

    def init(self, key):
        return jax.random.randint(key, (), 0, 6)

    def observe(self, room):
        return {"visitor": {"room": room[None], "mask": (jnp.arange(5) != (2 * room + 1) % 5)[None]}}

    def step(self, key, room, actions):
        door, (moving, paying) = actions["visitor"], jax.random.split(key)
        is_right = door == 2 * room % 5
        paid = is_right + 5.0 * (door == (2 * room + 1) % 5) + jax.random.normal(paying)
        return self.init(moving), Outcome({"visitor": paid}, {"score": is_right[0]})


class Corridor(World):
    """Going back pays 0.2 at once. Eight steps forward in a row pay 8."""

    def roles(self):
        return [Role("walker", 1, Discrete(2))]

    def init(self, key):
        return jnp.int32(0)

    def observe(self, place):
        return {"walker": place[None]}

    def step(self, key, place, actions):
        walks = actions["walker"][0] == 1
        arrives = walks & (place == 7)
        paid = jnp.where(walks, 8.0 * arrives, 0.2)
        return jnp.where(walks & ~arrives, place + 1, 0), Outcome({"walker": paid[None]}, {"score": paid})


class Growth(World):
    """Brock and Mirman's economy with log utility. In the long run it is best to save the capital share, 0.4."""

    def roles(self):
        return [Role("saver", 1, Continuous(0.01, 0.99))]

    def init(self, key):
        return jnp.float64(0.5)

    def observe(self, output):
        return {"saver": output[None]}

    def step(self, key, output, actions):
        saved = actions["saver"][0]
        after = (saved * output) ** 0.4 * jnp.exp(0.1 * jax.random.normal(key))
        lasting = (1 - saved) * saved ** (2 / 3) / (0.6 * 0.4 ** (2 / 3))
        return after, Outcome({"saver": jnp.log((1 - saved) * output)[None]}, {"score": lasting})


class Cournot(Stateless):
    """Three firms, who each make 22.5 in equilibrium. The score is the worst profit over its best reply's."""

    def roles(self):
        return [Role("firm", 3, Continuous(0, 60))]

    def step(self, key, state, actions):
        made = actions["firm"]
        profits, best = made * (90 - made.sum()), (90 - made.sum() + made) ** 2 / 4
        return state, Outcome({"firm": profits}, {"score": (profits / best).min()})


class Mixing(Stateless):
    """A zero-sum game. The score is 1, less twice the widest gap between a choice's share and its equilibrium one."""

    payoffs: tuple[tuple[int, ...], ...] = ((3, -1), (-1, 1))

    def roles(self):
        return [Role("player", 2, Discrete(len(self.payoffs)))]

    def step(self, key, state, actions):
        row, column = actions["player"]
        paid = jnp.array(self.payoffs, float)[row, column]
        shares = {f"share{i}": actions["player"] == i for i in range(len(self.payoffs))}
        return state, Outcome({"player": jnp.stack([paid, -paid])}, shares)

    def summarise(self, totals):
        size = len(self.payoffs)
        equilibrium = np.linalg.solve(np.array(self.payoffs) + 10.0, np.ones(size))
        shares = np.stack([totals.whole[f"share{i}"] / totals.steps for i in range(size)], axis=-1)
        return {"score": 1 - 2 * np.abs(shares - equilibrium / equilibrium.sum()).max(axis=(1, 2))}


class CartPole(World):
    """Gymnasium's CartPole-v1 (Barto, Sutton and Anderson, 1983)."""

    double: ClassVar[bool] = False

    def roles(self):
        return [Role("cart", 1, Discrete(2))]

    def init(self, key):
        return jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05), jnp.int32(0)

    def observe(self, state):
        return {"cart": state[0][None]}

    def step(self, key, state, actions):
        (_, speed, angle, spin), force = state[0], 20.0 * actions["cart"][0] - 10
        push = (force + 0.05 * spin**2 * jnp.sin(angle)) / 1.1
        torque = (9.8 * jnp.sin(angle) - jnp.cos(angle) * push) / (0.5 * (4 / 3 - 0.1 * jnp.cos(angle) ** 2 / 1.1))
        rates = jnp.stack([speed, push - 0.05 * torque * jnp.cos(angle) / 1.1, spin, torque])
        return (state[0] + 0.02 * rates, state[1] + 1), Outcome({"cart": jnp.ones(1)})

    def ended(self, state):
        return (jnp.abs(state[0][0]) > 2.4) | (jnp.abs(state[0][2]) > np.radians(12)) | (state[1] >= 500)


class Newsvendor(World):
    """Prices of millionths. Demand is uniform up to a forecast, and the best order is three quarters of that."""

    def roles(self):
        return [Role("vendor", 1, Continuous(0, 1000))]

    def init(self, key):
        return jax.random.uniform(key, minval=200, maxval=1000)

    def observe(self, forecast):
        return {"vendor": {"forecast": forecast[None], "unknown": jnp.full(1, jnp.nan)}}

    def step(self, key, forecast, actions):
        order, (selling, moving) = actions["vendor"], jax.random.split(key)
        profit = 4e-6 * jnp.minimum(order, forecast * jax.random.uniform(selling)) - 1e-6 * order
        return self.init(moving), Outcome({"vendor": profit}, {"score": profit[0] / (1.125e-6 * 600)})


class Orchard(World):
    """Planting costs 1 now, and yields 3 or nothing five steps later, as the soil was good or bad."""

    def roles(self):
        return [Role("farmer", 1, Discrete(2))]

    def init(self, key):
        return jax.random.bernoulli(key), jnp.zeros(5)

    def observe(self, state):
        return {"farmer": {"is_good": state[0][None], "growing": state[1][None]}}

    def step(self, key, state, actions):
        (is_good, growing), plants = state, actions["farmer"][0]
        paid = growing[0] - plants
        after = jax.random.bernoulli(key), jnp.append(growing[1:], 3.0 * plants * is_good)
        return after, Outcome({"farmer": paid[None]}, {"score": paid})


class Maze(World):
    """A wall parts a 5 × 5 grid, and the way round it takes 12 steps. Each step costs 1."""

    def roles(self):
        return [Role("walker", 1, Discrete(4))]

    def init(self, key):
        return jnp.zeros(2, int)

    def observe(self, place):
        return {"walker": jax.nn.one_hot(5 * place[0] + place[1], 25)[None]}

    def step(self, key, place, actions):
        there = (place + jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[actions["walker"][0]]).clip(0, 4)
        return jnp.where((there[1] == 2) & (there[0] < 4), place, there), Outcome({"walker": -jnp.ones(1)})

    def ended(self, place):
        return (place[0] == 0) & (place[1] == 4)


class Regulator(World):
    """Two random walks, and an unbounded push on each. The least mean cost is twice the golden ratio."""

    def roles(self):
        return [Role("pilot", 1, Continuous(shape=(2,)))]

    def init(self, key):
        return jnp.zeros(2)

    def observe(self, place):
        return {"pilot": place[None]}

    def step(self, key, place, actions):
        push = actions["pilot"][0]
        cost = (place**2 + push**2).sum()
        return (place + push + jax.random.normal(key, (2,))).clip(-10, 10), Outcome({"pilot": -cost[None]})


class Contest(Stateless):
    """Tullock's lottery for a prize of 100, where each spends 25. The score is the worst gain over its best reply's."""

    def roles(self):
        return [Role("rival", 2, Continuous(1, 100))]

    def step(self, key, state, actions):
        spent = actions["rival"]
        wins = (jax.random.uniform(key) < spent[0] / spent.sum()) == jnp.array([True, False])
        expected, best = 100 * spent / spent.sum() - spent, (10 - jnp.sqrt(spent[::-1])) ** 2
        return state, Outcome({"rival": 100 * wins - spent}, {"score": (expected / best).min()})


class HouseSale(World):
    """The run is ten uniform offers, of which the seller may take one. The best rule earns 0.8611."""

    def roles(self):
        return [Role("seller", 1, Discrete(2))]

    def init(self, key):
        return {"offer": jax.random.uniform(key), "day": 0, "is_sold": False}

    def observe(self, state):
        return {"seller": jax.tree.map(lambda value: jnp.asarray(value)[None], state)}

    def step(self, key, state, actions):
        sells = (actions["seller"][0] == 1) & ~state["is_sold"]
        after = {"offer": jax.random.uniform(key), "day": state["day"] + 1, "is_sold": state["is_sold"] | sells}
        return after, Outcome(
            {"seller": (sells * state["offer"])[None]}, {"score": 10 * sells * state["offer"] / 0.8611}
        )


class Signalling(World):
    """Lewis's game. A sender sees one of two states, and a receiver must name it from the message, a step later."""

    def roles(self):
        return [Role("sender", 1, Discrete(2)), Role("receiver", 1, Discrete(2))]

    def init(self, key):
        return jax.random.randint(key, (3,), 0, 2)  # the state, the state before, and the message about that

    def observe(self, state):
        return {"sender": state[:1], "receiver": state[2:]}

    def step(self, key, state, actions):
        paid = 1.0 * (actions["receiver"] == state[1])
        after = jnp.stack([jax.random.randint(key, (), 0, 2), state[0], actions["sender"][0]])
        return after, Outcome({"sender": paid, "receiver": paid}, {"score": paid[0]})


class Case(NamedTuple):
    world: World
    kinds: tuple[str, ...]
    """The learners that can represent its answer."""
    score: Callable = lambda result: result.samples("score")
    """By seed: 1 is the known answer."""
    steps: int = 1000
    runs: int = 1
    """To judge each seed's policy on, where one run is too short to tell."""


def _bids(result):
    """1, less twice the distance from bidding half of one's value."""
    values = np.linspace(0, 1, 101)
    errors = result.policies["bidder"].all_actions({"value": values}) - values / 2
    return 1 - 2 * np.sqrt((errors**2).mean(axis=-1)).max(axis=1)


TUNED = {
    "monopoly": Case(Monopoly(), EVERY),
    "doors": Case(Doors(), OBSERVANT),
    "corridor": Case(Corridor(), OBSERVANT),
    "growth": Case(Growth(), OBSERVANT),
    "cournot": Case(Cournot(), EVERY),
    "pennies": Case(Mixing(), ("ppo",), steps=10_000),
    "cart-pole": Case(CartPole(), OBSERVANT, lambda result: result.samples("return") / 500, steps=5000),
    "first-price": Case(Auction(), OBSERVANT, _bids),
}
HELD_OUT = {
    "newsvendor": Case(Newsvendor(), OBSERVANT, steps=20_000),
    "orchard": Case(Orchard(), OBSERVANT, steps=10_000),
    "maze": Case(Maze(), OBSERVANT, lambda result: 12 * result.samples("episodes"), steps=1200),
    "regulator": Case(
        Regulator(), ("ppo", "evolution"), lambda result: -(1 + 5**0.5) / result.samples("reward"), 10_000
    ),
    "contest": Case(Contest(), EVERY),
    "rock-paper-scissors": Case(Mixing(payoffs=((0, -1, 2), (1, 0, -1), (-2, 1, 0))), ("ppo",), steps=10_000),
    "house-sale": Case(HouseSale(), OBSERVANT, steps=10, runs=2000),
    "signalling": Case(Signalling(), OBSERVANT),
}


def scores(case: Case, kind: str, seeds: int, seed: int = 0, **settings) -> np.ndarray:
    """Each seed's score, with a learner of this kind in every seat."""
    agents = [
        {"kind": kind, "name": role.name, "role": role.name, "count": role.count, **settings}
        for role in case.world.roles()
    ]
    result = tatonne.run(case.world, agents, steps=case.steps, seeds=seeds, seed=seed)
    if case.runs == 1:
        return case.score(result)
    (policy,) = result.policies.values()
    judged = tatonne.run(case.world, [policy], steps=case.steps, seeds=seeds * case.runs, seed=seed)
    return case.score(judged).reshape(case.runs, seeds).mean(axis=0)
