from . import open as open
from .answers import solve as solve
from .criteria import criterion_checks as criterion_checks
from .extensive_form import ExtensiveForm as ExtensiveForm
from .gambit.efg import parse_efg as parse_efg
from .gambit.nfg import format_nfg as format_nfg, parse_nfg as parse_nfg, write_nfg as write_nfg
from .learners.cfr import CFR as CFR, CFRPlus as CFRPlus
from .learners.contract import MIXED as MIXED, Learner as Learner, Round as Round, Seat as Seat
from .learners.equilibrium_q import CorrelatedQ as CorrelatedQ
from .learners.fictitious import (
    DiscountedFictitiousPlay as DiscountedFictitiousPlay,
    ExponentialFictitiousPlay as ExponentialFictitiousPlay,
    FictitiousPlay as FictitiousPlay,
    SmoothFictitiousPlay as SmoothFictitiousPlay,
)
from .learners.fixed import Adversary as Adversary, Fixed as Fixed, Teacher as Teacher, TitForTat as TitForTat
from .learners.minimax_q import FoeQ as FoeQ, MinimaxQ as MinimaxQ
from .learners.nash_q import NashQ as NashQ
from .learners.no_regret import HartMasColell as HartMasColell, RegretMatching as RegretMatching
from .learners.q_learning import FriendQ as FriendQ, JointActionLearning as JointActionLearning, QLearning as QLearning
from .learners.rational import RationalLearning as RationalLearning
from .learners.replicator import ContinuousReplicator as ContinuousReplicator, Replicator as Replicator
from .learning import GameLearning as GameLearning
from .library import load as load
from .match import Lineup as Lineup, Match as Match
from .normal_form import NormalForm as NormalForm
from .solution import GameSolution as GameSolution
from .solvers.bimatrix import extreme_equilibria as extreme_equilibria, lemke_howson as lemke_howson
from .solvers.commitment import stackelberg as stackelberg
from .solvers.correlated import correlated_equilibrium as correlated_equilibrium
from .solvers.decisions import (
    best_policy as best_policy,
    evaluate as evaluate,
    joint_policy as joint_policy,
    policy_iteration as policy_iteration,
    policy_regrets as policy_regrets,
    value_iteration as value_iteration,
)
from .solvers.many_players import traced_equilibrium as traced_equilibrium
from .solvers.markov import markov_equilibria as markov_equilibria, shapley_iteration as shapley_iteration
from .solvers.nash import nash_equilibria as nash_equilibria, one_equilibrium as one_equilibrium
from .solvers.pure import pure_equilibria as pure_equilibria
from .solvers.regret import (
    Equilibrium as Equilibrium,
    TooLarge as TooLarge,
    Unsolved as Unsolved,
    best_response as best_response,
    exploitability as exploitability,
    regrets as regrets,
)
from .solvers.zero_sum import saddle_point as saddle_point, safety as safety
from .stochastic import StochasticGame as StochasticGame, mdp as mdp, repeated as repeated
from .tournament import Tournament as Tournament
from .trees.examples import kuhn_poker as kuhn_poker, leduc_poker as leduc_poker
from .trees.solving import (
    Effort as Effort,
    TreeEquilibrium as TreeEquilibrium,
    cfr_equilibrium as cfr_equilibrium,
    tree_equilibrium as tree_equilibrium,
    tree_regrets as tree_regrets,
    tree_saddle_point as tree_saddle_point,
)
