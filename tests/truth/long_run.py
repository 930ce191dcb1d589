"""`python tests/truth/long_run.py [--tables N] [KIND ...]` prints the table of docs/methods.md.

It exits with status 1 if a kind is cleared with a gap, or flagged with none, more often than its limit can explain.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from planted import KINDS
from trials import false_clears, false_flags, trial


def share(outcomes):
    return f"{sum(outcomes) / len(outcomes):.1%}".replace(".0%", "%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="by default, all of them")
    parser.add_argument("--tables", type=int, default=150, help="of each kind with a gap, and as many with none")
    parser.add_argument("--processes", type=int, default=2)
    arguments, failed = parser.parse_args(), []
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"{sorted(unknown)} is not among the kinds: {list(KINDS)}")
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    print("| Kind of table | Tables | Clear with a gap | Flagged with a gap | Flagged with none | Clear with none |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for kind in arguments.kinds or KINDS:
            runs = [pool.map(partial(trial, kind, strength=strength), range(arguments.tables)) for strength in (1, 0)]
            gap, none = map(list, runs)
            cells = [
                kind[0].upper() + kind[1:],
                f"{arguments.tables:,}",
                share([trial.is_clear for trial in gap]),
                share([trial.verdict == "flagged" for trial in gap]),
                share([trial.has_flag for trial in none]),
                share([trial.is_clear for trial in none]),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            if false_clears(gap) or false_flags(none):
                failed.append(kind)
    if failed:
        sys.exit(f"Beyond the limits: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
