#!/usr/bin/env python3
"""Times `fortmod make` beside plain Make, on a copy of a project. Prints a Markdown table.

Both build in the same folder, one after the other, and must give the same objects.
"""

import argparse
import hashlib
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from builds import FORTMOD, HERE, Word, cpu_seconds, run, table


@dataclass
class Cost:
    wall: float
    cpu: float
    # Of the programs that compile, assemble and link. It drifts with the machine, as `cpu` does.
    compilers: float = 0


def measure(command: Sequence[Word], **variables: str) -> Cost:
    wall, cpu = time.perf_counter(), cpu_seconds()
    # An empty FORTMOD_CACHE_DIR with FORTMOD_CACHE=1 is the default cache, which starts cold.
    run(command, {"FORTMOD_CACHE": "1", **variables})
    return Cost(time.perf_counter() - wall, cpu_seconds() - cpu)


def measure_clean(command: Sequence[Word], scratch: Path) -> Cost:
    library, log = scratch / "cpu_time.so", scratch / "cpu.log"
    run(["cc", "-shared", "-fPIC", HERE / "cpu_time.c", "-o", library])
    log.write_text("")
    cost = measure(command, LD_PRELOAD=str(library), CPU_LOG=str(log))
    for name, seconds in (line.rsplit(" ", 1) for line in log.read_text().splitlines()):
        cost.compilers += float(seconds) * (name in ("f951", "cc1", "as", "ld"))
    return cost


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
    parser.add_argument("project", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--plain-jobs", type=int, default=1)
    parser.add_argument(
        "--script", help="a command that starts Make, for a clean build"
    )
    parser.add_argument("make", nargs="*", metavar="-- MAKE-ARGUMENTS")
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        tree = Path(scratch, "project")
        common: list[Word] = ["-C", tree, *arguments.make]
        commands: list[list[Word]] = [
            ["make", f"-j{arguments.plain_jobs}", *common],
            [FORTMOD, "make", f"-j{arguments.jobs}", *common],
        ]
        script: list[Word] = ["sh", "-c", f"cd {tree} && {arguments.script}"]
        scripts: list[list[Word]] = [script, [FORTMOD, "exec", "--", *script]]
        clean, built = [], []
        for command in scripts if arguments.script else commands:
            shutil.rmtree(tree, ignore_errors=True)
            shutil.copytree(arguments.project, tree, symlinks=True)
            clean.append(measure_clean(command, Path(scratch)))
            built.append(objects(tree))
        if built[0] != built[1]:
            sys.exit("the two builds give different objects")
        # A wildcard among the prerequisites may find more files in the second run.
        measure(commands[1])
        dates = [path.stat().st_mtime_ns for path in built[1]]
        driven = [measure(commands[1]) for _ in range(9)]
        if dates != [path.stat().st_mtime_ns for path in built[1]]:
            sys.exit("a run with nothing to do has compiled something")
        plain = [measure(commands[0]) for _ in range(9)]
    idle = [median(plain), median(driven)]
    print(f"{len(built[1])} objects, the same from both\n")
    table(
        ["seconds", "plain Make", "`fortmod make`", "difference", "ratio"],
        [
            row("clean build", clean[0].wall, clean[1].wall),
            row("clean build, CPU", clean[0].cpu, clean[1].cpu),
            row(
                "the same, for 100 s of the compilers'",
                *(100 * c.cpu / c.compilers for c in clean),
            ),
            row("nothing to do", idle[0].wall, idle[1].wall),
            row("nothing to do, CPU", idle[0].cpu, idle[1].cpu),
        ],
    )


if __name__ == "__main__":
    main()
