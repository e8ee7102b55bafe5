from importlib import invalidate_caches

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import tatonne
from tatonne import InputError
from tatonne.interop import GymEnv, ParallelEnv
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
