"""A sitting's journal: one JSON object a line, each handed to the operating system before it is acknowledged."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_json

from tatonne.core.errors import InputError, located
from tatonne.core.stored import if_damaged, versioned

FORMAT = 1
NAME = "journal.jsonl"


def first_line(heading: Mapping[str, Any]) -> str:
    """All of a journal in which nothing has happened yet."""
    return json.dumps({"format": FORMAT, **heading}) + "\n"


class Journal:
    """The journal in a folder, open for one server at a time."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: this sitting is being served already. Stop that server first.") from None
        self._file = self.path.open("r+b")
        self._first_line = self._file.readline()

    def heading(self) -> dict[str, Any]:
        """What `first_line` was given."""
        with located(self.path), if_damaged("the journal is damaged"):
            return versioned(self._first_line, FORMAT)

    def events(self) -> Iterator[tuple[int, bytes]]:
        """Each further line, with its number. A last one that a crash cut short was never acknowledged, and goes."""
        for number, line in enumerate(iter(self._file.readline, b""), start=2):
            if line.endswith(b"\n"):
                yield number, line
            else:
                self._file.seek(-len(line), os.SEEK_CUR)
                self._file.truncate()

    def append(self, event: Mapping[str, Any]) -> None:
        """After this, the event outlives the process."""
        self._file.write(to_json(event, inf_nan_mode="null") + b"\n")
        self._file.flush()

    def sync(self) -> None:
        """After this, all events outlive a power cut. It may take a while, so call it on another thread."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        try:
            self._file.close()
        finally:
            self._lock.release()
