"""Times on a wall clock, which goes back an hour every autumn, and the moments that they stand for."""

import polars as pl

from tatonne.core.errors import InputError, brief

_WITH_OFFSET = r"(?i):\d\d([.,]\d+)?\s*([ap]\.?m\.?)?\s*(z|utc|gmt|[+-]\d)"


def require_zone(zone: str) -> None:
    """Refuse a name that is not in the tz database."""
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.ComputeError as error:
        raise InputError(f"time_zone = {brief(zone)} is unknown. Give a name such as Europe/Berlin.") from error


def is_wall_clock(cells: pl.Series) -> bool:
    """Whether cells give times with no offset. Unix times are moments already."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dtype.time_zone is None
    text = cells.drop_nulls().head(100).cast(pl.String)
    is_unix = (text.cast(pl.Float64, strict=False) >= 1e8).any()
    return not is_unix and not text.str.contains(_WITH_OFFSET).any()


def to_utc(seconds: pl.Expr, zone: str, is_repeat: pl.Expr) -> pl.Expr:
    """Unix times from wall-clock seconds. Where clocks go back, `is_repeat` marks the second pass through the hour."""
    which = pl.when(is_repeat).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    return _as_time(seconds).dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("us") / 1e6


def to_wall_clock(seconds: pl.Expr, zone: str) -> pl.Expr:
    """What a clock in the zone showed at these Unix times, as seconds since its 1970."""
    local = _as_time(seconds).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return local.dt.replace_time_zone(None).dt.epoch("us") / 1e6


def _as_time(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
