import tomllib
from pathlib import Path

import numpy as np
import pytest

import tatonne
from tatonne import InputError, games
from tatonne.core.kinds import find
from tatonne.games.normal_form import fractions
from tatonne.games.solvers.linear import best_mixture
from tatonne.games.solvers.regret import swap_gains
from tatonne.games.solvers.stage import maximin

KINDS = list(tomllib.loads(Path(games.__file__).with_name("catalog.toml").read_text())["learner"])
KINDS = [kind for kind in KINDS if not kind.startswith("cfr")]  # CFR plays no sampled rounds


def played(game, *learners, steps, seed=0):
    game = games.load(game) if isinstance(game, str) else game
    return games.Match(games.Lineup(game, learners), seed).play(steps)


def test_fictitious_play_follows_shapleys_cycle():
    match, changes, last = played("shapley", *[games.FictitiousPlay()] * 2, steps=1), [], (0, 0)
    while match.steps < 260:
        if (now := tuple(match.play(1).arena.actions)) != last:
            changes.append(match.steps)
        last = now
    assert changes == [2, 4, 8, 15, 26, 43, 69, 108, 166, 252]
    counts = match.play(100_000 - 260).counts
    assert (counts.sum(axis=1).tolist(), counts.sum(axis=0).tolist()) == ([49140, 16151, 34709], [50877, 25445, 23678])


def test_hart_mas_colell_has_the_published_rate():
    game, learner = games.load("shapley"), games.HartMasColell(inertia=5)
    for steps, expected in ((10**4, 0.049), (10**6, 0.008)):
        joints = [played(game, learner, learner, steps=steps, seed=seed).counts / steps for seed in range(20)]
        worst = [max(swap_gains(game, joint, player).max() for player in (0, 1)) for joint in joints]
        assert np.median(worst) == pytest.approx(expected, rel=0.5)


def test_regret_matching_keeps_its_bound_with_three_players():
    game = games.NormalForm(np.random.default_rng(0).random((3, 4, 3, 5)))
    joint = played(game, *[games.RegretMatching()] * 3, steps=40_000).counts / 40_000
    for player, count in enumerate(game.shape):
        assert swap_gains(game, joint, player).sum(axis=0).max() <= (count / 40_000) ** 0.5


def test_smooth_responses_maximise_payoff_plus_their_bonus():
    game, rival = games.NormalForm([[[1], [0.9], [0]], [[0], [0], [0]]]), games.Fixed()
    logit = np.exp(np.array([1, 0.9, 0]) / 0.5)
    exponential = played(game, games.ExponentialFictitiousPlay(temperature=0.5), rival, steps=9).policy()
    assert exponential.ravel() == pytest.approx(logit / logit.sum())
    assert played(game, games.SmoothFictitiousPlay(temperature=0.5), rival, steps=9).policy().ravel() == pytest.approx(
        [0.6, 0.4, 0]
    )


def test_discounting_tracks_an_opponent_who_changes():
    for learner, reply in ((games.FictitiousPlay(), 0), (games.DiscountedFictitiousPlay(), 1)):
        match = played("pennies", learner, games.Fixed(strategy=(1, 0)), steps=1000)
        match.seats[1].memory[0] = 0, 1
        assert match.play(200).arena.actions[0] == reply


