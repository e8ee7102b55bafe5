"""`make bench`: every feature through each interface, and then each domain beside its peers."""

import subprocess
import sys

WITH_PEERS = (
    "learning",
    "market",
    "pricers",
    "backtest",
    "agora",
    "games",
    "trees",
    "competition",
    "treasury",
    "tax",
    "pandemic",
    "screening",
    "calibration",
    "token_models",
)

subprocess.run([sys.executable, "-m", "benchmarks.interfaces"], check=True)
for name in WITH_PEERS:
    print(f"\n| `{name}` | Figure | Target |\n|---|---|---|", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", "peers"], check=True)
print("\n| `play` | Figure | Target |\n|---|---|---|", flush=True)
subprocess.run([sys.executable, "-m", "benchmarks.play"], check=True)
