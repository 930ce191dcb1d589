"""Run the races that are named, or all: python -m benchmarks [NAME ...]."""

import sys
from importlib import import_module

print("| Work | Peer | Evenhand | Peer | Times faster | Agreement |\n|---|---|---|---|---|---|")
RACES = ["groups", "startup", "like", "controls", "erasure", "sweep", "frontier", "encoding", "scorers", "dashboard"]
RACES += ["language_models", "rankings"]
for name in sys.argv[1:] or RACES:
    for race in import_module(f"benchmarks.{name}").races():
        print(race, flush=True)
