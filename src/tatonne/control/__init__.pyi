from .dynamic_programming import policy_iteration as policy_iteration, value_iteration as value_iteration
from .fitted_values import fitted_value_iteration as fitted_value_iteration, quadratic_values as quadratic_values
from .mpc import MPC as MPC, ClosedLoop as ClosedLoop, plan as plan
from .pid import PID as PID, tune_pid as tune_pid
from .problem import Problem as Problem
from .process import Solved as Solved
from .rai import RaiController as RaiController
from .riccati import Regulator as Regulator, linearise as linearise, lqr as lqr
