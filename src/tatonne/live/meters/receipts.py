"""What the gateway really paid, from the receipts in the indexer's database."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Engine, Row, text
from sqlalchemy.exc import SQLAlchemyError

from tatonne.agora.flat import WEI_PER_GRT
from tatonne.core.loops import in_thread
from tatonne.live.logs import explain

_LAST = text("SELECT coalesce(max(id), 0) FROM tap_horizon_receipts")
_SINCE = text("""
    SELECT collection_id, count(*), sum(value * 1.0), max(id) FROM tap_horizon_receipts
    WHERE id > :last GROUP BY collection_id
""")
_ADDRESS_DIGITS = 40
"""A collection's id ends with its allocation's address."""
_SURELY_PAID = 20
"""So many paid queries without one receipt show that this is not the service's database."""


@dataclass
class Payments:
    """What one reading found. Amounts are in GRT, by deployment."""

    total: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """All that has been paid since the table was last read."""
    mean_fee: dict[str, float] | None = None
    """For a query, since the previous reading; None if either reading failed."""
    problem: str = ""


class Receipts:
    """Reads new receipts from the indexer's database.

    tap-agent deletes receipts as it folds them into vouchers, so their mean is sound where their sum is not.
    """

    def __init__(self, database: Engine, timeout: float) -> None:
        self._database, self._timeout = database, timeout
        self._last: int | None = None
        self._was_read = False
        self._mean_fee: dict[str, float] = {}
        self._without_receipt: Counter[str] = Counter()

    async def read(self, allocations: Mapping[str, str], served: Mapping[str, float] | None) -> Payments:
        """Read the receipts since the last call.

        Args:
            allocations: The deployment of each allocation's address.
            served: Paid queries since the counters were last read, or None if they could not be read now.
        """
        was_read, self._was_read = self._was_read, False
        self._without_receipt.update(served)
        try:
            self._last, rows = await in_thread(self._new_rows, self._timeout)
        except (SQLAlchemyError, OSError) as error:
            return Payments(problem=f"cannot read receipts from --indexer-database: {explain(error)}")
        if not rows and sum(self._without_receipt.values()) >= _SURELY_PAID and not self._mean_fee:
            return Payments(problem="--indexer-database has no receipts for the paid queries. Is it the service's?")

        payments, receipts = Payments(), Counter[str]()
        for collection, count, wei, _ in rows:
            if name := allocations.get(collection.strip()[-_ADDRESS_DIGITS:].lower()):
                receipts[name] += count
                payments.total[name] += float(wei) / WEI_PER_GRT
        self._mean_fee |= {name: payments.total[name] / count for name, count in receipts.items()}
        self._without_receipt.subtract(receipts)
        if served is not None:
            for name, deleted in (+self._without_receipt).items():
                payments.total[name] += deleted * self._mean_fee.get(name, 0.0)
            self._without_receipt.clear()
        payments.mean_fee = self._mean_fee if was_read else None
        self._was_read = True
        return payments

    def _new_rows(self) -> tuple[int, list[Row]]:
        with self._database.connect() as connection:
            if self._last is None:
                return connection.execute(_LAST).scalar_one(), []
            rows = list(connection.execute(_SINCE, {"last": self._last}))
            return max((row[-1] for row in rows), default=self._last), rows
