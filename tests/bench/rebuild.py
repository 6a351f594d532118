#!/usr/bin/env python3
"""Times clean builds and rebuilds of tblite's program beside stock CMake + Ninja.

Prints Markdown tables. Needs CMake, Ninja, LAPACK and the compiler.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from builds import Build, copy_tblite, table, with_cmake, with_fortmod

BASE_MODULE = "subprojects/mctc-lib/src/mctc/env/accuracy.f90"
END = "end module mctc_env_accuracy"
UNUSED_CONSTANT = "integer, parameter, public :: unused_constant = 1\n"


def clean_builds(builds: Sequence[Build], rounds: int) -> float:
    """Returns the time of the first, which is the peer."""
    times: list[list[float]] = [[] for _ in builds]
    files = {}
    # Back and forth, so that a drift in the machine's speed meets all alike.
    for turn in range(rounds):
        for build, own in list(zip(builds, times))[:: -1 if turn % 2 else 1]:
            build.wipe()
            result = build.build()
            own.append(result.seconds)
            files[build.name] = result.code_generations
    peer = statistics.median(times[0])
    table(
        ["clean build", "files", "median, s", "each, s", "against stock"],
        [
            [
                build.name,
                files[build.name],
                f"{statistics.median(own):.1f}",
                ", ".join(f"{seconds:.1f}" for seconds in own),
                f"{statistics.median(own) / peer:.3f}",
            ]
            for build, own in zip(builds, times)
        ],
    )
    return peer


def side_by_side(builds: Sequence[Build]) -> None:
    """One job each, at the same time, so that a change in the machine's speed meets all alike."""
    serial = [replace(build, command=[*build.command, "-j1"]) for build in builds]
    for build in serial:
        build.wipe()
    with ThreadPoolExecutor() as pool:
        times = [result.seconds for result in pool.map(Build.build, serial)]
    rows = [[b.name, f"{s:.1f}", f"{s / times[0]:.3f}"] for b, s in zip(builds, times)]
    table(["clean builds side by side", "s", "against stock"], rows)


def critical_paths(stock: Build, one_pass: Build, split: Build) -> None:
    paths = {
        stock.name: stock.critical_path(),
        "fortmod, one pass": one_pass.critical_path(),
    }
    split.wipe()
    took = split.build().seconds
    shortest = paths["fortmod, modules first"] = split.critical_path()
    rows = [[name, f"{s:.1f}", f"{s / shortest:.1f}"] for name, s in paths.items()]
    table(["critical path", "s", "against modules first"], rows)
    print(f"The build with modules first took {took:.1f} s.\n")


def warm_cache(build: Build, cache: Path, peer: float) -> None:
    """Leaves a build that a pruned one can follow."""
    rows = []
    for state in ("empty", "warm"):
        build.wipe()
        result = build.build(FORTMOD_CACHE_DIR=str(cache), FORTMOD_PRUNE="1")
        speed = f"{peer / result.seconds:.2f}"
        rows.append(
            [
                f"{build.name}, {state} cache",
                result.code_generations,
                f"{result.seconds:.2f}",
                speed,
            ]
        )
    table(
        ["wiped build folder", "code generations", "s", "times as fast as stock"], rows
    )


def unused_constant(builds: Sequence[Build], source: Path) -> None:
    module = source / BASE_MODULE
    module.write_text(module.read_text().replace(END, UNUSED_CONSTANT + END))
    results = [build.build(FORTMOD_PRUNE="1") for build in builds]
    table(
        ["one unused constant", "code generations", "CPU, s", "times as fast as stock"],
        [
            [
                build.name,
                r.code_generations,
                f"{r.cpu_seconds:.1f}",
                f"{results[0].cpu_seconds / r.cpu_seconds:.1f}",
            ]
            for build, r in zip(builds, results)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="holds tblite-0.8.0")
    parser.add_argument("--compiler", default="gfortran")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", choices=["clean", "edit", "side-by-side"])
    parser.add_argument("--unoptimised", action="store_true")
    arguments = parser.parse_args()
    compiler, optimised = arguments.compiler, not arguments.unoptimised
    profile = ["--profile=release"] if optimised else []
    print(f"{compiler} -O{3 if optimised else 0}, {os.cpu_count()} cores.\n")
    with tempfile.TemporaryDirectory() as scratch:
        source = copy_tblite(arguments.real, Path(scratch))
        stock, hooked = (
            with_cmake(source, compiler, hook, optimised) for hook in (False, True)
        )
        own = with_fortmod(source, compiler, *profile)
        if arguments.only == "side-by-side":
            side_by_side([stock, hooked])
            return
        if arguments.only == "edit":
            rows = []
            for build in (stock, own):
                build.wipe()
                rows.append(
                    [build.name, f"{build.build(FORTMOD_PRUNE='1').cpu_seconds:.1f}"]
                )
            table(["clean build, with pruning on", "CPU, s"], rows)
            unused_constant([stock, own], source)
            return
        peer = clean_builds([stock, hooked, own], arguments.rounds)
        if arguments.only == "clean":
            return
        split = with_fortmod(source, compiler, *profile, "--modules-first")
        critical_paths(stock, own, split)
        for build in (own, hooked):
            warm_cache(build, Path(scratch, f"cache-{build.folder.name}"), peer)
        unused_constant([stock, hooked, own], source)


if __name__ == "__main__":
    main()
