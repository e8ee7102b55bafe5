"""What a model would have charged for the queries in a log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tatonne.agora.errors import AgoraError
from tatonne.agora.logs import Log, Source
from tatonne.agora.model import Model, Quote
from tatonne.core.errors import located

_LONGEST_REMEMBERED = 5_000


@dataclass
class Bill:
    log: Log
    priced: int = 0
    wei: int = 0
    matches: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Root fields priced, by the line and column of the statement."""
    failures: Counter[str] = field(default_factory=Counter)
    """Queries with no price, by kind of error."""
    first_failures: dict[str, str] = field(default_factory=dict)


def price_log(model: Model, logs: Source | Sequence[Source], deployment: str | None = None) -> Bill:
    """Price each query in log files or databases, or only one deployment's."""
    bill = Bill(Log(logs))
    remembered = lru_cache(maxsize=10_000)(model.quote)
    for name, query, variables, _ in bill.log:
        if deployment not in (None, name):
            continue
        try:
            small = len(query) + len(variables) <= _LONGEST_REMEMBERED
            quote: Quote = remembered(query, variables) if small else model.quote(query, variables)
        except AgoraError as error:
            bill.failures[error.kind] += 1
            bill.first_failures.setdefault(error.kind, error.reason)
            continue
        bill.priced += 1
        bill.wei += quote.wei
        for charge in quote.charges:
            bill.matches[charge.statement.line, charge.statement.column] += 1
    if not bill.priced and not bill.failures:
        with located(deployment):
            raise bill.log.nothing_found()
    return bill
