"""The engine on a toy world, whose every number can be worked out by hand."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from polars.testing import assert_frame_equal

import tatonne
from tatonne import Agent, Continuous, Discrete, Group, InputError, Outcome, Record, Role, World
from tatonne.engine import compiled
from tatonne.engine.conformance import ContractError


class Guessing(World):
    """Two players guess a noisy target, and a planner sets a bonus every fifth step."""

    target: float = 1.0

    def roles(self):
        return [Role("player", 2, Continuous(-10, 10)), Role("planner", 1, Continuous(0, 10_000), every=5)]

    def init(self, key):
        return jnp.int32(0)

    def observe(self, step):
        return {"player": jnp.full(2, step), "planner": jnp.full(1, step)}

    def step(self, key, step, actions):
        target = self.target + jax.random.normal(key)
        rewards = {"player": -((actions["player"] - target) ** 2), "planner": jnp.ones(1)}
        return step + 1, Outcome(rewards, {"target": target, "bonus": actions["planner"][0], "clock": step})


class Climber(Agent):
    pace: float = 0.05

    def init(self, key, role):
        return jnp.zeros(())

    def act(self, key, guess, observation):
        trial = 0.3 * jax.random.normal(key)
        return guess + trial, trial

    def learn(self, key, guess, experience):
        return guess + self.pace * experience.memo * experience.reward

    def describe(self, guess):
        return {"guess": guess}


class PlainClimber:
    """The same rule with Python numbers, and a dict for its state."""

    def init(self, key, role):
        return {"guess": 0.0}

    def act(self, key, state, observation):
        trial = 0.3 * float(jax.random.normal(key))
        return state["guess"] + trial, trial

    def learn(self, key, state, experience):
        return {"guess": state["guess"] + 0.05 * experience.memo * experience.reward}

    def describe(self, state):
        return state


class Planner(Agent):
    """Acts the time that it sees, and adds up its rewards."""

    def init(self, key, role):
        return jnp.zeros(2)

    def act(self, key, state, observation):
        return observation * 1.0, ()

    def learn(self, key, state, experience):
        return state + jnp.stack([1.0, experience.reward])

    def describe(self, state):
        return {"lessons": state[0], "earned": state[1]}


def play(player=None, world=None, **options):
    agents = [Group(Planner(), role="planner", name="planner"), Group(player or Climber(), 2, "player")]
    return tatonne.run(world or Guessing(), agents, **{"steps": 40, "seeds": 4} | options)


def test_plain_python_gives_the_same_result_as_compiled_code():
    fast, slow = play(), play(PlainClimber())
    assert list(fast.tables) == list(slow.tables)
    for name in fast.tables:
        assert_frame_equal(fast.tables[name], slow.tables[name], rel_tol=1e-3, abs_tol=1e-4, check_column_order=False)


class PlainPlanner(Planner):
    compiled: ClassVar[bool] = False


def test_plain_and_compiled_agents_share_a_role_and_a_plain_one_can_be_slow():
    def run(first, planner):
        agents = [Group(first, name="first"), Group(Climber(), name="second"), Group(planner, 1, "planner", "planner")]
        return tatonne.run(Guessing(), agents, steps=23, seeds=2)

    fast, mixed = run(Climber(), Planner()), run(PlainClimber(), PlainPlanner())
    for name in fast.tables:
        assert_frame_equal(fast.tables[name], mixed.tables[name], rel_tol=1e-3, abs_tol=1e-4, check_column_order=False)


def test_a_state_that_starts_whole_is_never_rounded_back():
    class Whole(Climber):
        def init(self, key, role):
            return jnp.int32(0)

    with pytest.raises(InputError, match="from int32 to float64"):
        tatonne.run(Guessing(), [Group(Whole(), 2), Group(PlainPlanner(), role="planner")], steps=2, seeds=1)


def test_a_plain_python_world_gives_the_same_result():
    class PlainGuessing:
        roles = Guessing().roles

        def init(self, key):
            return 0

        def observe(self, step):
            return {"player": np.full(2, step), "planner": np.full(1, step)}

        def step(self, key, step, actions):
            target = 1 + float(jax.random.normal(key))
            rewards = {"player": [-((guess - target) ** 2) for guess in actions["player"]], "planner": [1.0]}
            return step + 1, Outcome(rewards, {"target": target, "bonus": actions["planner"][0], "clock": step})

    fast, slow = play(), play(world=PlainGuessing())
    assert_frame_equal(fast.tables["metrics"], slow.tables["metrics"], rel_tol=1e-3, check_column_order=False)


def test_a_slow_role_holds_its_action_and_learns_from_the_whole_period():
    result = play(steps=12, record=Record(points=12))
    assert result.tables["series"].filter(seed=0)["bonus"].to_list() == [None, *[0] * 5, *[5] * 5, 10, 10]
    last = result.tables["agent_series"].filter(seed=0, step=12, agent="planner")
    assert (last["lessons"].item(), last["earned"].item()) == (2, 10)


def test_a_seed_gives_the_same_numbers_however_it_is_batched():
    together = play(seeds=40, workers=2).tables["metrics"]
    assert_frame_equal(together, play(seeds=40, workers=1).tables["metrics"], rel_tol=1e-5)
    assert_frame_equal(together.filter(seed=17), play(seed=17, seeds=1).tables["metrics"], rel_tol=1e-5)
    assert_frame_equal(together.head(3), play(seeds=3, workers=1).tables["metrics"], rel_tol=1e-5)
    assert together["target"].n_unique() == 40


def test_a_short_run_with_another_number_of_seeds_compiles_nothing():
    play(seeds=10)
    before = compiled.compile_batch.cache_info().misses
    play(seeds=300)
    assert compiled.compile_batch.cache_info().misses == before


def test_the_worlds_draws_do_not_depend_on_who_plays():
    assert (play().samples("target") == play(Climber(pace=0.0)).samples("target")).all()


def test_new_numbers_and_lengths_compile_nothing():
    play()
    before = compiled.compile_batch.cache_info().misses
    changed = play(Climber(pace=0.01), Guessing(target=3.0), steps=2500, record=Record(points=7))
    assert compiled.compile_batch.cache_info().misses == before
    assert changed.metrics["clock"].value == 2499 / 2
    assert changed.metrics["target"].value == pytest.approx(3, abs=0.05)


def test_only_what_is_asked_for_is_recorded():
    result = play(record=Record(points=4, seeds=2, signals=("clock",)))
    assert list(result.tables) == ["metrics", "series"]
    assert result.tables["series"].filter(seed=1).rows() == [(1, 0, None), *((1, s, s - 5.5) for s in (10, 20, 30, 40))]
    assert len(result.tables["metrics"]) == 4


def test_python_control_flow_in_a_compiled_agent_is_explained():
    class Branchy(Agent):
        def act(self, key, state, observation):
            return (1.0 if observation > 3 else 0.0), ()

    class Declared(Branchy):
        compiled: ClassVar[bool] = False

    with pytest.raises(InputError, match="compiled = False"):
        play(Branchy())
    assert play(Declared(), seeds=1, steps=5).samples("clock") == [2]


def test_a_wrong_system_is_refused():
    with pytest.raises(InputError, match="'player' takes 2, not 1"):
        tatonne.run(Guessing(), [Climber()])


def test_sound_parts_pass_their_contract_tests():
    tatonne.check_world(Guessing(), steps=6)
    tatonne.check_agent(PlainClimber(), Guessing(), steps=6)


class Unseeded:
    def act(self, key, state, observation):
        return np.random.default_rng().uniform(), ()


@pytest.mark.parametrize(
    ("agent", "fault"),
    [
        (Unseeded(), "two runs of one seed differ"),
        (type("Wild", (), {"act": lambda *_: (99.0, ())})(), "outside"),
        (type("Wide", (), {"act": lambda *_: (np.zeros(3), ())})(), "shape"),
    ],
)
def test_contract_tests_catch_a_faulty_agent(agent, fault):
    with pytest.raises(ContractError, match=fault):
        tatonne.check_agent(agent, Guessing(), steps=3)


def test_contract_tests_catch_a_faulty_world():
    class Broken(Guessing):
        def roles(self):
            return [Role("player", 2, Discrete(3))]

        def step(self, key, step, actions):
            return step, Outcome({"player": jnp.array([0.0, jnp.nan])})

    with pytest.raises(ContractError, match="finite"):
        tatonne.check_world(Broken())
