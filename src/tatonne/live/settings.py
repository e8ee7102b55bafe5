"""What the daemon is told. Where AutoAgora had a setting, ours has its name."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self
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
    floor: NonNegative | None = None
    ceiling: Positive | None = None
    cost: NonNegative = 0.0
    tick: Positive | None = None
    buyers: Annotated[Literal["people", "machines"], Lower] | None = None
    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 2.0
    max_daily_change: Positive | None = None
    capacity: Positive | None = None


class Settings(ProductSettings):
    """Name either an indexer-agent or a counter. For The Graph, prices are in GRT a query.

    >>> Settings(counter="calls_total", counter_label="plan", products={"pro": {"start_price": 0.03}}).start_prices
    {'pro': 0.03}
    """

    indexer_agent_mgmt_endpoint: Secret = None
    indexer_agent_protocol_network: str = "eip155:42161"
    indexer_database: Secret = None
    receipt_cap: Positive = 0.001
    costs: Path | None = None

    counter: str | None = None
    counter_label: str | None = None
    holdout_counter: str | None = None
    holdout_share: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    currency: Annotated[str, Field(max_length=20)] = ""
    webhook: Secret = None
    webhook_method: Annotated[Literal["POST", "PUT", "PATCH"], Upper] = "POST"
    webhook_headers: Headers = Field(default_factory=dict)
    webhook_body: values.Json = Field(default_factory=lambda: {"prices": "$prices"})
    webhook_retries: Annotated[int, Field(ge=0, le=10)] = 2

    indexer_service_metrics_endpoint: Annotated[Items, Field(repr=False)] = ()
    indexer_service_metrics_k8s_service: str | None = None
    prometheus: Secret = None
    prometheus_labels: str = ""
    scrape_headers: Headers = Field(default_factory=dict)

    products: Annotated[dict[str, ProductSettings], Field(max_length=10_000)] = Field(default_factory=dict)
    pricer: str | None = None
    controls: bool = True
    only: Items = ()
    exclude: Items = ()
    take: Items = ()
    manual: values.Prices = Field(default_factory=dict)
    manual_entry_path: Path | None = None
    approve: bool = False
    dry_run: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None

    window: Annotated[Duration, Field(gt=0)] = 60.0
    settle: Duration = 60.0
    longest_hold: Annotated[int, Field(ge=1, le=1000)] = 16
    timeout: Annotated[Duration, Field(gt=0)] = 20.0
    cycles: Annotated[int, Field(ge=1)] | None = None

    state: Secret = None
    keep: Annotated[int, Field(ge=10)] = 10_000
    postgres_host: str | None = None
    postgres_port: Annotated[int, Field(ge=1, le=65_535)] = 5432
    postgres_database: str = "autoagora"
    postgres_username: str | None = None
    postgres_password: Secret = None

    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Field(ge=0, le=65_535)] = 8470
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], Upper] = "INFO"
    json_logs: bool = False
    relative_query_costs: bool = False

    @classmethod
    def written_in(cls, path: str | Path) -> dict[str, Any]:
        """What a TOML file of settings says, before its values are checked."""
        return read_config(Path(path), cls.model_fields, ProductSettings.model_fields)

    @classmethod
    def from_file(cls, path: str | Path, **overrides: Any) -> Self:
        """Read a TOML file of settings. Keywords take precedence over it."""
        written = cls.written_in(path)
        with located(f"{path}, with the flags" if overrides else path), explained():
            return cls(**written | overrides)

    @model_validator(mode="before")
    @classmethod
    def _read_secrets(cls, given: Any) -> Any:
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
        if product.tick and math.floor(high / product.tick + 1e-9) * product.tick < max(low, product.cost, 1e-300):
            raise InputError(f"no multiple of --tick {product.tick:g} lies between {low:g} and {high:g}")

    def require_venue(self) -> None:
        if (self.counter is None) == (self.indexer_agent_mgmt_endpoint is None):
            raise InputError(
                "give --indexer-agent-mgmt-endpoint to price on The Graph, or else --counter to price another "
                "service. To try it with neither, run `tatonne sandbox`."
            )

    def require_measurement(self) -> None:
        sources = (self.indexer_service_metrics_endpoint, self.indexer_service_metrics_k8s_service, self.prometheus)
        if sum(map(bool, sources)) != 1:
            raise InputError(
                "give exactly one of --metrics-url (--indexer-service-metrics-endpoint), --k8s-service "
                "and --prometheus."
            )
        if self.counter and not self.counter_label and not self.start_prices:
            raise InputError("--counter needs --start-price: the price that the service charges now.")

    def name_of(self, written: str) -> str:
        """A deployment may be written in either of its forms."""
        return written if self.counter else as_qm(written)

    @cached_property
    def _own_settings(self) -> dict[str, ProductSettings]:
        return {self.name_of(name): product for name, product in self.products.items()}

    def of_product(self, name: str) -> ProductSettings:
        """A product's own settings, over those for all. Only the one product of a service shares `start_price`."""
        shared = {key: getattr(self, key) for key in self.model_fields_set & ProductSettings.model_fields.keys()}
        if not self.counter or self.counter_label:
            shared.pop("start_price", None)
        own = self._own_settings.get(name)
        return ProductSettings(**shared | (own.model_dump(exclude_unset=True) if own else {}))

    def sets_cost_of(self, name: str) -> bool:
        return name in self._own_settings and "cost" in self._own_settings[name].model_fields_set

    def bounds(self, product: ProductSettings) -> tuple[float, float]:
        """Its floor and ceiling."""
        start = product.start_price or 1.0
        low, high = (start / _RANGE, start * _RANGE) if self.counter else (_LEAST_GRT, _SHARE_OF_CAP * self.receipt_cap)
        return low if product.floor is None else product.floor, product.ceiling or high

    @cached_property
    def start_prices(self) -> dict[str, float]:
        """Of the products that have one of their own."""
        names = [ONLY_PRODUCT] if self.counter and not self.counter_label else self._own_settings
        return {name: price for name in names if (price := self.of_product(name).start_price)}

    @property
    def manual_prices(self) -> dict[str, float]:
        return {self.name_of(name): price for name, price in self.manual.items()}

    @property
    def autoagora_database(self) -> str | None:
        if self.postgres_host is None:
            return None
        login = (self.postgres_username, self.postgres_password)
        url = URL.create("postgresql", *login, self.postgres_host, self.postgres_port, self.postgres_database)
        return url.render_as_string(hide_password=False)

    @property
    def state_location(self) -> str:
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
