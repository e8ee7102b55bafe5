from pathlib import Path

import numpy as np
import pytest

import tatonne
from benchmarks.known_worlds import ISHIGAMI, Ishigami

SUM = """
from tatonne import Outcome
class Sum:
    def __init__(self, a=0.0, b=0.0, idle=0.0):
        self.a, self.b, self.idle = a, b, idle
    def init(self, key):
        return 0
    def step(self, key, state, actions):
        return state, Outcome({}, {"y": self.a + 2 * self.b + (1 / 0 if self.idle > 1 else 0)})
"""


def test_ishigamis_indices_at_the_default_settings():
    vary = {f"world.x{n}": (-np.pi, np.pi) for n in (1, 2, 3)}
    found = tatonne.sensitivity(Ishigami(), "y", vary, steps=1, seeds=1).metrics
    for order, shares in ISHIGAMI.items():
        for path, share in zip(vary, shares, strict=True):
            index = found[f"{order}.{path}"]
            assert index.value == pytest.approx(share, abs=0.01)
            assert index.low <= share <= index.high < index.low + 0.1


def test_the_command_reports_and_leaves_out_what_fails(cli, open_report):
    Path("summing.py").write_text(SUM)
    Path("sum.toml").write_text('steps = 1\nseeds = 1\nworld = "summing:Sum"\n')
    command = ("sensitivity", "sum.toml", "--vary", "world.a=0:1", "--vary", "world.b=0:1", "--metric")
    done = cli(*command, "y", "--vary", "world.idle=0:1.05", "--samples", 100, "--json", "--out", "found")
    shares = [done.json["metrics"][f"total.world.{name}"]["mean"] for name in ("a", "b", "idle")]
    assert shares == pytest.approx([0.2, 0.8, 0], abs=0.06)
    assert (done.returncode, done.json["metrics"]["settings"]["mean"]) == (1, 128 * 5)
    assert "world.b matters most" in open_report("found/report.html").inner_text("#answer")
    assert cli(*command, "z").refused("unknown metric 'z'")
    assert cli(*command, "y", "--vary", "world.idle=1:1").refused("empty")
    assert cli(*command, "y", "--vary", "world.idle=2:3", "--samples", 16).refused("ZeroDivisionError")
    assert cli(*command, "y", "--samples", 2).refused("samples = 2")
