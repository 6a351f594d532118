#!/usr/bin/env python3
"""Times `fortmod make` beside plain Make, on LAPACK's own Makefiles. Prints a Markdown table.

Both build in the same folder, one after the other, and must give the same objects.
"""

import argparse
import hashlib
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from builds import FORTMOD, Word, run, table


@dataclass
class Cost:
    wall: float
    cpu: float


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Sequence[Word]) -> Cost:
    wall, cpu = time.perf_counter(), cpu_of_children()
    run(command)
    return Cost(time.perf_counter() - wall, cpu_of_children() - cpu)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.cpu for cost in costs),
    )


def objects(tree: Path) -> dict[Path, bytes]:
    return {p: hashlib.sha256(p.read_bytes()).digest() for p in tree.rglob("*.o")}


def row(name: str, plain: float, driven: float) -> list[str]:
    figures = [plain, driven, driven - plain]
    return [name, *(f"{seconds:.2f}" for seconds in figures), f"{driven / plain:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="holds netlib-src-0.9.0")
    parser.add_argument("--fortmod", type=Path, default=FORTMOD)
    parser.add_argument("--goal", default="lapacklib")
    parser.add_argument("--level", default="2", help="of optimisation")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--plain-jobs", type=int, help="if not the same")
    arguments = parser.parse_args()
    original = arguments.real / "netlib-src-0.9.0/source"
    if not original.is_dir():
        sys.exit(f"{original} is missing: unpack netlib-src 0.9.0 in {arguments.real}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        tree = Path(scratch, "lapack")
        common: list[Word] = [
            "-C",
            tree,
            arguments.goal,
            f"FFLAGS=-O{arguments.level} -frecursive",
        ]
        commands: list[list[Word]] = [
            ["make", f"-j{arguments.plain_jobs or arguments.jobs}", *common],
            [arguments.fortmod, "make", f"-j{arguments.jobs}", *common],
        ]
        clean, built = [], []
        for command in commands:
            shutil.rmtree(tree, ignore_errors=True)
            shutil.copytree(original, tree)
            shutil.copy(tree / "make.inc.example", tree / "make.inc")
            clean.append(measure(command))
            built.append(objects(tree))
        if built[0] != built[1]:
            sys.exit("the two builds give different objects")
        dates = [path.stat().st_mtime_ns for path in built[1]]
        rounds = [[measure(command) for command in commands] for _ in range(9)]
        if dates != [path.stat().st_mtime_ns for path in built[1]]:
            sys.exit("a run with nothing to do has compiled something")
    idle = [median(costs) for costs in zip(*rounds, strict=True)]
    print(f"{len(built[1])} objects, the same from both\n")
    table(
        ["seconds", "plain Make", "`fortmod make`", "difference", "ratio"],
        [
            row("clean build", clean[0].wall, clean[1].wall),
            row("clean build, CPU", clean[0].cpu, clean[1].cpu),
            row("nothing to do", idle[0].wall, idle[1].wall),
            row("nothing to do, CPU", idle[0].cpu, idle[1].cpu),
        ],
    )


if __name__ == "__main__":
    main()
