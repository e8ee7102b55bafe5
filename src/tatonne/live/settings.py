"""What the daemon is told. Where AutoAgora had a setting, ours has its name."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field, model_validator
from sqlalchemy import URL

from tatonne.core.errors import InputError, located, suggest
from tatonne.core.spec import NonNegative, Positive, Spec, explained
from tatonne.live import values
from tatonne.live.config import read_config
from tatonne.live.deployments import as_qm
from tatonne.live.placeholders import PLACEHOLDERS, placeholders
from tatonne.live.values import Duration, Headers, Items, Secret

DEFAULT_STATE = "tatonne.db"
ONLY_PRODUCT = "default"
"""The name of a metered service's product, where it has just one."""
_LEAST_GRT = 1e-9
_SHARE_OF_CAP = 0.9
"""The default ceiling on The Graph, as a share of the receipt cap, at which every query would be refused."""
_ROUNDING = 1e-9
"""In ticks: 0.3 / 0.1 is a little under 3 in floats."""
_RANGE = 10
"""A metered product's default bounds are its starting price over this and times this."""
_SHORTEST_TOKEN = 8
"""Shorter words in a header, such as `Bearer`, are not taken for secrets."""
_SECRET_TEXTS = {"indexer_agent_mgmt_endpoint", "indexer_database", "webhook", "prometheus", "postgres_password"}

Upper = BeforeValidator(lambda value: str(value).upper())
Lower = BeforeValidator(lambda value: str(value).lower())


class ProductSettings(Spec):
    """What can be set for one product, or for all of them at once."""

    start_price: Positive | None = None
    """The price in force now. On The Graph, one that is set for all is used only where there is no price."""
    floor: NonNegative | None = None
    """The lowest price. By default it is 1e-9 GRT, or a tenth of a metered product's starting price."""
    ceiling: Positive | None = None
    """The highest price. By default it is 0.9 of the receipt cap, or ten times a metered product's starting price."""
    cost: NonNegative = 0.0
    """What one sale costs to serve."""
    tick: Positive | None = None
    """Prices are multiples of this."""
    buyers: Annotated[Literal["people", "machines"], Lower] | None = None
    """People react slowly, and machines at once. The default is machines on The Graph, and otherwise people."""
    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 2.0
    """The largest factor between one price and the next."""
    max_daily_change: Positive | None = None
    """The highest price over the lowest in any 24 hours, less 1. By default it is 0.2 for people."""
    capacity: Positive | None = None
    """The most sales a second that can be served."""


