"""Controllers and planners for any dynamics: PID, LQR, iLQR, MPC and dynamic programming."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
