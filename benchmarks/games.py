"""Learners and solvers beside their peers, in CPU time on one thread."""

import numpy as np
import quantecon
from quantecon import game_theory
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.timing import ask_peer, measure, run_parts, show
from tatonne import games
from tatonne.games.solvers import pivoting
from tatonne.games.solvers.correlated import _incentive_constraints


def seconds(work, calls=1):
    return measure(lambda: [work() for _ in range(calls)], repeats=5).cpu / calls


def uniform(size, seed=0):
    return np.random.default_rng(seed).random((2, size, size))


def step_seconds(game, learner, steps):
    lineup = games.Lineup(game, [learner, learner])
    games.Match(lineup).play(1)
    return measure(lambda: games.Match(lineup).play(steps), repeats=2, warm_up=False).cpu / steps


def compare(what, ours, name, theirs, target=""):
    show(what, f"{ours * 1e6:,.2f} µs; {name} {theirs * 1e6:,.2f} µs; {theirs / ours:,.2f}×", target)


def their_game(payoffs):
    return game_theory.NormalFormGame([game_theory.Player(payoffs[0]), game_theory.Player(payoffs[1].T)])


def learners():
    for size in (10, 100):
        game, theirs = games.NormalForm(uniform(size)), game_theory.FictitiousPlay(their_game(uniform(size)))
        step = seconds(lambda theirs=theirs: theirs.play(num_reps=5000)) / 5000
        ours = step_seconds(game, games.FictitiousPlay(), 10**6)
        compare(f"Fictitious play step, {game.size}", ours, "QuantEcon", step, "50×")
        ours = step_seconds(game, games.RegretMatching(), 10**6)
        compare(
            f"Regret matching step, {game.size}", ours, "OpenSpiel", ask_peer("games", "regret_matching", size), "50×"
        )
    # Hopeful values and random play make each of our steps solve a full 5×5 game. OpenSpiel's are nearly all zero.
    for name, learner, target in (("Nash-Q", games.NashQ, "1,000×"), ("CE-Q", games.CorrelatedQ, "50×")):
        ours = step_seconds(games.load("soccer"), learner(explore=1, start_value=1), 500_000)
        compare(f"{name} step, soccer", ours, "OpenSpiel", ask_peer("games", "soccer", name), target)


def solvers():
    pivoting._SECONDS_BEFORE_COMPILING = 0  # as after long use, since QuantEcon is timed compiled too
    ours = seconds(lambda: games.extreme_equilibria(games.NormalForm(uniform(8))))
    compare("Exact enumeration, 8×8", ours, "pygambit", ask_peer("games", "enumeration", 8), "2×")
    for size in (50, 200):
        tables = [uniform(size, seed) for seed in range(10)]
        mine, theirs = list(map(games.NormalForm, tables)), list(map(their_game, tables))
        ours = seconds(lambda mine=mine: list(map(games.lemke_howson, mine))) / 10
        library = seconds(lambda theirs=theirs: list(map(game_theory.lemke_howson, theirs))) / 10
        compare(f"One equilibrium, {size}×{size}", ours, "QuantEcon", library, "0.83×")
    for size, calls in ((5, 500), (50, 20), (200, 3)):
        table = uniform(size)[0]
        game = games.NormalForm([table, -table])
        ours = seconds(lambda game=game: games.saddle_point(game), calls)
        library = seconds(lambda table=table: quantecon.optimize.minmax(table), calls)
        compare(f"Zero-sum, {game.size}", ours, "QuantEcon", library, "0.83×")
    for size in (10, 20):
        game = games.NormalForm(uniform(size))
        rows, welfare = _incentive_constraints(game, False, False), game.payoffs.sum(axis=0).ravel()
        program = (-welfare, rows, np.zeros(rows.shape[0]), np.ones((1, size**2)), [1])
        ours = seconds(lambda game=game: games.correlated_equilibrium(game), 5)
        compare(f"Correlated, {game.size}", ours, "HiGHS", seconds(lambda p=program: linprog(*p), 5), "0.83×")
    a, b = uniform(50)
    programs = [(-a[:, j], b.T - b[:, j], np.zeros(50), np.ones((1, 50)), [1]) for j in range(50)]
    ours = seconds(lambda: games.stackelberg(games.NormalForm([a, b])))
    compare("Stackelberg, 50×50", ours, "HiGHS", seconds(lambda: [linprog(*p) for p in programs]), "0.83×")


def dynamic_programming(states=5000, actions=10, branches=10):
    random, size = np.random.default_rng(0), (states, actions, branches)
    successors, chances = random.integers(states, size=size), random.dirichlet(np.ones(branches), size[:2])
    rewards, start = random.random(size[:2]), np.eye(1, states)[0]
    paid = np.broadcast_to(rewards[..., None, None], (*size, 1))
    problem = games.StochasticGame((actions,), np.full((states, 1), actions), successors, chances, paid, start, 0.95)
    flows = sparse.csr_matrix((chances.ravel(), (np.arange(states * actions).repeat(branches), successors.ravel())))
    theirs = quantecon.markov.DiscreteDP(rewards.ravel(), flows, 0.95, *np.indices(size[:2]).reshape(2, -1))
    library = seconds(lambda: theirs.solve("value_iteration", epsilon=1e-6, max_iter=1000))
    compare(
        "Value iteration, 5,000 states", seconds(lambda: games.value_iteration(problem, 1e-6)), "QuantEcon", library
    )
    show("Policy iteration, 5,000 states", f"{seconds(lambda: games.policy_iteration(problem)):.3f} s")


def peers():
    learners()
    solvers()
    dynamic_programming()


if __name__ == "__main__":
    run_parts(peers)
