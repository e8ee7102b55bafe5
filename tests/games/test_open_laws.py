"""The laws of composition, on random games: both sides must give the same optic and the same diagnostics."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tatonne.games import open as og
from tatonne.games.open import Context, Future
from tatonne.games.open.optics import halves

BITS = (0, 1)
seeds = st.integers(0, 2**32)


def coin(rng):
    heads = rng.choice([0, 1, rng.random()], p=[0.2, 0.2, 0.6])
    return {0: 1 - heads, 1: heads}


def parts(seed, count):
    """Games from a bit to a bit, with a number flowing back, and a profile for them."""
    rng, profile = np.random.default_rng(seed), {}

    def one(name, player):
        profile[name] = [coin(rng), coin(rng)].__getitem__
        noise, fees = [coin(rng), coin(rng)], rng.normal(size=2).tolist()
        return (
            og.lens(lambda x: x, lambda x, r: fees[x] + (r or 0))
            >> [og.decision(name, BITS, player=player), og.nature(noise.__getitem__)][rng.random() < 0.3]
            >> og.pay("AB"[rng.integers(2)], fees.__getitem__)
        )

    return [one(f"d{i}", "AB"[i % 2]) for i in range(count)], profile


def shaped(wire, leaf):
    return tuple(shaped(each, leaf) for each in wire) if isinstance(wire, tuple) else leaf(wire)


def meaning(game, profile, inputs):
    def continuation(hidden, output):
        total = str(output).count("1") + hidden
        return Future({shaped(output, lambda bit: total - 2.0 * bit): 1.0}, {"A": total, "B": -(total**2)})

    prior = og.uniform((hidden, x) for i, x in enumerate(inputs) for hidden in range(i % 2 + 1))
    optic = game.play(profile)
    facts = {("output", pair): chance for pair, chance in optic.push(prior).items()}
    value = optic.pull(continuation, prior)
    for pair in prior:
        future = value(*pair)
        facts |= {(pair, player): future.credits.get(player, 0) for player in "AB"}
        facts |= {(pair, "feedback", shaped(s, lambda x: x and round(x, 9))): p for s, p in future.returns.items()}
    for each in game.evaluate(profile, Context(prior, continuation)):
        # Credits that a move cannot change may fall before or after it, so compare the difference between moves.
        facts[each.decision, each.seen] = each.values[1] - each.values[0]
    return facts


PAIRS = [(a, b) for a in BITS for b in BITS]


@given(seeds)
def test_identity_and_associativity_in_sequence(seed):
    (f, g, h), profile = parts(seed, 3)
    expected = approx(meaning(f >> g >> h, profile, BITS))
    sealed = og.branch(lambda _, inner=g >> h: inner)  # a branch keeps its parts from being flattened
    assert meaning(og.identity() >> f >> sealed >> og.identity(), profile, BITS) == expected


@settings(max_examples=12)
@given(seeds)
def test_associativity_side_by_side(seed):
    (f, g, h), profile = parts(seed, 3)

    def right(wire):
        first, second = halves(wire and wire[0])
        return wire and (first, (second, wire[1]))

    def left(wire):
        return wire and ((wire[0], wire[1][0]), wire[1][1])

    regrouped = og.lens(right, lambda _, r: left(r)) >> (f @ (g @ h)) >> og.lens(left, lambda _, r: right(r))
    inputs = [(pair, bit) for pair in PAIRS for bit in BITS]
    assert meaning(regrouped, profile, inputs) == approx(meaning((f @ g) @ h, profile, inputs))


@given(seeds)
def test_interchange(seed):
    (f, g, h, k), profile = parts(seed, 4)
    across, down = (meaning(game, profile, PAIRS) for game in ((f @ g) >> (h @ k), (f >> h) @ (g >> k)))
    assert across == approx(down)


@given(seeds, st.sampled_from(["left", "right"]))
def test_a_branch_is_the_side_that_runs(seed, side):
    (f, g), profile = parts(seed, 2)
    tagged = og.function(lambda x: (side, x)) >> (f | g)
    assert meaning(tagged, profile, BITS) == approx(meaning(f if side == "left" else g, profile, BITS))


@given(seeds)
def test_functions_and_the_algebra_give_the_same_diagnostics(seed):
    rng = np.random.default_rng(seed)
    prior, table = coin(rng), rng.normal(size=(2, 2, 2, 2, 2))

    @og.game
    def signalling(g):
        kind = g.chance("kind", prior)
        message = g.decide("send", player="A", actions=BITS, sees=kind)
        g.pay("A", -0.3 * message)
        g.discount(0.8)
        reply = g.decide("reply", player="B", actions=BITS, sees=message)
        last = g.decide("last", player="A", actions=BITS, sees=(kind, message))
        for player, amount in zip("AB", table[kind, message, reply, last], strict=True):
            g.pay(player, amount)

    profile = {"send": [coin(rng), coin(rng)].__getitem__, "reply": [coin(rng), coin(rng)].__getitem__}
    profile["last"] = coin(rng)
    report = signalling().check(profile)
    found = signalling().open().evaluate(profile)
    assert len(found) == sum(each.reached for each in report.diagnostics)
    for each in found:
        assert each.values == approx(report.at(each.decision, each.seen).values)
    assert signalling().open().closed(("A", "B")).check(profile).gains == approx(report.gains)
    assert signalling().check(signalling().solve()).perfect


def test_a_chain_of_a_thousand_parts_merges_its_paths():
    stage = og.decision("move", BITS, player="A") >> og.nature(lambda x: {x: 0.9, 1 - x: 0.1}) >> og.pay("A")
    chain = og.function(lambda _: 0)
    for _ in range(1000):
        chain >>= stage
    value = chain.play({"move": 1}).pull(Context().continuation, [(None, None)])(None, None)
    assert value.credits["A"] == approx(900) and all(each.ok for each in chain.evaluate({"move": 1}))
