"""Episodes, worlds with no agents, gradients and the shared clock, on worlds that can be worked out by hand."""

import os
import time
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from polars.testing import assert_frame_equal

import tatonne
from tatonne import Agent, Continuous, Discrete, InputError, Outcome, Record, Role, World
from tatonne.core import processes
from tatonne.core.plan import Group, Plan
from tatonne.engine import compiled, rollout
from tatonne.engine.baselines import FixedAgent, RandomAgent
from tatonne.engine.driven import Driven
from tatonne.engine.seating import seat, system_of


class Stairs(World):
    """An episode is three steps, which pay 1, 2 and 3 times the action."""

    def roles(self):
        return [Role("climber", 1, Continuous(0, 10))]

    def init(self, key):
        return 0

    def observe(self, stair):
        return {"climber": np.ones(1) * stair}

    def step(self, key, stair, actions):
        return stair + 1, Outcome({"climber": (stair + 1) * actions["climber"]})

    def ended(self, stair):
        return stair == 3

    def describe(self, stair):
        return {"stair": stair}


class PlainStairs(Stairs):
    compiled: ClassVar[bool] = False


class Witness(Agent):
    """Adds up what it saw when it acted, and the last observations of episodes."""

    def init(self, key, role):
        return np.zeros(2)

    def act(self, key, state, observation):
        return 1.0, ()

    def learn(self, key, state, experience):
        return state + jnp.stack([experience.observation, experience.ended * experience.next_observation])

    def describe(self, state):
        return {"seen": state[0], "seen_last": state[1]}


class PlainWitness(Witness):
    compiled: ClassVar[bool] = False


@pytest.mark.parametrize(("world", "agent"), [(Stairs, Witness), (PlainStairs, Witness), (Stairs, PlainWitness)])
def test_episodes_restart_and_their_last_observation_is_not_lost(world, agent):
    result = tatonne.run(world(), [agent()], steps=8, seeds=2, record=Record(points=8))
    assert result.tables["series"].filter(seed=0)["stair"].to_list() == [0, 1, 2, 3, 1, 2, 3, 1, 2]
    found = {name: estimate.value for name, estimate in result.metrics.items()}
    assert (found["return"], found["episodes"], found["reward"]) == (
        6,
        2 / 8,
        15 / 8,
    )  # the third episode is unfinished
    assert (found["seen_end"], found["seen_last_end"]) == (0 + 1 + 2 + 0 + 1 + 2 + 0 + 1, 3 + 3)


@pytest.mark.parametrize("world", [Stairs, PlainStairs])
def test_a_driven_run_shows_both_sides_of_an_episodes_end_and_falls_back_on_its_agents(world):
    run = Driven(Plan(world(), (Group(FixedAgent(action=2)),)))
    rewards = [run.step(given)[0]["climber_0"] for given in ({"climber_0": 5}, {}, {"climber_0": 1})]
    assert rewards == [5, 4, 3] and run.ended
    assert (run.last_observations["climber"], run.observations["climber"]) == (3, 0)
    for wrong, message in ((11, "outside"), ("much", "does not fit"), ([1, 2], "does not fit")):
        with pytest.raises(InputError, match=message):
            run.step({"climber_0": wrong})
    assert run.step({})[0] == {"climber_0": 2} and not run.ended


@pytest.mark.parametrize("agent", [Witness, PlainWitness])
def test_an_agent_learns_nothing_from_a_step_that_another_played_in_its_seat(agent):
    run = Driven(Plan(Stairs(), (Group(agent()),)), learning=True)
    for given, played in (({}, 1), ({"climber_0": 4}, 4), ({}, 1)):
        run.step(given)
        assert run.actions["climber"] == [played]
    assert run.describe()["seen"] == [0 + 2]


class Growth(World):
    rate: float = 0.1

    def init(self, key):
        return {"time": 0, "size": 1.0, "luck": 0.0}

    def step(self, key, state, actions):
        draw = jax.random.uniform(key)
        after = {"time": state["time"] + 1, "size": state["size"] * (1 + self.rate), "luck": state["luck"] + draw}
        return after, Outcome(metrics={"draw": draw, "clock": state["time"]})

    def describe(self, state):
        return {"size": state["size"]}


