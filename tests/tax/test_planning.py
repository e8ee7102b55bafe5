"""Planners, training and the study."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tatonne
from tatonne import InputError, tax
from tatonne.tax import evaluation, panels
from tatonne.tax.planners import Periods, Round
from tatonne.tax.saez import regressed_elasticity
from tatonne.tax.schedules import US_FLOORS, tax_on
from tatonne.tax.training import Rule
from tatonne.tax.workers import Economies
from tatonne.tax.world.batch import IdleEpisodes
from tatonne.training import resuming
from tatonne.training.levels import Levels

# Every macro test plays rounds of one shape, so that PPO compiles once.
BRIEF = tax.Training(pretraining=4, design=2, retraining=2, deviation=1, evaluation=1, episodes=16)
TRAINER = tax.Trainer(tax.Economy(), tax.Workers(), BRIEF)
KEY, UNTAXED = np.zeros(2, np.uint32), Rule(tax.FreeMarket())


def test_saez_vector():
    incomes = 600 * ((np.arange(500) + 0.5) / 500) ** 3
    published = [0.8242, 0.8395, 0.7642, 0.6677, 0.5890, 0.3604, 0.0730]
    assert tax.saez_rates(incomes, 1, US_FLOORS) == pytest.approx(published, abs=5e-5)
    assert tax.saez_rates(incomes[:400], 1, US_FLOORS)[-1] == pytest.approx(1)


def test_elasticity_is_recovered_where_rates_vary():
    rates = np.linspace(0, 0.9, 50)
    assert regressed_elasticity(80 * (1 - rates) ** 0.7, rates) == pytest.approx(0.7)
    assert regressed_elasticity(1 + rates, np.full(50, 0.2)) is None


def test_one_step_economy(monkeypatch):
    result = tatonne.run("one-step-tax", seeds=2, set={"world.generations": 25})
    found = [result.metrics[f"welfare_{name}"].value for name in ("free_market", "us_federal", "saez")]
    assert result.passed and found == pytest.approx([212.23, 292.27, 304.2], abs=0.2)
    assert result.metrics["welfare_learned"].low >= 308
    assert "% more than the 304 of Saez's formula. US federal rates give 292, and no tax gives 212." in result.answer
    monkeypatch.setattr(tax.OneStepEconomy, "learn", lambda *_: np.zeros(7))
    unlearnt = tatonne.run("one-step-tax", seeds=2)
    assert not unlearnt.passed and "30.2% less than the 304" in unlearnt.answer


@pytest.mark.parametrize(
    ("welfare", "words"),
    [
        (
            {"a": [100, 102], "b": [110, 112]},
            "b gives the most social welfare: 111, measured as m. It leads a by 9.9%. ",
        ),
        ({"a": [100, 120], "b": [112, 110]}, "which is too close to call"),
        ({"a": [110], "b": [100]}, "leads b by 10.0%, but one seed cannot"),
        ({"a": [np.nan]}, "Under a, social welfare is undefined"),
    ],
)
def test_the_answer_says_how_sure_a_lead_is(welfare, words):
    rows = [{"planner": name, "welfare": float(value)} for name, values in welfare.items() for value in values]
    assert words in panels.answer(pl.DataFrame(rows).with_columns(productivity=2000.0, equality=0.5), "m")


def test_idle_episodes_have_the_shapes_of_real_ones():
    for workers in (tax.Workers(), tax.Workers(actions="primitive")):
        idle, real = (workers.observe(kind(tax.Economy(), 2)) for kind in (IdleEpisodes, tax.Episodes))
        assert jax.tree.map(jax.typeof, idle) == jax.tree.map(jax.typeof, real)


def test_one_step_hours_follow_theory():
    economy = tax.OneStepEconomy(wages=[10, 40])
    assert economy.respond(np.full(7, 0.3)).hours == pytest.approx((np.array([7, 28]) / 0.00175) ** 0.4, abs=0.5)


@given(
    wage=st.sampled_from([1e-6, 0.05, 1, 12, 1e6]),
    cost=st.sampled_from([1e-9, 0.0005, 0.5, 10]),
    exponent=st.sampled_from([1.0001, 1.3, 2, 3.5, 20]),
    brackets=st.sampled_from([US_FLOORS, (0, 100), (0, 1, 2, 3, 500, 501)]),
)
def test_one_step_hours_are_those_of_trying_every_hour(wage, cost, exponent, brackets):
    random = np.random.default_rng(0)
    wages = np.sort(wage * np.append(random.lognormal(0, 1, 40), np.arange(1, 11)))
    rates = random.uniform(-0.3, 1.3, (40, len(brackets))).clip(0, 1)
    rates[::2] = rates[::2].round(1)  # with whole wages, these make ties
    economy = tax.OneStepEconomy(wages=wages, labour_cost=cost, labour_exponent=exponent, brackets=brackets)
    hours = np.arange(101.0)
    incomes = np.outer(wages, hours)
    best = [(incomes - cost * hours**exponent - tax_on(incomes, brackets, row)).argmax(1) for row in rates]
    np.testing.assert_array_equal(economy.respond(rates).hours, best)


def test_one_step_rates_must_match_the_brackets():
    with pytest.raises(InputError, match="each of the 7 brackets"):
        tax.OneStepEconomy().welfare([0.1, 0.2])


def designed(planner, welfare_of, rounds):
    """The planner's frozen rates, after learning in a stand-in economy whose welfare is known."""
    economy, random = tax.Economy(), np.random.default_rng(0)
    episodes, state = tax.Episodes(economy, 16), planner.start(economy, 16, random)
    for number in range(rounds):
        now = Round(number, number / rounds, 1.0, random)
        rates, memos = zip(*(planner.explore(state, episodes, now) for _ in range(10)), strict=True)
        incomes = random.lognormal(4, 1, (10, 16, 4))
        periods = Periods(np.array(rates), incomes, 0 * incomes, welfare_of(np.array(rates)).cumsum(0), list(memos))
        state = planner.learn(state, economy, periods, now)
    return np.atleast_2d(planner.rates(state, episodes, now)).mean(0), planner.describe(state)


