"""Models in cadCAD's style. They import neither library, so that Tatonne and its peers all run the same code."""

import random

import numpy as np


def infections(params, substep, history, state):
    return {"caught": params["beta"] * state["susceptible"] * state["infected"]}


def recoveries(params, substep, history, state):
    return {"cured": params["gamma"] * state["infected"]}


def susceptible(params, substep, history, state, signals):
    return "susceptible", state["susceptible"] - signals["caught"]


def infected(params, substep, history, state, signals):
    return "infected", state["infected"] + signals["caught"] - signals["cured"]


def recovered(params, substep, history, state, signals):
    return "recovered", state["recovered"] + signals["cured"]


SIR = {
    "initial_state": {"susceptible": 0.99, "infected": 0.01, "recovered": 0.0},
    "state_update_blocks": [
        {
            "policies": {"infections": infections, "recoveries": recoveries},
            "variables": {"susceptible": susceptible, "infected": infected, "recovered": recovered},
        }
    ],
    "params": {"beta": [0.3], "gamma": [0.1]},
}


def arrivals(params, substep, history, state):
    return {"joining": [random.choice(params["stakes"]) for _ in range(np.random.poisson(params["rate"]))]}


def founder(params, substep, history, state):
    return {"joining": [state["run"]] if state["timestep"] % 3 == 0 else []}


def accrue(params, substep, history, state):
    state["ledger"]["fees"] += state["price"]  # in place, which persists in cadCAD and not in radCAD
    return {}


def moving_average(params, substep, history, state, signals):
    recent = [rows[-1]["price"] for rows in history[-4:]]
    return "average", sum(recent) / len(recent)


STAKING = {
    "initial_state": {
        "stakers": [],
        "ledger": {"fees": 0.0},
        "price": 1.0,
        "average": 1.0,
        "phase": "open",
        "clock": 0,
    },
    "state_update_blocks": [
        {
            "policies": {"arrivals": arrivals, "founder": founder},
            "variables": {
                "stakers": lambda p, n, h, s, signals: ("stakers", [*s["stakers"], *signals["joining"]][-5:]),
                "price": lambda p, n, h, s, signals: ("price", s["price"] * (0.9 + 0.01 * sum(s["stakers"]))),
            },
        },
        {"policies": {"accrue": accrue}, "variables": {"average": moving_average}},
        {
            "policies": {},
            "variables": {
                "phase": lambda p, n, h, s, signals: ("phase", "open" if s["price"] > s["average"] else "shut"),
                "clock": lambda p, n, h, s, signals: ("clock", 100 * s["timestep"] + 10 * s["substep"] + len(h[-1])),
            },
        },
    ],
    "params": {"rate": [0.5, 2.0], "stakes": [[1, 2, 5]]},
}
"""Several blocks, both global generators, lists that join, history, a change in place, and a sweep."""

TAXED = {
    "initial_state": {"wealth": 10.0, "seen": 0},
    "state_update_blocks": {
        "earn": {
            "behaviors": {"a": lambda p, n, h, s: {"growth": 1.1}, "b": lambda p, n, h, s: {"growth": p["luck"]}},
            "states": {"wealth": lambda p, n, h, s, signals: ("wealth", s["wealth"] * signals["growth"])},
        },
        "look": {"behaviors": {}, "states": {"seen": lambda p, n, h, s, signals: ("seen", n)}},
    },
    "params": {"luck": [1.05]},
    "env_processes": {"wealth": [lambda params, wealth: 0.99 * wealth], "seen": lambda s, p, seen: seen + s["substep"]},
    "policy_ops": [lambda one, other: one * other, lambda growth: min(growth, 1.15)],
}
"""What cadCAD alone has."""

MODELS = {"sir": SIR, "staking": STAKING, "taxed": TAXED}
