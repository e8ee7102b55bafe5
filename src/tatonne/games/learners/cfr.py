"""Counterfactual regret minimisation as a learner's kind. The iteration itself is in `trees/cfr.py`."""

from collections.abc import Sequence
from typing import ClassVar

from tatonne.core.errors import InputError
from tatonne.games.learners.contract import Learner
from tatonne.games.stochastic import StochasticGame


class CFR(Learner):
    """Regret matching at every information set of a tree, on exact expected payoffs (Zinkevich et al., 2007)."""

    needs = ("own-payoffs", "strategies")
    plus: ClassVar[bool] = False

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        raise InputError(
            "it learns a whole tree at once, and plays no sampled rounds. Give cfr or cfr-plus to every player of a "
            "tree or table, or use regret-matching"
        )


class CFRPlus(CFR):
    """CFR that forgets negative regret, and gives later iterations more weight in its average (Tammelin, 2014)."""

    plus = True
