"""The lobby and the clock, at made-up times."""

from collections import Counter
from contextlib import closing
from itertools import pairwise
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tatonne.play import clock, journal, lobby
from tatonne.play.game import Game
from tatonne.play.moves import Move, Refused
from tatonne.play.orders import balanced_orders
from tatonne.play.room import Party, Room
from tatonne.play.treatments import settings_of, treatments_of
from tatonne.scenario.reading import read
from tests.play.worlds import pot


class Rig:
    def __init__(self, opened, **settings):
        scenario = read(pot(**settings))
        treatments, settings = treatments_of(scenario, {}), settings_of(scenario)
        parties = [Party(i + 1, i, [Game(each, i) for each in treatments]) for i in range(settings.groups)]
        self.room, self.party = Room("", settings, treatments, parties), parties[0]
        self.room.resume(opened)

    def arrive(self, *names, at=0):
        for name in names:
            self.room.players[name].send, self.room.players[name].waiting_since = [].append, at
            self.room.record("joined", player=name)
        return lobby.seat_arrivals(self.room, at)[1]

    def begin(self, *names):
        self.arrive(*names)
        for name in names:
            self.room.record("ready", player=name)
        return self.advance(0)

    def drop(self, name, at):
        self.room.players[name].send, self.room.players[name].dropped_at = None, at

    def move(self, name, action, at=0, step=None):
        step = self.party.game.now if step is None else step
        clock.accept(self.room, self.room.players[name], Move(type="move", part=0, step=step, action=action), at)

    def advance(self, at):
        return clock.advance(self.room, self.party, at)

    def makers(self, seat):
        return [step.choices[seat].made_by for step in self.party.games[0].steps if seat in step.choices]

    def groups(self):
        return [sorted(player.name for player in party.members.values()) for party in self.room.parties]


@pytest.fixture
def rig(tmp_path):
    (tmp_path / journal.NAME).write_text(journal.first_line({}))
    with closing(journal.Journal(tmp_path)) as opened:
        yield lambda **settings: Rig(opened, **settings)


@given(st.integers(1, 7), st.integers(1, 3), st.integers(0, 99))
def test_orders_balance_positions_and_what_follows_what(treatments, blocks, seed):
    orders = balanced_orders(treatments, blocks * treatments * (1 + treatments % 2), seed)
    assert all(sorted(order) == list(range(treatments)) for order in orders)
    positions = Counter(place for order in orders for place in enumerate(order))
    successions = Counter(pair for order in orders for pair in pairwise(order))
    assert len(positions) == treatments**2 and len(set(positions.values())) == 1
    assert len(successions) == treatments * (treatments - 1) and len(set(successions.values())) <= 1


def test_orders_are_random():
    assert len({tuple(balanced_orders(3, 1, seed)[0]) for seed in range(40)}) == 6


def test_groups_form_by_arrival_and_pass_over_a_closed_tab(rig):
    sitting = rig(play={"groups": 3})
    sitting.arrive("P1", at=0)
    sitting.arrive("P5", at=1)
    sitting.drop("P1", at=2)
    assert sitting.arrive("P4", at=3) == inf
    assert sitting.groups() == [["P4", "P5"], [], []]


def test_a_group_starts_short_after_the_wait_and_a_latecomer_takes_the_seat_back(rig):
    sitting = rig(play={"lobby_seconds": 30})
    assert sitting.arrive("P1", at=-30) == 0 and sitting.groups() == [[]]
    lobby.seat_arrivals(sitting.room, 0)
    sitting.begin("P1")
    sitting.move("P1", 1)
    sitting.advance(1)
    sitting.begin("P2")
    sitting.move("P1", 1)
    assert sitting.advance(2) == 61  # now P2 is waited for
    sitting.move("P2", 2)
    sitting.advance(3)
    assert sitting.makers("giver_1") == ["stand-in", "person"]


def test_someone_who_never_gets_ready_holds_up_the_game_only_for_the_lobbys_wait(rig):
    sitting = rig(play={"lobby_seconds": 30})
    sitting.arrive("P2")
    assert sitting.begin("P1") == 30 and not sitting.party.has_begun
    sitting.advance(30)
    assert sitting.party.has_begun


