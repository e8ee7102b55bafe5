"""What the reports of the auction and the fee market say."""

from tatonne.core.panels import Metric
from tatonne.core.result import Result

AUCTION = {
    "revenue": Metric(
        meaning="What the seller is paid in an auction.", label="revenue", better="higher", for_whom="the seller"
    ),
    "welfare": Metric(meaning="The winner's value for the item.", label="value to the winner", better="higher"),
    "sold": Metric(meaning="The share of auctions in which the item is sold.", label="share sold", unit="fraction"),
}
FEE_MARKET = {
    "block": Metric(meaning="A block's size, as a share of its target.", label="block size", unit="fraction"),
    "miss": Metric(
        meaning="A block's distance from its target, as a share of it.",
        label="distance from the target",
        unit="fraction",
        better="lower",
    ),
    "burnt": Metric(meaning="Fees burnt in a block, for each unit of target gas.", label="fees burnt", unit="gwei"),
    "fee_step": Metric(meaning="How much a full block raises the fee.", label="fee step", unit="fraction"),
    "base_fee": Metric(meaning="What a unit of gas costs.", label="base fee", unit="gwei"),
}


def of_auction(result: Result, rule: str) -> Result:
    """An auction's result, with its answer."""
    return result.answered(
        f"In this {rule} auction, where the item is worth at most 1 to a bidder, the seller is paid "
        f"{result.quote('revenue', interval=True)} on average. Each bidder gains {result.quote('reward')}, and the "
        f"item sells in {result.quote('sold')} of auctions."
    )


def of_fee_market(result: Result) -> Result:
    """A fee market's result, with its answer."""
    return result.answered(
        f"At the end, blocks are {result.quote('block_end')} of their target size on average, and each misses it "
        f"by {result.quote('miss_end')}. The base fee is {result.quote('base_fee_end')}, and a full block raises "
        f"it by {result.quote('fee_step_end')}."
    )
