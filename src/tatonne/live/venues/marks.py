"""Signing a cost model, so that any daemon on any machine can tell who wrote it.

indexer-agent stores no author and allows no comment. But a flat model already ends in a run of nines, far below one
wei, and further digits change no fee. They hold the state's mark, and whether its daemon had stopped.
"""

import re

from tatonne.agora.flat import flat_model
from tatonne.live.venues.venue import Author

SIGNED = r"^default => [0-9]+\.[0-9]{18}9{12,}(0([0-9]{6})([12]))?;$"
"""Any model that Tatonne wrote, as both Python and PostgreSQL read the pattern."""
MARKS = 10**6
_SIGNED = re.compile(SIGNED)
_RUNNING, _STOPPED = "1", "2"
_NO_PRICE = f"default => 0.{'0' * 18}{'9' * 12};"
"""Under one wei, so the service requires nothing. The gateway reads it as at most one."""


def signed_model(price: float, mark: int, is_final: bool) -> str:
    """The flat model for a price in GRT, with the mark after it."""
    model = flat_model(price)
    digits = (model if "." in model else _NO_PRICE).removesuffix(";")
    return f"{digits}0{mark:06d}{_STOPPED if is_final else _RUNNING};"


def author_of(model: str | None, mark: int | None) -> Author:
    """Who wrote a model, as the daemon with this mark sees it. What another left at its stop is free to take."""
    if not (signed := _SIGNED.match(model or "")):
        return Author.OTHER
    if signed[1] is None:
        return Author.UNMARKED
    if int(signed[2]) == mark:
        return Author.US
    return Author.RIVAL if signed[3] == _RUNNING else Author.OTHER
