import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tatonne
from benchmarks import known_worlds as known
from benchmarks.calibration import SIR, fit, noisy
from benchmarks.known_worlds import observed


@pytest.fixture(scope="module")
def epidemic():
    return observed(known.Sir(beta=0.3, gamma=0.1), 100)


@pytest.fixture
def calibrate(cli):
    shutil.copy(known.__file__, "worlds.py")
    Path("sir.toml").write_text('steps = 100\nseeds = 16\nworld = "worlds:Sir"\n')
    ranges = ("--vary", "world.beta=0.001:1", "--vary", "world.gamma=0.001:1")
    return lambda *more: cli("calibrate", "sir.toml", "data.csv", *ranges, *more)


@pytest.mark.parametrize(("world", "most", "how"), [(known.Sir, 24, "by gradients"), (known.PlainSir, 55, "without")])
def test_the_sir_model_is_recovered_in_few_evaluations(epidemic, world, most, how):
    result = fit(world(), epidemic, SIR)
    for path, truth in (("world.beta", 0.3), ("world.gamma", 0.1)):
        assert 0.99 * truth < result.metrics[path].low <= result.metrics[path].high < 1.01 * truth
    assert result.metrics["evaluations"].value <= most
    assert result.passed and how in result.description


def test_held_out_rows_are_judged_and_not_fitted(epidemic):
    spoilt = epidemic.with_columns(infected=pl.col("infected") + 0.5 * (pl.col("step") > 80))
    found = fit(known.Sir(), spoilt.select("step", "infected"), SIR).metrics
    assert found["world.gamma"].value == pytest.approx(0.1)
    assert found["held_out_error"].value == pytest.approx(0.5 / epidemic["infected"][:80].std(ddof=0))


def test_intervals_cover_the_truth_and_are_not_much_wider_than_they_need_be(epidemic):
    draw = np.random.default_rng(0)
    fits = [fit(known.Sir(), noisy(epidemic, draw, relative=0.1), SIR, starts=1) for _ in range(12)]
    gammas = [result.metrics["world.gamma"] for result in fits]
    assert np.mean([e.low <= 0.1 <= e.high for e in gammas]) >= 0.9
    assert np.median([e.high - e.low for e in gammas]) < 8 * np.std([e.value for e in gammas])


def test_a_random_world_is_matched_on_its_moments():
    truth, ranges = {"drift": 0.005, "volatility": 0.02}, {"drift": (-0.03, 0.03), "volatility": (0.001, 0.1)}
    fits = [fit(known.Walk(), observed(known.Walk(**truth), 200, 10**6 + n), ranges, starts=1) for n in range(5)]
    found = [(result.metrics[f"world.{name}"], value) for result in fits for name, value in truth.items()]
    assert np.mean([e.low < value < e.high for e, value in found]) >= 0.9
    # The mean of 160 steps is known to 1.96 × 0.02 / √160 at best, and their spread to 11%.
    assert np.median([(e.high - e.low) / 2 for e, _ in found[::2]]) == pytest.approx(0.0031, rel=0.4)
    assert np.median([(e.high - e.low) / 2 for e, _ in found[1::2]]) == pytest.approx(0.0022, rel=0.5)
    assert "measurement error" not in fits[0].answer

    rough = noisy(observed(known.Walk(**truth), 200), np.random.default_rng(0), relative=0.1)
    result = fit(known.Walk(), rough, ranges, starts=1)
    assert "measurement error" in result.answer
    assert result.metrics["world.volatility"].low < 0.02 < result.metrics["world.volatility"].high


def test_settings_that_blow_up_are_stepped_round():
    result = fit(
        known.Growth(), observed(known.Growth(rate=0.4, capacity=2), 40), {"rate": (0, 8), "capacity": (0.5, 9)}
    )
    assert [result.metrics[f"world.{name}"].value for name in ("rate", "capacity")] == pytest.approx([0.4, 2], rel=1e-3)
    assert result.metrics["failed"].value > 0


class Counted(known.PlainSir):
    """Whole people, so that the errors are flat between jumps."""

    def step(self, key, state, actions):
        state, outcome = super().step(key, state, actions)
        return tuple(round(share, 3) for share in state), outcome


def test_a_world_that_moves_in_jumps_is_fitted():
    result = fit(Counted(), observed(Counted(beta=0.45, gamma=0.17), 30), SIR, starts=1)
    assert [result.metrics[f"world.{name}"].value for name in SIR] == pytest.approx([0.45, 0.17], rel=0.02)
    assert result.passed


