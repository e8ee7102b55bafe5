"""Models in cadCAD's style: our rows against cadCAD's, and our speed beside cadCAD's and radCAD's."""

import json

import tatonne
from benchmarks.peers.cadcad_models import MODELS, SIR
from benchmarks.timing import ROOT, ask_peer, measure, run_parts, show
from tatonne.interop import CadcadWorld


def peers():
    theirs = ask_peer("token_models", "rows")
    for name, subsets in theirs.items():
        alike = [CadcadWorld(**MODELS[name], subset=n).rows(12) == rows for n, rows in enumerate(subsets)]
        show(f"`{name}`, row for row", f"{sum(alike)} of {len(alike)} subsets equal cadCAD's", "all")
    recorded = json.loads((ROOT / "tests" / "interop" / "cadcad_rows.json").read_text())
    show("The rows that the tests hold", "are cadCAD's" if recorded == theirs else "DIFFER from cadCAD's")
    ours = 100_000 / measure(lambda: tatonne.run(CadcadWorld(**SIR), steps=10_000, seeds=10, workers=1)).cpu
    for name, rate in ask_peer("token_models", "rates").items():
        target = "1.5×" if name == "radCAD" else ""
        show(f"SIR, steps a CPU-second, against {name}", f"{ours:,.0f} against {rate:,.0f}: {ours / rate:.1f}×", target)


def cores():
    world, grid = CadcadWorld(**SIR), {"world.params.beta": {"low": 0.1, "high": 0.5, "points": 64}}
    works = {
        "64 seeds of 100,000 steps": lambda n: tatonne.run(world, steps=100_000, seeds=64, workers=n),
        "A sweep of as many steps": lambda n: tatonne.sweep(world, grid, steps=10_000, seeds=10, workers=n),
    }
    for label, work in works.items():
        one, two = (measure(lambda n=n, work=work: work(n), 1, warm_up=False).wall for n in (1, 2))
        show(label, f"{one:.1f} s on one core; {two:.1f} s on two")


if __name__ == "__main__":
    run_parts(peers, cores)
