"""OpenSpiel and pygambit. It runs in the peers' own Python, and prints CPU seconds for one step or one solve."""

import io
import sys
import time
import warnings

import numpy as np


def uniform(size):
    return np.random.default_rng(0).random((2, int(size), int(size)))


def regret_matching(size):
    from open_spiel.python.algorithms.regret_matching import regret_matching

    began = time.process_time()
    regret_matching(list(uniform(size)), iterations=20_000)
    return (time.process_time() - began) / 20_000


def soccer(learner):
    from open_spiel.python import rl_environment
    from open_spiel.python.algorithms import tabular_multiagent_qlearner as q

    solver = q.TwoPlayerNashSolver if learner == "Nash-Q" else q.CorrelatedEqSolver
    agents = [q.MultiagentQLearner(player, 2, [5, 5], solver()) for player in (0, 1)]
    environment = rl_environment.Environment("markov_soccer")
    moment, actions, steps, began = environment.reset(), [None, None], 0, time.process_time()
    while time.process_time() - began < 3:
        outputs = [agent.step(moment, actions) for agent in agents]
        if moment.last():
            moment = environment.reset()
        else:
            actions = [output.action for output in outputs]
            moment, steps = environment.step(actions), steps + 1
    return (time.process_time() - began) / steps


def enumeration(size):
    import pygambit

    payoffs = " ".join(map(str, uniform(size).ravel("F")))
    game = pygambit.read_nfg(io.StringIO(f'NFG 1 R "" {{ "1" "2" }} {{ {size} {size} }} {payoffs}'))
    began = time.process_time()
    pygambit.nash.enummixed_solve(game, rational=True)
    return time.process_time() - began


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(globals()[sys.argv[1]](*sys.argv[2:]))
