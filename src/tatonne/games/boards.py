"""The classic stochastic games, each played by two players on a small grid. Cells are (row, column) from the top."""

from collections.abc import Iterator
from itertools import product

from tatonne.games.stochastic import Branch, StochasticGame

Cell = tuple[int, int]
Pitch = tuple[Cell, Cell, int]
"""Where A and B stand, and who holds the ball."""
_STEPS = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1), "stand": (0, 0)}


def _towards(cell: Cell, move: str) -> Cell:
    return cell[0] + _STEPS[move][0], cell[1] + _STEPS[move][1]


def _inside(cell: Cell, rows: int, columns: int) -> bool:
    return 0 <= cell[0] < rows and 0 <= cell[1] < columns


def littman_soccer() -> StochasticGame:
    """Littman (1994). Moves run in random order, and one into the other player hands over the ball.

    A goal ends the episode. The next starts with random possession, which is worth 0.
    """

    def play(pitch: Pitch, moves: tuple[str, ...], order: tuple[int, int]) -> Branch:
        cells, holder = [pitch[0], pitch[1]], pitch[2]
        for mover in order:
            target = _towards(cells[mover], moves[mover])
            if mover == holder and target[0] in (1, 2) and target[1] in (-1, 5):
                return 0.5, None, (1, -1) if target[1] < 0 else (-1, 1)
            if target == cells[1 - mover]:
                holder = 1 - mover
            elif _inside(target, 4, 5):
                cells[mover] = target
        return 0.5, (*cells, holder), (0, 0)

    return StochasticGame.from_rules(
        {((1, 3), (2, 1), holder): 0.5 for holder in (0, 1)},
        lambda _: [list(_STEPS)] * 2,
        lambda pitch, moves: [play(pitch, moves, order) for order in ((0, 1), (1, 0))],
        discount=0.9,
        title="Littman's soccer",
    )


def greenwald_soccer() -> StochasticGame:
    """Greenwald and Hall (2003). The end columns are the goals, and the left one scores for A."""

    def play(pitch: Pitch, moves: tuple[str, ...], order: tuple[int, int]) -> Branch:
        cells, holder = [pitch[0], pitch[1]], pitch[2]
        for mover in order:
            target = _towards(cells[mover], moves[mover])
            if target == cells[1 - mover]:
                holder = 1 - mover
            elif _inside(target, 2, 4):
                cells[mover] = target
            if cells[holder][1] in (0, 3):
                return 0.5, None, (100, -100) if cells[holder][1] == 0 else (-100, 100)
        return 0.5, (*cells, holder), (0, 0)

    return StochasticGame.from_rules(
        {((0, 2), (0, 1), 1): 1.0},
        lambda _: [list(_STEPS)] * 2,
        lambda pitch, moves: [play(pitch, moves, order) for order in ((0, 1), (1, 0))],
        discount=0.9,
        title="Greenwald and Hall's soccer",
    )


def grid_game(number: int) -> StochasticGame:
    """Hu and Wellman (2003). In game 1 the paths cross; in game 2 the goal is shared and the sides are risky."""
    corners, goals = ((2, 0), (2, 2)), ((0, 2), (0, 0)) if number == 1 else ((0, 1), (0, 1))

    def legal(cell: Cell) -> list[str]:
        return [move for move in _STEPS if move != "stand" and _inside(_towards(cell, move), 3, 3)]

    def landings(cell: Cell, move: str) -> list[Cell]:
        may_fail = number == 2 and move == "north" and cell in corners
        return [_towards(cell, move), cell] if may_fail else [_towards(cell, move)]

    def outcomes(cells: tuple[Cell, Cell], moves: tuple[str, ...]) -> Iterator[Branch]:
        possible = list(product(*map(landings, cells, moves)))
        for landed in possible:
            prizes = [100 * (cell == goal) for cell, goal in zip(landed, goals, strict=True)]
            if any(prizes):
                yield 1 / len(possible), None, prizes
            elif landed[0] == landed[1]:
                yield 1 / len(possible), cells, (-1, -1)
            else:
                yield 1 / len(possible), landed, (0, 0)

    title = f"Hu and Wellman's grid game {number}"
    return StochasticGame.from_rules({corners: 1.0}, lambda cells: list(map(legal, cells)), outcomes, 0.99, title)