class Settings(ProductSettings):
    """All that the daemon is told. Name either an indexer-agent or a counter. On The Graph, prices are GRT a query.

    Example:
        >>> from tatonne import live
        >>> plans = {"pro": {"start_price": 0.03}}
        >>> live.Settings(counter="calls_total", counter_label="plan", products=plans).start_prices
        {'pro': 0.03}
    """

    indexer_agent_mgmt_endpoint: Secret = None
    """The URL of indexer-agent's management API. Give it to price on The Graph."""
    indexer_agent_protocol_network: str = "eip155:42161"
    """The network whose allocations are priced."""
    indexer_database: Secret = None
    """The URL of the indexer's database, whose receipts show what the gateway really paid."""
    receipt_cap: Positive = 0.001
    """indexer-service's `max_receipt_value_grt`. The ceiling must stay below it."""
    costs: Path | None = None
    """The `costs.json` of `tatonne agora build`, which gives each deployment's cost."""

    counter: str | None = None
    """The Prometheus counter of a metered service's sales. Give it to price that service."""
    counter_label: str | None = None
    """The label of that counter whose values are the products' names."""
    holdout_counter: str | None = None
    """The counter of sales to the customers who keep the starting price."""
    holdout_share: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """Their share of all customers."""
    currency: Annotated[str, Field(max_length=20)] = ""
    """What to call a metered service's money, such as USD."""
    webhook: Secret = None
    """The URL to send a metered service's prices to. Without one, the service fetches `/prices`."""
    webhook_method: Annotated[Literal["POST", "PUT", "PATCH"], Upper] = "POST"
    """The HTTP method of those requests."""
    webhook_headers: Headers = Field(default_factory=dict)
    """Their headers, in which `$NAME` is read from the environment."""
    webhook_body: values.Json = Field(default_factory=lambda: {"prices": "$prices"})
    """Their JSON body, with the placeholders `$prices`, `$product`, `$price` or `$cents`."""
    webhook_retries: Annotated[int, Field(ge=0, le=10)] = 2
    """How many more tries follow a timeout, a failed connection, or a status of 408, 429 or 5xx."""

    indexer_service_metrics_endpoint: Annotated[Items, Field(repr=False)] = ()
    """The URLs of the metrics pages on which sales are counted."""
    indexer_service_metrics_k8s_service: str | None = None
    """A Kubernetes service, as `scheme://service:port/path`, whose ready pods are read instead."""
    prometheus: Secret = None
    """The URL of a Prometheus server to ask for the counts instead."""
    prometheus_labels: str = ""
    """Labels that pick your indexer-service on that server, such as `job="indexer"` does."""
    scrape_headers: Headers = Field(default_factory=dict)
    """Headers for the requests that read metrics."""

    products: Annotated[dict[str, ProductSettings], Field(max_length=10_000)] = Field(default_factory=dict)
    """Each product's own settings, by name. They take precedence over those for all."""
    pricer: str | None = None
    """A scenario whose first `[[agents]]` block does the pricing."""
    controls: bool = True
    """Whether random windows run at the old price, so that a gain can be proved."""
    only: Items = ()
    """Look after just these products."""
    exclude: Items = ()
    """Leave these products alone."""
    take: Items = ()
    """Price these products, or `all`, even though their old prices could not be restored."""
    manual: values.Prices = Field(default_factory=dict)
    """A price at which to hold each of these products."""
    manual_entry_path: Path | None = None
    """AutoAgora's folder of `DEPLOYMENT.agora` files. Each flat one holds its deployment at that price."""
    approve: bool = False
    """Whether each change waits for `tatonne approve`."""
    dry_run: bool = False
    """Whether to measure only, and post nothing."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    """The seed of new pricers. By default it is random."""

    window: Annotated[Duration, Field(gt=0)] = 60.0
    """How long each measurement lasts: seconds, or a time such as `2m`."""
    settle: Duration = 60.0
    """How long to wait between posting prices and measuring."""
    longest_hold: Annotated[int, Field(ge=1, le=1000)] = 16
    """The most cycles for which a settled price is held between writes."""
    timeout: Annotated[Duration, Field(gt=0)] = 20.0
    """How long to wait for any one request."""
    cycles: Annotated[int, Field(ge=1)] | None = None
    """Stop after so many. By default the daemon runs until it is stopped."""

    state: Secret = None
    """A SQLite file or a PostgreSQL URL. By default it is AutoAgora's database if given, or else `tatonne.db`."""
    keep: Annotated[int, Field(ge=10)] = 10_000
    """How many cycles of the journal are kept."""
    postgres_host: str | None = None
    """The host of AutoAgora's database, which gives starting prices and can hold the state."""
    postgres_port: Annotated[int, Field(ge=1, le=65_535)] = 5432
    """That database's port."""
    postgres_database: str = "autoagora"
    """Its name."""
    postgres_username: str | None = None
    """The user to log in as."""
    postgres_password: Secret = None
    """That user's password."""

    metrics_host: str = "127.0.0.1"
    """The address on which the status page and the daemon's own metrics are served."""
    metrics_port: Annotated[int, Field(ge=0, le=65_535)] = 8470
    """Their port. With 0, any free one is taken."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], Upper] = "INFO"
    """The least severe messages that are logged."""
    json_logs: bool = False
    """Whether the log is written as JSON lines."""
    relative_query_costs: bool = False
    """AutoAgora's switch, which now only gives a warning."""

    @classmethod
    def written_in(cls, path: str | Path) -> dict[str, object]:
        """Read a file of settings without checking their values.

        Args:
            path: A TOML file whose keys are the options' names.

        Returns:
            What it says, under the settings' full names.
        """
        return read_config(Path(path), cls.model_fields, ProductSettings.model_fields)

    @classmethod
    def from_file(cls, path: str | Path, **overrides: object) -> Self:
        """Read a file of settings.

        Args:
            path: A TOML file whose keys are the options' names.
            overrides: Settings that take precedence over the file's.

        Returns:
            The settings, checked.
        """
        written = cls.written_in(path)
        with located(f"{path}, with the flags" if overrides else path), explained():
            return cls.model_validate(written | overrides)

    @model_validator(mode="before")
    @classmethod
    def _read_secrets(cls, given: object) -> object:
        """Here, and not field by field, where a message would quote the value."""
        if not isinstance(given, Mapping):
            return given
        for key in _SECRET_TEXTS & given.keys():
            if not isinstance(given[key], str | None):
                raise InputError(f"{key} should be text, in quotes")
        return {key: values.read_headers(value) if key.endswith("_headers") else value for key, value in given.items()}

    @model_validator(mode="after")
    def _has_sound_addresses(self) -> Self:
        for flag, urls in {
            "indexer-agent-mgmt-endpoint": [self.indexer_agent_mgmt_endpoint],
            "indexer-service-metrics-endpoint": self.indexer_service_metrics_endpoint,
            "indexer-service-metrics-k8s-service": [self.indexer_service_metrics_k8s_service],
            "prometheus": [self.prometheus],
            "webhook": [self.webhook],
        }.items():
            if not all(_is_http_url(url) for url in urls if url is not None):
                raise InputError(f"--{flag} needs a URL such as http://HOST:PORT/PATH or https://HOST/PATH")
        for headers, urls in (
            (self.webhook_headers, [self.webhook]),
            (self.scrape_headers, [self.prometheus, *self.indexer_service_metrics_endpoint]),
        ):
            if "authorization" in map(str.lower, headers) and any(urlsplit(url or "").username for url in urls):
                raise InputError("give a login either in the URL or in an Authorization header, not in both")
        used = placeholders(self.webhook_body)
        for unknown in used - PLACEHOLDERS:
            raise InputError(f"--webhook-body has ${unknown}. {suggest(unknown, PLACEHOLDERS)} Write a $ itself as $$")
        if not (used | placeholders(self.webhook)) & (PLACEHOLDERS - {"product"}):
            raise InputError('--webhook-body sends no price. Use "$price", "$cents" or "$prices", in single quotes')
        return self

    @model_validator(mode="after")
    def _has_sound_prices(self) -> Self:
        if bool(self.holdout_counter) != bool(self.holdout_share) or (self.holdout_counter and not self.counter):
            raise InputError("a holdout needs --counter, --holdout-counter and --holdout-share, such as 0.1")
        if self.counter and not self.counter_label and self.products.keys() - {ONLY_PRODUCT}:
            raise InputError("products need --counter-label: the label of the counter whose values are their names")
        if self.counter is None:
            self._check_bounds(self)
        for name in {*self.start_prices, *self._own_settings}:
            with located(f"products.{name}" if name in self._own_settings else ""):
                self._check_bounds(self.of_product(name))
        for name, price in self.manual_prices.items():
            if self.counter and name not in self.start_prices:
                raise InputError(f"--manual {name}: it has no starting price, so it could not be restored. Give it one")
            low, high = self.bounds(self.of_product(name))
            if not low <= price <= high:
                raise InputError(f"--manual {name}={price:g} is outside the floor and ceiling, {low:g} to {high:g}")
        return self

    def _check_bounds(self, product: ProductSettings) -> None:
        low, high = self.bounds(product)
        if low > high or product.cost > high:
            raise InputError(f"--floor ({low:g}) and --cost ({product.cost:g}) must not be above --ceiling ({high:g})")
        if self.counter is None and high >= self.receipt_cap:
            raise InputError(
                f"--ceiling {high:g} is not below the receipt cap of {self.receipt_cap:g} GRT, so indexer-service "
                "would refuse every query. Lower it, or pass --receipt-cap if you raised max_receipt_value_grt"
            )
        if self.counter and product.start_price and not low <= product.start_price <= high:
            raise InputError(f"the starting price, {product.start_price:g}, is not between {low:g} and {high:g}")
        if not product.tick:
            return
        highest_tick = math.floor(high / product.tick + _ROUNDING) * product.tick
        if highest_tick == 0 or highest_tick < max(low, product.cost):
            raise InputError(f"no multiple of --tick {product.tick:g} lies between {low:g} and {high:g}")

    def require_venue(self) -> None:
        """Raise `InputError` unless exactly one of an indexer-agent and a counter is named."""
        if (self.counter is None) == (self.indexer_agent_mgmt_endpoint is None):
            raise InputError(
                "give --indexer-agent-mgmt-endpoint to price on The Graph, or else --counter to price another "
                "service. To try it with neither, run `tatonne sandbox`."
            )

    def require_measurement(self) -> None:
        """Raise `InputError` unless there is exactly one source of counts, and a price to start from."""
        sources = (self.indexer_service_metrics_endpoint, self.indexer_service_metrics_k8s_service, self.prometheus)
        if sum(map(bool, sources)) != 1:
            raise InputError(
                "give exactly one of --metrics-url (--indexer-service-metrics-endpoint), --k8s-service "
                "and --prometheus."
            )
        if self.counter and not self.counter_label and not self.start_prices:
            raise InputError("--counter needs --start-price: the price that the service charges now.")

    def name_of(self, written: str) -> str:
        """Spell a product's name as the daemon does.

        Args:
            written: The name. A deployment's id may be in either of its forms.

        Returns:
            A deployment's id as `Qm...`, or a metered product's name as it is.
        """
        return written if self.counter else as_qm(written)

    @cached_property
    def _own_settings(self) -> dict[str, ProductSettings]:
        return {self.name_of(name): product for name, product in self.products.items()}

    def of_product(self, name: str) -> ProductSettings:
        """Combine a product's own settings with those for all.

        Args:
            name: The product's name.

        Returns:
            Its settings. It shares the `start_price` for all only if it is a metered service's one product.
        """
        shared = {key: getattr(self, key) for key in self.model_fields_set & ProductSettings.model_fields.keys()}
        if not self.counter or self.counter_label:
            shared.pop("start_price", None)
        own = self._own_settings.get(name)
        return ProductSettings(**shared | (own.model_dump(exclude_unset=True) if own else {}))

    def sets_cost_of(self, name: str) -> bool:
        """Tell whether a product has a cost of its own, which takes precedence over a measured one.

        Args:
            name: The product's name.

        Returns:
            Whether its table sets `cost`.
        """
        return name in self._own_settings and "cost" in self._own_settings[name].model_fields_set

    def bounds(self, product: ProductSettings) -> tuple[float, float]:
        """Fill in the default bounds of a product's price.

        Args:
            product: Its settings, from `of_product`.

        Returns:
            Its floor and its ceiling.
        """
        start = product.start_price or 1.0
        low, high = (start / _RANGE, start * _RANGE) if self.counter else (_LEAST_GRT, _SHARE_OF_CAP * self.receipt_cap)
        return low if product.floor is None else product.floor, product.ceiling or high

    @cached_property
    def start_prices(self) -> dict[str, float]:
        """The starting price of each product that has one of its own."""
        names = [ONLY_PRODUCT] if self.counter and not self.counter_label else self._own_settings
        return {name: price for name in names if (price := self.of_product(name).start_price)}

    @property
    def manual_prices(self) -> dict[str, float]:
        """The prices in `manual`, under the names that the daemon uses."""
        return {self.name_of(name): price for name, price in self.manual.items()}

    @property
    def autoagora_database(self) -> str | None:
        """The URL that the `postgres_` settings make, password included, or None without a host."""
        if self.postgres_host is None:
            return None
        login = (self.postgres_username, self.postgres_password)
        url = URL.create("postgresql", *login, self.postgres_host, self.postgres_port, self.postgres_database)
        return url.render_as_string(hide_password=False)

    @property
    def state_location(self) -> str:
        """The file or URL at which the state is kept."""
        return self.state or self.autoagora_database or DEFAULT_STATE

    def secrets(self) -> set[str]:
        """Text that must never be shown: passwords, query strings, tokens in headers, and a webhook's path."""
        urls = [self.indexer_agent_mgmt_endpoint, self.indexer_database, self.state_location, self.webhook]
        found = [self.postgres_password, urlsplit(self.webhook or "").path if self._has_secret_path else None]
        for parts in map(urlsplit, filter(None, [*urls, self.prometheus, *self.indexer_service_metrics_endpoint])):
            found += [parts.password or parts.username, parts.query]
        for value in (*self.webhook_headers.values(), *self.scrape_headers.values()):
            found += [word for word in value.split() if len(word) >= _SHORTEST_TOKEN]
        return {spelling for secret in found if secret for spelling in (secret, unquote(secret))}

    @property
    def _has_secret_path(self) -> bool:
        """A short one, such as `/prices`, would blot out ordinary words."""
        return len(urlsplit(self.webhook or "").path) > _SHORTEST_TOKEN


def _is_http_url(url: str) -> bool:
    try:
        return bool(re.match(r"https?://[^/\s]", url) and urlsplit(url).hostname and urlsplit(url).port != 0)
    except ValueError:
        return False
