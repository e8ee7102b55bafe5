"""A solution from `answers.solve`, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.forms import Game, tabular
from tatonne.games.stochastic import StochasticGame

_MOST_PRINTED_SETS = 40
"""For each player. The report and the JSON have the rest."""
_CONCEPTS = {
    "subgame perfect": "subgame perfect",
    "Nash": "Nash, but not subgame perfect",
    "approximate Nash": "approximate Nash",
}


def _number(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.8g}"


def _mixture(names: Sequence[str], probabilities: Sequence[str | float]) -> str:
    pairs = zip(names, probabilities, strict=True)
    played = [(name, _number(p)) for name, p in pairs if (p != "0" if isinstance(p, str) else p > 1e-9)]
    return played[0][0] if len(played) == 1 else ", ".join(f"{name} with {p}" for name, p in played)


def in_words(game: Game, answer: dict[str, Any]) -> str:
    """What `tatonne game solve` prints."""
    if "information_sets" in answer:
        return "\n".join(_tree_lines(game, answer))
    table = tabular(game)
    actions: Sequence[Sequence[str]]
    if isinstance(table, StochasticGame):
        state, players = answer["state"], tuple(f"Player {i + 1}" for i in range(len(table.shape)))
        actions = table.moves[state] if table.moves else [list(map(str, range(n))) for n in table.choices[state]]
        label = table.states[state] if table.states else state
        head = f"{table.title or 'A game'}: {len(table.start)} states. Play and values in the first, {label}."
    else:
        players, actions = table.players, table.actions
        head = f"{table.title or 'A game'} ({table.size})"
    return "\n".join([head, *_lines(answer, players, actions)])


def distinct_paths(answer: dict[str, Any]) -> list[tuple[dict[str, Any], int]]:
    """A tree's equilibria: one for each path of play, subgame perfect if any is, and how many others share the path."""
    paths: dict[int, list[dict[str, Any]]] = {}
    for equilibrium in answer["equilibria"]:
        paths.setdefault(equilibrium.get("path", 0), []).append(equilibrium)
    return [
        (max(alike, key=lambda each: each["concept"] == "subgame perfect"), len(alike) - 1) for alike in paths.values()
    ]


def _tree_lines(game: Any, answer: dict[str, Any]) -> Iterator[str]:
    sets = sum(map(len, answer["information_sets"]))
    size = f"{len(game.nodes):,} nodes, {sets:,} information sets" if isinstance(game, ExtensiveForm) else game.size
    yield f"{game.title or 'A game'} ({size}), solved by {answer['method']}"
    for number, (each, others) in enumerate(distinct_paths(answer), 1):
        gain = each["exploitability"]
        gain = gain if isinstance(gain, str) else f"{gain:.2g}"
        yield f"\nEquilibrium {number}: {_CONCEPTS[each['concept']]}. Exploitability {gain}."
        for player, payoff, names, own in zip(
            game.players, each["payoffs"], answer["information_sets"], each["behaviour"], strict=True
        ):
            yield f"  {player} gets {_number(payoff)}"
            for name, moves in zip(names[:_MOST_PRINTED_SETS], own, strict=False):
                yield f"    at {name}: {_mixture(list(moves), list(moves.values()))}"
            if len(names) > _MOST_PRINTED_SETS:
                yield f"    and {len(names) - _MOST_PRINTED_SETS:,} more information sets, which --json lists"
        if others:
            yield f"  --json lists {others:,} more with the same path of play."
    yield _completeness(answer)


def _completeness(answer: dict[str, Any]) -> str:
    if answer["complete"]:
        return "\nThere is no other extreme equilibrium."
    return "\nThere may be other equilibria." if answer["equilibria"] else "\nThere is no pure equilibrium."


def _lines(answer: dict[str, Any], players: Sequence[str], actions: Sequence[Sequence[str]]) -> Iterator[str]:
    if "equilibria" in answer:
        for number, each in enumerate(answer["equilibria"], 1):
            yield f"\nEquilibrium {number}"
            for player, names, strategy, payoff in zip(players, actions, each["profile"], each["payoffs"], strict=True):
                yield f"  {player} gets {_number(payoff)} and plays {_mixture(names, strategy)}"
        yield _completeness(answer)
    elif "safety" in answer:
        for player, names, each in zip(players, actions, answer["safety"], strict=True):
            yield f"  {player} can guarantee {_number(each['level'])} by playing {_mixture(names, each['strategy'])}"
    else:
        if "leader" in answer:
            leader = answer["leader"]
            yield f"  {players[leader]} commits to {_mixture(actions[leader], answer['strategy'])}"
            yield f"  {players[1 - leader]} responds with {actions[1 - leader][answer['response']]}"
        else:
            joint = np.array(answer["distribution"], object)
            cells = [
                "(" + ", ".join(names[action] for names, action in zip(actions, cell, strict=True)) + ")"
                for cell in np.ndindex(joint.shape)
            ]
            yield f"  Draw {_mixture(cells, joint.ravel().tolist())}"
        for player, payoff in zip(players, answer["payoffs"], strict=True):
            yield f"  {player} gets {_number(payoff)}"
