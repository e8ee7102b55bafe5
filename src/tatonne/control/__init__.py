"""Controllers and planners for any dynamics: PID, LQR, iLQR, MPC and dynamic programming."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "dynamic_programming": "policy_iteration value_iteration",
        "fitted_values": "fitted_value_iteration quadratic_values",
        "mpc": "MPC ClosedLoop plan",
        "pid": "PID tune_pid",
        "problem": "Problem",
        "process": "Solved",
        "rai": "RaiController",
        "riccati": "Regulator linearise lqr",
    },
)