def test_replicators_follow_their_equations():
    start = np.array([0.5, 0.3, 0.2])
    learner = games.Replicator(start=tuple(start), background=2)
    fitness = 2 + games.load("rock-paper-scissors").payoffs[0] @ start
    shares = played("rock-paper-scissors", learner, learner, steps=1).policy()[0].sum(axis=1)
    assert shares == pytest.approx(start * fitness / (start @ fitness))
    # The continuous flow circles: the product of the shares is conserved.
    learner = games.ContinuousReplicator(start=tuple(start))
    shares = played("rock-paper-scissors", learner, learner, steps=10_400).policy()[0].sum(axis=1)
    assert shares.prod() == pytest.approx(start.prod(), rel=1e-3)
    assert abs(shares - start).max() > 0.1


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(("discount", "action"), [(0.9, 0), (0.1, 1)])
def test_a_patient_rational_learner_cooperates_with_tit_for_tat(seat, discount, action):
    learners = [games.RationalLearning(), games.TitForTat()][:: -1 if seat else 1]
    copying = [0, 0, 1, 0, 1] if seat else [0, 0, 0, 1, 1]
    hypotheses = np.eye(2)[[copying, [1] * 5]].tolist()
    learners[seat] = games.RationalLearning(hypotheses=hypotheses)
    assert played(games.repeated(games.load("dilemma"), discount), *learners, steps=200).counts[action, action] > 190


@pytest.mark.parametrize("kind", ["q-learning", "joint-action-learning", "friend-q", "foe-q", "ce-q"])
def test_alone_every_q_learner_solves_the_mdp(kind):
    random = np.random.default_rng(0)
    problem = games.mdp(random.random((4, 3)), random.dirichlet(np.ones(4), (4, 3)), 0.5)
    match = played(problem, find("learner", kind)(explore=1), steps=50_000)
    assert match.estimates()[0] == pytest.approx(games.policy_iteration(problem).values[0], abs=0.02)


@pytest.mark.parametrize("objective", ["utilitarian", "egalitarian", "republican", "libertarian"])
def test_ce_q_plays_the_correlated_equilibrium_of_its_objective(objective):
    game = games.NormalForm(np.array([[[6, 2], [7, 0]], [[6, 8], [3, 0]]]))
    learner = games.CorrelatedQ(objective=objective, explore=1)
    match = played(games.repeated(game, 0), learner, learner, steps=200)
    exact = [games.correlated_equilibrium(game, objective, player=player) for player in (0, 1)]
    assert match.estimates() == pytest.approx([float(exact[i].payoffs[i]) for i in (0, 1)])
    if objective != "libertarian":
        assert match.policy()[0] == pytest.approx(exact[0].distribution.astype(float), abs=0.005)


def test_the_compiled_program_agrees_with_the_exact_one():
    random = np.random.default_rng(0)
    for _ in range(300):
        table = random.integers(-2, 3, random.integers(1, 7, 2))
        value = (table @ best_mixture(fractions(table))).min()
        assert maximin(table.astype(float), len(table), np.zeros(table.shape[1])) == pytest.approx(
            float(value), abs=1e-8
        )


@pytest.mark.parametrize("kind", KINDS)
def test_any_learner_meets_any_other(kind):
    game = games.load("rock-paper-scissors")
    for rival in set(KINDS) - ({"adversary"} & {kind}):
        match = played(game, find("learner", kind)(), find("learner", rival)(), steps=100)
        assert (match.counts.sum(), match.arena.unsolved.sum()) == (100, 0), rival
        assert match.policy().sum() == pytest.approx(1)


def test_how_a_run_is_cut_changes_no_draw():
    learners = games.QLearning(), games.MinimaxQ()
    whole, cut = played("soccer", *learners, steps=3000), played("soccer", *learners, steps=1000).play(2000)
    assert (whole.counts == cut.counts).all()
    assert (whole.counts != played("soccer", *learners, steps=3000, seed=1).counts).any()


class Spy(games.Learner):
    """Plays 1 once it has seen anything that it did not declare."""

    @staticmethod
    def act(seat, state, signal):
        return int(
            seat.memory[0, 0] > 0 or signal > 0 or seat.payoffs.size + seat.rewards.size + seat.strategies.size > 0
        )

    @staticmethod
    def learn(seat, round):
        seat.memory[0, 0] = round.others >= 0 or round.joint >= 0
        return True


class Watcher(Spy):
    needs = ("actions",)


class CompiledWatcher(Watcher):
    compiled = True


