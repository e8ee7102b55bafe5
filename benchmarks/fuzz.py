"""Fuzzing our own parsers: any input gives a result or an `InputError`, quickly. CI does not run this.

    pip install atheris
    python -m benchmarks.fuzz TARGET -max_total_time=60

Further flags go to libFuzzer. It stops at the first fault, and saves the input in a temporary folder.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import polars as pl

with atheris.instrument_imports(include=["tatonne.agora", "tatonne.games", "tatonne.tables"]):
    from tatonne.agora.checking import check
    from tatonne.agora.logs import Log
    from tatonne.agora.model import Model
    from tatonne.agora.shapes import shapes_of
    from tatonne.core.errors import InputError
    from tatonne.games.gambit.efg import parse_efg
    from tatonne.games.gambit.nfg import format_nfg, parse_nfg
    from tatonne.tables.columns import Column
    from tatonne.tables.reading import read_table

DATA = Path(__file__).parents[2] / "shared" / "data"
SCRATCH = Path(tempfile.mkdtemp(prefix="fuzz-"))
LONGEST_SECONDS = 5
APART = "\x1e"
"""Stands between the parts of one input."""
TYPES = ("number", "count", "quantity", "percent", "time", "date", "seconds")
CELLS = (
    "1,234.5|$2|(3)|4e-2|5%|1 000|n/a",
    "1.204|2.500,25 €|−7",
    "2024-01-31|2024-02-01T10:00:00Z|2024-02-01 10:00:00.5",
    "13/01/2024 1:05 pm|Mon, 15 Jan 2024 10:00:00 +02:00|2nd Sept 24",
    "Q1 2024|2024-W05|Jan-2024",
    "45000.5|20240131|1704067200|1704067200000000000",
    "202401|240131",
)
WORDS = (
    "9999",
    "99999999999999999999",
    "e308",
    "e999",
    "e-999",
    "inf",
    "٣",
    "²",
    "+99:99",
    "24:00",
    "-W53",
    "/0",
    "\0",
)
"""Extremes to splice in. The fuzzer cannot see inside Polars or a regular expression, so would not find them."""
TIMING = "Mar 04 09:15:27.310 INFO Query timing (GraphQL), query_time_ms: 4, variables: {}, query: { a } , query_id: 1"


def agora(text):
    model, globals_, query, variables = [*text.split(APART), "", "", ""][:4]
    check(model, globals_)
    with suppress(InputError):
        shapes_of(query, variables)
    assert Model(model, globals_).cost(query, variables) >= 0


def agora_examples():
    vectors = map(json.loads, (DATA / "agora-vectors.jsonl").read_text().splitlines())
    return [APART.join(vector[part] for part in ("model", "globals", "query", "variables")) for vector in vectors]


def log(text):
    (SCRATCH / "log").write_text(text)
    list(Log(SCRATCH / "log"))


def log_examples():
    line = f"{TIMING}, subgraph_id: Qm"
    record = {"subgraph": "Qm", "time": 3, "query": "{ a }", "variables": "null"}
    return [line, json.dumps({"log": line}), json.dumps([{"text": line}], indent=1), json.dumps(record)]


def gambit(text):
    if text.startswith("EFG"):
        parse_efg(text)
    else:
        game = parse_nfg(text)
        assert (parse_nfg(format_nfg(game)).exact == game.exact).all()


def gambit_examples():
    return [path.read_text() for path in (DATA / "gambit").glob("*fg")]


def cells(text):
    kind, *column = text.split("|")
    wanted = Column("value", TYPES[sum(kind.encode()) % len(TYPES)], blanks=True)
    read_table(pl.DataFrame({"value": pl.Series(column, dtype=pl.String)}), [wanted]).rows()


def cell_examples():
    return [f"{kind}|{column}" for kind in range(len(TYPES)) for column in CELLS]


def table(text):
    (SCRATCH / "table.csv").write_text(text)
    read_table(SCRATCH / "table.csv", [Column("date", "time"), Column("close")], layouts={2: ("date", "close")}).rows()


def table_examples():
    rows = "2024-01-01,1\n2024-01-02,2\n"
    return [head + rows for head in ("", ",close\n", "Price,Close\nTicker,A\nDate,\n", 'Title\n\n"date","close"\n')]


TARGETS = {
    "agora": (agora, agora_examples),
    "log": (log, log_examples),
    "gambit": (gambit, gambit_examples),
    "cells": (cells, cell_examples),
    "table": (table, table_examples),
}


def main(name, *flags):
    parse, examples = TARGETS[name]
    corpus = SCRATCH / "corpus"
    corpus.mkdir()
    for number, example in enumerate(examples()):
        (corpus / str(number)).write_text(example)

    def attempt(data):
        with suppress(InputError):
            parse(data.decode(errors="replace"))

    spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    (SCRATCH / "words").write_text("".join(f'"{word}"\n' for word in spelt))
    limits = [f"-dict={SCRATCH}/words", f"-timeout={LONGEST_SECONDS}", "-max_len=2000", f"-artifact_prefix={SCRATCH}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
