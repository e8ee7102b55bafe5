"""The file behind `--config`: TOML whose keys are the flags' names, with a table for each product."""

from collections.abc import Collection, Mapping
from pathlib import Path

from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.files import read_text
from tatonne.scenario.syntax import parse_toml

_MOST_BYTES = 10_000_000
_SHORT_NAMES = {
    "agent": "indexer_agent_mgmt_endpoint",
    "network": "indexer_agent_protocol_network",
    "metrics_url": "indexer_service_metrics_endpoint",
    "k8s_service": "indexer_service_metrics_k8s_service",
    "webhook_header": "webhook_headers",
    "scrape_header": "scrape_headers",
}
_PATHS = ("state", "costs", "manual_entry_path")


def read_config(path: Path, keys: Collection[str], product_keys: Collection[str]) -> dict[str, object]:
    """The file's settings under their full names. Paths in it start from its own folder."""
    text = read_text(path, _MOST_BYTES)
    with located(path):
        settings = _named(parse_toml(text), keys, _SHORT_NAMES)
        products = settings.get("products", {})
        if not (isinstance(products, dict) and all(isinstance(table, dict) for table in products.values())):
            raise InputError("give each product a table, as [products.NAME], with start_price = ... under it.")
        for name, table in products.items():
            with located(f"products.{name}"):
                if misplaced := sorted(set(map(_plain, table)) & {*keys, *_SHORT_NAMES} - set(product_keys)):
                    raise InputError(f"{misplaced[0]} is not a product's setting. Move it above the first table.")
                products[name] = _named(table, product_keys, {})

    is_scenario_file = str(settings.get("pricer", "")).lower().endswith(".toml")
    for key in (*_PATHS, "pricer") if is_scenario_file else _PATHS:
        if isinstance(written := settings.get(key), str) and "://" not in written:
            settings[key] = str(path.parent / Path(written).expanduser())
    return settings


def _named(table: Mapping[str, object], keys: Collection[str], short_names: Mapping[str, str]) -> dict[str, object]:
    """An unknown key's value is not quoted, since it may be a password."""
    named: dict[str, object] = {}
    for written, value in table.items():
        key = short_names.get(_plain(written), _plain(written))
        if key not in keys:
            raise InputError(f"unknown key {brief(written)}. {suggest(_plain(written), {*keys, *short_names})}")
        if key in named:
            raise InputError(f"{brief(written)} is set twice, under two spellings. Remove one.")
        named[key] = value
    return named


def _plain(key: str) -> str:
    return key.lower().replace("-", "_")
