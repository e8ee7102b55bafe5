"""What the pages are given, against the worlds' own records."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from tatonne.engine.driven import Driven
from tatonne.play.pages.tax import TaxPage
from tatonne.play.treatments import treatments_of
from tatonne.scenario.reading import read
from tatonne.tax.training import Rule
from tatonne.tax.world import macro
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import NOBODY, SIGHT


def test_the_map_shows_a_workers_own_window_and_holdings():
    page = TaxPage(read("gather-trade-build", {"agents": ["us-federal"]}).cases[0].plan, 1000, None)
    role, episode, draw = page.plan.world.roles()[0], Episodes(Economy()), np.random.default_rng(0)
    symbols = set()
    for _ in range(27):
        episode.step_macro(draw.integers([1, 0, 0], [5, 2, 9], (1, 4, 3)))
        (seen, legal), grid = episode.observe(), episode.cells[0].reshape(episode.shape)
        for place, worker in enumerate(episode.workers[0]):
            shown = page.show(role, {"seen": seen[0], "mask": legal[0]}, place)
            row, column = divmod(worker["cell"], episode.shape[1])
            window = grid[row - SIGHT : row + SIGHT + 1, column - SIGHT : column + SIGHT + 1].ravel()
            expected = np.array(list("sw.~#"))[window["terrain"]]
            expected = np.where(window["ripe"] <= episode.time, np.char.upper(expected), expected)
            expected = np.where(window["owner"] == NOBODY, expected, np.where(window["owner"] == place, "H", "h"))
            assert shown["window"] == "".join(expected)
            assert shown["others"] == np.flatnonzero(~np.isin(window["occupant"], (NOBODY, place))).tolist()
            held = [shown[name] for name in ("row", "column", "coin", "stone", "wood")]
            assert held == pytest.approx([row - SIGHT, column - SIGHT, worker["coin"], *worker["goods"]], abs=0.006)
            assert shown["tax_in"] == 100 - episode.time % 100
            symbols |= set(shown["window"])
    assert symbols == set("#.~sSwWHh")


def test_trained_workers_act_step_by_step_as_they_did_in_training():
    whole, stepped, draw = Episodes(Economy(), 2), Episodes(Economy(), 2), np.random.default_rng(0)
    for _ in range(30):
        whole.step_macro(intentions := draw.integers([5, 2, 9], size=(2, 4, 3)))
        for _ in range(macro.INTERVAL):
            stepped.step(stepped.directed(intentions))
    assert whole.workers["houses"].sum() > 10 and (whole.workers == stepped.workers).all()


def test_each_planner_is_a_treatment_with_the_studys_checks():
    scenario = TaxPage.arranged(read("gather-trade-build"))
    assert [case.name for case in scenario.cases] == ["free-market", "us-federal", "saez", "evolution"]
    assert [(check.metric, check.case, check.minus, check.minus_case) for check in scenario.document.checks] == [
        ("specialisation", "free-market", None, None),
        ("equality", "evolution", None, "free-market"),
    ]


@pytest.mark.parametrize(("announces", "seen"), [(True, 0.37), (False, 0.5)])
def test_the_frozen_schedule_is_announced_unless_someone_else_plans(announces, seen):
    plan = read("gather-trade-build", {"agents": ["us-federal"], "world.economy.period": 10}).cases[0].plan
    page = TaxPage(plan, 20, None)
    world = replace(page.plan.world, rule=Rule(plan.agents[0].agent), announces=announces)
    run = Driven(replace(page.plan, world=world))
    for _ in range(10):
        run.step({"planner_0": [0.5] * 7})
    assert page.show(world.roles()[0], run.observations["worker"], 0)["rates"][-1] == seen
    run.step({})
    assert page.show(world.roles()[1], run.observations["planner"], 0)["rates"][-1] == 0.37


@pytest.mark.parametrize("name", ["fee-governor", "treasury-control", "pandemic"])
def test_bundled_worlds_on_the_generic_page_have_words_that_fit_their_roles(name):
    changes = {"play.people": "all"}
    treatment = treatments_of(read(name, changes), changes)[0]
    world = treatment.plan.world
    observations = jax.eval_shape(lambda: world.observe(world.init(np.zeros(2, np.uint32))))
    for role, wording in treatment.wordings.items():
        fields = getattr(observations[role], "_fields", observations[role])
        assert wording.instructions and set(wording.observations) <= set(fields)
