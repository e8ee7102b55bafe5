"""Small worlds, written as a user would write them."""

import numpy as np

from tatonne import Continuous, Discrete, Outcome, Role


class Pot:
    """A public good. Each giver has a secret purse, and an optional slow steward sets the pot's multiplier."""

    def __init__(self, givers=2, has_steward=False, breaks_on=None, tip=0.0):
        self.givers, self.has_steward, self.breaks_on, self.tip = givers, has_steward, breaks_on, tip

    def roles(self):
        steward = [Role("steward", 1, Continuous(1, 3), every=2)] if self.has_steward else []
        return [Role("giver", self.givers, Discrete(4)), *steward]

    def wording(self):
        return {"giver": {"action": "Your gift", "choices": ["none", "one", "two", "three"], "instructions": "Give."}}

    def init(self, key):
        return 2 + np.random.default_rng(key).random(self.givers)

    def observe(self, purses):
        giver = {"purse": purses, "mask": np.arange(4) <= purses[:, None]}
        return {"giver": giver, "steward": purses.sum()[None]}

    def step(self, key, purses, actions):
        gifts = actions["giver"]
        if gifts[0] == self.breaks_on:
            raise ZeroDivisionError("the pot broke")
        pot = gifts.sum() * (actions["steward"][0] if self.has_steward else 1.5)
        rewards = {"giver": pot / self.givers - gifts + self.tip, "steward": np.array([pot])}
        return self.init(key), Outcome(rewards, {"given": gifts.mean()})


class Always:
    def __init__(self, action=0):
        self.action = action

    def act(self, key, state, seen):
        return self.action, None


def pot(play=(), givers=2, has_steward=False, **more):
    """A scenario in which the agents give nothing."""
    agents = [{"kind": Always, "name": "miser", "count": givers}]
    agents += [{"kind": Always, "action": 2.0, "role": "steward", "name": "steady"}] * has_steward
    world = {"kind": Pot, "givers": givers, "has_steward": has_steward}
    return {"world": world, "agents": agents, "steps": 4, "play": {"people": "giver", **dict(play)}, **more}
