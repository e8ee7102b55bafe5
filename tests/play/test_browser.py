"""Whole games in Chromium, with one player on a wide screen and another on a phone."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import tatonne
from tatonne.core.plan import Group, Plan
from tatonne.engine.driven import Driven
from tatonne.play import Sitting
from tests.conftest import AUDIT
from tests.play.worlds import Always, Pot

WIDE = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
MARKUP = '=1+1<img src=x onerror="alert(1)">'
POT = """
title = "A pot <b>for all</b>"
steps = 5
world = { kind = "tests.play.worlds:Pot", givers = 4 }
agents = [{ kind = "tests.play.worlds:Always", action = 1, count = 4 }]
checks = [{ name = "some is given", metric = "given", statistic = "every", at_most = 0.5 }]

[play]
people = ["giver_0", "giver_1", "giver_2"]
grace_seconds = 1
base_pay = 3
pay_rate = 0.1
instructions = "Be <i>kind</i>."
roles.giver.observations.purse = "Your purse"
"""


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium)


@pytest.fixture
def visit(browser):
    """Open a link. A script error, a dialog or a page that scrolls sideways fails the test."""
    faults = []

    def open_(link, device):
        page = contexts.enter_context(browser.new_context(**device)).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(link)
        return page

    with ExitStack() as contexts:
        yield open_
    assert not faults


def press(label, *pages):
    for page in pages:
        page.get_by_role("button", name=label, exact=True).click()


def at_step(step, *pages):
    for page in pages:
        page.wait_for_selector(f".game[data-step='{step}']")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def figure(page, label):
    return page.locator(f'dt:text-is("{label}") + dd')


def post(page, text):
    page.get_by_role("textbox").first.fill(text)
    page.keyboard.press("Enter")


@contextmanager
def command(folder):
    """`tatonne play` as a process of its own, which is killed when the block ends."""
    arguments = [sys.executable, "-m", "tatonne", "play", "pot.toml", "--out", "sitting", "--json"]
    paths = os.pathsep.join(map(str, (Path(__file__).parents[2], Path(tatonne.__file__).parents[1])))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, cwd=folder, env=os.environ | {"PYTHONPATH": paths}, **pipes) as server:
        try:
            lines = iter(server.stderr.readline, "")
            printed = [next(line for line in lines if "Host" in line), *(next(lines) for _ in range(3))]
            yield server, [line.split()[-1] for line in printed]
        finally:
            server.kill()


def test_a_users_world_survives_a_reload_a_killed_server_and_a_drop_out(tmp_path, visit):
    (tmp_path / "pot.toml").write_text(POT)
    with command(tmp_path) as (_, links):
        host = visit(links[0], PHONE)
        wide, phone, leaver = players = [visit(*each) for each in zip(links[1:], (WIDE, PHONE, WIDE), strict=True)]
        expect(wide.locator("main")).to_contain_text("Be <i>kind</i>.")
        press("Join", *players)
        press("Ready", *players)
        expect(phone.get_by_role("button", name="three")).to_be_disabled()
        press("Pause", host)
        expect(phone.get_by_role("alert")).to_contain_text("paused")
        press("Resume", host)
        press("two", *players)
        at_step(1, *players)

        purse = figure(phone, "Your purse").inner_text()
        press("none", phone)
        expect(phone.get_by_role("status")).to_contain_text("saved")
        phone.reload()
        expect(figure(phone, "Your purse")).to_have_text(purse)
        expect(phone.locator("tbody")).to_contain_text("two")
        expect(phone.get_by_role("button", name="one", exact=True)).to_be_disabled()

    expect(wide.get_by_role("alert")).to_contain_text("No connection")
    leaver.close()
    with command(tmp_path) as (server, same_links):
        assert same_links == links
        for page in (wide, phone):
            expect(page.get_by_role("alert")).to_be_hidden()
        for step in range(1, 5):
            at_step(step, wide, phone)
            press("two", wide, *[phone] * (step > 1))
        expect(phone.locator(".pay")).to_contain_text("$3.")
        phone.get_by_role("textbox").fill(MARKUP)
        press("Finish", phone)
        expect(host.locator("main")).to_contain_text(MARKUP)
        expect(host.locator("main")).to_contain_text("not connected")
        assert host.locator("img, h1 b").count() == 0
        press("Finish", wide)
        summary = json.loads(server.communicate(timeout=60)[0])
    assert server.returncode == 1 and summary["checks"][0]["verdict"] == "fail"

    moves, pay = (pl.read_csv(tmp_path / "sitting" / f"{name}.csv") for name in ("moves", "pay"))
    assert moves.filter(seat="giver_1")["action"].to_list() == [2, 0, 2, 2, 2]
    assert moves.filter(seat="giver_2")["made_by"].to_list() == ["person"] + ["stand-in"] * 4
    assert pay["comment"].to_list() == [None, f"'{MARKUP}", None]

    engine, given = Driven(Plan(Pot(4), (Group(Always(1), 4),))), []
    for step in moves.partition_by("step"):
        rewards, metrics = engine.step(dict(step.filter(made_by="person").select("seat", "action").rows()))
        assert list(rewards.values()) == step["reward"].to_list()
        given.append(metrics["given"])
    assert summary["metrics"]["given"]["mean"] == pytest.approx(sum(given) / 5)

    report = visit((tmp_path / "sitting" / "report.html").as_uri(), {"viewport": PHONE["viewport"]})
    report.wait_for_selector("body[data-drawn]", state="attached")
    assert report.evaluate(AUDIT.read_text("utf-8")) == [] and MARKUP in report.inner_text("body")


def test_one_seller_opens_the_link_and_plays_at_once(tmp_path, visit):
    changes = {"agents.learner": {"kind": "fixed-price", "price": 1.2e-6}}
    clock = {"turns": {}, "live": {"play.real_time": True, "play.step_seconds": 0.05}}
    with Sitting("noisy-rivals", set=changes | {"compare.clock": clock}, steps=2, out=tmp_path) as sitting:
        page = visit(sitting.links["P1"], PHONE)
        press("Ready", page)
        for unclear in ("cheap", "-1", "1,000"):
            post(page, unclear)
            expect(page.get_by_role("status")).to_contain_text("Type a number")
        post(page, " 0,5")
        at_step(1, page)
        sold, profit = (figure(page, label).inner_text().replace(",", "") for label in ("Queries sold", "Profit"))
        press("10% higher", page)
        press("Post", page)
        press("Ready", page)  # the next game ends by the server's clock alone
        press("Finish", page)
        moves, live = sitting.wait().tables["moves"].filter(seat="seller_0").partition_by("part")
    assert live["made_by"].to_list() == ["stand-in"] * 2
    assert moves["action"].to_list() == pytest.approx([0.5e-6, 0.55e-6])
    assert [float(sold), float(profit)] == pytest.approx([moves["seen.queries"][1], 1e6 * moves["reward"][0]], rel=1e-3)


def test_two_people_play_a_game_under_two_treatments(tmp_path, visit):
    scenario = {
        "world": {"kind": "game-learning", "game": "teaching"},
        "agents": [{"kind": "fixed", "count": 2}],
        "compare": {"sight": {"full": {}, "blind": {"world.observed": []}}},
    }
    with Sitting(scenario, people="all", steps=1, out=tmp_path) as sitting:
        row, column = players = [visit(*each) for each in zip(sitting.links.values(), (WIDE, PHONE), strict=True)]
        press("Join", *players)
        shown = []
        for _ in range(2):
            press("Ready", *players)
            press("Up", row)
            press("Right", column)
            at_step(1, *players)
            shown.append([column.locator(".game mark").all_inner_texts(), column.locator(".game tr").last.inner_text()])
        press("Finish", *players)
        assert sitting.wait().tables["pay"]["reward"].to_list() == [6, 4]
    assert sorted(shown) == [[[], "1\tRight\t2"], [["2, 3"], "1\tRight\tUp\t2\t3"]]


def test_a_bidder_meets_a_trained_rival_whose_policy_is_kept(tmp_path, visit):
    scenario = {
        "world": {"kind": "auction", "rule": "second-price", "reserve": 0.1},
        "agents": [{"kind": "fixed"}, {"kind": "bandit", "high": 0.6}],
        "training": {"rounds": 2},
    }
    with Sitting(scenario, steps=2, out=tmp_path) as sitting:
        page = visit(sitting.links["P1"], PHONE)
        expect(page.locator("main")).to_contain_text("pays the next highest bid")
        press("Ready", page)
        value = float(figure(page, "The item's value to you").inner_text())
        post(page, "5")
        expect(page.locator(".game")).to_contain_text("Your bid of 5 was void")
        post(page, "90")
        at_step(2, page)
        told = page.locator(".game").inner_text()
        press("Finish", page)
        moves = sitting.wait().tables["moves"]
    assert value == pytest.approx(100 * moves["seen.value"][0], abs=0.01)
    assert f"won at a price of {100 * max(moves['action'][3], 0.1):.4g}." in told
    assert Sitting(scenario, steps=2, out=tmp_path).wait().tables["moves"].equals(moves)
    next((tmp_path / "policies").iterdir()).write_text("it is loaded, and not trained again")
    with pytest.raises(tatonne.InputError, match="policies"):
        Sitting(scenario, steps=2, out=tmp_path)


def test_workers_gather_trade_and_build_by_keyboard_and_by_touch(tmp_path, visit):
    scenario = {
        "world": {"kind": "gather-trade-build", "training": {"pretraining": 1, "retraining": 1, "episodes": 16}},
        "agents": ["us-federal", "free-market"],
        "compare": {"clock": {"turns": {"play.real_time": False, "play.steps": 5}, "live": {}}},
        "checks": [{"name": "even", "metric": "equality_us-federal", "minus": "equality_free-market", "at_least": 0}],
        "play": {"people": ["worker_0", "worker_1"], "treatments": ["turns/us-federal", "live/free-market"]},
    }
    with Sitting(scenario, out=tmp_path) as sitting:
        keys, touch = players = [visit(*each) for each in zip(sitting.links.values(), (WIDE, PHONE), strict=True)]
        press("Join", *players)
        press("Ready", *players)
        taps = [
            lambda: touch.get_by_label("left").tap(),
            lambda: touch.get_by_label("The map").tap(position={"x": 290, "y": 200}),  # below the worker
            lambda: touch.get_by_label("Sell Wood").tap(),
            *[lambda: press("Wait", touch)] * 2,
        ]
        for step, (key, tap) in enumerate(zip(["ArrowDown", "s", "s", "ArrowDown", "Space"], taps, strict=True)):
            at_step(step, *players)
            keys.keyboard.press(key)
            tap()
        expect(figure(keys, "Coin")).to_have_text("16.47")
        expect(figure(keys, "Marginal tax")).to_have_text("12%")
        expect(keys.locator(".schedule")).to_contain_text("510.3+37%")
        expect(keys.locator(".market").last).to_contain_text("Lowest ask 5")
        expect(touch.locator(".market").last).to_contain_text("your asks: 5")

        press("Ready", *players)
        keys.wait_for_selector("body[data-phase=playing]")
        keys.keyboard.down("ArrowDown")  # one press walks on, in real time
        expect(figure(keys, "Stone")).not_to_have_text("0", timeout=20_000)
    moves = sitting.close().tables["moves"]
    assert moves.filter(part=1, seat="worker_1")["action"].to_list() == [46, 49, 40, 0, 0]
    assert moves.filter(part=1, seat="worker_0")["seen.row"].to_list() == [0, 1, 2, 3, 4]
    assert set(moves.filter(part=2, seat="worker_1").select("action", "made_by").rows()) == {(0, "held")}
