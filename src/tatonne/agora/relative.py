"""One deployment's relative cost model: each shape is priced at its mean milliseconds, times one multiplier."""

from collections import defaultdict
from dataclasses import dataclass

from tatonne.agora.shapes import Shape, specific_first
from tatonne.agora.traffic import Tallies, Tally

MULTIPLIER = "GLOBAL_COST_MULTIPLIER"
_LEAST_MS = 0.1  # Logs round down to whole milliseconds, and no query is free.


@dataclass
class ShapeCost:
    """How often one shape of query was seen, and how long it took."""

    shape: Shape
    count: int = 0
    """How often it was a root field."""
    mean_ms: float = 0
    most_ms: float | None = None
    """None if it was never timed alone, so that its mean is an estimate."""

    @property
    def total_ms(self) -> float:
        return self.count * self.mean_ms

    def statement(self) -> str:
        timing = "never timed alone" if self.most_ms is None else f"at most {self.most_ms:g} ms"
        return f"# {self.count} seen, {timing}\n{self.shape.pattern()} => {_price(self.mean_ms)};\n"


def _price(ms: float) -> str:
    return f"{max(ms, _LEAST_MS):.3f}".rstrip("0").rstrip(".") + f" * ${MULTIPLIER}"


def shape_costs(tallies: Tallies, usual_ms: float) -> list[ShapeCost]:
    """Costliest in total first. A shape never timed alone gets what its companions leave of their query's time."""
    shaped = {shapes: tally for shapes, tally in tallies.items() if isinstance(shapes, tuple)}
    alone = {shapes[0]: tally for shapes, tally in shaped.items() if tally.roots == 1 and tally.timed}
    costs: dict[Shape, ShapeCost] = {}
    shared: dict[Shape, Tally] = defaultdict(lambda: Tally(1))
    for shapes, tally in shaped.items():
        unknown = [shape for shape in shapes if shape not in alone]
        left = tally.total_ms - sum(tally.timed * _mean(alone[shape]) for shape in shapes if shape in alone)
        for shape in unknown:
            shared[shape].timed += tally.timed
            shared[shape].total_ms += left / len(unknown) if left > 0 else tally.total_ms / len(shapes)
        for shape in shapes:
            costs.setdefault(shape, ShapeCost(shape)).count += tally.queries
    for shape, cost in costs.items():
        if shape in alone:
            cost.mean_ms, cost.most_ms = _mean(alone[shape]), alone[shape].most_ms
        else:
            cost.mean_ms = _mean(shared[shape]) if shared[shape].timed else usual_ms
    return sorted(costs.values(), key=lambda cost: (-cost.total_ms, cost.shape))


def _mean(tally: Tally) -> float:
    return tally.total_ms / tally.timed


def write_model(costs: list[ShapeCost], usual_ms: float, manual: str, most_bytes: int) -> tuple[str, int]:
    """The model, and how many shapes have a statement. The costliest are the first to get room."""
    head = f"# Written by tatonne agora build. A price is mean milliseconds times ${MULTIPLIER}.\n"
    head += f"{manual.strip()}\n" if manual else ""
    tail = f"default => {_price(usual_ms)};\n"
    room = most_bytes - len((head + tail).encode())
    statements = {}
    for cost in costs:
        if len(statement := cost.statement()) <= room:
            statements[cost.shape] = statement
            room -= len(statement)
    return head + "".join(statements[shape] for shape in specific_first(statements)) + tail, len(statements)
