"""Tree solvers beside OpenSpiel and LiteEFG, and at a million nodes, in CPU time on one thread."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import ask_peer, measure, measure_process, run_parts, show
from tatonne import games
from tatonne.games.trees.cfr import RegretMinimiser
from tatonne.games.trees.nodes import CHANCE

TARGETS = (1e-3, 1e-6)


def program():
    """From the tree to a verified answer. `replace` drops what the tree has cached."""
    leduc = games.leduc_poker()
    ours = measure(lambda: games.tree_saddle_point(replace(leduc))).cpu
    theirs = ask_peer("trees", "linear_program")
    show("Linear program, Leduc", f"{ours:.3f} s; OpenSpiel {theirs:.3f} s; {theirs / ours:.1f}×", "2×")


def cfr_plus():
    """Until the mean of the two regrets is below a target. Both sides check at the same iterations, uncharged."""
    form = games.leduc_poker().sequence_form
    RegretMinimiser(form).run_to(1)
    minimiser, ours = RegretMinimiser(form), 0.0
    for target, (iterations, theirs) in zip(TARGETS, ask_peer("trees", "cfr_plus", *TARGETS), strict=True):
        while form.regrets(minimiser.average).mean() > target:
            began = time.process_time()
            minimiser.run_to(minimiser.iterations + 1 + minimiser.iterations // 100)
            ours += time.process_time() - began
        figure = f"{ours:.3f} s ({minimiser.iterations:,} iterations); LiteEFG {theirs:.2f} s ({iterations:,})"
        show(f"CFR+ to {target:g}, Leduc", f"{figure}; {theirs / ours:.0f}×", "5×")


def efg_lines(tree):
    yield f'EFG 2 R "{tree.title}" {{ "A" "B" }}\n'
    for number, node in enumerate(tree.nodes, 1):
        if (at := node.decision) is None:
            yield f't "" {number} "" {{ {node.payoffs[0]} {node.payoffs[1]} }}\n'
        elif at.player == CHANCE:
            draws = " ".join(f'"{name}" {chance}' for name, chance in zip(at.actions, at.probabilities, strict=True))
            yield f'c "" {number} "" {{ {draws} }} 0\n'
        else:
            moves = " ".join(f'"{name}"' for name in at.actions)
            yield f'p "" {at.player + 1} {at.number} "{at.name}" {{ {moves} }} 0\n'


def sizes():
    """Leduc with more ranks. The largest is also solved from a file, with no options."""
    for ranks in (3, 6, 13):
        tree = games.leduc_poker(ranks)
        minimiser = RegretMinimiser(tree.sequence_form)
        each = measure(lambda cfr=minimiser: cfr.run_to(cfr.iterations + 50)).cpu / 50
        nodes = len(tree.nodes)
        show(f"CFR+ iteration, {nodes:,} nodes", f"{each * 1e3:.3f} ms; {each / nodes * 1e9:.1f} ns a node")
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "large.efg").open("w") as file:
            file.writelines(efg_lines(tree))
        cost = measure_process(["-m", "tatonne", "game", "solve", "large.efg"], folder)
    show(f"`game solve`, {nodes:,} nodes", f"{cost.cpu:.0f} s; {cost.peak_mb:,.0f} MB", "2 GB")


def peers():
    program()
    cfr_plus()


if __name__ == "__main__":
    run_parts(peers, sizes)
