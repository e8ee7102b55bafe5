"""The rules, against the AI Economist's published behaviour."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tatonne import InputError, tax
from tatonne.tax import welfare
from tatonne.tax.schedules import US_FLOORS, US_RATES, tax_on
from tatonne.tax.world.economy import house_payments
from tatonne.tax.world.observations import AREA, PLANES, SPAN, WINDOW
from tatonne.tax.world.state import ASK, BID, BUILD, NOBODY, SIGHT, STONE, WATER, WOOD

LEFT, RIGHT, UP, DOWN = range(46, 50)


def bid(price):
    return 2 + price


def ask(price):
    return 13 + price


def random_actions(legal, random):
    return (random.random(legal.shape) * legal).argmax(-1)


def places(episodes):
    return np.stack(np.divmod(episodes.workers["cell"], episodes.shape[1]), axis=-1) - SIGHT


def traders(**settings):
    episodes = tax.Episodes(tax.Economy(map=tax.Drawn(rows="....;.WS.;...."), **settings))
    episodes.workers["coin"] = episodes.workers["opening"] = 100
    episodes.workers["goods"] = 9
    return episodes


def test_random_play_matches_the_peer():
    episodes, random = tax.Episodes(tax.Economy(), 96), np.random.default_rng(0)
    for _ in range(1000):
        episodes.step(random_actions(episodes.observe()[1], random))
    for found, mean, deviation in [
        (episodes.coin.sum(1), 434, 119),
        (welfare.equality(episodes.coin), 0.517, 0.171),
        (episodes.worlds["trades"].sum(1), 305, 54),
        (episodes.workers["houses"].sum(1), 28.7, 7.3),
        (episodes.workers["labour"].mean(1), 699, 18),
    ]:
        assert found.mean() == pytest.approx(mean, abs=2.5 * deviation * np.sqrt(1 / 30 + 1 / 96))
        assert found.std() == pytest.approx(deviation, rel=0.4)


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(2, 12), st.booleans(), st.sampled_from(["quadrant", "split"]))
def test_coin_and_goods_are_conserved(seed, workers, macro, layout):
    economy = tax.Economy(workers=workers, map={"kind": layout, "starts": "random"}, period=30, regrowth=0.2)
    episodes, random = tax.Episodes(economy, 4, seed=seed), np.random.default_rng(seed)
    episodes.set_rates(random.random((4, 7)))
    seats = episodes.workers
    for _ in range(40 if macro else 200):
        if macro:
            episodes.step_macro(random.integers([5, 2, 9], size=(4, workers, 3)))
        else:
            episodes.step(random.integers(50, size=(4, workers)))  # illegal ones too
        assert episodes.coin.sum(1) == pytest.approx((seats["houses"] * seats["payment"]).sum(1))
        assert seats["prospect"].sum(1) == pytest.approx(episodes.coin.sum(1))
        held = seats["goods"].sum(-1) + seats["depth"][:, :, :, ASK].sum((-2, -1))
        assert (held == seats["gathered"] + seats["bought"] - seats["sold"] - 2 * seats["houses"]).all()
        assert (seats["bought"].sum(1) == seats["sold"].sum(1)).all()
        assert (seats["escrow"] == seats["depth"][:, :, :, BID].sum(2) @ np.arange(11)).all()
        assert min(seats["coin"].min(), seats["goods"].min(), (5 - seats["open"]).min()) >= 0
        under = np.take_along_axis(episodes.cells, seats["cell"], axis=1)
        assert (under["occupant"] == np.arange(workers)).all() and (under["terrain"] < WATER).all()
        assert ((under["owner"] == NOBODY) | (under["owner"] == np.arange(workers))).all()


def test_an_action_costs_labour_exactly_when_its_mask_allows_it():
    for action in range(1, 50):
        episodes = traders()
        episodes.workers["coin"][0, 0], episodes.workers["goods"][0, 0] = 4.5, (action % 2, 1)
        is_legal = episodes.observe()[1][0, 0, action]
        episodes.step([[action, 0, 0, 0]])
        assert episodes.workers["labour"][0, 0] == is_legal * (10 if action == BUILD else 0.25 if action < LEFT else 1)


@pytest.mark.parametrize(
    ("steps", "gains"),
    [
        ([[bid(7), 0, 0, 0], [0, ask(3), 0, 0]], [-7, 7, 0, 0]),  # the older order sets the price
        ([[0, ask(3), 0, 0], [bid(7), 0, 0, 0]], [-3, 3, 0, 0]),
        ([[bid(7), ask(3), 0, 0]], [-3, 3, 0, 0]),  # the ask, if they are equally old
        ([[bid(2), ask(3), 0, 0]], [0, 0, 0, 0]),
        ([[0, 0, ask(3), 0], [0, ask(3), 0, ask(4)], [bid(9), 0, 0, 0]], [-3, 0, 3, 0]),  # price, then age
        ([[ask(1), ask(5), 0, 0], [bid(6), 0, 0, 0]], [-5, 5, 0, 0]),  # never with oneself
        ([[ask(1), 0, 0, 0], [bid(6), bid(2), 0, 0]], [1, -1, 0, 0]),  # a stuck buyer is skipped
        ([[ask(3), 0, 0, 0], *[[0] * 4] * 49, [0, bid(3), 0, 0]], [3, -3, 0, 0]),  # the 51st round
        ([[ask(3), 0, 0, 0], *[[0] * 4] * 50, [0, bid(3), 0, 0]], [0, 0, 0, 0]),
    ],
)
def test_auction(steps, gains):
    episodes = traders()
    for actions in steps:
        episodes.step([actions])
    assert (episodes.coin[0] - 100).tolist() == gains


def test_tax_is_marginal_and_transfers_are_not_taxed():
    episodes = traders(period=2, payments=[20] * 4)
    episodes.set_rates(US_RATES)
    for actions in ([BUILD, 0, 0, 0], [0] * 4, [0] * 4, [0] * 4):
        episodes.step([actions])
    due = 9.7 * 0.1 + 10.3 * 0.12
    assert episodes.coin[0] - 100 == pytest.approx(np.array([20 - due, 0, 0, 0]) + due / 4)
    assert tax_on(np.array([-5, 20]), US_FLOORS, US_RATES) == pytest.approx([0, due])


def test_tax_is_capped_at_free_coin():
    episodes = traders(period=2, payments=[20] * 4)
    episodes.workers["coin"] = episodes.workers["opening"] = 0
    episodes.set_rates([1] * 7)
    episodes.step([[BUILD, 0, 0, 0]])
    episodes.step([[bid(8), 0, 0, 0]])
    assert episodes.coin[0].tolist() == [11, 3, 3, 3]


def test_sources_regrow_at_their_rate_and_pay_the_bonus():
    episodes = tax.Episodes(tax.Economy(workers=2, map=tax.Drawn(rows="S.W"), regrowth=0.1), 200)
    for _ in range(200):
        episodes.step(np.zeros((200, 2), int))
    seats = episodes.workers
    assert seats["labour"].mean() == pytest.approx(1 + 199 * 0.1, rel=0.03)
    assert seats["gathered"].sum() == pytest.approx((seats["labour"] * (1 + seats["bonus"])).sum(), rel=0.01)


def test_the_quadrant_and_what_is_seen_of_it():
    episodes = tax.Episodes(tax.Economy())
    assert np.bincount(tax.Quadrant().terrain().ravel())[[STONE, WOOD, WATER]].tolist() == [20, 20, 33]
    order = episodes.workers["rank"][0].argsort()
    assert places(episodes)[0, order].tolist() == [[0, 24], [24, 0], [0, 0], [24, 24]]
    seen, legal = episodes.observe()
    assert seen.shape == (1, 4, 9 * 121 + 1 + 136) and episodes.observe_planner()[0].shape == (1, 86 + 6 * 4)
    planes = dict(zip(PLANES, seen[0, order[2], :WINDOW].reshape(-1, SPAN, SPAN), strict=True))
    assert (planes["wood"][5:, 5:] == (tax.Quadrant().terrain()[:6, :6] == WOOD)).all()
    assert (planes["in bounds"].sum(), planes["occupant"].ravel()[AREA // 2]) == (36, 1)
    assert np.flatnonzero(legal[0, order[2]]).tolist() == [0, 2, 24, RIGHT, DOWN]


def test_the_planner_chooses_only_as_a_period_begins_and_under_the_cap():
    episodes = tax.Episodes(tax.Economy())
    assert episodes.observe_planner(cap=0.1)[1].sum(-1).tolist() == [[4] * 7]
    episodes.set_rates([0.3] * 7)
    assert episodes.rates_chosen([[0, 1, 2, 21, 0, 0, 0]])[0, :4].tolist() == [0.3, 0, 0.05, 1]
    episodes.step([[0] * 4])
    assert episodes.observe_planner()[1].sum() == 7
    with pytest.raises(InputError, match="as a period begins"):
        episodes.set_rates([0.5] * 7)


def test_the_controller_walks_round_water_and_builds():
    maze = ";".join(["." * 40, "@." + "@" * 38, "S" + "." * 9 + "W" + "." * 29])
    episodes = tax.Episodes(tax.Economy(workers=2, map=tax.Drawn(rows=maze), regrowth=1e-9))
    walker = episodes.workers["rank"][0].argmin()
    episodes.workers["bonus"], intentions = 0, np.zeros((1, 2, 3), int)
    intentions[0, walker] = 2, 1, 0
    episodes.workers["goods"][0, walker, STONE] = 1
    for _ in range(6):
        episodes.step_macro(intentions)
    assert episodes.workers[["houses", "labour"]][0, walker].tolist() == (1, 49 + 1 + 1 + 10)


def test_split_world_parts_the_ranks():
    episodes = tax.Episodes(tax.Economy(workers=6, map=tax.Split(above=[2, 6])), 20)
    assert (episodes.by_rank(places(episodes)[..., 0] < 12) == [0, 1, 0, 0, 0, 1]).all()


def test_payments_are_the_published_order_statistics():
    assert house_payments(4) == pytest.approx(tax.Economy().payments_by_rank, abs=0.03)
    ten = [10.51, 11.10, 11.78, 12.59, 13.57, 14.80, 16.44, 18.77, 22.16, 26.57]
    assert house_payments(10) == pytest.approx(ten, abs=0.04)


def test_welfare_measures():
    coin = np.array([1.0, 2, 3, 10])
    assert welfare.equality(coin) == pytest.approx(1 - abs(coin - coin[:, None]).sum() / (2 * 3 * 16))
    assert welfare.equality(np.array([[0.0, 0], [0, 5], [5, 5]])).tolist() == [1, 0, 1]
    assert welfare.equality(np.eye(30)[0]) == pytest.approx(2 / 31)
    utility = (coin**0.77 - 1) / 0.77 - 0.21
    found = tax.Economy(objective="weighted-utility").welfare(coin, np.ones(4))
    assert found == pytest.approx((utility / coin).sum() / (1 / coin).sum())


@pytest.mark.parametrize("rows", ["W @;  S", "w.~\r\n\r\n..s  \r\n", "  W . @\n  . . S\n"])
def test_maps_as_people_type_them(rows):
    assert (tax.Drawn(rows=rows).terrain() == tax.Drawn(rows="W.@\n..S").terrain()).all()


@pytest.mark.parametrize("actions", [[[50, 0, 0, 0]], [[-1, 0, 0, 0]], [[0.5, 0, 0, 0]], [0, 0, 0, 0]])
def test_impossible_actions_are_refused(actions):
    with pytest.raises(InputError, match="from 0 to 49"):
        traders().step(actions)
