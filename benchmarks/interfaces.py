"""Every feature through the command line and Python: cold, warm, and ten times larger.

Arguments, if any, are words from the names of the features to time. This process imports none of the product, because
a child's peak memory counts its parent's.
"""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.features import FEATURES, Feature
from benchmarks.timing import measure_process

_CALLER = """
import json, time
began = time.perf_counter()
from pathlib import Path
import tatonne
def parse(change):
    from tatonne.scenario.overrides import parse
    return parse(change)
ends = [began]
for code in {calls!r}:
    exec(code)
    ends.append(time.perf_counter())
Path("seconds.json").write_text(json.dumps([end - start for start, end in zip(ends, ends[1:])]))
"""
_HEADER = "| Feature | Size | Command: cold | warm | 10× | MB, 10× | Python: cold | warm | 10× | MB, 10× |"


def sized(text: str, size: int) -> str:
    return text.replace("{n}", str(size))


def seconds(value: float) -> str:
    return f"{value:.2g}" if value < 10 else f"{value:.0f}"


def by_command(feature: Feature, folder: Path) -> list[str]:
    if not feature.command:
        return ["–"] * 4
    costs = [
        measure_process(["-m", "tatonne", *shlex.split(sized(feature.command, size))], folder, folder / "command")
        for size in (feature.size, feature.size, 10 * feature.size)
    ]
    return [*(seconds(cost.wall) for cost in costs), f"{costs[-1].peak_mb:.0f}"]


def by_python(feature: Feature, folder: Path) -> list[str]:
    calls = [sized(feature.python, size) for size in (feature.size, feature.size, 10 * feature.size)]
    cost = measure_process(["-c", _CALLER.format(calls=calls)], folder, folder / "python")
    return [*map(seconds, json.loads((folder / "seconds.json").read_text())), f"{cost.peak_mb:.0f}"]


def main(*words: str) -> None:
    print(_HEADER, "|---" * 10 + "|", sep="\n")
    for feature in FEATURES:
        if words and not any(word.lower() in feature.name.lower() for word in words):
            continue
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if feature.inputs:
                writing = "; ".join(f"write({feature.size * scale})" for scale in (1, 10))
                measure_process(["-c", f"from benchmarks.inputs import {feature.inputs} as write; {writing}"], folder)
            cells = [feature.name, f"{feature.size:,} {feature.unit}"]
            print("|", " | ".join([*cells, *by_command(feature, folder), *by_python(feature, folder)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
