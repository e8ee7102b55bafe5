"""Log reading against graphql-core on every line, memory on a long log, and costing as a model grows."""

import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

import graphql

from benchmarks.timing import measure, measure_command, run_parts, show
from tatonne.agora import build, cost
from tests.agora.samples import message_line, timing_line

FIELDS = ["id", "timestamp", "amount0", "amount1", "sender", "token0 { id symbol }", "token1 { id symbol }", "tick"]


def queries(lines: int) -> Iterator[tuple[str, int, str, str]]:
    """200 shapes over 5 deployments. No two lines have the same values; half the shapes take them as variables."""
    random = Random(0)
    shapes = [(f"swaps{n % 20}", " ".join(random.sample(FIELDS, random.randint(1, 8)))) for n in range(200)]
    for _ in range(lines):
        kind = int(200 * random.random() ** 2)
        (root, fields), first, pool = shapes[kind], random.randrange(1000), f"0x{random.getrandbits(160):040x}"
        if kind % 2:
            query, variables = f'{{ {root}(first: {first}, where: {{pool: "{pool}"}}) {{ {fields} }} }}', "null"
        else:
            query = f"query Q($n: Int, $p: String) {{ {root}(first: $n, where: {{pool: $p}}) {{ {fields} }} }}"
            variables = f'{{"n":{first},"p":"{pool}"}}'
        yield query, random.randrange(1, 10 + kind), variables, f"Qm{kind % 5:044}"


def parse_every_line(path: Path) -> None:
    """The baseline does less than `build`: it only parses."""
    with path.open() as lines:
        for line in lines:
            if line.startswith("{"):
                query = json.loads(json.loads(line)["query"])["query"]
            else:
                query = line.partition(", query: ")[2].rpartition(", query_id: ")[0]
            graphql.parse(query, no_location=True)


def reading(folder: Path) -> None:
    for name, write in (("graph-node lines", timing_line), ("AutoAgora messages", message_line)):
        for file, lines in (("short", 5000), ("long", 200_000)):
            (folder / file).write_text("".join(write(*query) for query in queries(lines)))
        baseline = 5000 / measure(lambda: parse_every_line(folder / "short"), 2, warm_up=False).cpu
        rate = 200_000 / measure(lambda: build(folder / "long"), 2, warm_up=False).cpu
        show(f"Reading {name}", f"{rate:,.0f} a CPU-second against {baseline:,.0f}: {rate / baseline:.0f}×", "20×")


def memory(folder: Path, lines: int) -> None:
    block = gzip.compress("".join(timing_line(*query) for query in queries(100_000)).encode(), 1)
    with (folder / "long.gz").open("wb") as file:
        file.writelines([block] * (lines // 100_000))
    spent = measure_command("agora", "build", folder / "long.gz", "--machine-cost", 10)
    show(f"`agora build`, {lines:,} gzip lines", f"{spent.cpu:.0f} CPU-seconds, {spent.peak_mb:.0f} MB", "500 MB")


def costing() -> None:
    patterns = {
        "root fields": lambda n: f"f{n}(first: $n) {{ id }}",
        "argument values": lambda n: f"f(first: $n, skip: {n}) {{ id }}",
        "sets of sub-fields": lambda n: f"f(first: $n) {{ {' '.join(SUBSETS[n])} }}",
    }
    for name, pattern in patterns.items():
        few, many = (seconds_to_cost([pattern(n) for n in range(size)]) for size in (10, 1000))
        figure = f"{many * 1e6:.0f} µs against {few * 1e6:.0f} µs: {many / few:.2f}×"
        show(f"1,000 statements against 10, differing in {name}", figure, "at most 3×")


SUBSETS = [Random(n).sample("abcdefghijklmnop", 6) for n in range(1000)]


def seconds_to_cost(patterns: list[str]) -> float:
    model = "".join(f"query {{ {pattern} }} => $n * 0.001;\n" for pattern in patterns) + "default => 1;"
    texts = [f"{{ {patterns[n % len(patterns)].replace('$n', str(n))} }}" for n in range(2000)]
    return measure(lambda: [cost(model, text) for text in texts]).cpu / len(texts)


def peers() -> None:
    with tempfile.TemporaryDirectory() as folder:
        reading(Path(folder))


def long_log() -> None:
    with tempfile.TemporaryDirectory() as folder:
        memory(Path(folder), 10_000_000)


if __name__ == "__main__":
    run_parts(long_log, peers, costing)  # the log first, because a child's peak counts its parent's size
