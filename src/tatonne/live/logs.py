"""The daemon's log, as text or JSON lines, with secrets taken out."""

import json
import logging
from collections.abc import Collection
from datetime import UTC, datetime

log = logging.getLogger("tatonne.live")


def redact(text: str, secrets: Collection[str]) -> str:
    """The text with stars in the place of each secret."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def explain(error: BaseException) -> str:
    """One line about a failure."""
    return (str(getattr(error, "orig", None) or error).splitlines() or [type(error).__name__])[0][:300]


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Collection[str]) -> None:
        super().__init__()
        self._as_json, self._secrets = as_json, secrets

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        message = redact(super().format(record), self._secrets)
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname, "message": message})
        return f"{time} {record.levelname} {message}"


def configure(level: str, as_json: bool, secrets: Collection[str]) -> None:
    """Send the daemon's log to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json, secrets))
    log.handlers, log.propagate = [handler], False
    log.setLevel(level)
