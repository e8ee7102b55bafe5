"""`games/pointers.py` leans on `numba.core`. These fail if a release changes what it relies on."""

import sys

import numpy as np
from numba import njit

from tatonne import games
from tatonne.games.pointers import SEAT, by_reference


def test_a_pointer_lends_each_field_of_its_seat_and_keeps_no_reference():
    @njit
    def read(seats):
        seat = by_reference(seats)[1]
        seat.memory[0, 0] = 7
        return seat.player, seat.discount, seat.settings, seat.memory, seat.strategy, seat.shape, seat.payoffs

    seats = games.Match(games.Lineup(games.load("teaching"), [games.FictitiousPlay()] * 2)).seats
    assert SEAT.fields == games.Seat._fields
    references = sys.getrefcount(seats[1].memory)
    for found, given in zip(read(seats), seats[1], strict=False):
        np.testing.assert_array_equal(found, given)
    after = sys.getrefcount(seats[1].memory)
    assert (seats[1].memory[0, 0], after) == (7, references)
