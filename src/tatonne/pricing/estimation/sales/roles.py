"""Which column of a sales table is what, judged by its header and its first rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from tatonne.core.errors import InputError, brief, suggest
from tatonne.pricing.estimation.sales import clues, names
from tatonne.tables.columns import plain

Choices = Mapping[str, str | Sequence[str] | None]
"""The user's own headers, by role. None or "" says that no column has that role."""

ROLES = (*(role for role in names.NAMES if role not in ("segment", "weekday")), "promotion", "control", "instrument")
_OTHER_WORDS_FOR_ROLES = {"queries": "quantity", "units": "quantity", "date": "time", "deployment": "product"}
_MAY_BE_SEVERAL = ("product", "store", "promotion", "control", "instrument")
_PARTS_OF_TIME = ("time", "year", "quarter", "month", "week", "day", "time_of_day")
_MOSTLY_DISTINCT = 0.7
"""If a larger share of the rows are told apart already, no further column is sought to do it."""
_ROWS_A_LABEL = 3
"""A column that names stores or products has at least this many rows for each label, on average."""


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
            found = header if header in known else next(iter(alike), None)
            if found:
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

    def fitting(self, fits: Callable[[pl.Series], bool], headers: list[str]) -> list[str]:
        return [header for header in headers if fits(self.sample[header])]

    def take(self, role: str, fits: Callable[[pl.Series], bool] = lambda cells: True) -> None:
        """Fill a role with the best column that fits, unless the user has settled it."""
        if role in self.taken:
            return
        named, worded = self.fitting(fits, self.named(role)), self.fitting(fits, self.worded(role))
        if role == "quantity" and worded and named and plain(named[0]) in ("sales", "volume", "count"):
            named = []  # `Tickets Sold` says more than these do.
        rivals = [header for header in named if plain(header) == plain(named[0])] or worded
        if len(rivals) > 1 and role in ("price", "quantity", "time"):
            self.faults.append(f"The {role} could be {_listed(rivals)}: choose with --column {role}=HEADER.")
            self.in_doubt.add(role)
        elif rivals:
            self.taken[role] = rivals[:1]

    def add(self, role: str, headers: list[str]) -> None:
        self.taken[role] = self.taken.get(role, []) + headers

    def prices(self) -> pl.Series | None:
        return clues.numbers_in(self.sample[self.taken["price"][0]]) if self.taken.get("price") else None

    def find_amounts(self) -> None:
        for role in ("price", "quantity"):
            is_chosen = role in self.taken
            if not self.has(f"log_{role}"):
                self.take(role, lambda cells: not clues.is_money(cells, self.prices()))
            if self.taken.get(role) and not is_chosen:
                is_its_level = partial(clues.is_logarithm_of, self.sample[self.taken[role][0]])
                self.taken[role] = self.fitting(is_its_level, self.free())[:1] or self.taken[role]
            if not self.has(role):
                self.take(f"log_{role}", clues.is_numeric)
        if not (self.has("price", "log_price") and self.has("quantity", "log_quantity")):
            self.take("revenue", clues.is_numeric)

    def find_time(self) -> None:
        """A date is best, then a year and its parts, and then a count of periods."""
        self.take("time", clues.is_date)
        if not self.has("time") and (self.has("year") or self.named("year")):
            self.take("year", clues.is_numeric)
            self.take("month")
            if self.has("month"):
                self.take("day", clues.is_numeric)
            if not self.has("day"):
                self.take("week", clues.is_numeric)
            if not self.has("month", "week"):
                self.take("quarter")
        if not self.has("year"):
            self.take("time", clues.is_time)
        if self.has("time", "year"):
            self.take("time_of_day", clues.is_time_of_day)
        else:
            self.add("control", self.named("weekday")[:1])
        self.take("seconds", clues.is_length)

    def find_the_rest(self) -> None:
        for role in ("product", "store", "category", "order", "currency"):
            self.take(role)
        if self.taken.get("store") != []:
            self.add("store", self.named("segment"))
        self.take("cost", lambda cells: clues.is_unit_cost(cells, self.prices()))
        if not self.has("order"):
            self.take("visitors", clues.is_numeric)
        if "promotion" not in self.taken:
            self.add("promotion", self.fitting(clues.is_promotion, self.free()))
        self.add("control", self.fitting(clues.is_holiday, self.free()))
        products = pl.DataFrame([self.sample[header] for header in self.taken.get("product", [])])
        if self.taken.get("price") and clues.is_before_discounts(self.sample[self.taken["price"][0]], products):
            self.take("discount", lambda cells: clues.is_numeric(cells) and cells.n_unique() > 1)
        if self.has("time", "year") and not self.has("order"):
            self._tell_rows_apart()

    def _tell_rows_apart(self) -> None:
        """Where rows keep sharing a time, a column of labels that sets them all apart names a product or a store."""
        keys = [header for role in (*_PARTS_OF_TIME, "product", "store") for header in self.taken.get(role, [])]
        rows = self.sample.filter(pl.any_horizontal(pl.col(keys).is_not_null())) if keys else self.sample
        if not keys or rows.n_unique(keys) > _MOSTLY_DISTINCT * len(rows):
            return
        for header in self.free():
            if rows[header].n_unique() <= len(rows) / _ROWS_A_LABEL and rows.n_unique([*keys, header]) == len(rows):
                labels = self.sample[header]
                is_product = header in self.named("product") or clues.sets_prices_apart(labels, self.prices())
                self.add("product" if is_product else "store", [header])
                return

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
