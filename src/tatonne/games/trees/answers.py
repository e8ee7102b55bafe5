"""A tree's equilibria, as the data that `games.solve` gives."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.solvers.nash import nash_equilibria
from tatonne.games.solvers.pure import pure_equilibria
from tatonne.games.solvers.regret import Equilibrium, TooLarge
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node
from tatonne.games.trees.solving import (
    Effort,
    TreeEquilibrium,
    cfr_equilibrium,
    judged,
    tree_equilibrium,
    tree_saddle_point,
)

_MOST_LISTED_PROFILES = 20_000
"""Past this size, `auto` does not try to list every equilibrium: writing out the normal form takes seconds."""
_LEAST_REACH = 1e-9
"""Paths of play are compared to this precision."""
_MOST_QUOTED_MOVES = 6


def tree_answer(tree: ExtensiveForm, method: str, effort: Effort) -> dict[str, object]:
    """The equilibria that a method finds, with the names of the information sets that their behaviour follows."""
    if method == "auto" and prod(tree.plan_counts) <= _MOST_LISTED_PROFILES:
        with suppress(TooLarge, Unsolved):
            return tree_answer(tree, "all", effort)
    if method in ("all", "pure"):
        table = tree.normal_form
        mixed, complete = nash_equilibria(table) if method == "all" else (pure_equilibria(table), False)
        listed, how = _from_normal_form(tree, mixed), "the reduced normal form"
    else:
        found = _one(tree, method, effort)
        profile = {"profile": tree.mixed(found.behaviour)} if tree.has_normal_form else {}
        listed, complete, how = [profile | _entry(tree, found)], False, found.method
    answer = {"equilibria": listed, "complete": complete, "method": how, "information_sets": _names(tree)}
    return answer | ({"value": listed[0]["payoffs"][0]} if method == "zero-sum" else {})


def _names(tree: ExtensiveForm) -> list[list[str]]:
    """By player. A set that the file leaves unnamed gets its number, and the last moves before its first node."""
    names: dict[InformationSet, str] = {}
    stack: list[tuple[Node, tuple[str, ...]]] = [(tree.root, ())]
    while stack:
        node, moves = stack.pop()
        if (decision := node.decision) is None:
            continue
        if len(moves) > _MOST_QUOTED_MOVES:
            moves = ("…", *moves[-_MOST_QUOTED_MOVES:])
        if decision.player != CHANCE and decision not in names:
            example = f" (as after {', '.join(moves)})" if moves else ""
            names[decision] = decision.name or f"set {decision.number}{example}"
        branches = zip(node.children[::-1], decision.actions[::-1], strict=True)
        stack += [(child, (*moves, move)) for child, move in branches if child.decision]
    return [[names[decision] for decision in tree.information_sets(player)] for player in range(len(tree.players))]


def _one(tree: ExtensiveForm, method: str, effort: Effort) -> TreeEquilibrium:
    if method == "zero-sum":
        return tree_saddle_point(tree)
    if method == "cfr":
        return cfr_equilibrium(tree, effort)
    found = tree_equilibrium(tree, effort)
    if method == "perfect" and found.concept != "subgame perfect":
        raise Unsolved(
            f"no subgame perfect equilibrium passed verification: {found.method} left a gain of "
            f"{float(found.exploitability):.3g}. Use --method one for that approximate answer"
        )
    return found


def _entry(tree: ExtensiveForm, found: TreeEquilibrium) -> dict[str, object]:
    behaviour: list[list[dict[str, object]]] = [[] for _ in tree.players]
    for decision, probabilities in found.behaviour.items():
        behaviour[decision.player].append(_by_name(decision.actions, probabilities))
    return {
        "payoffs": found.payoffs,
        "behaviour": behaviour,
        "concept": found.concept,
        "exploitability": found.exploitability,
        "regrets": found.regrets,
    }


def _by_name(names: Sequence[str], probabilities: np.ndarray) -> dict[str, object]:
    labels = [name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names)]
    return dict(zip(labels, probabilities.tolist(), strict=True))


def _from_normal_form(tree: ExtensiveForm, equilibria: Sequence[Equilibrium]) -> list[dict[str, Any]]:
    """Each gets its behaviour, its concept and a `path`: a number shared by those that differ only off the path."""
    form, listed = tree.sequence_form, []
    perfect = form.flattened(tree_equilibrium(tree).behaviour) if len(tree.subgames) > 1 else None
    paths: dict[bytes, int] = {}
    for equilibrium in equilibria:
        behaviour = form.flattened(tree.behaviour(equilibrium.profile))
        realised = form.realisation(behaviour)
        if perfect is not None and (perfect.dtype == object or behaviour.dtype != object):
            # A reduced strategy is silent where the player's own moves never lead. Sensible play goes there.
            is_silent = np.append([False] * form.players, (realised[form.parents] == 0).repeat(form.widths))
            behaviour[is_silent] = perfect[is_silent]
        reach = realised.astype(float)[form.leaves].prod(axis=0) * (form.at_leaves()[0] > 0)
        path = paths.setdefault((reach / _LEAST_REACH).round().tobytes(), len(paths))
        listed.append(_entry(tree, judged(tree, behaviour, "")) | equilibrium._asdict() | {"path": path})
    return listed
