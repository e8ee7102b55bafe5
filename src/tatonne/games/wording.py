"""A solution from `answers.solve`, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from tatonne.games.data import EquilibriumData, JsonNumber, SolutionData
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.forms import Game, tabular
from tatonne.games.normal_form import NormalForm
from tatonne.games.stochastic import StochasticGame

_MOST_PRINTED_SETS = 40
"""For each player. The report and the JSON have the rest."""
_LEAST_CHANCE = 1e-9
"""A smaller probability in floating point is rounding."""
_CONCEPTS = {
    "subgame perfect": "subgame perfect",
    "Nash": "Nash, but not subgame perfect",
    "approximate Nash": "approximate Nash",
}


def _number(value: JsonNumber) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.8g}"


def _is_played(chance: JsonNumber) -> bool:
    return chance != "0" if isinstance(chance, str) else chance > _LEAST_CHANCE


def in_chances(names: Sequence[str], probabilities: Sequence[JsonNumber]) -> str:
    """A mixed strategy, such as "Up with 1/3, Down with 2/3"."""
    pairs = zip(names, probabilities, strict=True)
    played = [(name, _number(chance)) for name, chance in pairs if _is_played(chance)]
    return played[0][0] if len(played) == 1 else ", ".join(f"{name} with {p}" for name, p in played)


def players_of(game: Game) -> tuple[str, ...]:
    """The players' names. Those of a stochastic game are numbered from 1."""
    if isinstance(game, StochasticGame):
        return tuple(f"Player {number + 1}" for number in range(len(game.shape)))
    return game.players


def in_words(game: Game, answer: SolutionData) -> str:
    """What `tatonne game solve` prints."""
    if "information_sets" in answer and not isinstance(game, StochasticGame):
        return "\n".join(_tree_lines(game, answer))
    table = tabular(game)
    actions: Sequence[Sequence[str]]
    if isinstance(table, StochasticGame):
        state, players = answer["state"], players_of(table)
        actions = table.moves[state] if table.moves else [list(map(str, range(n))) for n in table.choices[state]]
        label = table.states[state] if table.states else state
        head = f"{table.title or 'A game'}: {len(table.start)} states. Play and values in the first, {label}."
    else:
        players, actions = table.players, table.actions
        head = f"{table.title or 'A game'} ({table.size})"
    return "\n".join([head, *_lines(answer, players, actions)])


def distinct_paths(answer: SolutionData) -> list[tuple[EquilibriumData, int]]:
    """A tree's equilibria: one for each path of play, subgame perfect if any is, and how many others share the path."""
    paths: dict[int, list[EquilibriumData]] = {}
    for equilibrium in answer["equilibria"]:
        paths.setdefault(equilibrium.get("path", 0), []).append(equilibrium)
    return [
        (max(alike, key=lambda each: each["concept"] == "subgame perfect"), len(alike) - 1) for alike in paths.values()
    ]


def _tree_lines(game: ExtensiveForm | NormalForm, answer: SolutionData) -> Iterator[str]:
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
                yield f"    at {name}: {in_chances(list(moves), list(moves.values()))}"
            if len(names) > _MOST_PRINTED_SETS:
                yield f"    and {len(names) - _MOST_PRINTED_SETS:,} more information sets, which --json lists"
        if others:
            yield f"  --json lists {others:,} more with the same path of play."
    yield _completeness(answer)


def _completeness(answer: SolutionData) -> str:
    if answer["complete"]:
        return "\nThere is no other extreme equilibrium."
    return "\nThere may be other equilibria." if answer["equilibria"] else "\nThere is no pure equilibrium."


def _lines(answer: SolutionData, players: Sequence[str], actions: Sequence[Sequence[str]]) -> Iterator[str]:
    if "equilibria" in answer:
        for number, each in enumerate(answer["equilibria"], 1):
            yield f"\nEquilibrium {number}"
            for player, names, strategy, payoff in zip(players, actions, each["profile"], each["payoffs"], strict=True):
                yield f"  {player} gets {_number(payoff)} and plays {in_chances(names, strategy)}"
        yield _completeness(answer)
    elif "safety" in answer:
        for player, names, own in zip(players, actions, answer["safety"], strict=True):
            yield f"  {player} can guarantee {_number(own['level'])} by playing {in_chances(names, own['strategy'])}"
    else:
        if "leader" in answer:
            leader = answer["leader"]
            yield f"  {players[leader]} commits to {in_chances(actions[leader], answer['strategy'])}"
            yield f"  {players[1 - leader]} responds with {actions[1 - leader][answer['response']]}"
        else:
            joint = np.array(answer["distribution"], object)
            cells = [
                "(" + ", ".join(names[action] for names, action in zip(actions, cell, strict=True)) + ")"
                for cell in np.ndindex(joint.shape)
            ]
            yield f"  Draw {in_chances(cells, joint.ravel().tolist())}"
        for player, payoff in zip(players, answer["payoffs"], strict=True):
            yield f"  {player} gets {_number(payoff)}"
