from fractions import Fraction
from itertools import count

import numpy as np
import pytest
from pytest import approx

from tatonne import InputError, games
from tatonne.games.trees import lemke
from tatonne.games.trees.cfr import RegretMinimiser
from tatonne.games.trees.linear_program import optimal_behaviour
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node
from tatonne.games.trees.solving import judged
from tatonne.games.trees.subgames import subgame_regrets

LEDUC_VALUE = -0.085606424


def random_tree(seed, players=2, zero_sum=False, depth=4):
    """Some moves are hidden, payoffs often tie, inner nodes pay too, and chance has impossible branches."""
    random, decisions, numbers = np.random.default_rng(seed), {}, count(1)

    def payoffs():
        paid = [Fraction(int(each)) for each in random.integers(-3, 4, players)]
        return (paid[0], 2 - paid[0]) if zero_sum else tuple(paid)

    def grow(left, seen):
        if not left or (left < depth and random.random() < 0.15):
            return Node(None, payoffs())
        mover = int(random.integers(-1, players))
        if mover == CHANCE:
            share = Fraction(int(random.integers(4)), 5)
            decision = InformationSet(CHANCE, 0, "", ("a", "b"), (share, 1 - share))
        else:
            new = InformationSet(mover, next(numbers), "", ("a", "b"))
            decision = decisions.setdefault((mover, seen[mover]), new)
        sees = [player == mover or random.random() < 0.4 for player in range(players)]
        after = [[(*own, (mover, move)) if sees[i] else own for i, own in enumerate(seen)] for move in "ab"]
        paid = payoffs() if not zero_sum and random.random() < 0.2 else None
        return Node(decision, paid, [grow(left - 1, each) for each in after])

    return games.ExtensiveForm("", tuple("ABC"[:players]), grow(depth, [()] * players))


def raked(tree):
    """The house takes a tenth of all winnings, so the sum is no longer constant."""

    def copy(node):
        paid = node.payoffs and tuple(each * Fraction(9, 10) if each > 0 else each for each in node.payoffs)
        return Node(node.decision, paid, list(map(copy, node.children)))

    return games.ExtensiveForm("", tree.players, copy(tree.root))


def in_normal_form(tree, behaviour):
    return games.regrets(tree.normal_form, tree.mixed(behaviour))


def random_behaviour(tree, seed):
    form = tree.sequence_form
    return form.by_information_set(
        form.normalised(np.random.default_rng(seed).integers(3, size=form.size).astype(object))
    )


def test_kuhn_is_worth_exactly_minus_one_eighteenth():
    found = games.tree_equilibrium(games.load("kuhn"))
    assert (found.payoffs, found.regrets) == ((Fraction(-1, 18), Fraction(1, 18)), (0, 0))
    assert games.tree_saddle_point(games.kuhn_poker(cards=6)).payoffs[0] == Fraction(-11, 180)


def test_leduc_has_its_published_size_value_and_rate_of_convergence():
    leduc = games.load("leduc")
    form = leduc.sequence_form
    assert (len(leduc.nodes), len(form.information_sets)) == (9457, 936)
    assert games.tree_saddle_point(leduc).payoffs[0] == approx(LEDUC_VALUE, abs=1e-9)
    minimiser = RegretMinimiser(form)
    assert form.regrets(minimiser.average).mean() == approx(2.373611, abs=1e-6)
    minimiser.run_to(469)  # where OpenSpiel's CFR+ and LiteEFG's both pass 1e-3
    assert form.regrets(minimiser.average).mean() == approx(1e-3, rel=0.15)


def test_other_peoples_files(shared_data):
    kuhn, leduc = (games.load(shared_data / "trees" / f"{name}_poker.efg") for name in ("kuhn", "leduc"))
    assert games.tree_equilibrium(kuhn).payoffs[0] == Fraction(-1, 18)
    assert games.tree_equilibrium(leduc).payoffs[0] == approx(LEDUC_VALUE, abs=1e-9)


@pytest.mark.parametrize("players", [1, 2, 3])
def test_regrets_are_those_of_the_normal_form(players):
    for seed in range(15):
        tree = random_tree(seed, players)
        behaviour = random_behaviour(tree, seed)
        assert games.tree_regrets(tree, behaviour) == in_normal_form(tree, behaviour)


