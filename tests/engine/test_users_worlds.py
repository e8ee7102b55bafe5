"""Ordinary mistakes in a user's own world each get one message, and ordinary habits give the right answer."""

import random
import threading
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tatonne
from tatonne import Agent, Discrete, Group, InputError, Outcome, Role, World
from tatonne.core.panels import Lines


class Mint(World):
    def roles(self):
        return [Role("holder", 2, Discrete(3))]

    def init(self, key):
        return {"supply": 120e6}

    def observe(self, state):
        return {"holder": jnp.zeros(2)}

    def step(self, key, state, actions):
        return {"supply": state["supply"] + 2}, Outcome({"holder": jnp.ones(2)}, {"minted": state["supply"] - 120e6})


class Choose(Agent):
    choice: float = 1

    def act(self, key, state, observation):
        return self.choice, ()


class PlainChoose:
    def __init__(self, choice):
        self.choice = choice

    def act(self, key, state, observation):
        return self.choice, ()


def run(world, agent=None, steps=11, **options):
    return tatonne.run(world, [Group(agent or Choose(), 2)], steps=steps, seeds=2, **options)


def test_a_large_supply_grows_by_a_small_step_even_from_a_float32_start():
    class Narrow(Mint):
        def init(self, key):
            return {"supply": jnp.float32(120e6)}

    assert run(Mint()).metrics["minted"].value == run(Narrow()).metrics["minted"].value == 10
    assert run(Mint(), PlainChoose(1)).metrics["minted"].value == 10


class PlainMint(Mint):
    compiled: ClassVar[bool] = False


@pytest.mark.parametrize("choice", [7, 1.7, -1])
@pytest.mark.parametrize(("world", "agent"), [(Mint, Choose), (Mint, PlainChoose), (PlainMint, PlainChoose)])
def test_an_illegal_action_stops_the_run(world, agent, choice):
    with pytest.raises(InputError, match=rf"{agent.__name__}.act: .*line \d+.* at step 1.* chose {choice} .*Discrete"):
        run(world(), agent(choice=choice))


def test_a_masked_action_is_illegal_too():
    class Seen(NamedTuple):
        mask: object

    class Masked(Mint):
        def observe(self, state):
            return {"holder": Seen(jnp.array([[True, state["supply"] < 120e6 + 5, True]] * 2))}

    with pytest.raises(InputError, match="at step 4 of seed 0 it chose 1"):
        run(Masked())


GENERATOR = np.random.default_rng(0)


def shock_from_a_helper():
    return random.choice([1.0, 1.0])


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.normal(),
        lambda: shock_from_a_helper(),
        lambda: GENERATOR.random(),
        lambda: np.random.default_rng().normal(),
    ],
    ids=["numpy", "python", "a generator", "a new generator"],
)
def test_a_draw_that_would_freeze_is_refused(draw):
    class Frozen(Mint):
        def step(self, key, state, actions):
            return state, Outcome({"holder": jnp.ones(2) * draw()})

    class Gambler(Agent):
        def act(self, key, state, observation):
            return jnp.int32(jnp.asarray(draw()) > 0), ()

    for attempt in (
        lambda: run(Frozen()),
        lambda: run(Frozen(), PlainChoose(1)),
        lambda: tatonne.check_world(Frozen()),
    ):
        with pytest.raises(InputError, match=r"line \d+ .*made once"):
            attempt()
    with pytest.raises(InputError, match="made once"):
        run(Mint(), Gambler())


def test_another_threads_draws_are_no_fault():
    class Innocent(Mint):
        def step(self, key, state, actions):
            return state, Outcome({"holder": jnp.ones(2)})

    def keep_drawing():
        while not finished.wait(1e-4):
            shock_from_a_helper()

    finished = threading.Event()
    threading.Thread(target=keep_drawing).start()
    try:
        assert (run(Innocent()).tables["agent_series"]["reward"] == 1).all()
    finally:
        finished.set()


def test_constants_drawn_from_a_fixed_seed_are_no_fault():
    class Seeded(Mint):
        def step(self, key, state, actions):
            return state, Outcome({"holder": np.random.default_rng(5).random(2) + jax.random.normal(key)})

    assert run(Seeded()).samples("reward").std() > 0