def test_two_missed_turns_end_the_waiting(rig):
    sitting = rig(play={"step_seconds": 10})
    sitting.begin("P1", "P2")
    for opened in (0, 10):
        sitting.move("P1", 1, at=opened + 3)
        assert sitting.advance(opened + 9.9) == opened + 10
        sitting.advance(opened + 10)
    sitting.move("P1", 1, at=21)
    sitting.advance(21)
    assert sitting.makers("giver_1") == ["stand-in"] * 3
    assert [step.choices["giver_0"].seconds for step in sitting.party.game.steps] == [3, 3, 1]


def test_a_lost_connection_is_waited_for_once_and_an_empty_game_stands_still(rig):
    sitting = rig(play={"grace_seconds": 5})
    sitting.begin("P1", "P2")
    sitting.drop("P2", at=1)
    sitting.move("P1", 1)
    assert sitting.advance(2) == 6
    sitting.advance(6)
    sitting.move("P1", 1)
    sitting.advance(6.1)
    sitting.drop("P1", at=7)
    assert sitting.advance(16.1) == sitting.advance(1000) == inf and sitting.makers("giver_1") == ["stand-in"] * 2
    sitting.room.players["P1"].send = [].append
    assert sitting.advance(2000) == pytest.approx(2050)  # the clock goes on from where it stood


@pytest.mark.parametrize(("roles", "held"), [({}, 2), ({"giver": {"idle": 1}}, 1)])
def test_real_time_keeps_its_pace_and_holds_a_move(rig, roles, held):
    sitting = rig(play={"real_time": True, "step_seconds": 1, "grace_seconds": 0, "roles": roles})
    assert sitting.begin("P1", "P2") == 1
    sitting.move("P1", 2)
    assert sitting.advance(0.5) == 1 and sitting.advance(1.2) == 2
    sitting.move("P2", 1, step=0)  # it crossed the step on its way
    assert sitting.advance(2) == 3
    sitting.drop("P1", at=2.5)
    assert sitting.advance(9) == 9.5  # no rush to catch up
    assert sitting.makers("giver_0") == ["person", "held", "stand-in"]
    assert [step.actions[0] for step in sitting.party.game.steps] == [2, held, 0]
    assert sitting.makers("giver_1")[1] == "person"


def test_a_slow_role_is_asked_only_when_it_is_due(rig):
    sitting = rig(has_steward=True, play={"people": ["giver_0", "steady"]})
    sitting.begin("P1", "P2")
    sitting.move("P1", 2)
    sitting.move("P2", 3)
    sitting.advance(1)
    with pytest.raises(Refused, match="not your turn"):
        sitting.move("P2", 1)
    sitting.move("P1", 1)
    sitting.advance(2)
    assert [step.actions for step in sitting.party.game.steps] == [[2, 0, 3], [1, 0, None]]
    assert sitting.party.game.earned_in_person["steward_0"] == 2 * 3 + 1 * 3
    (line,) = sitting.room.players["P2"].send.__self__[-1]["history"]
    assert (line["step"], line["action"], line["reward"]) == (1, 3, 9)


def test_people_in_slow_roles_get_twenty_turns(rig):
    assert rig(has_steward=True, play={"people": "steward"}, steps=99).party.game.treatment.plan.steps == 40


def test_pay_is_the_base_plus_the_rate_on_own_moves_and_never_less_than_the_base(rig):
    sitting = rig(givers=3, play={"base_pay": 5, "pay_rate": 0.1, "grace_seconds": 0})
    sitting.arrive("P1", "P2")
    lobby.seat_arrivals(sitting.room, 0, at_once=True)
    sitting.begin("P1", "P2")
    sitting.move("P1", 2)
    sitting.move("P2", 0)
    sitting.advance(1)
    sitting.drop("P2", at=1)
    sitting.move("P1", 2)
    sitting.advance(2)
    assert sitting.party.game.earned == {"giver_0": -2, "giver_1": 2, "giver_2": 2}
    assert [sitting.room.pay_of(player) for player in sitting.room.players.values()] == [5, 5.1, 0]