def test_the_linear_program_finds_the_normal_forms_value():
    for seed in range(40):
        tree = random_tree(seed, zero_sum=True)
        form, found = tree.sequence_form, games.tree_saddle_point(tree)
        assert found.payoffs == games.saddle_point(tree.normal_form).payoffs
        assert in_normal_form(tree, found.behaviour) == [0, 0]
        assert form.regrets(optimal_behaviour(form, exact=False)).max() < 1e-9


def test_lemke_finds_an_equilibrium_of_the_normal_form():
    for seed in range(40):
        tree = random_tree(seed)
        form = tree.sequence_form
        assert in_normal_form(tree, form.by_information_set(next(lemke.candidates(form, exact=True)))) == [0, 0]
        assert form.regrets(next(lemke.candidates(form, exact=False))).max() < 1e-9


def test_a_large_general_tree_is_solved_to_rounding():
    found = games.tree_equilibrium(raked(games.kuhn_poker(cards=30)))
    assert found.method == "Lemke's algorithm" and found.exploitability < 1e-8


@pytest.mark.parametrize("players", [1, 2, 3])
def test_perfect_play_is_nash_in_the_normal_form_of_every_subgame(players):
    for seed in range(15):
        tree = random_tree(seed, players)
        found, careless = games.tree_equilibrium(tree), random_behaviour(tree, seed)
        subgames = [games.ExtensiveForm("", tree.players, root) for root in tree.subgames]
        assert found.concept == "subgame perfect"
        assert max(max(in_normal_form(each, found.behaviour)) for each in subgames) < 1e-7
        gains = np.array([in_normal_form(each, careless) for each in subgames])
        assert subgame_regrets(tree, careless) == gains.max(axis=0).tolist()


def test_subgames_cut_no_information_set():
    for seed in range(30):
        tree = random_tree(seed)

        def is_whole(root, tree=tree):
            inside = games.ExtensiveForm("", tree.players, root).nodes
            met = {node.decision for node in inside if node.decision and node.decision.player != CHANCE}
            return all(node in inside for node in tree.nodes if node.decision in met)

        assert set(tree.subgames) == {node for node in tree.nodes if node.decision and is_whole(node)}


def test_the_concept_is_judged_and_not_assumed():
    nodes = 'p "" 1 1 "" { "In" "Out" } 0 p "" 2 1 "" { "Share" "Fight" } 0 '
    tree = games.parse_efg('EFG 2 R "" { "E" "I" } ' + nodes + 't "" 1 "" { 3 2 } t "" 2 "" { -1 0 } t "" 3 "" { 0 5 }')
    plays = {"subgame perfect": [1, 0, 1, 0], "Nash": [0, 1, 0, 1], "approximate Nash": [1, 0, 0, 1]}
    for concept, moves in plays.items():
        assert judged(tree, np.array([1, 1, *moves], float), "").concept == concept


def test_cfr_meets_its_tolerance_with_three_players_or_says_that_it_did_not():
    tree = games.load("kuhn-3")
    found = games.tree_equilibrium(tree, games.Effort(tolerance=1e-4))
    assert (found.method, found.concept) == ("CFR+", "approximate Nash")
    assert max(games.tree_regrets(tree, found.behaviour)) == approx(found.exploitability)
    assert found.exploitability <= 1e-4
    assert found.payoffs[1] == approx(-1 / 48, abs=1e-3)  # Szafron, Gibson and Sturtevant's family
    with pytest.raises(games.Unsolved, match=r"after 5 iterations.*--iterations"):
        games.cfr_equilibrium(tree, games.Effort(1e-4, iterations=5))


def test_a_deep_centipede_stops_at_once():
    turn = 'p "" {0} {1} "" {{ "take" "pass" }} 0 t "" {1} "" {{ {2} {3} }} '
    turns = "".join(turn.format(i % 2 + 1, i + 1, i + 2 * (1 - i % 2), i + 2 * (i % 2)) for i in range(1500))
    answer = games.solve(games.parse_efg('EFG 2 R "" { "a" "b" } ' + turns + 't "" 0'))
    assert (answer["method"], answer["equilibria"][0]["payoffs"]) == ("backward induction", ["2", "0"])
    assert answer["information_sets"][1][-1] == "set 1500 (as after …" + ", pass" * 6 + ")"


def test_a_tree_of_one_leaf_and_a_missing_move():
    assert games.tree_equilibrium(games.parse_efg('EFG 2 R "" { "a" "b" } t "" 1 "" { 1 2 }')).payoffs == (1, 2)
    with pytest.raises(InputError, match="Player 1's information set 1"):
        games.tree_regrets(games.load("kuhn"), {})
