"""The sentences that open the report of a solution, or of learning."""

from collections.abc import Sequence
from fractions import Fraction

from tatonne.core.numbers import counted, listed, spoken
from tatonne.core.result import Result
from tatonne.games.criteria import TOLERANCE
from tatonne.games.data import EquilibriumData, JsonNumber, SolutionData
from tatonne.games.forms import Game
from tatonne.games.normal_form import NormalForm
from tatonne.games.stochastic import StochasticGame
from tatonne.games.wording import in_chances, players_of

_LONGEST_FRACTION = 9
_MOST_ACTIONS_NAMED = 4
"""Over all the players. More would bury the answer, and the solution lists them."""


def _said(number: JsonNumber) -> str:
    is_short = isinstance(number, str) and len(number) <= _LONGEST_FRACTION
    return str(number) if is_short else f"{float(Fraction(number)):z.6g}"


def _earning(players: Sequence[str], payoffs: Sequence[JsonNumber], verb: str = "gets") -> str:
    return listed([f"{player} {verb} {_said(payoff)}" for player, payoff in zip(players, payoffs, strict=True)])


def of_solution(game: Game, solution: SolutionData) -> str:
    """What a method found, and what each player gets from it."""
    players = players_of(game)
    if "safety" in solution:
        levels = [own["level"] for own in solution["safety"]]
        return f"Whatever the others do, {_earning(players, levels, 'can guarantee')}."
    if "leader" in solution:
        leader = players[solution["leader"]]
        return f"If {leader} commits first to its best strategy, {_earning(players, solution['payoffs'])}."
    if "distribution" in solution:
        return f"With the best shared draw that nobody gains by ignoring, {_earning(players, solution['payoffs'])}."
    found, start = solution["equilibria"], " from the first state" if isinstance(game, StochasticGame) else ""
    if not found:
        return "The game has no pure equilibrium: in every cell, some player gains by changing action."
    if len(found) > 1:
        count = f"{len(found):,} extreme equilibria" if solution["complete"] else f"at least {len(found):,} equilibria"
        ranges = listed([_range(player, [each["payoffs"][i] for each in found]) for i, player in enumerate(players)])
        return f"The game has {count}. Across them{start and ',' + start}, {ranges}."
    (only,) = found
    earning = _earning(players, only["payoffs"]) + start
    if only.get("concept") == "approximate Nash":
        gain = spoken(float(Fraction(only["exploitability"])))
        return f"In an approximate equilibrium, {earning}. No player gains more than {gain} by deviating from it."
    if solution["complete"]:
        return f"The game has one equilibrium, in which {earning}.{_play(game, only)}"
    is_value = "value" in solution or (isinstance(game, StochasticGame) and game.is_zero_sum)
    if is_value or len(players) == 1:
        return f"Under optimal play, {earning}.{_play(game, only)}"
    return f"In the equilibrium that was found, {earning}.{_play(game, only)} There may be others."


def _range(player: str, payoffs: Sequence[JsonNumber]) -> str:
    low, high = _said(min(payoffs, key=Fraction)), _said(max(payoffs, key=Fraction))
    return f"{player} gets {low}" if low == high else f"{player} gets from {low} to {high}"


def _play(game: Game, equilibrium: EquilibriumData) -> str:
    """A sentence on what is played in a table, if that is short."""
    if not isinstance(game, NormalForm) or "profile" not in equilibrium:
        return ""
    profile = equilibrium["profile"]
    if sum(Fraction(chance) > 0 for strategy in profile for chance in strategy) > _MOST_ACTIONS_NAMED:
        return ""
    each = zip(game.players, game.actions, profile, strict=True)
    return f" {'; '.join(f'{player} plays {in_chances(names, own)}' for player, names, own in each)}."


def _each(result: Result, metric: str, names: Sequence[str], link: str) -> str:
    """Such as "3 for row and 1 for column"."""
    return listed([f"{spoken(result.samples(f'{metric}.{name}').mean())} {link} {name}" for name in names])


def of_repeated(result: Result, names: Sequence[str], steps: int) -> str:
    """Whether learners in a repeated game settle on an equilibrium, and what they earn."""
    gap, rounds = result.samples("play_gap").mean(), counted(steps, "round")
    outcome = "reach" if gap <= TOLERANCE else "do not reach"
    return (
        f"In {rounds} the players {outcome} a Nash equilibrium, to within {TOLERANCE:.0%} of the payoff range: in the "
        f"second half, a player could gain {result.quote('play_gap')} of that range by deviating. "
        f"A round then pays {_each(result, 'payoff_end', names, 'to')}."
    )


def of_policies(result: Result, names: Sequence[str], length: str) -> str:
    """What the learnt policies of a stochastic game or a tree are worth, and how far they are from an equilibrium."""
    answer = (
        f"After {length}, the learnt strategies are worth {_each(result, 'value', names, 'to')}. One player could "
        f"gain {result.quote('exploitability', interval=True)} by deviating, where an equilibrium would leave 0."
    )
    if f"wins_vs_challenger.{names[0]}" not in result.metric_names:
        return answer
    wins = listed([f"{name} wins {result.quote(f'wins_vs_challenger.{name}')}" for name in names])
    return f"{answer} Against an exact best response, {wins} of the episodes that are decided."


def of_meeting(result: Result, names: Sequence[str]) -> str:
    """What each player earned, where people may have played."""
    return f"On average, a round paid {_each(result, 'payoff', names, 'to')}."
