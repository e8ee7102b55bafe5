from .auctions import Auction as Auction
from .fee_market import FeeMarket as FeeMarket
