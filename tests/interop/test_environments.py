import pickle
from importlib import invalidate_caches

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import tatonne
from benchmarks.small_worlds import CartPole
from tatonne import InputError
from tatonne.interop import GymEnv, OutsideAgent, ParallelEnv
from tatonne.pricing import Prop, QueryMarket

WORLDS = ["fixed-rivals", "treasury-control", "soccer", "teaching", "pandemic", "gather-trade-build"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # advice on unbounded spaces and agents' names


@pytest.mark.parametrize("name", WORLDS)
def test_both_libraries_own_api_tests_pass(name):
    parallel_api_test(ParallelEnv(name, steps=12), num_cycles=15)
    parallel_seed_test(lambda: ParallelEnv(name, steps=12), num_cycles=10)
    check_env(GymEnv(name, steps=12), skip_render_check=True)


def test_a_seed_gives_the_same_rewards_as_in_the_engine():
    changes = {"agents.learner": {"kind": "fixed-price", "price": 1e-6}}
    expected = tatonne.run("noisy-rivals", set=changes, steps=8, seed=5, seeds=1).tables["agent_series"]
    environment = GymEnv("noisy-rivals", steps=8)
    environment.reset(seed=5)
    steps = [environment.step(np.array([1e-6])) for _ in range(8)]
    assert [step[1] for step in steps] == pytest.approx(expected.filter(agent="learner")["reward"][1:].to_list())
    assert [step[3] for step in steps] == [False] * 7 + [True]


def test_a_solver_has_nothing_to_step():
    with pytest.raises(InputError, match="cannot be stepped"):
        ParallelEnv("game-values")


def test_an_installed_package_adds_kinds_through_entry_points(tmp_path, monkeypatch):
    (info := tmp_path / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tatonne.router]\ntheirs = tatonne.pricing.routers.splitting:Prop\n")
    monkeypatch.syspath_prepend(tmp_path)
    invalidate_caches()
    assert QueryMarket(router="theirs").router == Prop()


def test_spaces_are_bounded_and_environments_take_what_trainers_give():
    environment = pickle.loads(pickle.dumps(ParallelEnv("fixed-rivals", steps=3, render_mode=None)))
    space = environment.action_space("seller_0")
    assert space.is_bounded() and space.high < 1e-5
    seen = [environment.reset(seed=seed)[0]["seller_0"] for seed in (np.uint8(200), np.int32(200), np.uint64(2**63))]
    assert len({own.shape for own in seen}) == 1
    with pytest.raises(InputError, match="draw nothing"):
        GymEnv("fixed-rivals", render_mode="human")


def test_an_episodes_end_terminates_and_the_scenarios_steps_truncate():
    environment = GymEnv(CartPole(), steps=100)
    environment.reset(seed=0)
    while not any((turn := environment.step(1))[2:4]):
        pass
    assert turn[2:4] == (True, False) and abs(turn[0][2]) > np.radians(12)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_vector_environment_plays_as_this_process_does():
    here = GymEnv("noisy-rivals", steps=8)
    here.reset(seed=3)
    forked = gymnasium.vector.AsyncVectorEnv([lambda: GymEnv("noisy-rivals", steps=8)], context="fork")
    forked.reset_async(seed=3)
    forked.reset_wait(timeout=120)
    forked.step_async(np.array([[1e-6]]))
    assert forked.step_wait(timeout=120)[1] == [here.step([1e-6])[1]]
    forked.close(timeout=30)


def test_an_outside_policy_sees_in_a_run_what_it_saw_in_the_environment():
    def steer(seen):
        return int(seen[2] + seen[3] > 0)

    environment, steps = GymEnv(CartPole()), 0
    turn = (environment.reset(seed=0)[0], 0, False)
    while not turn[2]:
        turn, steps = environment.step(steer(turn[0])), steps + 1
    assert tatonne.run(CartPole(), [OutsideAgent(steer)], steps=steps, seeds=1).metrics["return"].value == steps
