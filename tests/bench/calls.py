#!/usr/bin/env python3
"""Counts the file-system calls of one compile, with and without fortmod.

On Lustre or NFS each is a round trip. Prints a Markdown table, and ends with
status 1 if fortmod exceeds its budget. Needs strace, gfortran and flang.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from builds import table

MODULES = 100
FOLDERS = 50
OFFLOAD = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib"]


def budget(own: int) -> int:
    return int(1.3 * own) + 100


def write_sources(folder: Path, headers: int) -> None:
    """A library whose modules each use the three before, and a user of them all."""
    library = []
    for index in range(MODULES):
        before = range(max(index - 3, 0), index)
        library += [f"module m{index}", *(f"use m{n}, only: c{n}" for n in before)]
        library += [f"integer, parameter :: c{index} = 1", "end module"]
    (folder / "library.f90").write_text("\n".join(library) + "\n")
    for name in ["library", "modules", *(f"empty{n}" for n in range(FOLDERS - 1))]:
        (folder / name).mkdir()
    for index in range(headers):
        header = folder / "library" / f"h{index}.h"
        header.write_text(f"integer, parameter :: h{index} = 1\n")
    uses = "".join(f"use m{index}\n" for index in range(MODULES))
    includes = "".join(f'#include "h{index}.h"\n' for index in range(headers))
    (folder / "user.F90").write_text(f"module user\n{uses}{includes}end module\n")


def count_calls(command: list[str], folder: Path) -> int:
    """Calls that take a path, or list a folder. A first run lets fortmod probe."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "home")}
    trace = folder / "trace"
    strace = ["strace", "-f", "-qq", "-e", "trace=%file,getdents64", "-o", str(trace)]
    for words in (command, [*strace, *command]):
        subprocess.run(words, cwd=folder, env=environment, check=True)
    return len(re.findall(r"^\d+ +\w+\(", trace.read_text(), re.MULTILINE))


def measure(
    fortmod: str, compiler: list[str], headers: int
) -> list[tuple[str, int, int]]:
    launcher = [fortmod, "compile", "--"]
    empty = [f"-Iempty{index}" for index in range(FOLDERS - 1)]
    counts = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sources(folder, headers)
        library = [*compiler, "-Jlibrary", "-c", "library.f90"]
        subprocess.run([*launcher, *library], cwd=folder, check=True)
        for place, search in [
            ("last", [*empty, "-Ilibrary"]),
            ("first", ["-Ilibrary", *empty]),
        ]:
            command = [*compiler, *search, "-Jmodules", "-c", "user.F90"]
            own = count_calls(command, folder)
            counts.append((place, own, count_calls([*launcher, *command], folder)))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fortmod", default="target/release/fortmod")
    parser.add_argument("--flang", default="flang-22")
    parser.add_argument("--headers", type=int, default=0, help="how many to #include")
    arguments = parser.parse_args()
    fortmod = str(Path(arguments.fortmod).resolve())
    rows, is_within_budget = [], True
    for name, compiler in [
        ("gfortran", ["gfortran"]),
        ("flang", [arguments.flang]),
        ("flang, gfx90a", [arguments.flang, *OFFLOAD]),
    ]:
        for place, own, launched in measure(fortmod, compiler, arguments.headers):
            is_within_budget &= launched <= budget(own)
            ratio = f"{launched / own:.2f}"
            rows.append([name, place, own, launched, ratio, budget(own)])
    table(
        ["compiler", "library's -I", "alone", "with fortmod", "ratio", "budget"], rows
    )
    return 0 if is_within_budget else 1


if __name__ == "__main__":
    sys.exit(main())