def test_a_users_learner_sees_only_what_it_declares_and_compiles_to_the_same_play():
    assert played("pennies", Spy(), games.RegretMatching(), steps=50).counts[1].sum() == 0
    plain, compiled = (played("pennies", cls(), games.RegretMatching(), steps=50) for cls in (Watcher, CompiledWatcher))
    assert plain.counts[1].sum() == 49
    assert (plain.counts == compiled.counts).all()


@pytest.mark.parametrize(
    ("world", "kinds", "message"),
    [
        ({"game": "pennies", "observed": ["actions"]}, ["nash-q", "q-learning"], "nash-q: .*the others' rewards"),
        ({"game": "soccer"}, ["q-learning", "fictitious-play"], "fictitious-play: .*stochastic game"),
        ({"game": "pennies"}, ["adversary"] * 2, "each need to see"),
        ({"game": "pennies"}, ["fixed"] * 3, "2 players"),
        ({"game": {"payoffs": np.ones((3, 2, 2, 2)).tolist()}}, ["minimax-q"] * 3, "minimax-q: it is for 2 players"),
    ],
)
def test_an_impossible_pairing_is_refused(world, kinds, message):
    with pytest.raises(InputError, match=message):
        tatonne.run({"world": {"kind": "game-learning", **world}, "agents": kinds})


@pytest.mark.parametrize(
    ("criterion", "game", "meets", "fails"),
    [
        ("play", "pennies", [games.ExponentialFictitiousPlay(temperature=0.2)] * 2, [games.FictitiousPlay()] * 2),
        ("payoffs", "shapley", [games.Fixed()] * 2, [games.FictitiousPlay()] * 2),
        (
            "opponent",
            "pennies",
            *([x, games.Fixed(strategy=(0.2, 0.8))] for x in (games.FictitiousPlay(), games.Fixed())),
        ),
        ("safety", "pennies", *([x, games.Adversary()] for x in (games.RegretMatching(), games.FictitiousPlay()))),
        ("consistency", "teaching", *([x, games.FictitiousPlay()] for x in (games.RegretMatching(), games.Teacher()))),
    ],
)
def test_each_criterion_can_pass_and_fail(criterion, game, meets, fails):
    for (first, second), verdict in ((meets, "pass"), (fails, "fail")):
        agents, checks = [tatonne.Group(first, name="a"), second], games.criterion_checks(criterion, ["a"])
        result = tatonne.run(
            games.GameLearning(game=game), agents, steps=20_000, seeds=4, checks=checks, set={"record.points": 0}
        )
        assert result.checks[0].verdict == verdict


class Copycat(games.Learner):
    needs = ("strategies",)

    @staticmethod
    def act(seat, state, signal):
        return int(seat.strategies[1 - seat.player].argmax())


class Alternator(games.Learner):
    @staticmethod
    def act(seat, state, signal):
        return int(seat.memory[0, 0])

    @staticmethod
    def learn(seat, round):
        seat.memory[0, 0] = 1 - round.action
        return True


@pytest.mark.parametrize("order", [1, -1])
def test_strategies_are_last_rounds_in_either_seat_and_measuring_shows_no_more(order):
    match = games.Match(games.Lineup(games.load("pennies"), [Alternator(), Copycat()][::order]))
    for _ in range(10):
        match.play(1).policy()
    assert match.counts.trace() == 1


def test_rational_learning_takes_a_rival_with_many_actions():
    stage = games.NormalForm([np.eye(2, 40), np.eye(2, 40)])
    match = games.Match(games.Lineup(stage, [games.RationalLearning(), games.Fixed(strategy=np.eye(40)[1])]))
    assert match.play(20).counts[1, 1] >= 18


def test_a_tree_can_be_played_and_a_huge_constant_payoff_moves_no_population():
    tree = games.parse_efg('EFG 2 R "" { "a" } p "" 1 1 "" { "l" "r" } 0 t "" 1 "" { -1e30 } t "" 1')
    match = games.Match(games.Lineup(tree, [games.Replicator()])).play(5)
    assert match.policy()[0] == pytest.approx([2 / 3, 1 / 3])
