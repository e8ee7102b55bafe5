"""What an operator has told a running daemon. Orders are kept in the state, so they outlast a restart."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sqlalchemy import RowMapping

EVERYTHING = ""
"""The name under which an order applies to every product, new ones too."""


class Order(NamedTuple):
    """One instruction from the operator, for a product or for all of them."""

    kind: Literal["pause", "pin", "resume", "approve"]
    price: float | None = None
    cycle: int | None = None
    """For an approval, the cycle in which the change was proposed. For `resume`, the one in which it was given."""


@dataclass(frozen=True)
class Orders:
    """The orders in force. A product's own comes before the one for everything."""

    by_name: Mapping[str, Order] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: Iterable[RowMapping]) -> "Orders":
        return cls({row["name"]: Order(row["kind"], row["price"], row["cycle"]) for row in rows})

    def of(self, name: str) -> Order | None:
        return self.by_name.get(name) or self.by_name.get(EVERYTHING)
