"""The pricer's gain, as far as the venue lets it be believed."""

import math

from tatonne.live.products.ledger import Gain
from tatonne.pricing.service.pricer import Pricer

_IN_ASKS = (
    "But that is in asks, and no proof: the gateway often pays more than is asked, so the gain in fees may be far "
    "smaller. Give --indexer-database to measure it."
)
_NO_CONTROLS = "The gain is not known: only control windows can show what the gateway would have paid at the old price."


def gain_of(pricer: Pricer, is_paid_as_asked: bool, has_receipts: bool) -> Gain:
    """A pricer's gain as it is shown, with a caution wherever the venue may pay more than is asked."""
    gain = pricer.gain
    value, low, high = map(finite, (gain.value, gain.low, gain.high))
    if not is_paid_as_asked and gain.basis == "model":
        return Gain(None, None, None, "model", False, _NO_CONTROLS)
    if not (is_paid_as_asked or has_receipts):
        return Gain(value, low, high, "asks", False, f"{gain} {_IN_ASKS}")
    sentence = f"{gain} The gain is proved." if gain.proved else str(gain)
    return Gain(value, low, high, gain.basis, bool(gain.proved), sentence)


def finite(value: float) -> float | None:
    """JSON has no place for NaN or infinity."""
    return float(value) if math.isfinite(value) else None
