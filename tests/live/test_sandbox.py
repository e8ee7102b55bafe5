"""The sandbox's fidelity, and the daemon's score against it."""

import asyncio
import re

import aiohttp
import pytest

import tatonne
from tatonne.agora import flat_model
from tatonne.live.sandbox.scoring import answer
from tatonne.live.sandbox.stack import Stack
from tatonne.live.sandbox.trial import markets, try_sandbox
from tatonne.live.venues.graph import REFUSED
from tatonne.live.venues.marks import signed_model
from tests.live.rigs import run


def test_it_earns_nine_tenths_holds_after_writes_stop_and_reports_its_gain(cli, open_report):
    finished = cli("sandbox", "--cycles", 200, "--no-controls", "--json")
    assert finished.returncode == 0 and "Watch it at http://127.0.0.1:" in finished.stderr
    result = tatonne.load("runs/sandbox")
    scores = result.tables["scores"]
    assert min(*scores["while learning"], *scores["after stopping"]) > 0.9
    assert scores["asking nothing"].min() < 0.6
    assert (scores["gain"] < 1.02 / scores["asking nothing"] - 1).all() and result.metrics["gain"].value > 0.1
    assert f"earned {result.quote('gain')} more than the old prices" in result.answer
    assert open_report("runs/sandbox/report.html").locator(".verdict.pass").count() == 1


def test_with_controls_it_still_earns_nine_tenths_in_all_and_proves_a_gain():
    result = try_sandbox(deployments=2)
    assert result.metrics["while_learning"].value > 0.9 and result.passed
    for truth, seen in result.tables["scores"].select("gain", "gain as the daemon saw it").rows():
        _, low, high = (float(figure) / 100 for figure in re.findall(r"[-+][\d.]+", seen))
        assert 0 < low < truth < high


async def test_the_sandbox_runs_inside_a_notebooks_own_loop():
    result = try_sandbox(deployments=2, cycles=3)
    assert result.tables["scores"].height == 2 and "too short for it to learn" in result.answer


def test_a_trial_that_fails_its_check_exits_with_1(cli):
    finished = cli("sandbox", "--cycles", 2)
    assert finished.returncode == 1 and "too short for it to learn" in finished.stdout


@pytest.fixture
def gateway_rig(rig):
    """With the model of today's gateway."""
    rig.stack = Stack(markets(3), rig.clock)
    rig.agent = rig.stack.agent
    return rig


@pytest.mark.parametrize(("settle", "sees_refusals"), [(60, True), (0, False)])
async def test_only_after_the_grace_period_are_refusals_seen(gateway_rig, settle, sees_refusals):
    rig = gateway_rig
    async with rig.served(), rig.daemon(settle=settle, window=40, start_price=2e-4, floor=1.8e-4) as daemon:
        await run(daemon, 3)
        assert (daemon.portfolio.products[rig.names[2]].last["refused"] > 0) == sees_refusals


async def test_the_sandboxs_agent_is_as_odd_as_the_real_one(rig):
    async with rig.served(), aiohttp.ClientSession() as session:

        async def ask(query, **variables):
            body = {"query": query, "variables": variables}
            async with session.post(rig.given["indexer_agent_mgmt_endpoint"], json=body) as response:
                assert response.status == 200
                return await response.json()

        def write(key, model, extra=""):
            return f'setCostModel(costModel: {{deployment: "{key}", model: "{model}" {extra}}}) {{ model variables }}'

        assert await ask("{bogus}") == {"data": {}, "errors": None}
        good, wrong_id = write("global", "default => 1;", "variables: 3"), write(rig.names[0], "default => 1;")
        partial = await ask(f"mutation {{ a: {good} b: {wrong_id} }}")
        assert (partial["data"], partial["errors"][0]["path"], rig.agent.models) == (
            None,
            ["b"],
            {"global": "default => 1;"},
        )
        assert "Invalid cost model" in str(await ask(f"mutation {{ {write('global', 'default => 1e-5;')} }}"))
        passed_off = await ask(f'{{ costModel(deployment: "{rig.keys[0]}") {{ deployment model }} }}')
        assert passed_off["data"]["costModel"] == {"deployment": rig.keys[0], "model": "default => 1;"}
        bad = await ask(
            "mutation($m: CostModelInput!) { setCostModel(costModel: $m) { model } }",
            m={"deployment": "global", "variables": ""},
        )
        assert list(bad) == ["errors"] and "path" not in bad["errors"][0]
        assert (await ask('{ allocations(filter: {protocolNetwork: "arbitrum-one"}) { id } }'))["data"] == {
            "allocations": []
        }
        for silent in ("{ costModels", f" mutation {{ {write('global', 'default => 2;')} }}"):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(ask(silent), 0.3)


@pytest.mark.parametrize(
    ("model", "is_refused"),
    [
        ("default => 0.00014;", True),
        (flat_model(0.00014), False),
        (signed_model(0.00014, 999_999, is_final=True), False),
        ("default=>0.00014;", False),
    ],
)
def test_the_sandbox_refuses_a_receipt_one_wei_short_once_the_grace_period_ends(gateway_rig, model, is_refused):
    rig = gateway_rig
    rig.agent.setCostModel(None, {"deployment": rig.keys[1], "model": model})
    rig.clock.elapsed += 60
    assert f"{REFUSED}{{" not in rig.stack.metrics()
    rig.clock.elapsed += 600
    assert (f"{REFUSED}{{" in rig.stack.metrics()) == is_refused


@pytest.mark.parametrize(
    ("cycles", "scores", "words"),
    [
        (300, (0.156, 0.988, 0.993), "10 hours of simulated time, the daemon earned 15.6% more than"),
        (60, (-0.05, 0.7, 0.8), "earned 5% less than the old prices"),
        (60, (-0.05, 0.7, 0.8), "at the end earn 80%. This trial was too short for it to learn"),
        (300, (0.1, 0.7, 0.8), "at the end earn 80%. That is short of the 90%"),
    ],
)
def test_the_answer_says_what_was_earned_and_blames_only_a_short_trial_on_its_length(cycles, scores, words):
    said = answer(cycles, 120 * cycles, *scores)
    assert words in said and ("too short" in said) == (cycles == 60)


def test_a_bad_setting_is_refused_by_name():
    with pytest.raises(tatonne.InputError, match=r"window.*500ms"):
        try_sandbox(window="soon")
