import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

from tatonne.core import traces
from tatonne.engine.rollout import signals
from tatonne.pricing import QueryMarket
from tatonne.treasury import Pid, Treasury
from tatonne.treasury.rollouts import system_of

RUN = """
import sys, tatonne
from tatonne.engine import schedule
step, traced = schedule.step, []
schedule.step = lambda *args: traced.append(1) or step(*args)
result = tatonne.run({"world": {"kind": "query-market"}, "agents": [sys.argv[1]]}, seeds=1, steps=5)
print(len(traced), result.metrics["take"].value)
"""
SELLER = """
from tatonne import Agent

class Mine(Agent):
    def act(self, key, state, observation):
        return {price}, ()
"""


def run(folder, kind):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", RUN, kind], cwd=folder, env=environment, text=True)
    return tuple(map(float, printed.split()))


def test_a_later_process_does_not_trace_again_and_gets_the_same_result(tmp_path):
    first, second = run(tmp_path, "gaussian-bandit"), run(tmp_path, "gaussian-bandit")
    assert first[0] > 0
    assert second == (0, first[1])


def test_an_edit_to_a_users_own_agent_takes_effect(tmp_path):
    takes = []
    for price in (1e-7, 2e-7):
        (tmp_path / "mine.py").write_text(SELLER.format(price=price))
        takes.append(run(tmp_path, "mine:Mine")[1])
    assert takes[1] == pytest.approx(2 * takes[0])


def test_a_place_depends_on_every_value_that_a_function_closes_over_and_on_precision():
    def place(steps=3, seed=0, **settings):
        world = Treasury(shocks="normal", **settings)
        return traces.place_of(jax.vmap(partial(signals, system_of(world, Pid(proportional=1)), seed, steps)))

    with jax.enable_x64(True):
        double = place()
    assert place() == place()
    assert len({None, place(), place(steps=4), place(seed=1), place(dollars=7), double}) == 6


def own(x):
    return x


class OwnPid(Pid):
    pass


@pytest.mark.parametrize(
    "cause",
    [own, lambda x: x, jax.jit(own), jax.vmap(own), partial(own), OwnPid(), jax.tree.structure(OwnPid()), Path("a")],
)
def test_nothing_is_kept_of_a_users_code_or_of_a_path(cause):
    assert traces.place_of([QueryMarket(), np.ones(2)]) is not None
    assert traces.place_of([QueryMarket(), np.ones(2), cause]) is None


@pytest.mark.parametrize(
    "damage", [lambda good: b"", lambda good: good[:-5], lambda good: good[:12] + b"?" + good[13:]]
)
def test_a_damaged_trace_is_made_again(tmp_path, damage):
    place = tmp_path / "trace"
    assert traces.kept(place, lambda: b"first one") == traces.kept(place, lambda: b"second") == b"first one"
    place.write_bytes(damage(place.read_bytes()))
    assert traces.kept(place, lambda: b"third") == b"third"


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert traces.kept(tmp_path / "file" / "trace", lambda: b"made") == b"made"
