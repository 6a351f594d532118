#!/usr/bin/env python3
"""Measures `fortmod ninja` on generated projects: a cold run, and runs after one edit.

Prints a Markdown table. Needs GNU time and gfortran.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from scan import REPOSITORY, plain_tree, write_modules


def measure(fortmod: Path, folder: Path) -> tuple[float, float]:
    """The CPU time in seconds and the peak memory in MB of one run."""
    with tempfile.NamedTemporaryFile("r") as report:
        time = ["time", "--format=%U %S %M", f"--output={report.name}"]
        command = [str(fortmod), "ninja", "--compiler", "gfortran"]
        subprocess.run([*time, *command], cwd=folder, check=True)
        user, system, peak = map(float, report.read().split())
    return user + system, peak * 1024 / 1e6


def sparse(folder: Path, count: int) -> None:
    plain_tree("", folder, count, lambda i: {i // 2, i // 3, i // 7})


def dense(folder: Path, count: int) -> None:
    plain_tree("", folder, count, lambda i: set(range(max(i - 30, 0), i)))


def separate_chain(folder: Path, count: int) -> None:
    def body(index: int) -> str:
        use = f"use m{index - 1}\n" if index else ""
        procedure = f"module subroutine s{index}\nend subroutine\n"
        return f"{use}interface\n{procedure}end interface\n"

    write_modules(folder, count, ".f90", body)


def many_uses(folder: Path, count: int) -> None:
    def body(index: int) -> str:
        return "".join(f"use m{n}\n" for n in range(index if index == count - 1 else 0))

    write_modules(folder, count, ".f90", body)


def library_chain(folder: Path, count: int) -> None:
    plain_tree("", folder, count, lambda i: {max(i - 1, 0)})
    tables = (
        f"[library.l{n}]\nsources = ['part{n // 500}/m{n}.f90']\n"
        + (f"uses = ['l{n - 1}']\n" if n else "")
        for n in range(count)
    )
    (folder / "fortmod.toml").write_text("version = 1\n" + "".join(tables))


PROJECTS: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "3 uses each": (sparse, 50_000),
    "30 uses each": (dense, 50_000),
    "a chain of separate procedures": (separate_chain, 5_000),
    "one file that uses all": (many_uses, 10_000),
    "a chain of libraries": (library_chain, 400),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--fortmod", type=Path, default=REPOSITORY / "target/release/fortmod"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies each size")
    parser.add_argument("--only", choices=PROJECTS)
    arguments = parser.parse_args()
    fortmod = arguments.fortmod.resolve()
    print(
        "| project | files | cold, s | peak, MB | after a new comment, s (share) ",
        end="",
    )
    print("| after a new `use`, s (share) |\n" + "| --- " * 6 + "|")
    for name, (write, size) in PROJECTS.items():
        if arguments.only not in (None, name):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder, count = Path(scratch), int(size * arguments.scale)
            write(folder, count)
            cold, peak = measure(fortmod, folder)
            source, cells = folder / "part0/m99.f90", ""
            for line in ("! edited", "use m5"):
                source.write_text(source.read_text().replace("\n", f"\n{line}\n", 1))
                seconds, memory = measure(fortmod, folder)
                peak = max(peak, memory)
                cells += f" {seconds:.2f} ({seconds / cold:.2f}) |"
            print(
                f"| {name} | {count:,} | {cold:.2f} | {peak:.0f} |{cells}", flush=True
            )


if __name__ == "__main__":
    main()
