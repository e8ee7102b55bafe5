"""Nash-Q (Hu and Wellman, 2003)."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from tatonne.games.learners.contract import MIXED, Round, Seat
from tatonne.games.learners.equilibrium_q import JOINT, EquilibriumLearner, part, revalue, update_all
from tatonne.games.solvers.stage_nash import select_nash
from tatonne.games.stochastic import StochasticGame


class NashQ(EquilibriumLearner):
    """V is the payoff in a Nash equilibrium of the two players' tables."""

    needs = ("actions", "rewards")
    players = 2
    label: Annotated[int, Field(ge=0)] | None = None
    """Select by Lemke-Howson from this label. By default the pure equilibrium with the largest sum comes first."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        return *super().settings(game, player), -1 if self.label is None else self.label

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        joint, width = part(seat, state, JOINT), seat.shape[-1, 1]
        seat.strategy[:] = 0
        for row in range(seat.shape[-1, 0]):
            for column in range(width):
                seat.strategy[column if seat.player else row] += joint[row * width + column]
        return MIXED

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        state, shape, label = round.state, seat.shape, int(seat.settings[3])
        first, second, joint = part(seat, state, 0), part(seat, state, 1), part(seat, state, JOINT)
        solved = not update_all(seat, round) or select_nash(
            first, second, shape[state, 0], shape[state, 1], shape[-1, 1], label, joint
        )
        revalue(seat, state)
        return solved