class PlainGrowth:
    rate, init, step, describe = 0.1, Growth.init, Growth.step, Growth.describe


def test_a_world_needs_no_agents():
    options = {"steps": 10, "seeds": 3, "record": Record(end_steps=2)}
    fast, plain = tatonne.run(Growth(), **options), tatonne.run(PlainGrowth(), **options)
    assert fast.metrics["size_end"].value == pytest.approx(1.1**10)
    assert (fast.metrics["clock"].value, fast.metrics["clock_end"].value) == (4.5, 8.5)
    for name in fast.tables:
        assert_frame_equal(fast.tables[name], plain.tables[name], check_column_order=False)
    with pytest.raises(InputError, match="has no roles"):
        tatonne.run(Growth(), [RandomAgent()])
    with pytest.raises(InputError, match="agents: there are none"):
        tatonne.run(Stairs())


def test_the_rollout_has_the_gradient_that_calculus_gives():
    system = system_of(seat(Plan(Growth())))
    slope = jax.grad(lambda world: rollout.signals(system._replace(world=world), 0, 10)["size"][-1])(system.world)
    assert slope.rate == pytest.approx(10 * 1.1**9, rel=1e-5)


def test_what_no_seed_can_change_is_carried_once():
    shape = compiled.Shape.of(system_of(seat(Plan(Growth()))))
    for varying, by_lane in (((False,), {"luck"}), ((True,), {"luck", "size"})):
        carry = compiled.compile_batch(shape, varying, 8)[0].out_info
        assert {name for name, leaf in carry.world.items() if leaf.shape == (8,)} == by_lane


def test_seeds_that_are_played_whole_give_what_they_would_in_segments():
    options = {"steps": 12, "record": Record(seeds=2, end_steps=5)}
    many, few = tatonne.run(Growth(), seeds=1300, **options), tatonne.run(Growth(), seed=1290, seeds=10, **options)
    assert_frame_equal(many.tables["metrics"].tail(10), few.tables["metrics"], rel_tol=1e-12)
    assert many.tables["series"]["seed"].n_unique() == 2


def test_an_illegal_action_is_found_among_seeds_that_are_played_whole():
    class Rash(Agent):
        def act(self, key, state, observation):
            return jnp.where(jax.random.uniform(key) < 0.01, 11.0, 1.0), ()

    with pytest.raises(InputError, match=r"of seed \d+ it chose 11"):
        tatonne.run(Stairs(), [Rash()], steps=1, seeds=1300, record=Record(points=0))


def test_baselines_read_the_role():
    class Doors(Stairs):
        def roles(self):
            return [Role("climber", 1, Discrete(4))]

        def observe(self, stair):
            return {"climber": {"mask": np.array([[False, True, False, True]])}}

    assert tatonne.run(Doors(), [RandomAgent()], steps=3000).metrics["return"].value == pytest.approx(12, rel=0.02)
    assert tatonne.run(Doors(), [FixedAgent()], steps=3).metrics["return"].value == 6
    with pytest.raises(InputError, match=r"action = 11.0 is outside"):
        tatonne.run(Stairs(), [FixedAgent(action=11)])


def test_long_plain_work_is_shared_with_another_process_and_a_failure_there_is_raised_here(monkeypatch, tmp_path):
    def work(job):
        if os.getpid() != here:
            (tmp_path / "helped").touch()
        elif job and not (tmp_path / "helped").exists():
            time.sleep(0.05)
        if job == failing:
            raise InputError("it failed")
        return job, os.getpid()

    monkeypatch.setattr(processes, "_SECONDS_WORTH_A_PROCESS", 0)
    here, failing, done = os.getpid(), None, []
    answers = processes.on_processes(work, range(1000), lambda job, _: done.append(job), workers=2)
    assert [job for job, _ in answers] == sorted(done) == list(range(1000))
    assert len({process for _, process in answers}) == 2

    def refuse_the_helpers(job, answer):
        if answer[1] != here:
            raise InputError("the disk is full")

    (tmp_path / "helped").unlink()
    with pytest.raises(InputError, match="the disk is full"):
        processes.on_processes(work, range(1000), refuse_the_helpers, workers=2)
    failing = 2
    with pytest.raises(InputError, match="it failed"):
        processes.on_processes(work, range(5), lambda job, _: done.append(job), workers=2)
