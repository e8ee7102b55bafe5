from .autoencoder import Autoencoder as Autoencoder
from .comparison import fit_prices as fit_prices
from .controllers import (
    Controller as Controller,
    IncomeClearing as IncomeClearing,
    LinearRule as LinearRule,
    Lqr as Lqr,
    Pid as Pid,
)
from .economy import (
    Allocation as Allocation,
    Forecast as Forecast,
    Pool as Pool,
    cambridge_price as cambridge_price,
    cambridge_supply as cambridge_supply,
)
from .garch import Garch as Garch
from .holders import extraction as extraction
from .learnt import (
    Dqn as Dqn,
    FittedValues as FittedValues,
    PolicyIteration as PolicyIteration,
    Ppo as Ppo,
    QLearning as QLearning,
    ValueIteration as ValueIteration,
)
from .nig import NormalInverseGaussian as NormalInverseGaussian
from .objective import Limits as Limits, Weights as Weights
from .planning import Ilqr as Ilqr, Mpc as Mpc
from .preferences import Cara as Cara, Crra as Crra, Preference as Preference
from .prices import read_prices as read_prices
from .publishing import load_policy as load_policy, publish as publish
from .rollouts import monte_carlo as monte_carlo
from .samplers import Laplace as Laplace, Normal as Normal, Sampler as Sampler
from .sizing import TreasurySizing as TreasurySizing
from .stackelberg import TreasuryGame as TreasuryGame
from .study import TreasuryStudy as TreasuryStudy
from .world import Treasury as Treasury, View as View
