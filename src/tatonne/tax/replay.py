"""One episode as an animated map."""

import numpy as np
import polars as pl

from tatonne.core.panels import Animation, Lines, Stroke
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.state import LAND, NOBODY, SIGHT, STONE, WATER, WOOD

_FRAMES = 100
_MAP_PIXELS, _MARKER_PIXELS = 250, (2, 21)  # a marker is as wide as a cell, between these bounds
_GROUPS = ("least skilled", "second quarter", "third quarter", "most skilled")


class Replay:
    """Records the first episode of a batch. Workers and their houses are grouped by quarter of skill."""

    def __init__(self) -> None:
        self._marks: list[tuple[int | None, str, np.ndarray]] = []
        self._coin: list[tuple[int, str, float]] = []
        self._shape, self._due = (0, 0), 0.0

    def watch(self, episodes: Episodes) -> None:
        if episodes.time < self._due:
            return
        time, cells, workers = episodes.time, episodes.cells[0], episodes.workers[0]
        if not self._marks:
            self._shape = episodes.shape[0], episodes.shape[1]
            still = {"water": cells["terrain"] == WATER, "source": cells["terrain"] < LAND}
            self._marks += [(None, name, np.flatnonzero(where)) for name, where in still.items()]
        self._due = time + episodes.steps / _FRAMES
        for name, good in (("stone", STONE), ("wood", WOOD)):
            self._marks.append((time, name, np.flatnonzero((cells["terrain"] == good) & (cells["ripe"] <= time))))
        groups = 4 * workers["rank"] // len(workers)
        for group in np.unique(groups):
            name, is_house = _GROUPS[group], (cells["owner"] != NOBODY) & (groups[cells["owner"]] == group)
            self._marks.append((time, f"{name}: house", np.flatnonzero(is_house)))
            self._marks.append((time, name, workers["cell"][groups == group]))
            self._coin.append((time, name, episodes.coin[0, groups == group].mean()))

    def tables(self) -> dict[str, pl.DataFrame]:
        rows, columns = self._shape
        marks = pl.DataFrame(
            [(time, name, int(cell)) for time, name, cells in self._marks for cell in cells],
            {"step": pl.Int32, "curve": pl.String, "cell": pl.Int32},
            orient="row",
        )
        # The grid is padded by `SIGHT` on every side, and its rows count downwards.
        row, column = pl.col("cell") // columns, pl.col("cell") % columns
        marks = marks.select("step", "curve", x=column - SIGHT, y=rows - SIGHT - 1 - row)
        right, top = columns - 2 * SIGHT - 0.5, rows - 2 * SIGHT - 0.5
        edge = pl.DataFrame({"curve": "edge", "x": [-0.5, right, right, -0.5, -0.5], "y": [-0.5, -0.5, top, top, -0.5]})
        coin = pl.DataFrame(self._coin, ["step", "workers", "coin"], orient="row")
        return {"replay": pl.concat([marks, edge], how="diagonal_relaxed"), "replay_coin": coin}


def animated_map(title: str, side: int) -> Animation:
    """The panel that plays the tables `map` and `map_coin`, for a map whose longer side has `side` cells."""
    size = np.clip(_MAP_PIXELS / side, *_MARKER_PIXELS).item()
    strokes = {
        "edge": Stroke(colour="#bbbbbb", legend=False),
        "water": Stroke(colour="#a6d4f2", marker="square", size=size),
        "source": Stroke(colour="#cccccc", marker="circle-open", size=0.8 * size, legend=False),
        "stone": Stroke(colour="#666666", marker="hexagon", size=0.9 * size),
        "wood": Stroke(colour="#4d2d12", marker="triangle-up", size=0.9 * size),
    }
    for index, name in enumerate(_GROUPS):
        strokes[f"{name}: house"] = Stroke(colour=index, marker="square-open", size=0.7 * size, legend=False)
    strokes |= {name: Stroke(colour=index, marker="star", size=1.4 * size) for index, name in enumerate(_GROUPS)}
    coin = Lines(
        title="Coin",
        table="map_coin",
        x="step",
        y={"coin": "coin"},
        by="workers",
        x_label="step",
        y_label="coin per worker",
    )
    return Animation(
        title=title,
        note="Stars are workers, coloured by skill, and open squares are their houses.",
        table="map",
        x="x",
        y="y",
        x_label="",
        y_label="",
        strokes=strokes,
        beside=(coin,),
        square=True,
        wide=True,
    )
