"""What a release stored still opens. Never write these samples again: a new version of a format gets a new one.

Run folders, pricers, daemon state and pandemic fits are opened beside the other tests of their packages.
"""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from tatonne import Catalogue, InputError, Policy, Pricer, agora, load, pandemic, tax, treasury
from tatonne.learners import checkpoints, ppo
from tatonne.learners.policies import Gaussian

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "spread"),
    {"normal": 0.025514, "laplace": 0.027601, "nig": 0.025810, "garch": 0.025372, "autoencoder": 0.028858}.items(),
)
def test_price_samplers(name, spread):
    sampler = treasury.Treasury(shocks=str(HERE / "samplers-1" / f"{name}.json")).shocks
    assert sampler.sample(8, 2000).std() == pytest.approx(spread, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "cost"),
    {"pid": 55.60865, "mpc": 31.97420, "linear-rule": 24.04590, "q-learning": 39.66126, "ppo": 35.78201}.items(),
)
def test_treasury_policies(name, cost):
    policy = treasury.load_policy(HERE / "policies-1" / f"{name}.json")
    paths = treasury.monte_carlo(treasury.Treasury(), policy, steps=12, paths=2)
    assert paths["cost"][0] == pytest.approx(cost, rel=1e-4)


def test_a_treasury_study_is_published(cli):
    assert cli("publish", HERE / "treasury-study-1", "--controller", "pid").returncode == 0
    assert Path("policy/policy.json").read_text() == (HERE / "policies-1/pid.json").read_text()
    assert treasury.load_policy(HERE / "pid-2.json") == treasury.load_policy(HERE / "policies-1/pid.json")
    assert cli("report", HERE / "treasury-study-1", "--out", "report.html").returncode == 0
    assert cli("publish", HERE / "run-1").refused("treasury-study")


@pytest.mark.parametrize(
    ("buyers", "proposal", "best", "gain"), [("people", 0.78, 0.86, 0.096), ("machines", 0.7564285, 0.7701675, 0.105)]
)
def test_pricers_of_format_2(buyers, proposal, best, gain):
    pricer = Pricer.load(HERE / f"pricer-2-{buyers}.npz")
    assert (pricer.buyers, pricer.windows, pricer.propose()) == (buyers, 300, proposal)
    assert (pricer.best_price, pricer.gain.value) == pytest.approx((best, gain), abs=1e-3)
    pricer.observe(150, seconds=1800)
    assert pricer.best_price == pytest.approx(best, rel=0.1)


def test_a_catalogue():
    catalogue = Catalogue.load(HERE / "catalogue-2.npz")
    assert catalogue.propose() == catalogue.best_prices == {"basic": 0.58}


def test_a_run_folder_of_format_2():
    (check,) = load(HERE / "run-2").checks
    assert (check.verdict, check.seeds_needed) == ("inconclusive", 3688)


def test_a_run_folder_of_format_3():
    result = load(HERE / "run-3")
    assert result.answer == "Most queries are lost." and result.checks[0].flaw
    assert result.meanings["dropped"].label == "share dropped"


def test_garch_keeps_its_weights_under_their_new_names():
    old, new = (treasury.Treasury(shocks=str(HERE / name)).shocks for name in ("samplers-1/garch.json", "garch-2.json"))
    assert old == new and (old.alpha, old.beta) == (0, pytest.approx(0.8124268))


def test_serving_costs():
    costs = agora.load_costs(HERE / "costs-1.json").values()
    assert sorted((cost.cost_per_query, cost.several_roots) for cost in costs) == [(0.02, 0.5), (0.05, 0)]


def test_a_learner_checkpoint():
    learner, notes = checkpoints.load(HERE / "learner-1.npz", ppo.start(jax.random.PRNGKey(1), 3, Gaussian(1), (4,)))
    assert notes == {"rounds": 7}
    assert [learner.policy.actor[0].sum(), learner.policy.critic[2].sum()] == pytest.approx([-2.188532, -0.990001])


def test_a_tax_checkpoint_spares_the_training(tmp_path, monkeypatch):
    monkeypatch.setattr(tax.Trainer, "begin", lambda *_: pytest.fail("it trained again"))
    folder, training = shutil.copytree(HERE / "tax-1", tmp_path / "saved"), tax.Training(pretraining=2, episodes=2)
    trainer = tax.Trainer(tax.Economy(), tax.Workers(hidden=(4,)), training, steps=100, checkpoints=folder)
    workforce = trainer.pretrain()
    np.testing.assert_allclose(trainer.curves["pretraining"], [9.807575, 32.490320])
    np.testing.assert_allclose(workforce.outlook, [14.057442, 16.296582, 21.908303, 3.854614], rtol=1e-6)


@pytest.mark.parametrize(
    "open_",
    [
        agora.load_costs,
        treasury.load_policy,
        lambda path: pandemic.Fitted(path=path).ensemble(),
        Pricer.load,
        Catalogue.load,
        lambda path: checkpoints.load(path, {}),
    ],
)
@pytest.mark.parametrize(
    "text", ["", "[" * 100_000, '{"format": "1"}', '{"format": 1' + "0" * 5000 + "}", "null"], ids=range(5)
)
def test_damage_gets_one_line(tmp_path, open_, text):
    (tmp_path / "stored").write_text(text)
    with pytest.raises(InputError, match=r"^.*stored: .{10,400}$"):
        open_(tmp_path / "stored")


@pytest.mark.parametrize(
    ("kind", "bids"),
    {
        "ppo": [0.10789, 0.41375],
        "dqn": [0.0, 0.25],
        "evolution": [0.1412, 0.50237],
        "q-learning": [0.0, 0.25],
        "bandit": [0.25, 0.25],
    }.items(),
)
def test_a_trained_policy(kind, bids):
    assert Policy(file=HERE / "policies-1" / f"{kind}.npz")([0.1, 0.9]) == pytest.approx(bids, abs=1e-4)
