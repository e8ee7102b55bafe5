"""Counterfactual regret minimisation as a learner's kind. The iteration itself is in `trees/cfr.py`."""

from typing import ClassVar

from tatonne.games.learners.contract import Learner


class CFR(Learner):
    """Regret matching at every information set of a tree, on exact expected payoffs (Zinkevich et al., 2007)."""

    needs = ("own-payoffs", "strategies")
    plus: ClassVar[bool] = False


class CFRPlus(CFR):
    """CFR that forgets negative regret, and gives later iterations more weight in its average (Tammelin, 2014)."""

    plus = True
