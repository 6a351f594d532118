#!/usr/bin/env python3
"""What the CMake hook gains and costs, beside stock CMake. Prints Markdown tables.

chain   modules first on a chain of modules, with sleeps in place of code generation
replay  modules first on tblite, with each file's measured times as sleeps
model   the same from a simulation, which needs no quiet machine
tax     fortmod's own CPU time in a clean build of tblite
idle    the CPU time of a build with nothing to do, under Make
scale   configuring, nothing to do and planning at 300 targets and 5,000 sources, under Ninja

The variable CMAKE names another CMake.
"""

import argparse
import json
import resource
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from builds import (
    CMAKE,
    FIRST_PASS,
    FORTMOD,
    HERE,
    Build,
    Step,
    copy_tblite,
    hook,
    run,
    simulate,
    table,
    with_cmake,
)

MAKE = "Unix Makefiles"
JOBS = (8, 32, 128)
HEADER = "cmake_minimum_required(VERSION 3.25)\nproject(bench Fortran)\n"
STAND_IN = f"-DCMAKE_Fortran_COMPILER_LAUNCHER={HERE / 'stand-in'}"
SLOW_COMPILER = """#!/bin/sh
case " $* " in *" -fsyntax-only "* | *" -E "* | *" -### "*) ;; *"/link"*) sleep 2 ;; esac
exec gfortran "$@"
"""


def pair(source: Path, generator: str, *settings: str) -> list[Build]:
    """A stock build of a generated project, and a hooked one."""
    builds = []
    for name, more in (("stock", []), ("hooked", [hook()])):
        folder = source / name
        places = ["-S", str(source), "-B", str(folder), "-G", generator]
        configure = [CMAKE, *places, *settings, *more]
        builds.append(Build(name, folder, configure, [CMAKE, "--build", folder]))
    return builds


def seconds_at(build: Build, jobs: int, **variables: str) -> float:
    build.wipe()
    parallel = replace(build, command=[*build.command, f"-j{jobs}"])
    return parallel.build(**variables).seconds


def chain(source: Path) -> None:
    for n in range(12):
        use = f"use link{n - 1}\n" if n else ""
        (source / f"link{n}.f90").write_text(f"module link{n}\n{use}end module\n")
    names = [f"link{n}.f90" for n in range(12)]
    (source / "CMakeLists.txt").write_text(
        f"{HEADER}add_library(low {' '.join(names[:6])})\n"
        f"add_library(high {' '.join(names[6:])})\ntarget_link_libraries(high low)\n"
    )
    compiler = source / "slow"
    compiler.write_text(SLOW_COMPILER)
    compiler.chmod(0o755)
    settings = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_BUILD_PARALLEL_LEVEL=16"]
    builds = pair(source, "Ninja", f"-DCMAKE_Fortran_COMPILER={compiler}", *settings)
    stock, hooked = (seconds_at(build, 16) for build in builds)
    speed_ups("chain of 12, simulated", [(16, stock, hooked)])


def speed_ups(title: str, rows: Sequence[tuple[int, float, float]]) -> None:
    table(
        [title, "stock, s", "with the hook, s", "times as fast"],
        [[f"`-j{j}`", f"{a:.1f}", f"{b:.1f}", f"{a / b:.1f}"] for j, a, b in rows],
    )


