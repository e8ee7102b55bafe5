"""What today's stack makes of a model. The agent stores only `default => x;`, and the gateway reads only the x."""

import math
import re

from tatonne.core.errors import InputError

WEI_PER_GRT = 10**18
_MOST_FEE = 2**128 - 1
_MOST_PRICE = 1e12
_AGENT_FORM = re.compile(r"default\s*=>\s*[0-9]+(\.[0-9]+)?;")
# Rust's floats, which unlike Python's have no underscores or other scripts' digits.
_FLOAT = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


def agent_accepts(model_text: str) -> bool:
    """Tell whether indexer-agent would store a model. It also stores `default=>1;`, which is not valid Agora.

    Args:
        model_text: The model, exactly as it would be sent.

    Returns:
        True only for `default => x;` with a plain decimal x.
    """
    return _AGENT_FORM.fullmatch(model_text) is not None


def gateway_fee(model_text: str) -> int:
    """Read a model as the gateway does, which looks only at the number after the first `default`.

    Args:
        model_text: Any text, valid Agora or not.

    Returns:
        The wei that the gateway takes a request to cost, or 0 if it finds no number.
    """
    amount, semicolon, _ = model_text.partition("default")[2].partition("=>")[2].partition(";")
    if not semicolon or not _FLOAT.fullmatch(amount.strip()):
        return 0
    return int(min(max(float(amount.strip()) * 1e18, 0), _MOST_FEE))


def flat_model(price_grt: float) -> str:
    """Write the model for a flat price, such that the gateway's receipt cannot fall a wei short.

    The gateway works in floats and indexer-service is exact. A hair under N wei reads as N in the first and
    N - 1 in the second, which leaves room for the wei that the gateway can lose in dividing by its budget.

    Args:
        price_grt: The price of a query, in GRT.

    Returns:
        A model that indexer-agent accepts.

    Example:
        >>> from tatonne import agora
        >>> agora.gateway_fee(agora.flat_model(0.00002))
        20000000000000
    """
    if not 0 <= price_grt <= _MOST_PRICE:
        raise InputError(f"a price of {price_grt} GRT cannot be posted. Give one from 0 to {_MOST_PRICE:g}.")
    wei = round(price_grt * 1e18)
    if wei == 0:
        return "default => 0;"
    while True:
        whole, part = divmod(wei - 1, WEI_PER_GRT)
        nines = "9" * max(12, 21 - len(str(wei)))  # More digits in all than a float holds.
        text = f"default => {whole}.{part:018d}{nines};"
        if gateway_fee(text) >= wei:
            return text
        wei += max(1, int(math.ulp(wei)))
