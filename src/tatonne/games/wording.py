"""A solution from `answers.solve`, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tatonne.games.library import Game, tabular
from tatonne.games.stochastic import StochasticGame


def _number(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.8g}"


def _mixture(names: Sequence[str], probabilities: Sequence[str | float]) -> str:
    pairs = zip(names, probabilities, strict=True)
    played = [(name, _number(p)) for name, p in pairs if (p != "0" if isinstance(p, str) else p > 1e-9)]
    return played[0][0] if len(played) == 1 else ", ".join(f"{name} with {p}" for name, p in played)


def in_words(game: Game, answer: dict[str, Any]) -> str:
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


def _lines(answer: dict[str, Any], players: Sequence[str], actions: Sequence[Sequence[str]]) -> Iterator[str]:
    if "equilibria" in answer:
        for number, each in enumerate(answer["equilibria"], 1):
            yield f"\nEquilibrium {number}"
            for player, names, strategy, payoff in zip(players, actions, each["profile"], each["payoffs"], strict=True):
                yield f"  {player} gets {_number(payoff)} and plays {_mixture(names, strategy)}"
        if answer["complete"]:
            yield "\nThere is no other extreme equilibrium."
        else:
            yield "\nThere may be other equilibria." if answer["equilibria"] else "\nThere is no pure equilibrium."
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
