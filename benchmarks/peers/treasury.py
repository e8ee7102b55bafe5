"""The benchmark treasury in radCAD and do-mpc. It runs in the peers' own Python, and prints JSON."""

import json
import sys
import time

import numpy as np


def radcad() -> dict:
    """200 runs of 360 steps, with copying off, substeps dropped and the draws made beforehand."""
    from radcad import Backend, Engine, Model, Simulation

    changes = np.exp(0.02 * np.random.default_rng(0).standard_normal((360, 200)) - 0.0002).tolist()

    def policy(params, substep, history, state):
        income, price = 0.02 * state["demand"], state["price"]
        tilt = 20 * (price - 1)
        spent = min(max(income - tilt, 0), 6, state["dollars"] + income)
        issued = min(max(income / price + tilt, 0), 8, state["tokens"] + spent / price) - spent / price
        demand, supply = state["demand"] * changes[state["timestep"]][state["run"] - 1], state["supply"] + issued
        reserves = {"dollars": state["dollars"] + income - spent, "tokens": state["tokens"] - issued}
        return {"demand": demand, "supply": supply, "price": demand / supply, **reserves}

    first = {"supply": 100.0, "dollars": 5.0, "tokens": 60.0, "price": 1.0, "demand": 100.0}
    updates = {name: lambda p, s, h, state, signals, name=name: (name, signals[name]) for name in first}
    blocks = [{"policies": {"pid": policy}, "variables": updates}]
    seconds = []
    for _ in range(3):
        simulation = Simulation(Model(initial_state=first, state_update_blocks=blocks), timesteps=360, runs=200)
        simulation.engine = Engine(backend=Backend.SINGLE_PROCESS, deepcopy=False, drop_substeps=True)
        began = time.process_time()
        rows = simulation.run()
        seconds.append(time.process_time() - began)
    return {"rate": 360 * 200 / min(seconds), "price": np.mean([r["price"] for r in rows if r["timestep"] == 360])}


def do_mpc() -> dict:
    """The base case in closed loop: nominal MPC, 20 steps ahead."""
    import do_mpc as peer

    def demand(t):
        return 100 * 1.02**t * (1 + 0.08 * np.sin(2 * np.pi * t / 12))

    def move(x, u, income, following):
        issued = u[1] - u[0] / (x[3] + u[2])
        return [x[0] + issued, x[1] + income - u[0], x[2] - issued, following / (x[0] + issued)]

    def effort(u, income, target):
        return (u[0] - income) ** 2 + (u[1] - income / target) ** 2 + 100 * u[2] ** 2

    model = peer.model.Model("discrete")
    x, u = ([model.set_variable(kind, name) for name in names] for kind, names in (("_x", "SURp"), ("_u", "bmd")))
    income, following, _ = (model.set_variable("_tvp", name) for name in ("income", "following", "target"))
    for name, rule in zip("SURp", move(x, u, income, following), strict=True):
        model.set_rhs(name, rule)
    model.setup()
    mpc = peer.controller.MPC(model)
    mpc.set_param(n_horizon=20, t_step=1, use_terminal_bounds=True, store_full_solution=False)
    mpc.settings.supress_ipopt_output()
    miss = 1000 * (model.x["p"] - model.tvp["target"]) ** 2
    controls = [model.u[name] for name in "bmd"]
    mpc.set_objective(mterm=miss, lterm=miss + effort(controls, model.tvp["income"], model.tvp["target"]))
    mpc.set_rterm(b=0, m=0, d=0)
    for name, most in zip("bmd", (6, 8, 0.2), strict=True):
        mpc.bounds["lower", "_u", name], mpc.bounds["upper", "_u", name] = 0, most
    for name, least in zip("SURp", (1, 0, 0, 0.01), strict=True):
        mpc.bounds["lower", "_x", name] = least
    outlooks = [mpc.get_tvp_template() for _ in range(36)]
    for now, outlook in enumerate(outlooks):
        for k in range(21):
            outlook["_tvp", k] = np.array([0.02 * demand(now + k), demand(now + k + 1), 1.01 ** (now + k)])
    mpc.set_tvp_fun(lambda now: outlooks[int(np.ravel(now)[0])])
    mpc.setup()
    mpc.x0 = state = np.array([100, 5, 60, 1.0])
    mpc.set_initial_guess()
    cost, began = 0.0, time.process_time()
    for t in range(36):
        control = mpc.make_step(state).ravel()
        cost += 1000 * (state[3] - 1.01**t) ** 2 + effort(control, 0.02 * demand(t), 1.01**t)
        state = np.array(move(state, control, 0.02 * demand(t), demand(t + 1)))
    return {"step": (time.process_time() - began) / 36, "cost": cost + 1000 * (state[3] - 1.01**36) ** 2}


if __name__ == "__main__":
    print(json.dumps({"radcad": radcad, "do-mpc": do_mpc}[sys.argv[1]]()))
