"""Finding the few statements worth trying on a field, however many the model has.

A feature is a path into a field, such as `pools.token0` or `pools:first=5`. A pattern can match only a field that
has all its features. One big integer holds a byte for each statement, which starts at 128 less the number of features
that the statement needs. Adding a mask for each feature of the field carries just the right bytes to 128.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from tatonne.agora.errors import Fault
from tatonne.agora.request import Request
from tatonne.agora.syntax import Field, Fragment, Selection, Spread
from tatonne.agora.values import Variable

_FULL = 128
_MOST_MASK_BYTES = 2**25
_FEW = 3
"""So few statements are tried sooner than a field's features are found."""


class _Features:
    """Those of one field. `hazards` are the paths at which matching would fail with an error."""

    def __init__(self, field: Field, request: Request | None, wanted: Callable[[str], bool]) -> None:
        """Without a request the field is a pattern, and its variables are captures."""
        self.found: set[str] = set()
        self.hazards: set[str] = set()
        self._request, self._wanted = request, wanted
        self._selection(field, "")

    def _add(self, path: str) -> bool:
        if wanted := self._wanted(path):
            self.found.add(path)
        return wanted

    def _selection(self, selection: Selection, parent: str) -> None:
        path = parent
        if selection.directives:
            self._directives(selection, parent)
        if isinstance(selection, Spread):
            try:
                inside = self._request.contents(selection) if self._request else ()
            except Fault:
                inside = ()
                self.hazards.add(parent)
        elif isinstance(selection, Fragment):
            inside = selection.selections
            if selection.on:
                path = f"{parent}~{selection.on}"
                if not self._add(path):
                    return
            elif not self._request:
                self.hazards.add(parent)
        else:
            inside = selection.selections
            path = f"{parent}.{selection.name}"
            if not self._add(path):
                return
            for name, value in selection.arguments:
                self._value(value, f"{path}:{name}")
        for item in inside:
            self._selection(item, path)

    def _directives(self, selection: Selection, parent: str) -> None:
        try:
            if self._request:
                self._request.excludes(selection.directives)
                return
        except Fault:
            pass
        self.hazards.add(parent)

    def _value(self, value: object, path: str) -> None:
        if not self._add(path):
            return
        if self._request:
            if not self._request.supplies(value):
                self.hazards.add(path)
                return
            value = self._request.resolved(value)
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._value(item, f"{path}:{key}")
        elif type(value) is not Variable:
            value = value + 0.0 if type(value) is float else value  # -0.0 matches 0.0
            self._add(f"{path}={value!r}")


class Index:
    """Over a model's patterns, in order. None stands for `default`."""

    def __init__(self, patterns: Sequence[Field | None]) -> None:
        self._size = len(patterns)
        self._users: dict[str, list[int]] = defaultdict(list)
        start = bytearray([_FULL]) * self._size
        for place, pattern in enumerate(patterns):
            if pattern is not None:
                features = _Features(pattern, None, bool)
                # These are tried on every field of their name.
                unusual = features.hazards or len(features.found) > _FULL
                for path in [f".{pattern.name}"] if unusual else features.found:
                    self._users[path].append(place)
                    start[place] -= 1
        self._defaults = [place for place, pattern in enumerate(patterns) if pattern is None]
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for place, pattern in enumerate(patterns):
            if pattern is not None:
                self._by_name[pattern.name].append(place)
        self._start = int.from_bytes(start)
        self._full = int.from_bytes(bytes([_FULL]) * self._size)
        self._mask = lru_cache(maxsize=_MOST_MASK_BYTES // (self._size + 64))(self._make_mask)

    def _make_mask(self, path: str) -> int:
        mask = bytearray(self._size)
        for place in self._users.get(path, ()):
            mask[place] = 1
        return int.from_bytes(mask)

    def candidates(self, field: Field, request: Request) -> Iterable[int]:
        """In order, the places of all statements that could match the field or fail in trying, and perhaps others."""
        namesakes = self._by_name.get(field.name, [])
        if len(namesakes) + len(self._defaults) <= _FEW:
            return sorted(namesakes + self._defaults)
        return self._by_features(field, request)

    def _by_features(self, field: Field, request: Request) -> Iterator[int]:
        features = _Features(field, request, self._users.__contains__)
        chosen = sum(map(self._mask, features.found), self._start) & self._full
        for path in features.hazards:
            chosen |= self._mask(path) * _FULL
        while chosen:
            bit = chosen.bit_length()
            yield self._size - bit // 8
            chosen ^= 1 << bit - 1
