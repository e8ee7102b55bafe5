"""Maps, and where workers start on them."""

import re
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import read_text
from tatonne.core.spec import DataPath, Spec
from tatonne.tax.world.state import LAND, STONE, WATER, WOOD

LONGEST_SIDE = 200
Side = Annotated[int, Field(ge=25, le=LONGEST_SIDE)]
_SYMBOLS = {".": LAND, " ": LAND, "W": WOOD, "S": STONE, "@": WATER, "~": WATER}
_SOURCES = {  # Open-Quadrant's columns, by row
    WOOD: {0: (0, 1, 2, 3, 4, 7, 14), 1: (0, 1, 3, 14, 21, 23, 24), 2: (1, 22, 24), 3: (1,), 4: (16, 23)},
    STONE: {3: (0, 3, 5), 5: (1, 2), 6: (1,), 9: (0, 7), 13: (1,), 14: (0, 2), 15: (3,), 16: (0, 1)}
    | {17: (1, 2), 18: (0, 1), 19: (2,), 24: (0,)},
}


class Map(Spec):
    """The land on which workers gather and build. Rows and columns count from the top left."""

    family: ClassVar[str] = "map"

    starts: Literal["corners", "random"] = "corners"
    """In the corners, the least skilled quarter starts top right, then bottom left, top left and bottom right."""

    @abstractmethod
    def terrain(self) -> np.ndarray:
        """The kind of each cell, by row and column, as one of the codes in `state`."""

    def require_room(self, workers: int) -> None:
        """Refuse a map that has too few dry cells.

        Args:
            workers: How many must fit.
        """
        _require_room(self.terrain(), workers, "the map")

    def start_cells(self, workers: int, episodes: int, random: np.random.Generator) -> np.ndarray:
        """Place the workers.

        Args:
            workers: How many there are.
            episodes: How many episodes begin.
            random: For random places.

        Returns:
            Flat cell numbers, by episode and skill rank.
        """
        terrain = self.terrain()
        if self.starts == "random":
            return _scatter(np.flatnonzero(terrain != WATER), workers, episodes, random)
        rows, columns = np.indices(terrain.shape).reshape(2, -1)
        is_free, cells = terrain.ravel() != WATER, []
        corners = [(0, columns.max()), (rows.max(), 0), (0, 0), (rows.max(), columns.max())]
        for (row, column), count in zip(corners, np.bincount(4 * np.arange(workers) // workers), strict=False):
            across = abs(columns - column)
            # Each corner fills a strip four columns wide, row by row, before the next strip.
            in_fours = np.lexsort((across, abs(rows - row), across // 4))
            cells.append(in_fours[is_free[in_fours]][:count])
            is_free[cells[-1]] = False
        return np.broadcast_to(np.concatenate(cells), (episodes, workers))


class Quadrant(Map):
    """Open-Quadrant: water with four passages divides it into quarters with both goods, wood, stone and nothing."""

    size: Side = 25
    """Larger maps are the same one magnified, with more sources."""

    def terrain(self) -> np.ndarray:
        terrain, wall = _sources(), np.r_[0:5, 9:16, 20:25]
        terrain[12, wall] = terrain[wall, 12] = WATER
        return _magnified(terrain, self.size)


class Split(Map):
    """Split-World, with Open-Quadrant's sources. Only trade crosses the water, and there is no wood below it."""

    size: Side = 25
    """The number of cells on a side."""
    starts: Literal["random"] = "random"
    """Workers start at random places on their own side of the water."""
    above: tuple[Annotated[int, Field(ge=1)], ...] = (1, 2)
    """The skill ranks that start above the water. 1 is the least skilled."""

    def terrain(self) -> np.ndarray:
        terrain = _magnified(_sources(), self.size)
        terrain[self.size // 2] = WATER
        return terrain

    def require_room(self, workers: int) -> None:
        if max(self.above, default=0) > workers:
            raise InputError(f"above names rank {max(self.above)}, but there are only {workers} workers")
        terrain, middle, above = self.terrain(), self.size // 2, len(set(self.above))
        _require_room(terrain[:middle], above, "the upper half of the map")
        _require_room(terrain[middle:], workers - above, "the lower half of the map")

    def start_cells(self, workers: int, episodes: int, random: np.random.Generator) -> np.ndarray:
        is_above, dry = np.isin(np.arange(1, workers + 1), self.above), np.flatnonzero(self.terrain() != WATER)
        is_upper = dry < self.size // 2 * self.size
        cells = np.empty((episodes, workers), int)
        for ranks, half in ((is_above, dry[is_upper]), (~is_above, dry[~is_upper])):
            cells[:, ranks] = _scatter(half, int(ranks.sum()), episodes, random)
        return cells


class Drawn(Map):
    """Your own map, as `rows` or in a `file`: W for wood, S for stone, @ or ~ for water, and . or a space for land."""

    rows: str | None = None
    """The map as text, a line for each row."""
    file: DataPath | None = None
    """A text file that holds it."""

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        if (self.rows is None) == (self.file is None):
            raise InputError("give the map as either `rows` or `file`")
        self.terrain()
        return self

    @cached_property
    def _text(self) -> str:
        return read_text(self.file, 4 * LONGEST_SIDE**2) if self.file else self.rows or ""

    def terrain(self) -> np.ndarray:
        text = self._text
        with located(self.file or ""):
            return _parse(text)


def _parse(text: str) -> np.ndarray:
    # Where dots are land, spaces are only layout. The AI Economist's files are one line, parted by semicolons.
    drawing = re.sub("[ \t]", "", text) if "." in text else text
    lines = list(filter(None, drawing.splitlines()))
    rows = list(filter(None, lines[0].split(";"))) if len(lines) == 1 else [line.rstrip(";") for line in lines]
    if not rows:
        raise InputError("the map is empty. Draw one row a line, such as W..@..S")
    if max(len(rows), *map(len, rows)) > LONGEST_SIDE:
        raise InputError(f"the map is over the limit of {LONGEST_SIDE} rows or columns")
    for number, row in enumerate(rows, 1):
        if strange := [symbol for symbol in row if symbol.upper() not in _SYMBOLS]:
            raise InputError(f"row {number} has {brief(strange[0])}. Use W (wood), S (stone), @ (water) or . (land)")
        if len(row) != len(rows[0]):
            raise InputError(f"row {number} has {len(row)} cells but row 1 has {len(rows[0])}. Fill rows out with .")
    terrain = np.array([[_SYMBOLS[symbol.upper()] for symbol in row] for row in rows])
    for code, needed in ((WOOD, "wood (W)"), (STONE, "stone (S)"), (LAND, "land (.)")):
        if code not in terrain:
            raise InputError(f"the map has no {needed}, so no house could be built. Add some")
    return terrain


def _sources() -> np.ndarray:
    terrain = np.full((25, 25), LAND)
    for good, rows in _SOURCES.items():
        for row, columns in rows.items():
            terrain[row, columns] = good
    return terrain


def _magnified(terrain: np.ndarray, size: int) -> np.ndarray:
    nearest = np.arange(size) * len(terrain) // size
    return terrain[np.ix_(nearest, nearest)]


def _scatter(cells: np.ndarray, workers: int, episodes: int, random: np.random.Generator) -> np.ndarray:
    return np.array([random.choice(cells, workers, replace=False) for _ in range(episodes)])


def _require_room(terrain: np.ndarray, workers: int, where: str) -> None:
    if (dry := (terrain != WATER).sum()) < workers:
        raise InputError(f"{where} has {dry} dry cells, too few for {workers} workers. Use a larger map")
