#!/usr/bin/env python3
"""Times tblite with a remote cache and with remote execution, on a buildbox-casd of its own.

Prints Markdown tables. Needs CMake, Ninja, LAPACK, the compiler, and what `scripts/setup`
installs for the remote tests on PATH.
"""

import argparse
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from builds import (
    FORTMOD,
    Build,
    copy_tblite,
    run,
    simulate,
    table,
    with_cmake,
    with_fortmod,
)

MOUNTS = ["/usr:/usr", "/usr/lib:/lib", "/usr/lib64:/lib64", "/etc:/etc"]
WORKERS = [8, 32, 128, 256]
LOCAL_CORES = 8
# Gives -O3, as the CMake builds have.
RELEASE = "--profile=release"


@contextmanager
def server(folder: Path) -> Iterator[str]:
    """Yields the URL of an empty server on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    command = [
        "buildbox-casd",
        f"--bind=127.0.0.1:{address[1]}",
        f"--buildbox-run={shutil.which('buildbox-run')}",
        *(f"--runner-arg=--bind-mount={mount}" for mount in MOUNTS),
        str(folder),
    ]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(address) == 0:
                        break
                time.sleep(0.05)
            yield f"grpc://127.0.0.1:{address[1]}"
        finally:
            process.terminate()


def new_machine(url: str, home: Path) -> dict[str, str]:
    """The variables of a user for whom fortmod has never run."""
    return {"FORTMOD_REMOTE": url, "HOME": str(home), "XDG_CACHE_HOME": str(home)}


def counts(variables: dict[str, str]) -> dict[str, int]:
    text = run([FORTMOD, "cache", "stats"], variables)
    found = re.findall(r"^remote ([a-z ]+): (\d+)", text, re.MULTILINE)
    return {name: int(value) for name, value in found}


def traffic(name: str, variables: dict[str, str]) -> list[object]:
    counted = counts(variables)
    if counted["errors"]:
        raise SystemExit(f"{name}: the server failed in {counted['errors']} compiles")
    files = counted["hits"] + counted["misses"]
    sizes = (counted[f"bytes {way}"] / files / 1000 for way in ["sent", "received"])
    return [name, f"{counted['calls'] / files:.1f}", *(f"{kb:.1f}" for kb in sizes)]


def warm_cache(
    stock: Build, real: Path, compiler: str, scratch: Path
) -> list[list[object]]:
    """Prints the times of a second checkout beside stock's. Returns the rows of traffic."""
    first, second = (copy_tblite(real, scratch / name) for name in ["ci", "a/user"])
    stock.wipe()
    peer = stock.build().seconds
    rows: list[list[object]] = [[stock.name, "", f"{peer:.1f}", "1"]]
    traffic_rows = []
    makers: list[Callable[[Path], Build]] = [
        lambda source: with_cmake(source, compiler, hooked=True),
        lambda source: with_fortmod(source, compiler, RELEASE),
    ]
    for index, make in enumerate(makers):
        with server(scratch / f"cache-{index}") as url:
            for source, what in [(first, "a miss"), (second, "a hit")]:
                build = make(source)
                variables = new_machine(url, source.with_name(f"home-{index}"))
                build.wipe()
                seconds = build.build(FORTMOD_BASE_DIR=str(source), **variables).seconds
                traffic_rows.append(traffic(f"{what}, {build.name}", variables))
            counted = counts(variables)
        hits = f"{counted['hits']} of {counted['hits'] + counted['misses']}"
        rows.append([build.name, hits, f"{seconds:.1f}", f"{peer / seconds:.1f}"])
    table(["a new machine, warm remote cache", "hits", "s", "times faster"], rows)
    return traffic_rows


def execution(build: Build, scratch: Path) -> tuple[float, list[object]]:
    """Compiles each file here and on the server in turn. Returns the overhead, and the traffic."""
    lines = run(["ninja", "-C", build.folder, "-t", "commands"]).splitlines()
    commands = [line for line in lines if re.search(r" compile .* -c ", line)]
    commands = [
        line for line in commands if "--phase modules" not in line.replace("=", " ")
    ]
    local, extra = [], []
    with server(scratch / "execution") as url:
        remote = {**new_machine(url, scratch / "home"), "FORTMOD_REMOTE_EXECUTE": "1"}
        for index, command in enumerate(commands):
            output = build.folder / re.findall(r" -o (\S+)", command)[-1]
            seconds, objects = {}, set()
            # Each goes first in turn, so that neither always finds the files in memory.
            for where in ["local", "remote"][:: -1 if index % 2 else 1]:
                output.unlink()
                start = time.perf_counter()
                run(
                    ["sh", "-c", f"cd '{build.folder}' && {command}"],
                    {"FORTMOD_PRUNE": "0", **(remote if where == "remote" else {})},
                )
                seconds[where] = time.perf_counter() - start
                objects.add(output.read_bytes())
            if len(objects) > 1:
                raise SystemExit(f"the server gave another {output}")
            local.append(seconds["local"])
            extra.append(seconds["remote"] - seconds["local"])
    overhead = statistics.median(extra)
    figures = [statistics.median(local), overhead, statistics.mean(extra)]
    table(
        ["files run remotely", "local median, ms", "more, median", "more, mean"],
        [
            [
                f"{counts(remote)['executions']} of {len(commands)}",
                *(f"{figure * 1000:.0f}" for figure in figures),
            ]
        ],
    )
    return overhead, traffic("remote execution, stored", remote)


def simulation(stock: Build, own: Build, overhead: float) -> None:
    stock_steps, own_steps = stock.steps(), own.steps()
    rows = []
    for workers in WORKERS:
        peer = simulate(stock_steps, workers)
        remote = simulate(own_steps, workers, overhead, LOCAL_CORES)
        rows.append([workers, f"{peer:.1f}", f"{remote:.1f}", f"{peer / remote:.1f}"])
    heading = [
        "simulated: workers",
        "stock on as many cores, s",
        f"remote execution from {LOCAL_CORES} cores, s",
        "times faster",
    ]
    table(heading, rows)


def one_job_per_core(build: Build) -> Build:
    """Ninja's two further jobs would inflate the times in its log."""
    end = build.command.index("--") if "--" in build.command else len(build.command)
    jobs = f"-j{os.cpu_count()}"
    return replace(build, command=[*build.command[:end], jobs, *build.command[end:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="a folder that holds tblite-0.8.0")
    parser.add_argument("--compiler", default="gfortran")
    arguments = parser.parse_args()
    real, compiler = arguments.real, arguments.compiler
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = copy_tblite(real, scratch)
        stock = one_job_per_core(with_cmake(source, compiler, hooked=False))
        rows = warm_cache(stock, real, compiler, scratch)
        own = one_job_per_core(
            with_fortmod(source, compiler, RELEASE, "--modules-first=always")
        )
        own.build()
        overhead, row = execution(own, scratch)
        table(["for each file", "calls", "kB sent", "kB received"], [*rows, row])
        simulation(stock, own, overhead)


if __name__ == "__main__":
    main()