class Branching(Mint):
    def step(self, key, state, actions):
        if state["supply"] > 0:
            state = {"supply": 0.0}
        return super().step(key, state, actions)


class OneReward(Mint):
    def step(self, key, state, actions):
        return state, Outcome({"holder": 1.0})


class ColumnOfRewards(Mint):
    def step(self, key, state, actions):
        return state, Outcome({"holder": jnp.ones((2, 1))})


class Growing(Mint):
    def step(self, key, state, actions):
        return {"supply": state["supply"] + actions["holder"]}, Outcome({"holder": jnp.ones(2)})


class Whole(Mint):
    def init(self, key):
        return {"supply": 0}

    def step(self, key, state, actions):
        return {"supply": state["supply"] + 0.5}, Outcome({"holder": jnp.ones(2)})


class Crowded(Mint):
    def observe(self, state):
        return {"holder": jnp.zeros(3)}


class Clocked(Mint):
    def describe(self, state):
        return {"step": state["supply"]}


class Twice(Mint):
    def describe(self, state):
        return {"minted": state["supply"]}


class Typo(Mint):
    def step(self, key, state, actions):
        return state, Outcome({"holder": actions["holders"]})


class NoOutcome(Mint):
    def step(self, key, state, actions):
        return state, {"holder": jnp.ones(2)}


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (Branching, r'line \d+ \(`if state\["supply"\] > 0:`\).*jax.numpy.where'),
        (OneReward, r"OneReward.step: .*line \d+.*rewards\['holder'\] has shape \(\), and should have \(2,\)"),
        (ColumnOfRewards, r"has shape \(2, 1\)"),
        (Growing, r"Growing.step: .*line \d+.*state\['supply'\] changed its shape from \(\) to \(2,\)"),
        (Whole, r"state\['supply'\] changed from int64 to float64.*0\.0"),
        (Crowded, r"Crowded.observe: .*line \d+.*leading axis of 2"),
        (Clocked, r"Clocked.describe: .*'step' is taken"),
        (Twice, r"'minted'"),
        (Typo, r"line \d+ .*KeyError: 'holders'"),
        (NoOutcome, "an Outcome"),
    ],
)
@pytest.mark.parametrize("agent", [Choose(), PlainChoose(1)], ids=["compiled", "mixed"])
def test_a_mistake_gets_one_message_with_the_users_line(world, words, agent):
    with pytest.raises(InputError, match=words):
        run(world(), agent)


@pytest.mark.parametrize("world", [OneReward, Crowded, Clocked, Twice, NoOutcome])
def test_plain_python_worlds_are_held_to_the_same_contract(world):
    plain = type(world.__name__, (world,), {"__annotations__": {"compiled": ClassVar[bool]}, "compiled": False})
    with pytest.raises(InputError):
        run(plain(), PlainChoose(1))


@pytest.mark.parametrize("base", [Mint, PlainMint])
@pytest.mark.parametrize(
    ("settings", "words"),
    [({"y": {"mintd": "minted"}}, "Did you mean 'minted'"), ({"table": "serie"}, "no table"), ({"x": 3}, r"line \d+")],
)
def test_a_wrong_panel_is_refused_before_the_run(base, settings, words):
    class Drawn(base):
        def present(self, result):
            line = {"title": "T", "table": "series", "x": "step", "y": {"minted": "m"}, "x_label": "", "y_label": ""}
            return result.with_panels(Lines(**line | settings))

    with pytest.raises(InputError, match=words):
        run(Drawn(), steps=10**9)


def test_a_metric_named_error_survives_a_sweep():
    class Tracking(Mint):
        size: float = 1

        def step(self, key, state, actions):
            return state, Outcome({"holder": jnp.ones(2)}, {"error": self.size})

    result = tatonne.sweep(Tracking(), {"world.size": [2.0, 3.0]}, agents=[Group(Choose(), 2)], steps=2, seeds=2)
    assert result.passed and result.tables["sweep"]["metric: error"].to_list() == [2, 3]