def test_entangled_fields_are_named_and_a_later_run_draws_along_their_ridge(calibrate, cli, epidemic, open_report):
    noisy(epidemic, np.random.default_rng(0), absolute=0.005).write_csv("data.csv")
    done = calibrate("--vary", "world.contacts=0.2:3", "--out", "fit", "--json")
    assert done.returncode == 1
    assert "cannot tell world.beta and world.contacts apart" in done.json["finding"]
    assert done.json["metrics"]["undetermined"]["mean"] == 2
    open_report("fit/report.html")
    draws = tatonne.load("fit").tables["draws"]
    assert (draws["world.beta"] * draws["world.contacts"]).to_numpy() == pytest.approx(0.3, rel=0.02)
    assert draws["world.beta"].max() > 3 * draws["world.beta"].min()

    later = tatonne.run("fit/scenario.toml", set={"draws": "fit"})
    assert later.samples("recovered_end") == pytest.approx(epidemic["recovered"][-1], rel=0.01)
    assert later.tables["series"]["seed"].n_unique() == len(set(later.samples("recovered_end"))) == 16
    replayed = cli("run", "fit/scenario.toml", "--set", "draws=fit", "--seed", 5, "--seeds", 1, "--json")
    assert replayed.json["metrics"]["recovered_end"]["mean"] == pytest.approx(later.samples("recovered_end")[5], 1e-12)
    # What the caller sets is not drawn, and now the ridge matters.
    halved = tatonne.run("sir.toml", set={"draws": draws, "world.contacts": 1.0}).samples("recovered_end")
    assert np.ptp(halved) > 0.3


def test_a_table_as_people_save_it_gives_the_same_fit(calibrate, epidemic):
    rows = "".join(
        f"{i:.9f};x;{step}\n".replace(".", ",") for step, i in epidemic.select("step", "infected").rows()[::-1]
    )
    Path("data.csv").write_text(f"Weekly report\n\n Infected (share);Notes;STEP\n{rows}\n")
    done = calibrate("--json")
    assert done.json["metrics"]["world.beta"]["mean"] == pytest.approx(0.3, rel=1e-5)
    assert "not used: Notes" in done.json["finding"]
    epidemic.rename({"infected": "Cases", "recovered": "beds"}).write_csv("data.csv")
    assert calibrate("--signal", "infected=cases", "--json").json["metrics"]["fit_error"]["mean"] < 1e-6


ROWS = "".join(f"{step},0.1\n" for step in range(2, 12))


@pytest.mark.parametrize(
    ("table", "more", "words"),
    [
        ("step,infectd\n" + ROWS, (), ("'infectd'", "Did you mean 'infected'")),
        ("step,infected\n" + ROWS, ("--signal", "dead"), ("unknown signal 'dead'",)),
        ("step,infected\n" + ROWS, ("--signal", "recovered"), ("no column is headed 'recovered'",)),
        ("when,infected\n" + ROWS, (), ("'step'",)),
        ("step,infected\n0,0.1\n" + ROWS, (), ("row 2", "counted from 1")),
        ("step,infected\n2,0.1\n" + ROWS, (), ("row 3", "came before")),
        ("step,infected\n1,lots\n" + ROWS, (), ("row 2", "'lots'")),
        ("step,infected\n1,inf\n" + ROWS, (), ("row 2", "finite")),
        ("step,infected\n1.5,1\n" + ROWS, (), ("row 2", "whole number")),
        ("step,infected\n1,\n2,\n", (), ("is empty",)),
        ("step,infected\n1,0.1\n2,0.1\n", (), ("too few",)),
        ("step,infected\n", (), ("no rows",)),
        ("step,infected\n" + ROWS, ("--vary", "world.contacts=2:1"), ("empty",)),
        ("step,infected\n" + ROWS, ("--vary", "world.contacts=1,2"), ("needs a range",)),
        ("step,infected\n" + ROWS, ("--vary", "world.contact=1:2"), ("Did you mean 'contacts'",)),
        ("step,infected\n" + ROWS, ("--holdout", 1), ("holdout",)),
    ],
)
def test_bad_input_is_refused_before_anything_runs(calibrate, monkeypatch, table, more, words):
    monkeypatch.setattr("tatonne.study.calibration.simulating.run_plans", lambda *_: pytest.fail("it ran"))
    Path("data.csv").write_text(table)
    assert calibrate(*more).refused(*words)
