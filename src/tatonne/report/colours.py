"""One colour for one thing: a name keeps its colour in every chart of a case."""

from collections.abc import Iterable
from itertools import count

from tatonne.core.panels import Animation, Panel

PALETTE = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7a4fbf", "#8c6d31", "#222222", "#b2182b", "#9acd32", "#999999"),
]
NEUTRAL = "#46607c"
"""For a chart's only curve, which stands for nobody."""
_FEW_BANDS = 4


def colour(choice: int | str) -> str:
    """The CSS colour for a place in the palette. CSS is returned as it is."""
    return PALETTE[choice % len(PALETTE)] if isinstance(choice, int) else choice


def tint(choice: int | str, among: int = 1) -> str:
    """A colour for a band, which is fainter when many lie on top of each other."""
    opaque = colour(choice) if colour(choice).startswith("#") else "#888888"
    return opaque + ("26" if among <= _FEW_BANDS else "10")


class Colours:
    """The place in the palette of each name that some panels show. An animation's own choices stand."""

    def __init__(self, panels: Iterable[Panel] = ()) -> None:
        strokes = [stroke for panel in panels if isinstance(panel, Animation) for stroke in panel.strokes.items()]
        self._places = {name: stroke.colour for name, stroke in strokes if isinstance(stroke.colour, int)}

    def known(self, name: str) -> str | None:
        """A name's CSS colour, if it has been given one."""
        return colour(self._places[name]) if name in self._places else None

    def of(self, name: str) -> int:
        """A name's place. A new name gets the first that no other has."""
        if name not in self._places:
            taken = set(self._places.values())
            self._places[name] = next(place for place in count() if place not in taken)
        return self._places[name]