def test_planners_find_a_known_best_schedule():
    falling = np.linspace(0.7, 0.1, 7)

    def closeness(rates):
        return -50 * ((rates - falling) ** 2).sum(-1)

    assert designed(tax.Evolution(progressive=False), closeness, 80)[0] == pytest.approx(falling, abs=0.06)
    assert designed(tax.Evolution(progressive=True), closeness, 80)[0] == pytest.approx([0.4] * 7, abs=0.06)
    assert designed(tax.PpoPlanner(), closeness, 80)[0] == pytest.approx(falling, abs=0.15)
    assert designed(tax.Saez(elasticity=[1, 9, 3]), lambda rates: -rates.sum(-1), 6)[1] == {"elasticity": 9}


def test_bunching_avoids_only_a_falling_schedule():
    bursts = np.array([[[0.0], [200.0]]])
    for rates, avoided in (([0.5, 0], 0.5), ([0.5, 0.5], 0), ([0.25, 0.5], -0.5)):
        assert evaluation.tax_avoided(bursts, np.array([[rates] * 2]), (0, 100)) == pytest.approx(avoided)


def test_shaped_rewards_sum_to_utility_less_a_constant():
    economy, random = tax.Economy(labour_cost=(0.1, 0.2, 0.3, 0.4)), np.random.default_rng(0)
    episodes = tax.Episodes(economy, 3)
    world = Economies(episodes, tax.Workers(), np.full(4, 300.0), lambda: (np.full(7, 0.3), None))
    world.init(KEY)
    rewards = [world.step(KEY, None, {"worker": random.integers([5, 2, 9], size=(4, 3, 3))})[1] for _ in range(100)]
    total = 10 * sum(outcome.rewards["worker"] for outcome in rewards).T
    assert total == pytest.approx(episodes.utility - economy.utility(300, 0, episodes.workers["rank"]))


def test_each_trait_stays_with_its_workers_payment():
    traits = {"risk_aversion": (0.1, 0.2, 0.3), "labour_cost": (1, 2, 3), "gathering_bonus": (0, 0.5, 1)}
    episodes = tax.Episodes(tax.Economy(workers=3, payments=(30, 10, 20), **traits), 5)
    episodes.workers["coin"], episodes.workers["labour"] = 100, 1
    for payment, aversion, cost, bonus in zip((30, 10, 20), *traits.values(), strict=True):
        own = episodes.workers["payment"] == payment
        assert episodes.utility[own] == pytest.approx((100 ** (1 - aversion) - 1) / (1 - aversion) - cost)
        assert (episodes.workers["bonus"][own] == bonus).all()
        assert tax.Workers().observe(episodes)["seen"][own][:, -1] == pytest.approx((cost - 1) / 2)


def test_untrained_workers_gain_by_deviating():
    trainer = replace(TRAINER, training=BRIEF.replace(deviation=12))
    untrained = trainer.workers.start(trainer.economy, KEY)
    deviants = trainer.train("deviation", Levels(untrained, UNTAXED)).followers
    before, after, same = (
        evaluation.evaluate(trainer, UNTAXED, untrained, d) for d in (untrained, deviants, untrained)
    )
    assert (after.by_worker["utility"] - before.by_worker["utility"])[after.by_worker["deviant"]].mean() > 10
    assert (same.by_worker["utility"] == before.by_worker["utility"]).all()


