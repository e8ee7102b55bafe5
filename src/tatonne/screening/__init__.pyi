from .beliefs import Belief as Belief, Evidence as Evidence, Watch as Watch, fit_prior as fit_prior
from .daily import Allocation as Allocation, Allocator as Allocator, allocate as allocate, read_day as read_day
from .experiment import BorderTesting as BorderTesting
from .forecast import Forecast as Forecast
from .kernels import gittins_index as gittins_index
from .off_policy import LogEvaluation as LogEvaluation
from .policies import (
    Clairvoyant as Clairvoyant,
    Eva as Eva,
    Greedy as Greedy,
    Policy as Policy,
    PublicFigure as PublicFigure,
    Random as Random,
    Thompson as Thompson,
    Ucb as Ucb,
)
from .replay import Replay as Replay
from .synthetic import Synthetic as Synthetic
