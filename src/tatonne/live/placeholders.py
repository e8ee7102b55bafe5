"""A webhook's body: JSON with placeholders. They are filled in after parsing, so a name can never break out."""

import json
from collections.abc import Mapping
from decimal import Decimal
from string import Template

ONE_PRODUCT = {"product", "price", "cents"}
PLACEHOLDERS = ONE_PRODUCT | {"prices"}


def placeholders(template: object) -> set[str]:
    """The names that a template's keys and strings use."""
    return set(Template(json.dumps(template)).get_identifiers())


def fill(template: object, values: Mapping[str, object]) -> object:
    """A string that is just `$name` becomes the value itself. `${name}`, or one among other text, is spelt out.

    >>> from tatonne.live.placeholders import fill
    >>> fill({"amount": "$price", "note": "now ${price}"}, {"price": 0.00002})
    {'amount': 2e-05, 'note': 'now 0.00002'}
    """
    if isinstance(template, dict):
        return {_spelt_out(key, values): fill(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [fill(part, values) for part in template]
    if not isinstance(template, str):
        return template
    return values[template[1:]] if template[:1] == "$" and template[1:] in values else _spelt_out(template, values)


def _spelt_out(text: str, values: Mapping[str, object]) -> str:
    return Template(text).safe_substitute({name: _as_text(value) for name, value in values.items()})


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{Decimal(repr(value)):f}"
    return value if isinstance(value, str) else json.dumps(value)
