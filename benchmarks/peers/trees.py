"""OpenSpiel and LiteEFG on Leduc poker. It runs in the peers' own Python, and prints its figures as JSON."""

import json
import sys
import time

import pyspiel


def linear_program():
    """The least CPU seconds of three solves."""
    from open_spiel.python.algorithms.sequence_form_lp import solve_zero_sum_game

    game, seconds = pyspiel.load_game("leduc_poker"), []
    for _ in range(3):
        began = time.process_time()
        solve_zero_sum_game(game, solver="ECOS")
        seconds.append(time.process_time() - began)
    return min(seconds)


def cfr_plus(*targets):
    """Iterations and CPU seconds until the mean regret is below each target. Checks are not charged."""
    import LiteEFG
    from LiteEFG.baselines.CFRplus import graph

    learner = graph()
    environment = LiteEFG.OpenSpielEnv(pyspiel.load_game("leduc_poker"), traverse_type="Enumerate", regenerate=False)
    environment.set_graph(learner)
    done, seconds, found = 0, 0.0, []
    for target in map(float, targets):
        while not done or sum(environment.exploitability(learner.strategy, "linear-avg-iterate")) / 2 > target:
            began = time.process_time()
            for _ in range(more := 1 + done // 100):
                learner.update_graph(environment)
                environment.update_strategy(learner.strategy)
            done, seconds = done + more, seconds + time.process_time() - began
        found.append((done, seconds))
    return found


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
