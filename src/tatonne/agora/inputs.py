"""What the `agora` commands take, in a file or typed in place, and how they show amounts and statements."""

import os
import re
from pathlib import Path

from tatonne.agora.flat import WEI_PER_GRT
from tatonne.agora.statements import MOST_MODEL_BYTES, Statement
from tatonne.core.files import read_text

_INLINE = re.compile(r"=>|[{\[]|^(null)?$")


def text_or_file(given: str) -> tuple[str, str]:
    """The text, and the name of its file if it came from one."""
    if _INLINE.search(given) and not os.path.isfile(given):  # noqa: PTH113  (Path raises on a very long name)
        return given, ""
    return read_text(Path(given), MOST_MODEL_BYTES), given


def in_grt(wei: int) -> str:
    """An amount of wei as an exact decimal number of GRT."""
    whole, part = divmod(wei, WEI_PER_GRT)
    return f"{whole}.{part:018d}".rstrip("0").rstrip(".")


def one_line(statement: Statement, width: int = 160) -> str:
    """A statement's text on one line, with its middle cut out if it is longer than `width`."""
    text = "".join(filter(str.isprintable, " ".join(statement.text.split())))
    return text if len(text) <= width else f"{text[: width - 45]} … {text[-42:]}"
