"""A sitting's journal: one JSON object a line, each handed to the operating system before it is acknowledged."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_json

from tatonne.core.errors import InputError, located
from tatonne.core.stored import if_damaged, versioned

FORMAT = 1
NAME = "journal.jsonl"


class Unwritable(InputError):
    """Moves can no longer be saved, so the sitting must stop."""

    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(f"{path}: cannot write there: {cause.strerror}. Mend that, and resume the sitting.")


def first_line(heading: Mapping[str, object]) -> str:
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

    def append(self, event: Mapping[str, object]) -> None:
        """After this, the event outlives the process."""
        try:
            self._file.write(to_json(event, inf_nan_mode="null") + b"\n")
            self._file.flush()
        except OSError as error:
            raise Unwritable(self.path, error) from error

    def sync(self) -> None:
        """After this, all events outlive a power cut. It may take a while, so call it on another thread."""
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise Unwritable(self.path, error) from error

    def close(self) -> None:
        with suppress(OSError):  # only an event that was never acknowledged can be left to write
            self._file.close()
        self._lock.release()
