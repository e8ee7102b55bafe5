"""Which column of a sales table is what, judged by its header and its first rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, brief, suggest
from tatonne.pricing.estimation.sales import names
from tatonne.tables.cells import to_numbers, to_times, without_blanks
from tatonne.tables.columns import plain

Choices = Mapping[str, str | Sequence[str] | None]
"""The user's own headers, by role. None or "" says that no column has that role."""

ROLES = (*(role for role in names.NAMES if role not in ("segment", "weekday")), "promotion", "control", "instrument")
_OTHER_WORDS_FOR_ROLES = {"queries": "quantity", "units": "quantity", "date": "time", "deployment": "product"}
_MAY_BE_SEVERAL = ("product", "store", "promotion", "control", "instrument")
_TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?$"
_PRODUCTS_APART = 1.3
FLAGS = dict.fromkeys(("1", "1.0", "yes", "y", "true", "t"), 1.0) | dict.fromkeys(
    ("0", "0.0", "no", "n", "false", "f"), 0.0
)


@dataclass(frozen=True)
class Roles:
    """The headers that were taken for each role, and those that were left."""

    taken: dict[str, list[str]]
    unused: list[str]

    def __contains__(self, role: str) -> bool:
        return role in self.taken

    def header(self, role: str) -> str:
        return self.taken[role][0]

    def headers(self, *roles: str) -> list[str]:
        return [header for role in roles for header in self.taken.get(role, [])]


def assign_roles(sample: pl.DataFrame, choices: Choices, borrowed: Sequence[str] = ()) -> Roles:
    """Give columns their roles: the user's choices first, and then the usual names.

    Args:
        sample: The table's first rows, as text.
        choices: What the user has settled.
        borrowed: The headers of a second table, which the user may name as controls or instruments.

    Raises:
        InputError: With everything that is missing or in doubt, in one message.
    """
    search = _Search(sample, choices, borrowed)
    search.find_amounts()
    search.find_time()
    search.find_the_rest()
    if faults := search.faults + search.missing():
        raise InputError(f"{' '.join(faults)} The columns are {_listed(sample.columns)}.")
    return Roles({role: search.taken[role] for role in ROLES if search.taken.get(role)}, search.free())


def assign_time(sample: pl.DataFrame) -> str | None:
    """The header of a table's dates, if it has any."""
    search = _Search(sample, {}, ())
    search.find_time()
    return next(iter(search.taken.get("time", [])), None)


def _numbers_in(cells: pl.Series) -> pl.Series | None:
    """A column's numbers, if nearly all that it holds are numbers."""
    given = without_blanks(cells)
    with suppress(InputError):
        numbers = to_numbers(given, likely="point")
        return numbers if numbers.count() >= 0.9 * given.count() > 0 else None
    return None


def is_flag(cells: pl.Series) -> bool:
    """Whether a column holds nothing but yes and no, however it spells them."""
    return bool(without_blanks(cells).drop_nulls().cast(pl.String).str.to_lowercase().is_in(list(FLAGS)).all())


def _listed(headers: Sequence[str], most: int = 40) -> str:
    return ", ".join(map(brief, headers[:most])) + (", ..." if len(headers) > most else "")


