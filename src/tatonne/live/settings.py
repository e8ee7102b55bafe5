"""What the daemon is told. Where AutoAgora had a setting, ours has its name."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field, model_validator
from sqlalchemy import URL

from tatonne.core.errors import InputError
from tatonne.core.spec import NonNegative, Positive, Spec
from tatonne.live.deployments import as_qm

DEFAULT_STATE = "tatonne.db"
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600}


def _duration(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if written := re.fullmatch(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(ms|s|m|h|)\s*", value.lower()):
        return float(written[1]) * _SECONDS[written[2]]
    raise ValueError("write seconds, or a time such as 500ms, 2m or 1h")


def _items(value: Any) -> Any:
    lists = [value] if isinstance(value, str) else value
    return [item.strip() for text in lists for item in text.split(",") if item.strip()]


def _pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if not all("=" in item for item in _items(value)):
        raise ValueError("write DEPLOYMENT=PRICE")
    return dict(item.split("=", 1) for item in _items(value))


Duration = Annotated[float, BeforeValidator(_duration), Field(ge=0, le=7 * 86_400)]
Items = Annotated[tuple[str, ...], BeforeValidator(_items)]
Secret = Annotated[str | None, Field(repr=False)]


class Settings(Spec):
    """Name either an indexer-agent or a counter. For The Graph, prices are in GRT a query."""

    indexer_agent_mgmt_endpoint: Secret = None
    indexer_agent_protocol_network: str = "eip155:42161"
    indexer_service_metrics_endpoint: Annotated[Items, Field(repr=False)] = ()
    indexer_service_metrics_k8s_service: str | None = None
    indexer_database: Secret = None
    receipt_cap: Positive = 0.001
    costs: Path | None = None

    counter: str | None = None
    counter_label: str | None = None
    webhook: Secret = None

    pricer: str | None = None
    start_price: Positive | None = None
    floor: NonNegative | None = None
    ceiling: Positive | None = None
    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 2.0
    cost: NonNegative = 0.0
    exclude: Items = ()
    manual: Annotated[dict[str, NonNegative], BeforeValidator(_pairs)] = Field(default_factory=dict)
    manual_entry_path: Path | None = None
    dry_run: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None

    window: Annotated[Duration, Field(gt=0)] = 60.0
    settle: Duration = 60.0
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
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(str.upper)] = "INFO"
    json_logs: bool = False
    relative_query_costs: bool = False

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        for flag, urls in {
            "indexer-agent-mgmt-endpoint": [self.indexer_agent_mgmt_endpoint],
            "indexer-service-metrics-endpoint": self.indexer_service_metrics_endpoint,
            "indexer-service-metrics-k8s-service": [self.indexer_service_metrics_k8s_service],
            "webhook": [self.webhook],
        }.items():
            if not all(re.match(r"https?://[^/\s]", url) for url in urls if url is not None):
                raise InputError(f"--{flag} needs a URL that starts with http:// or https://")
        low, high = self.bounds
        if low > high or self.cost > high:
            raise InputError(f"--floor ({low:g}) and --cost ({self.cost:g}) must not be above --ceiling ({high:g})")
        if self.counter is None and high >= self.receipt_cap:
            raise InputError(
                f"--ceiling {high:g} is not below the receipt cap of {self.receipt_cap:g} GRT, so indexer-service "
                "would refuse every query. Lower it, or pass --receipt-cap if you raised max_receipt_value_grt"
            )
        for name, price in self.manual_prices.items():
            if not low <= price <= high:
                raise InputError(f"--manual {name}={price:g} is outside the floor and ceiling, {low:g} to {high:g}")
        return self

    def require_venue(self) -> None:
        if (self.counter is None) == (self.indexer_agent_mgmt_endpoint is None):
            raise InputError(
                "give --indexer-agent-mgmt-endpoint to price on The Graph, or else --counter to price another "
                "service. To try it with neither, run `tatonne sandbox`."
            )

    def require_measurement(self) -> None:
        if bool(self.indexer_service_metrics_endpoint) == bool(self.indexer_service_metrics_k8s_service):
            raise InputError(
                "give exactly one of --metrics-url (--indexer-service-metrics-endpoint) and --k8s-service."
            )
        if self.counter and self.start_price is None:
            raise InputError("--counter needs --start-price: the price that the service charges now.")

    @property
    def bounds(self) -> tuple[float, float]:
        start = self.start_price or 1.0
        low, high = (start / 10, start * 10) if self.counter else (1e-9, 0.9 * self.receipt_cap)
        return low if self.floor is None else self.floor, high if self.ceiling is None else self.ceiling

    def name_of(self, written: str) -> str:
        return written if self.counter else as_qm(written)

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
        """Text that must never be shown: passwords, query strings, and a webhook's path."""
        urls = [self.indexer_agent_mgmt_endpoint, self.indexer_database, self.state_location, self.webhook]
        found = [self.postgres_password, urlsplit(self.webhook or "").path.strip("/")]
        for parts in map(urlsplit, filter(None, [*urls, *self.indexer_service_metrics_endpoint])):
            found += [parts.password or parts.username, parts.query]
        return {spelling for secret in found if secret for spelling in (secret, unquote(secret))}