def on_tape(source: Path, hooked: bool, jobs: int) -> Build:
    more = [
        STAND_IN,
        f"-DCMAKE_BUILD_PARALLEL_LEVEL={jobs}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    ]
    return with_cmake(source, "gfortran", hooked, more=more)


def record(source: Path, tape: Path) -> None:
    """One real build, which measures both passes of each file."""
    if not (tape / "complete").exists():
        seconds_at(on_tape(source, True, JOBS[0]), 2, RECORD="1", TAPE=str(tape))
        (tape / "complete").touch()


def recorded_seconds(path: Path) -> float:
    return sum(map(float, path.read_text().split())) if path.exists() else 0


def measured_steps(source: Path, tape: Path, hooked: bool) -> dict[str, Step]:
    """tblite's graph. A step takes its time without the compiler, plus the compiler's on tape."""
    record(source, tape)
    build = on_tape(source, hooked, JOBS[0])
    seconds_at(build, 1, AWAKE="1", TAPE=str(tape))
    steps = build.steps()
    for entry in json.loads((build.folder / "compile_commands.json").read_text()):
        name = entry["file"].partition("/tblite/")[2].replace("/", "_")
        output = entry["command"].split(" -o ")[1].split()[0]
        seconds = {
            output: recorded_seconds(tape / name / "whole"),
            output + FIRST_PASS: recorded_seconds(tape / name / "modules"),
        }
        for step in steps.values():
            step.seconds += seconds.get(step.output, 0)
    return steps


def model(source: Path, tape: Path) -> None:
    stock, hooked = (measured_steps(source, tape, hooked) for hooked in (False, True))
    rows = [(jobs, simulate(stock, jobs), simulate(hooked, jobs)) for jobs in JOBS]
    speed_ups("tblite, modelled", rows)


def replay(source: Path, tape: Path) -> None:
    record(source, tape)
    rows = []
    for jobs in JOBS:
        builds = (on_tape(source, hooked, jobs) for hooked in (False, True))
        stock, hooked = (seconds_at(build, jobs, TAPE=str(tape)) for build in builds)
        rows.append((jobs, stock, hooked))
    speed_ups("tblite, simulated", rows)


def tax(source: Path, tape: Path | None) -> None:
    """With a tape the compiles are replayed, and the compilers' time is the one on it."""
    library, log = source.with_name("cpu_time.so"), source.with_name("cpu.log")
    run(["cc", "-shared", "-fPIC", HERE / "cpu_time.c", "-o", library])
    common = {"LD_PRELOAD": str(library), "CPU_LOG": str(log)}
    if tape:
        record(source, tape)
        common |= {"AWAKE": "1", "TAPE": str(tape)}
    rows = []
    for generator, passes in (("Ninja", "never"), ("Ninja", "always"), (MAKE, "never")):
        more = [f"-DFORTMOD_MODULES_FIRST={passes}", *([STAND_IN] if tape else [])]
        build = with_cmake(source, "gfortran", True, generator=generator, more=more)
        for has_cache in (False, True):
            with tempfile.TemporaryDirectory() as cache:
                log.write_text("")
                folder = cache if has_cache else ""
                seconds_at(build, 2, FORTMOD_CACHE_DIR=folder, **common)
            used: dict[str, float] = defaultdict(float)
            for name, seconds in map(str.split, log.read_text().splitlines()):
                used[name] += float(seconds)
            compilers = used["gfortran"] + used["f951"] + used["as"]
            if tape:
                names = ["whole", "modules"][: 2 if passes == "always" else 1]
                paths = (path for name in names for path in tape.glob(f"*/{name}"))
                compilers = sum(map(recorded_seconds, paths))
            label = generator + ", modules first" * (passes == "always")
            label += ", cold cache" * has_cache
            share = f"{100 * used[FORTMOD.name] / compilers:.1f}%"
            rows.append([label, f"{used[FORTMOD.name]:.2f}", f"{compilers:.0f}", share])
    title = "CPU time, replayed" if tape else "CPU time"
    table([title, "fortmod, s", "compilers, s", "share"], rows)


def cpu_seconds(build: Build) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    build.build()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def idle(scratch: Path) -> None:
    rows = []
    for count in (10, 200):
        source = scratch / str(count)
        source.mkdir()
        rules = HEADER
        for n in range(count):
            use = f"use m{n // 2}\n" if n else ""
            (source / f"m{n}.f90").write_text(f"module m{n}\n{use}end module\n")
            rules += f"add_library(t{n} m{n}.f90)\n"
            rules += f"target_link_libraries(t{n} t{n // 2})\n" if n else ""
        (source / "CMakeLists.txt").write_text(rules)
        builds = pair(source, MAKE, "-DCMAKE_Fortran_COMPILER=gfortran")
        for build in builds:
            seconds_at(build, 2)
        rounds = [[cpu_seconds(build) for build in builds] for _ in range(5)]
        stock, hooked = map(statistics.median, zip(*rounds))
        rows.append([count, f"{stock:.2f}", f"{hooked:.2f}", f"{hooked / stock:.2f}"])
    table(["targets, nothing to do", "stock, s", "with the hook, s", "ratio"], rows)


def planning_seconds(build: Build) -> list[str]:
    cpu = cpu_seconds(build)
    last = (build.folder / ".ninja_log").read_text().splitlines()[-1]
    start, end = map(int, last.split()[:2])
    return [f"{(end - start) / 1000:.2f}", f"{cpu:.2f}"]


def scale(source: Path) -> None:
    rules = HEADER
    for target in range(300):
        numbers = range(target * 5000 // 300, (target + 1) * 5000 // 300)
        for n in numbers:
            use = f"use m{n // 2}, only: v{n // 2}\n" if n else ""
            text = f"module m{n}\n{use}integer :: v{n}\nend module\n"
            (source / f"m{n}.f90").write_text(text)
        rules += f"add_library(t{target} {' '.join(f'm{n}.f90' for n in numbers)})\n"
        for used in sorted({max(target // 2 + near, 0) for near in (-1, 0, 1)}):
            rules += f"target_link_libraries(t{target} t{used})\n" * (used < target)
    (source / "CMakeLists.txt").write_text(rules)
    settings = ["-DCMAKE_Fortran_COMPILER=gfortran", "-DCMAKE_BUILD_TYPE=Release"]
    builds = pair(source, "Ninja", *settings, "-DFORTMOD_MODULES_FIRST=always")
    configuring = [replace(build, command=build.configure) for build in builds]
    times = {"configuring": [build.build().cpu_seconds for build in configuring]}
    for build in builds:
        build.build()
    rounds = [[cpu_seconds(build) for build in builds] for _ in range(5)]
    times["nothing to do"] = list(map(statistics.median, zip(*rounds)))
    rows = [
        [name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f}"] for name, (a, b) in times.items()
    ]
    table(["CPU time", "stock, s", "with the hook, s", "ratio"], rows)
    planning = replace(
        builds[1], command=[*builds[1].command, "-t", "CMakeFiles/fortmod/plan/stage-0"]
    )
    (source / "m7.f90").write_text("module m7\nuse m2\ninteger :: v7\nend module\n")
    rows = [["a new `use`", *planning_seconds(planning)]]
    (source / "new.f90").write_text("module new\nend module\n")
    (source / "CMakeLists.txt").write_text(
        rules + "target_sources(t9 PRIVATE new.f90)\n"
    )
    configuring[1].build()
    rows.append(["a new file", *planning_seconds(planning)])
    table(["planning after", "its step, s", "CPU time with Ninja's, s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "what", choices=["chain", "replay", "model", "tax", "idle", "scale"]
    )
    parser.add_argument("real", type=Path, nargs="?", help="holds tblite-0.8.0")
    parser.add_argument("--tape", type=Path, help="keeps the measured compiles")
    arguments = parser.parse_args()
    tape = arguments.tape and arguments.tape.resolve()
    print(f"{run([CMAKE, '--version']).splitlines()[0]}.\n")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        generated = {"chain": chain, "idle": idle, "scale": scale}
        if arguments.what in generated:
            generated[arguments.what](scratch)
            return
        source = copy_tblite(arguments.real or Path(), scratch)
        if arguments.what == "tax":
            tax(source, tape)
        else:
            (model if arguments.what == "model" else replay)(
                source, tape or scratch / "tape"
            )


if __name__ == "__main__":
    main()