class _Search:
    """Roles are filled in turn, and a column that has one is not free for the next."""

    def __init__(self, sample: pl.DataFrame, choices: Choices, borrowed: Sequence[str]) -> None:
        self.sample = sample
        self.borrowed = borrowed
        self.taken: dict[str, list[str]] = {}
        self.faults: list[str] = []
        self.in_doubt: set[str] = set()
        for word, headers in choices.items():
            self._accept(_OTHER_WORDS_FOR_ROLES.get(word.lower(), word.lower()), headers)

    def _accept(self, role: str, headers: str | Sequence[str] | None) -> None:
        if role not in ROLES:
            raise InputError(f"{brief(role)} is not a role that a column can have. {suggest(role, ROLES)}")
        wanted = [header for header in ([headers] if isinstance(headers, str) else headers or []) if header]
        if len(wanted) > 1 and role not in _MAY_BE_SEVERAL:
            raise InputError(f"only one column can be the {role}, not {_listed(wanted)}.")
        self.taken[role] = []
        known = [*self.sample.columns, *(self.borrowed if role in ("control", "instrument") else ())]
        for header in dict.fromkeys(wanted):
            alike = [name for name in known if plain(name) == plain(header)]
            if found := header if header in known else next(iter(alike), None):
                if any(found in headers for headers in self.taken.values()):
                    self.faults.append(f"{brief(found)} is given two roles.")
                self.taken[role].append(found)
            else:
                self.faults.append(f"No column is headed {brief(header)}, which was given as the {role}.")
                self.in_doubt.add(role)

    def free(self) -> list[str]:
        used = {header for headers in self.taken.values() for header in headers}
        return [header for header in self.sample.columns if header not in used]

    def has(self, *roles: str) -> bool:
        return any(self.taken.get(role) or role in self.in_doubt for role in roles)

    def named(self, role: str) -> list[str]:
        """The free columns that have one of a role's usual names, best first."""
        free = self.free()
        return [header for name in names.NAMES[role] for header in free if plain(header) == plain(name)]

    def worded(self, role: str) -> list[str]:
        """The free columns whose longer header has one of a role's key words."""
        words = {header: set(names.words_of(header)) for header in self.free()}
        key_words = names.KEY_WORDS.get(role, set())
        likely = (header for header in words if words[header] & key_words)
        return [header for header in likely if not any(map(names.OTHER_MEANINGS.fullmatch, words[header]))]

    def take(self, role: str, fits: Callable[[str], object] = lambda header: True) -> None:
        """Fill a role with the best column that fits, unless the user has settled it."""
        if role in self.taken:
            return
        named, worded = list(filter(fits, self.named(role))), list(filter(fits, self.worded(role)))
        if role == "quantity" and worded and named and plain(named[0]) in ("sales", "volume", "count"):
            named = []  # `Tickets Sold` says more than these do.
        rivals = [header for header in named if plain(header) == plain(named[0])] or worded
        if len(rivals) > 1 and role in ("price", "quantity", "time"):
            self.faults.append(f"The {role} could be {_listed(rivals)}: choose with --column {role}=HEADER.")
            self.in_doubt.add(role)
        elif rivals:
            self.taken[role] = rivals[:1]

    def numbers(self, header: str) -> pl.Series | None:
        return _numbers_in(self.sample[header])

    def is_numeric(self, header: str) -> bool:
        return self.numbers(header) is not None

    def find_amounts(self) -> None:
        for role in ("price", "quantity"):
            is_chosen = role in self.taken
            if not self.has(f"log_{role}"):
                self.take(role, lambda header: not self._is_revenue(header))
            if self.taken.get(role) and not is_chosen:
                self.taken[role] = [self._level_of(self.taken[role][0])]
            if not self.has(role):
                self.take(f"log_{role}", self.is_numeric)
        if not (self.has("price", "log_price") and self.has("quantity", "log_quantity")):
            self.take("revenue", self.is_numeric)

    def _is_revenue(self, header: str) -> bool:
        """`sales` may count units or money. It is money if it has a currency sign, or is the price times a count."""
        if plain(header) not in ("sales", "totalsales"):
            return False
        if self.sample[header].str.contains(r"\p{Sc}").any() or re.search(r"[$€£¥]|usd|eur|gbp", header.lower()):
            return True
        sales = self.numbers(header)
        price = self.numbers(self.taken["price"][0]) if self.taken.get("price") else None
        if sales is None or price is None or (price == 1).all():
            return False
        units = (sales / price).filter(price > 0)
        is_whole_multiple = ((units - units.round()).abs() * price.filter(price > 0) < 0.006).all()
        return bool(is_whole_multiple and ((sales % 1 != 0).any() or (price >= 1).all()))

    def _level_of(self, header: str) -> str:
        """Textbook tables hold logarithms under plain names, beside the levels under others."""
        logs = self.numbers(header)
        if logs is None or logs.n_unique() < 3 or (logs.abs() > 30).any() or (logs % 1 == 0).all():
            return header
        for other in self.free():
            levels = self.numbers(other)
            if levels is not None and np.isclose(np.exp(logs.to_numpy()), levels.to_numpy(), rtol=1e-3).mean() > 0.5:
                return other
        return header

    def find_time(self) -> None:
        self.take("time", lambda header: self._is_time(header) and not self._is_counter(header))
        if not self.has("time") and (self.has("year") or self.named("year")):
            self.take("year", self.is_numeric)
            self.take("month")
            if self.has("month"):
                self.take("day", self.is_numeric)
            if not self.has("day"):
                self.take("week", self.is_numeric)
            if not self.has("month", "week"):
                self.take("quarter")
        if not self.has("year"):
            self.take("time", self._is_time)
        if self.has("time", "year"):
            self.take("time_of_day", self._is_time_of_day)
        else:
            self.taken["control"] = self.taken.get("control", []) + self.named("weekday")[:1]
        self.take("seconds", self._is_length)

    def _is_counter(self, header: str) -> bool:
        numbers = self.numbers(header)
        return numbers is not None and bool((numbers < 10_000).any())

    def _is_time(self, header: str) -> bool:
        """A column with a plain name for a time is taken even if it is faulty, so that the fault is reported."""
        cells = without_blanks(self.sample[header]).drop_nulls()
        if cells.is_empty() or cells.str.contains(_TIME_OF_DAY).all():
            return False
        if self.is_numeric(header) or plain(header) in ("time", "date", "timestamp", "datetime"):
            return True
        return to_times(cells, "day-first").count() + to_times(cells, "month-first").count() > len(cells) / 2

    def _is_time_of_day(self, header: str) -> bool:
        numbers = self.numbers(header)
        if numbers is None:
            return bool(self.sample[header].str.contains(_TIME_OF_DAY).all()) and self.sample[header].count() > 0
        return plain(header) != "time" and bool(numbers.is_between(0, 24).all())

    def _is_length(self, header: str) -> bool:
        """A `window` that only ever rises numbers the rows."""
        numbers = self.numbers(header)
        if numbers is None or plain(header) == "seconds":
            return numbers is not None
        steps = numbers.diff().drop_nulls()
        return not ((steps >= 0).sum() >= 0.9 * len(steps) and numbers.n_unique() > max(len(steps) / 50, 3))

    def find_the_rest(self) -> None:
        for role in ("product", "store", "category", "order", "currency"):
            self.take(role)
        if "store" not in self.taken or self.taken["store"]:
            self.taken["store"] = self.taken.get("store", []) + self.named("segment")
        self.take("cost", self._is_unit_cost)
        if not self.has("order"):
            self.take("visitors", self.is_numeric)
        if "promotion" not in self.taken:
            self.taken["promotion"] = list(filter(self._is_promotion, self.free()))
        holidays = [name for name in self.free() if "holiday" in names.words_of(name) and is_flag(self.sample[name])]
        self.taken["control"] = self.taken.get("control", []) + holidays
        if self.taken.get("price"):
            self.take("discount", self._is_still_to_come_off)
        if self.has("time", "year") and not self.has("order"):
            self._tell_rows_apart()

    def _is_still_to_come_off(self, header: str) -> bool:
        """A discount is in the price already, unless that is a list price or stays put while the discount moves."""
        price, products = self.taken["price"][0], self.taken.get("product", [])
        if not self.is_numeric(header) or self.sample[header].n_unique() < 2:
            return False
        is_fixed = self.sample.n_unique([*products, price]) == (self.sample.n_unique(products) if products else 1)
        return is_fixed or bool({"list", "gross", "base", "regular"} & set(names.words_of(price)))

    def _tell_rows_apart(self) -> None:
        """Where rows keep sharing a time, a column of labels that sets them all apart names a product or a store."""
        roles = ("time", "year", "quarter", "month", "week", "day", "time_of_day", "product", "store")
        keys = [header for role in roles for header in self.taken.get(role, [])]
        rows = self.sample.filter(pl.any_horizontal(pl.col(keys).is_not_null())) if keys else self.sample
        if not keys or rows.n_unique(keys) > 0.7 * len(rows):
            return
        for header in self.free():
            if rows[header].n_unique() <= len(rows) / 3 and rows.n_unique([*keys, header]) == len(rows):
                role = "product" if header in self.named("product") or self._sets_prices_apart(header) else "store"
                self.taken[role] = [*self.taken.get(role, []), header]
                return

    def _sets_prices_apart(self, header: str) -> bool:
        """Stores charge much the same, and products do not."""
        price = self.numbers(self.taken["price"][0]) if self.taken.get("price") else None
        if price is None:
            return False
        levels = pl.DataFrame({"label": self.sample[header], "price": price}).group_by("label").median()
        return bool(levels.select(pl.col("price").max() > _PRODUCTS_APART * pl.col("price").min()).item())

    def _is_unit_cost(self, header: str) -> bool:
        """A bare `cost` may be the whole row's, and then it is not below the price of one unit."""
        cost = self.numbers(header)
        if cost is None or plain(header) != "cost":
            return cost is not None
        price = self.numbers(self.taken["price"][0]) if self.taken.get("price") else None
        return price is not None and (cost < price).sum() > 0.9 * len(cost)

    def _is_promotion(self, header: str) -> bool:
        words = set(names.words_of(header))
        if words & {"price", "id", "code", "date", "units", "sales", "qty", "quantity", "revenue"}:
            return False
        if words & names.REDUCTION_WORDS:
            return is_flag(self.sample[header])
        return any(map(names.PROMOTION_WORDS.fullmatch, words)) and (
            self.is_numeric(header) or self.sample[header].n_unique() <= 12
        )

    def missing(self) -> list[str]:
        has_price, has_quantity = self.has("price", "log_price"), self.has("quantity", "log_quantity")
        if self.has("revenue") and has_price != has_quantity:
            return []
        faults = []
        if not has_price:
            faults.append("No column is the price: name it with --column price=HEADER.")
        if not has_quantity and not self.has("order"):
            faults.append(
                "No column is the quantity: name it with --column quantity=HEADER, or, if each row is one sale, "
                "name the column that tells them apart with --column order=HEADER."
            )
        if self.has("order") and not self.has("time", "year"):
            faults.append("No column is the time, which a list of orders needs: name it with --column time=HEADER.")
        return faults