def test_the_bundled_study_specialises_and_draws(cli, open_report):
    changes = BRIEF.replace(pretraining=60, design=2, episodes=32).model_dump()
    options = [f"--set=world.training.{name}={value}" for name, value in changes.items()]
    finished = cli("run", "gather-trade-build", "--seeds", 1, "--json", "--out", "run", *options)
    metrics = {name: found["mean"] for name, found in finished.json["metrics"].items()}
    assert metrics["specialisation_free-market"] > 0.55  # An even share would be 0.25.
    assert metrics["equality_us-federal"] > metrics["equality_free-market"]
    text = open_report("run/report.html").inner_text("body")
    assert all(words in text for words in ("One episode under", "Schedules", "Equality against", "Bunching"))
    coin_each = metrics["productivity_evolution"] / 4
    assert metrics["welfare_evolution"] == pytest.approx(metrics["equality_evolution"] * coin_each, rel=0.05)
    assert "measured as equality × coin per worker" in text


def test_the_bundled_checks_fail_without_learning():
    changes = {"world.training": BRIEF.replace(pretraining=1), "world.workers.learning_rate": 1e-9}
    swapped = [{"kind": "us-federal", "name": "free-market"}, {"kind": "free-market", "name": "evolution"}]
    result = tatonne.run("gather-trade-build", seeds=2, set=changes | {"agents": swapped})
    assert "pass" not in [check.verdict for check in result.checks]


def test_primitive_actions_train():
    economy, training = tax.Economy(period=10), tax.Training(retraining=15)
    trainer = tax.Trainer(economy, tax.Workers(actions="primitive", hidden=[], learning_rate=0.05), training, steps=40)
    start = trainer.workers.start(economy, KEY)
    trained = trainer.train("retraining", Levels(start, UNTAXED)).followers
    labour = [trainer.play(0, UNTAXED, own, own)[0].workers["labour"].mean() for own in (start, trained)]
    assert labour[1] < 0.8 * labour[0]  # in so short a life, work does not pay


@pytest.mark.parametrize("planner", [tax.Evolution(), tax.Saez(), tax.PpoPlanner()])
def test_interrupted_training_resumes_to_the_same_result(planner, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "ROUNDS_BETWEEN_SAVES", 1)
    start, saving = (
        Levels(TRAINER.workers.start(TRAINER.economy, KEY), Rule(planner)),
        replace(TRAINER, checkpoints=tmp_path),
    )
    with pytest.raises(ZeroDivisionError):
        replace(saving, after_round=lambda: 1 / 0).train("design", start)
    expected, played, begin = TRAINER.train("design", start), [], tax.Trainer.begin
    monkeypatch.setattr(tax.Trainer, "begin", lambda *args: played.append(args[2]) or begin(*args))
    jax.tree.map(np.testing.assert_array_equal, saving.train("design", start), expected)
    assert played == [1]


def test_checkpoints_are_kept_apart_and_a_bad_one_is_named(tmp_path):
    trainer = replace(TRAINER, training=BRIEF.replace(pretraining=1), checkpoints=tmp_path)
    trainer.pretrain()
    (path,) = tmp_path.iterdir()
    replace(trainer, economy=tax.Economy(labour_cost=0.3)).pretrain()
    (other,) = set(tmp_path.iterdir()) - {path}
    for content, cause in ((other.read_bytes(), "another stage"), (path.read_bytes()[:999], "not a whole checkpoint")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{path.name}.*{cause}.*Delete it"):
            trainer.pretrain()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("world.economy.brackets=[0, 50, 20]", "20 follows 50"),
        ("world.economy.brackets=[5, 50]", "start at 0"),
        ("world.economy.brackets=[0]", "at least two brackets"),
        ('world.economy.map={kind="drawn", rows="W.S;.."}', "row 2 has 2 cells"),
        ('world.economy.map={kind="drawn", rows="W.S;.X."}', "row 2 has 'X'"),
        ('world.economy.map={kind="drawn", rows="W..;..."}', "no stone"),
        ('world.economy.map={kind="drawn", rows="W.S"}', "too few for 4 workers"),
        ('world.economy.map={kind="drawn", file="empty.txt"}', "empty.txt: the map is empty"),
        ('world.economy.map={kind="split", above=[5]}', "only 4 workers"),
        ("world.economy.payments=[10, 20]", "2 payments for 4 workers"),
        ("world.economy.period=25", "multiple of 10"),
        ("steps=150", "whole number of tax periods"),
        ("steps=1000000", "the limit is 250"),
        ('agents=[{kind="fixed-rates", schedule=[0.1]}]', "1 rates for 7 brackets"),
    ],
)
def test_bad_input_names_its_cause(cli, change, cause):
    Path("empty.txt").touch()
    assert cli("run", "gather-trade-build", "--set", change).refused(cause)
