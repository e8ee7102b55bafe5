"""A saved pricer or catalogue: a NumPy archive with a header in JSON, and the learner's state by field name."""

import json
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import jax
import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.stored import arrays_in, versioned
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.service.stepping import Answer, Field, Learner
from tatonne.pricing.trade import Holdout, Number, Supply, Window

FORMAT = 2

_TRACKER_IN_FORMAT_1 = (
    *(f"belief.{name}" for name in ("weight", "exposure", "events", "burstiness", "lag", "centre")),
    "value",
    *(f"scout.{name}" for name in ("wait", "reach", "rest", "tries", "sales")),
    *("recent", "away", "least_fee", "drop_penalty"),
    *(f"silence.{name}" for name in ("last_sale", "drought", "sales")),
    "windows",
)
"""Format 1 kept the state by position. These are today's names for the tracker's fields, in that order."""
_MISFIT = "the saved state does not fit this agent's kind and sizes."


def to_bytes(header: Mapping[str, object], learner: Learner[Number]) -> bytes:
    """The archive. Its `state` holds the fields one after another, as the header lists them, four bytes a number."""
    progress = {
        "seed": learner.seed,
        "windows": learner.windows,
        "answer": learner.answer,
        "last": learner.last._asdict(),
    }
    whole = {"format": FORMAT, **header, **progress, "fields": learner.fields}
    text = json.dumps(whole, default=np.ndarray.tolist)
    buffer = BytesIO()
    np.savez(buffer, header=np.frombuffer(text.encode(), np.uint8), state=learner.state)
    return buffer.getvalue()


def read(saved: bytes) -> tuple[dict[str, Any], np.ndarray]:
    """The header and the state."""
    arrays = arrays_in(BytesIO(saved))
    return versioned(arrays["header"].tobytes(), FORMAT), arrays["state"]


def content_of(path: str | Path) -> bytes:
    """A file's bytes, or an error if there is no such file."""
    if not Path(path).is_file():
        raise InputError("no such file.")
    return Path(path).read_bytes()


def restore(learner: Learner[Number], header: Mapping[str, Any], state: np.ndarray) -> None:
    """Put a new learner where a saved one stood."""
    learner.windows = int(header["windows"])
    if header["format"] == 1:
        _restore_format_1(learner, header, state)
        return
    stored = _by_name([Field(name, dtype, tuple(shape)) for name, dtype, shape in header["fields"]], state)
    if stored.keys() != set(learner.fields):
        raise InputError(_MISFIT)
    _fill(learner, stored)
    learner.answer = Answer(*np.array(header["answer"], float).tolist())
    parts: dict[str, Any] = {"supply": Supply, "holdout": Holdout}
    last: dict[str, Any] = {
        name: np.array(value, float)[()] for name, value in header["last"].items() if value is not None
    }
    learner.last = Window(**{name: parts[name](*value) if name in parts else value for name, value in last.items()})


def _restore_format_1(learner: Learner[Number], header: Mapping[str, Any], state: np.ndarray) -> None:
    fields = {field.name: field for field in learner.fields}
    is_tracker = isinstance(learner.agent, DemandTracker)
    stored = _by_name([fields[name] for name in (_TRACKER_IN_FORMAT_1 if is_tracker else fields)], state)
    if is_tracker:
        stored[fields["own_price"]] = stored[fields["recent_prices.latest"]] = stored[fields["recent"]][:1]
        stored[fields["peak"]] = stored[fields["belief.centre"]]
        stored[fields["silence.has_sold"]] = np.ones(1, np.int32).view(np.float32)
    _fill(learner, stored)
    learner.answer = Answer(header["price"], 0.0, np.inf, np.nan, 0.0)
    learner.last = learner.last._replace(**dict(zip(Window._fields, header["last"], strict=False)))


def _by_name(fields: Sequence[Field], state: np.ndarray) -> dict[Field, np.ndarray]:
    ends = np.cumsum([0, *(field.size for field in fields)])
    if state.shape != (ends[-1] + 1,) or state.dtype != np.float32:
        raise InputError(_MISFIT)
    return {field: state[start:end] for field, start, end in zip(fields, ends, ends[1:], strict=False)}


def _fill(learner: Learner[Number], stored: Mapping[Field, np.ndarray]) -> None:
    """Fields that were not stored keep their starting values."""
    fresh = np.asarray(learner.state)
    parts = _by_name(learner.fields, fresh) | dict(stored)
    learner.state = jax.device_put(np.concatenate([*parts.values(), fresh[-1:]]))
