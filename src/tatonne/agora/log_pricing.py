"""What a model would have charged for the queries in a log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tatonne.agora.errors import AgoraError
from tatonne.agora.logs import Log, Source
from tatonne.agora.model import Model, Quote
from tatonne.agora.templates import Templates
from tatonne.core.errors import located

_LONGEST_REMEMBERED = 5_000
_MOST_REMEMBERED = 10_000
"""The prices of so many recent queries are kept, since many clients send the very same one again."""


@dataclass
class Bill:
    """What a model would have charged for a log: `wei` in all, for the `priced` queries that had a price."""

    log: Log
    priced: int = 0
    wei: int = 0
    matches: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Root fields priced, by the line and column of the statement."""
    failures: Counter[str] = field(default_factory=Counter)
    """Queries with no price, by kind of error."""
    first_failures: dict[str, str] = field(default_factory=dict)


def price_log(model: Model, logs: Source | Sequence[Source], deployment: str | None = None) -> Bill:
    """Work out what a model would have charged for the queries in some logs.

    Args:
        model: The compiled model.
        logs: One or more log files, plain or gzip, or URLs of AutoAgora's database.
        deployment: Price only the queries of the one with this id.

    Returns:
        The total, how often each statement matched, and how many queries had no price.

    Example:
        >>> from pathlib import Path
        >>> from tatonne import agora
        >>> _ = Path("queries.log").write_text('{"subgraph": "QmExample", "query": "{ pools { id } }", "time": 20}')
        >>> agora.price_log(agora.Model("default => 2;"), "queries.log").wei / agora.WEI_PER_GRT
        2.0
    """
    bill = Bill(Log(logs))
    templates = Templates()

    @lru_cache(maxsize=_MOST_REMEMBERED)
    def remembered(query: str, variables: str) -> Quote:
        try:
            return model.quote_request(templates.request(query, variables))
        except AgoraError:  # its message could show a template's variable, where the query has a value
            return model.quote(query, variables)

    for name, query, variables, _ in bill.log:
        if deployment not in (None, name):
            continue
        try:
            small = len(query) + len(variables) <= _LONGEST_REMEMBERED
            quote = remembered(query, variables) if small else model.quote(query, variables)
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
