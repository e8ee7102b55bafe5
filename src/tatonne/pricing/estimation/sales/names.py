"""What people call the columns of a sales table, and the units that they write in a header."""

import re

from tatonne.pricing.cycles import DAY, WEEK

HOUR = 3600.0
YEAR = 365.25 * DAY

_NAMES = {
    "price": "price unit_price price_per_unit selling_price sell_price sale_price sales_price net_price actual_price "
    "price_each item_price average_price avg_price retail_price price_grt price_per_query ask fee fare adr "
    "preis einzelpreis prix precio prezzo preço prijs",
    "quantity": "quantity qty units units_sold unit_sales quantity_sold qty_sold sales_quantity sales_qty sales_units "
    "quantity_ordered order_quantity order_qty queries query_count requests served calls items_sold sold num_sold "
    "num_orders orders bookings tickets rides trips signups subscriptions purchases purchased bought "
    "conversions converted demand count move "
    "sales sales_volume total_volume volume menge anzahl absatz quantité cantidad unidades quantità quantidade aantal",
    "log_price": "log_price ln_price lprice lnp logp",
    "log_quantity": "log_quantity ln_quantity log_qty log_units log_sales logmove lnq logq",
    "revenue": "revenue total_revenue net_sales sales_amount sales_value total_sales turnover total_price line_total "
    "total_amount sales amount total umsatz",
    "time": "timestamp datetime date order_date invoice_date transaction_date sale_date sales_date calendar_date time "
    "created_at started start week_start week_ending month_year year_month ds dt datum fecha data "
    "day week month quarter period hour t year",
    "time_of_day": "time_of_day time transaction_time order_time hour hour_of_day hr",
    "year": "year yr",
    "quarter": "quarter qtr",
    "month": "month mnth",
    "week": "week week_number week_no week_of_year wk",
    "day": "day day_of_month",
    "seconds": "seconds duration window interval window_length period_length minutes hours days",
    "product": "product product_name sku sku_id product_id product_code item item_name item_id item_code stock_code "
    "article upc ean asin sell_id meal_id deployment subgraph plan brand model route description "
    "produkt artikel produit producto",
    "store": "store store_id store_name store_number shop shop_id outlet branch location site center_id market "
    "region city state country filiale magasin tienda",
    "segment": "channel sales_channel segment type",
    "category": "category product_category product_category_name sub_category department",
    "order": "order_id order order_number order_no invoice invoice_no invoice_id transaction_id transaction "
    "receipt receipt_id booking_id customer_id",
    "cost": "unit_cost cost_per_unit cost_price marginal_cost cost",
    "visitors": "visitors visits sessions views page_views impressions footfall",
    "discount": "discount discount_rate discount_pct discount_percent",
    "currency": "currency currency_code",
    "weekday": "weekday day_of_week dow day",
}
NAMES = {role: tuple(names.split()) for role, names in _NAMES.items()}
"""Each role's usual headers, best first."""

KEY_WORDS = {
    "price": {"price", "fare"},
    "quantity": {"quantity", "qty", "units", "sold", "queries", "requests", "qps"},
    "revenue": {"revenue"},
    "time": {"date", "timestamp", "datetime"},
    "seconds": {"duration"},
    "product": {"sku"},
}
"""Where no usual header is present, a word that gives a longer one away."""

OTHER_MEANINGS = re.compile(
    "comp|competitors?|rival|lag|prev(ious)?|last|old|total|freight|ship(ping)?|cost|log|ln|index|change|stock|inventory"
    "|returned|photos|birth"
)
"""Words that make it something else: a `competitor_price` is not the price."""

PROMOTION_WORDS = re.compile(
    r"(on|is)?promo\w*|feat(ured?)?|display(ed)?|advert\w*|ads?|campaign|coupon|deal|flyer|mailer"
)
REDUCTION_WORDS = {"discount", "discounted", "sale", "markdown"}
"""These mark a promotion only as yes or no. As an amount, a discount is part of the price."""

_SECONDS_IN = {
    "ns nanoseconds": 1e-9,
    "us µs microseconds": 1e-6,
    "ms millis milliseconds msec": 1e-3,
    "s sec secs second seconds": 1.0,
    "min mins minute minutes": 60.0,
    "h hr hrs hour hours": HOUR,
    "d day days": DAY,
    "wk week weeks": WEEK,
    "month months": YEAR / 12,
    "quarter quarters": YEAR / 4,
    "yr year years": YEAR,
}
_SECONDS = {word: seconds for words, seconds in _SECONDS_IN.items() for word in words.split()}
_MULTIPLES = {"000": 1e3, "000s": 1e3, "1000s": 1e3, "k": 1e3, "thousand": 1e3, "thousands": 1e3, "millions": 1e6}
_CENTS = {"cents", "cent", "pence", "ct"}


def words_of(header: str) -> list[str]:
    """`UnitPrice (USD)` is unit, price and usd."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())


def seconds_in(header: str) -> float | None:
    """The unit of time that a header names, in seconds. Of `days_in_month`, that is the day."""
    return next((_SECONDS[word] for word in words_of(header) if word in _SECONDS), None)


def rate_per(header: str) -> float | None:
    """For a rate such as `queries per second` or `units/h`, the seconds that it is counted over."""
    words = words_of(header.replace("/", " per "))
    if {"qps", "rps"} & set(words):
        return 1.0
    return seconds_in(" ".join(words[words.index("per") :])) if "per" in words else None


def multiple_in(header: str) -> float:
    """What 1 stands for under a header such as `units (000s)` or `price_cents`."""
    words = words_of(header)
    return 0.01 if _CENTS & set(words) else next((_MULTIPLES[word] for word in words if word in _MULTIPLES), 1.0)
