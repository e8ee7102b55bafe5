"""Worked examples with answers derived by hand."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from pytest import approx

from tatonne import InputError, games
from tatonne.games.open import END, ByStage, Future, examples, game, markov, uniform


@game
def matrix(g, actions, row, column):
    a, b = (g.decide(p, player=p, actions=actions) for p in "AB")
    g.pay("A", row(a, b))
    g.pay("B", column(a, b))


PAYS = {"CC": 3, "CD": 0, "DC": 5, "DD": 1}
DILEMMA = matrix("CD", lambda a, b: PAYS[a + b], lambda a, b: PAYS[b + a])
PENNIES = matrix("HT", lambda a, b: a == b, lambda a, b: a != b)


def payoffs(report):
    return [(each.payoff, each.best_payoff) for each in report.deviations]


def test_dilemma():
    assert (report := DILEMMA.check({"A": "D", "B": "D"})).perfect and report.payoffs == {"A": 1, "B": 1}
    report = DILEMMA.check({"A": "C", "B": "C"})
    assert payoffs(report) == [(3, 5)] * 2 and not report.ok
    assert (report.at("B").best_move, report.at("B").hidden) == ("D", {(("A", "C"),): 1})
    assert DILEMMA.check({"A": "C", "B": "C"}, epsilon=2).perfect


def test_pennies_and_coordination():
    assert (report := PENNIES.check(dict.fromkeys("AB", uniform("HT")))).ok and report.payoffs == {"A": 0.5, "B": 0.5}
    assert not any(PENNIES.check({"A": a, "B": b}).one_step for a, b in product("HT", "HT"))
    meet = matrix("HT", lambda a, b: a == b, lambda a, b: a == b)
    assert meet.check({"A": "H", "B": "H"}).ok and meet.check({"A": "T", "B": "T"}).ok
    assert payoffs(meet.check({"A": "H", "B": "T"})) == [(0, 1)] * 2


def test_ultimatum():
    model, profiles = examples.ultimatum()
    greedy, fair = map(model.check, profiles.values())
    assert greedy.perfect and list(greedy.payoffs.values()) == [9, 1]
    assert (fair.one_step, fair.nash, fair.perfect, fair.subgame_gain) == (True, True, False, 4)
    report = model.check({"offer": 1, "accept": lambda offer: offer > 5 or uniform([True, False])})
    assert report.at("offer").payoff == 4.5 and payoffs(report) == [(0.5, 1)]
    assert model.check(model.solve()).payoffs == greedy.payoffs


def test_bayesian_updating():
    @game
    def guess(g, prior):
        state = g.chance("state", {"A": prior, "B": 1 - prior})
        signal = g.chance("signal", {s: 0.7 if s == state else 0.3 for s in "AB"})
        g.pay("P", g.decide("guess", player="P", actions="AB", sees=signal) == state)

    report = guess(0.6).check({"guess": lambda signal: signal})
    assert report.ok and [each.payoff for each in report.diagnostics] == approx([7 / 9, 14 / 23])
    assert report.payoffs["P"] == approx(0.7) and report.at("guess", "A").hidden[(("state", "A"),)] == approx(7 / 9)
    assert payoffs(guess(0.8).check({"guess": lambda signal: signal})) == [approx((7 / 19, 12 / 19))]


def test_bayesian_game():
    @game
    def prisoners(g, chance):
        rat = g.chance("rat", {True: chance, False: 1 - chance})
        one, two = g.decide("1", player="1", actions="cs"), g.decide("2", player="2", actions="cs", sees=rat)
        cell = ["cc", "cs", "sc", "ss"].index(one + two)
        g.pay("1", [-5, -1, -10, 0][cell])
        g.pay("2", ([-5, -10, -1, -2] if rat else [-11, -10, -7, -2])[cell])

    profile = {"1": "c", "2": lambda rat: "c" if rat else "s"}
    report = prisoners(0.5).check(profile)
    assert report.ok and report.at("1").values == {"c": -3, "s": -5}
    assert [report.at("2", rat).payoff for rat in (True, False)] == [-5, -10]
    assert prisoners(1 / 6).check(profile).ok and not prisoners(0.166).check(profile).ok


def by_value(report, field="payoff"):
    return [getattr(report.at("A/bid", value), field) for value in range(0, 101, 20)]


def test_second_price_auction():
    model, profiles = examples.auction()
    report = model.check(profiles["truthful"])
    assert report.perfect and by_value(report) == approx([0, 10 / 3, 10, 20, 100 / 3, 50])
    assert report.payoffs == approx({"A": 175 / 9, "B": 175 / 9, "seller": 275 / 9})
    found = model.check({"bid": 40}).at("B/bid", 100)
    assert (found.payoff, found.best_payoff) == approx((30, 60))


def test_first_price_auction():
    model, profiles = examples.auction(first_price=True)
    report = model.check(profiles["half"])
    assert report.ok and by_value(report) == approx([0, 5 / 2, 25 / 3, 35 / 2, 30, 275 / 6])
    assert report.payoffs == approx({"A": 625 / 36, "B": 625 / 36, "seller": 625 / 18})
    assert by_value(model.check(profiles["truthful"]), "best_payoff") == approx([0, 5 / 3, 5, 10, 50 / 3, 25])
    assert model.check(model.solve()).perfect


def test_one_step_is_weaker_than_nash():
    table = {"AWY": (3, 0), "AWZ": (0, 0), "AXY": (2, 3), "AXZ": (4, 1), "BW": (2, 3), "BX": (3, 2)}

    @game
    def myerson(g):
        path = g.decide("first", player="1", actions="AB") + g.decide("reply", player="2", actions="WX")
        path += g.decide("last", player="1", actions="YZ") if path[0] == "A" else ""
        for player, amount in zip("12", table[path], strict=True):
            g.pay(player, amount)

    report = myerson().check({"first": "B", "last": "Z", "reply": "W"})
    assert (report.one_step, report.nash, report.gains) == (True, False, {"1": 1, "2": 0})
    assert myerson().check(myerson().solve()).perfect


@pytest.mark.parametrize(("discount", "values"), [(0.9, (30, 14)), (0.5, (6, 6)), (0.4, (5, 17 / 3))])
def test_grim_trigger(discount, values):
    model, profiles = examples.repeated_dilemma(discount)
    report = model.check(profiles["grim"])
    assert tuple(report.at("A/move", "CC").values.values()) == approx(values) and report.perfect == (discount >= 0.5)


def test_tit_for_tat():
    def check(discount):
        model, profiles = examples.repeated_dilemma(discount)
        return model.check(profiles["tit-for-tat"])

    assert check(2 / 3).one_step and not check(0.66).one_step and check(0.9).nash and not check(0.9).perfect
    for state in ("CC", "CD"):
        assert check(0.9).at("A/move", state).values == approx({"C": 30, "D": 500 / 19})


@pytest.mark.parametrize(
    ("name", "values", "perfect"),
    [
        ("cooperate", [2, -78 / 11, 10, -310 / 19], [False, True, False, True]),
        ("repair", [-168 / 65, -488 / 65, -872 / 37, -1192 / 37], [True] * 4),
        ("defect", [-8 / 3, -8, -200 / 7, -40], [False] * 4),
    ],
)
def test_ecological_dilemma(name, values, perfect):
    made = [examples.ecological_dilemma(discount) for discount in (0.5, 0.9, 0.778, 130 / 167)]
    assert [v["A"] for model, profiles in made[:2] for v in model.values(profiles[name]).values()] == approx(values)
    assert [model.check(profiles[name]).perfect for model, profiles in made] == perfect


def test_a_backup_is_composition_with_the_stages_optic():
    model, profiles = examples.ecological_dilemma(0.5)
    optic, states = model.open().play(profiles["repair"]), [(None, "prosperous"), (None, "degraded")]

    def value(hidden, state):
        return Future({None: 1.0}, {"A": -90.0})

    for _ in range(15):
        value = optic.pull(value, states)
    assert [value(*state).credits["A"] for state in states] == approx([-2.587183, -7.510260], abs=1e-6)


def test_branching():
    @game
    def fork(g, left):
        side = g.chance("side", {"left": left, "right": 1 - left})
        g.pay("P", g.decide(side, player="P", actions=(1, 2) if side == "left" else (3, 4)))

    report = fork(0.25).check({"left": 2, "right": 3})
    assert report.payoffs["P"] == 11 / 4 and [each.gain for each in report.diagnostics] == [0, 1]
    report = fork(1).check({"left": 2, "right": 3})
    assert report.ok and len(report.diagnostics) == 1


def test_a_long_game_unravels_and_has_four_states():
    model, profiles = examples.repeated_dilemma(1, stages=300)
    report = model.check(profiles["grim"])
    assert len(model.arrays.roots) == 4 and report.payoffs["A"] == 900 and report.gains["A"] == 2
    assert {each.stage for each in report.deviations} == {299}
    assert model.check(model.solve()).payoffs == {"A": 300, "B": 300}
    late = ByStage(lambda stage, last: "C" if stage < 299 and last == "CC" else "D")
    assert model.check({"move": late}).payoffs["A"] == 898
    assert model.check(model.best_response("A", profiles["grim"])).payoffs == {"A": 902, "B": 897}


def test_dynamic_programming_agrees_with_the_mdp_solver():
    def machine(g, wear):
        if g.decide("act", player="owner", actions=("run", "mend")) == "mend":
            g.pay("owner", -3)
            return 0
        g.pay("owner", 4 - wear)
        return g.chance("wear", {wear + 1: 0.4, wear: 0.6}) if wear < 5 else END

    model = markov(machine, start=0, discount=0.95)
    expected = games.policy_iteration(model.finite()).values
    for profile in (model.solve(), model.best_response("owner")):
        assert [v["owner"] for v in model.values(profile).values()] == approx(expected)


def test_solving_mixes_where_it_must():
    assert PENNIES.solve()["A"](None) == approx({"H": 0.5, "T": 0.5})
    assert games.solve(PENNIES.finite())["equilibria"][0]["payoffs"] == [str(Fraction(1, 2))] * 2

    def stage(g, score):
        a, b = (g.decide(p, player=p, actions="HT") for p in "AB")
        won = (1 + score) * (a == b == "H") + (a == b == "T")
        g.pay("A", won)
        g.pay("B", -won)
        return int(a == b)

    model = markov(stage, start=0, discount=0.5)
    assert model.check(model.solve()).payoffs["A"] == approx(games.shapley_iteration(model.finite()).values[0, 0])


def test_learning_depends_on_the_start():
    model, profiles = examples.ecological_dilemma(0.9)
    for name, payoff in (("cooperate", 10), ("defect", -872 / 37)):
        profile, path = model.learn(profiles[name], rounds=100)
        assert path[100] < 0.02 and model.check(profile).payoffs["A"] == approx(payoff, abs=0.05)
    learners = [games.QLearning(explore=0.1), games.Fixed()]
    profile, _ = model.learn(profiles["cooperate"], rounds=50_000, learners=learners)
    assert model.check(profile).gains["A"] == 0


def test_parts_are_reused_under_their_own_names():
    @game
    def twice(g):
        g.play(DILEMMA, name="early")
        g.discount(0.5)

        @game
        def other_pair(g):
            g.pay("C", g.decide("pick", player="C", actions=(1, 2)))

        g.play(other_pair(), name="late")

    report = twice().check({"A": "D", "B": "D", "late/pick": 1})
    assert report.payoffs == {"A": 1, "B": 1, "C": 0.5} and payoffs(report) == [(1, 2)]


def cleared_on_edit(g):
    g.pay("A", g.decide("first", player="A", actions=(0, 1)) + g.decide("second", player="A", actions=(0, 1)))


def two_menus(g):
    g.pay("A", g.decide("pick", player="A", actions=range(g.chance("size", uniform([1, 2])))))


@pytest.mark.parametrize(
    ("model", "profile", "words"),
    [
        (DILEMMA, {"A": "C"}, "decision 'B' has no strategy"),
        (DILEMMA, {"A": "C", "B": {"C": 0.5, "D": 0.4}}, "decision 'B'.*add up to 0.9"),
        (DILEMMA, {"A": "C", "B": "X"}, "decision 'B'.*plays 'X'"),
        (DILEMMA, {"A": "C", "B": {}.__getitem__}, "decision 'B'.*gives no move"),
        (game(cleared_on_edit)(), {}, "decision 'second'.*imperfect recall.*'first'"),
        (game(cleared_on_edit, players=["Al"])(), {}, "decision 'first': unknown player 'A'"),
        (game(two_menus)(), {}, "decision 'pick'.*different players or actions"),
        (game(lambda g: g.pay("Bob", g.decide("x", player="A", actions=[1])))(), {}, "after 'x'.*unknown player 'Bob'"),
        (game(lambda g: g.chance("coin", {0: 0.5, 1: 0.6}))(), {}, "draw 'coin'.*add up to 1.1"),
        (markov(lambda g, s: g.decide("x", player="A", actions=(0, 1), sees=0), start=0, stages=2), {}, "'x'.*public"),
    ],
)
def test_faults_name_the_decision(model, profile, words):
    with pytest.raises(InputError, match=words):
        model.check(profile)


def test_command(cli, tmp_path, open_report):
    assert cli("game", "check", "ultimatum", "--profile", "fair", "--out", "run").returncode == 0
    assert "The profile is a Nash equilibrium" in open_report("run/report.html").inner_text("body")
    strict = cli("game", "check", "ultimatum", "--profile", "fair", "--require", "perfect", "--json")
    assert strict.returncode == 1 and strict.json["verdicts"] == {"one-step": True, "nash": True, "perfect": False}
    assert "C earns 5, but D earns 5.66667" in cli("game", "check", "repeated-dilemma", "--set", "discount=0.4").stdout
    assert cli("game", "check", "ultimatum", "--profile", "far").refused("'fair'")
    assert cli("game", "check", "ultimatum", "--set", "cake=3").refused("cake")
    (tmp_path / "broken.py").write_text("\nmodel = 1 / 0")
    assert cli("game", "check", "broken.py").refused("broken.py", "line 2", "ZeroDivisionError")
    assert cli("run", "grim-trigger").returncode == 0
    assert cli("run", "grim-trigger", "--set", "world.profile=tit-for-tat").returncode == 1


def test_with_a_last_stage_a_state_is_valued_from_when_play_can_meet_it():
    def stage(g, flipped):
        g.pay("A", g.decide("take", player="A", actions=(0, 10)))
        return not flipped

    values = markov(stage, start=False, stages=2).values({"take": ByStage(lambda stage, seen: 10)})
    assert values == {False: {"A": 20}, True: {"A": 10}}


@game
def coins(g, tosses, bids=1):
    g.pay("A", g.decide("bid", player="A", actions=range(bids)))
    for _ in range(tosses):
        g.chance("coin", {"heads": 0.5, "tails": 0.5})


@pytest.mark.parametrize(("tosses", "bids"), [(0, 10**10), (1900, 1), (2000, 1)])
def test_a_model_past_the_limits_is_refused_early(tosses, bids, monkeypatch):
    monkeypatch.setattr("tatonne.games.open.tracing.MOST_REPLAYS", 100_000)
    with pytest.raises(InputError, match="limit"):
        coins(tosses, bids).check({"bid": 0})


def test_the_longest_path_allowed_is_checked_but_too_deep_to_open():
    @game
    def corridor(g):
        for _ in range(1999):
            g.chance("step", {"on": 1})
        g.pay("A", g.decide("door", player="A", actions=(0, 1)))

    assert corridor().check({"door": 1}).perfect
    with pytest.raises(InputError, match="limit of 150 moves"):
        corridor().open().evaluate({"door": 1})


def test_a_model_with_no_name_takes_its_files(tmp_path):
    path = tmp_path / "market_entry.py"
    path.write_text(
        "from tatonne.games.open import game\n@game\ndef model(g): g.pay('A', g.decide('x', player='A', actions=[1]))"
    )
    assert games.load(path).title == "Market entry"


@game
def inspection(g, ruin=0):
    inspects = g.decide("inspect", player="tax", actions=(True, False))
    cheats = g.decide("cheat", player="firm", actions=(True, False, "flee"))
    g.pay("tax", inspects * (3 * (cheats is True) - 1))
    g.pay("firm", -1 - ruin if cheats == "flee" else cheats * (2 - 5 * inspects))


def test_an_equilibrium_whose_payoffs_cancel_to_zero_passes():
    mixed = {"inspect": {True: 0.4, False: 0.6}, "cheat": {True: 1 / 3, False: 2 / 3}}
    for profile in (mixed, inspection().solve()):
        report = inspection().check(profile)
        assert report.one_step and report.perfect and report.payoffs == approx({"tax": 0, "firm": 0})
    nearly = inspection(ruin=1e15).check(mixed | {"inspect": {True: 0.400001, False: 0.599999}})
    assert not nearly.one_step and not nearly.nash


@pytest.mark.parametrize("seed", range(8))
def test_an_endless_fair_game_is_solved_though_its_values_are_all_rounding(seed, monkeypatch):
    monkeypatch.setattr("tatonne.games.open.backup.MOST_SWEEPS", 20)
    wins = np.random.default_rng(seed).integers(4, size=(5, 5)) / 10

    def stage(g, state):
        a, b = (g.decide(player, player=player, actions=range(5)) for player in "AB")
        g.pay("A", wins[a, b] - wins[b, a])
        g.pay("B", wins[b, a] - wins[a, b])
        return state

    model = markov(stage, start=0, discount=0.8)
    assert model.check(model.solve()).perfect
