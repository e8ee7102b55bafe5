"""Shapes: root fields without their values, aliases, order or named fragments.

A shape's pattern matches a query just when the shape is `within` the query's own. Shapes are made of GraphQL names
alone, so no text from a query can break out of a model.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from operator import attrgetter
from typing import NamedTuple

from tatonne.agora.errors import AgoraError, Fault
from tatonne.agora.request import Request
from tatonne.agora.syntax import MOST_NESTING, NAME, Field, Selection, Spread

_MOST_NAMESAKES = 100
_UNSUPPLIED = "?"
_LABEL = attrgetter("label")


class Shape(NamedTuple):
    """A field, an argument or a fragment, with the shapes of all that is inside it."""

    label: str
    """`name` for a field, `name:` for an argument or an object's key, `... on Type` for an inline fragment."""
    parts: tuple["Shape", ...]
    """Sorted."""

    def within(self, other: "Shape") -> bool:
        return self.label == other.label and all(any(map(it.within, other._named(it.label))) for it in self.parts)

    def _named(self, label: str) -> tuple["Shape", ...]:
        return self.parts[bisect_left(self.parts, label, key=_LABEL) : bisect_right(self.parts, label, key=_LABEL)]

    def unsupplied(self) -> set[str]:
        """The paths of arguments whose variable had no value. Agora fails if a pattern so much as names one."""
        return {path.rpartition("/")[0] for path in self.paths() if path.endswith(_UNSUPPLIED)}

    def without(self, paths: set[str], parent: str = "") -> "Shape":
        path = f"{parent}/{self.label}"
        kept = (part.without(paths, path) for part in self.parts if f"{path}/{part.label}" not in paths)
        return Shape(self.label, _distinct(kept))

    def paths(self, parent: str = "") -> Iterator[str]:
        path = f"{parent}/{self.label}"
        yield path
        for part in self.parts:
            yield from part.paths(path)

    def size(self) -> int:
        return 1 + len(self.label) // 64 + sum(part.size() for part in self.parts)

    def pattern(self) -> str:
        return f"query {{ {self._written(count())} }}"

    def _written(self, captures: Iterator[int]) -> str:
        arguments = ", ".join(part._written(captures) for part in self.parts if part.label.endswith(":"))
        if self.label.endswith(":"):
            return f"{self.label} {{{arguments}}}" if arguments else f"{self.label} $_{next(captures)}"
        fields = " ".join(part._written(captures) for part in self.parts if not part.label.endswith(":"))
        return self.label + (f"({arguments})" if arguments else "") + (f" {{ {fields} }}" if fields else "")


def shapes_of(query: str, variables: str = "") -> tuple[Shape, ...]:
    """The shape of each root field, sorted."""
    request = Request(query, variables)
    try:
        return tuple(sorted(_selections(request.root_fields(), request, MOST_NESTING)))
    except Fault as fault:
        raise AgoraError("QueryInvalid", str(fault)) from None


def _selections(selections: Iterable[Selection], request: Request, room: int) -> Iterator[Shape]:
    """`room` counts the brackets that a pattern may still open. Fragments and variables can reach deeper."""
    for selection in selections if room else ():
        if request.excludes(selection.directives):
            continue
        if isinstance(selection, Field):
            arguments = _pairs(dict(reversed(selection.arguments)), request, room - 1)
            yield Shape(selection.name, _distinct((*arguments, *_selections(selection.selections, request, room - 1))))
        elif isinstance(selection, Spread):
            yield from _selections(request.contents(selection), request, room)
        elif selection.on is None:
            yield from _selections(selection.selections, request, room)
        elif inside := _distinct(_selections(selection.selections, request, room - 1)):
            yield Shape(f"... on {selection.on}", inside)


def _pairs(value: object, request: Request, room: int) -> tuple[Shape, ...]:
    if not request.supplies(value):
        return (Shape(_UNSUPPLIED, ()),)
    value = request.resolved(value)
    if not isinstance(value, dict) or not room:
        return ()
    return _distinct(Shape(f"{key}:", _pairs(value[key], request, room - 1)) for key in value if NAME.fullmatch(key))


def _distinct(siblings: Iterable[Shape]) -> tuple[Shape, ...]:
    """Agora does not merge repeated fields, so they stay apart, less those that add nothing to a pattern."""
    kept = []
    for _, group in groupby(sorted(set(siblings)), _LABEL):
        namesakes = list(group)[:_MOST_NAMESAKES]
        kept += [shape for shape in namesakes if not any(shape is not it and shape.within(it) for it in namesakes)]
    return tuple(kept)


def specific_first(shapes: Iterable[Shape]) -> list[Shape]:
    """An order in which no shape hides a later one. A shape within another has fewer paths, or the same ones."""
    paths = {shape: frozenset(shape.paths()) for shape in shapes}
    alike = defaultdict(list)
    for shape, its_paths in paths.items():
        alike[its_paths].append(shape)

    def rank(shape: Shape) -> tuple[str, int, int, Shape]:
        return shape.label, -len(paths[shape]), -sum(other.within(shape) for other in alike[paths[shape]]), shape

    return sorted(paths, key=rank)
