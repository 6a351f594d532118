#!/usr/bin/env python3
"""A day's work with default settings, beside the stock tool. Prints a Markdown table.

Each tool has its own copy of the project. Moves that lead back to the same sources must
give the same objects. Configuring is not timed.
"""

import argparse
import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from builds import (
    FORTMOD,
    Build,
    Word,
    copy_tblite,
    cpu_seconds,
    run,
    table,
    with_cmake,
)

Move = tuple[str, Callable[[], object]]


def edit(path: Path, pattern: str, addition: str) -> None:
    """Adds a line before the first match."""
    text = path.read_text()
    start = next(re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)).start()
    path.write_text(f"{text[:start]}{addition}\n{text[start:]}")


def edit_body(path: Path) -> None:
    edit(path, r"^ *end (subroutine|function)", "      continue")


def edit_interface(path: Path, name: str) -> None:
    line = f"      integer, parameter, public :: {name} = 1"
    has_body = re.search(
        r"^( {6})?contains", path.read_text(), re.IGNORECASE | re.MULTILINE
    )
    edit(path, r"^( {6})?contains" if has_body else r"^ *end module", line)


def moves(source: Path, files: list[str], wipe: Callable[[], object]) -> list[Move]:
    body, interface, on_branch = (source / name for name in files)
    saved = {path: path.read_text() for path in (interface, on_branch)}
    sources = [path for path in source.rglob("*") if path.suffix.lower() == ".f90"]
    return [
        ("the first build", wipe),
        ("a body edit", lambda: edit_body(body)),
        ("an interface edit", lambda: edit_interface(interface, "added_today")),
        ("its undo", lambda: interface.write_text(saved[interface])),
        ("a branch switch", lambda: edit_interface(on_branch, "added_on_branch")),
        ("the switch back", lambda: on_branch.write_text(saved[on_branch])),
        ("a touched tree", lambda: run(["touch", *sources])),
        ("a wiped build folder", wipe),
    ]


def day(arguments: argparse.Namespace, scratch: Path, hooked: bool) -> dict[str, float]:
    if arguments.make:
        source = Path(shutil.copytree(arguments.project, scratch / "source"))
        make: list[Word] = ["make", "-C", source, *arguments.make.split()]
        build = Build("make", source, [], [FORTMOD, *make] if hooked else make)

        def wipe() -> None:
            for pattern in ("*.o", "*.mod", "*.a"):
                for path in source.rglob(pattern):
                    path.unlink()

    else:
        source = copy_tblite(arguments.project, scratch)
        build = with_cmake(source, arguments.compiler, hooked)

        def wipe() -> None:
            build.wipe()

    times, objects = {}, {}
    for name, move in moves(source, arguments.files, wipe):
        move()
        start = cpu_seconds()
        # An empty FORTMOD_CACHE_DIR with FORTMOD_CACHE=1 is the default cache.
        run(build.command, {"XDG_CACHE_HOME": str(scratch), "FORTMOD_CACHE": "1"})
        times[name] = cpu_seconds() - start
        built = sorted(build.folder.rglob("*.o"))
        objects[name] = hashlib.sha256(b"".join(map(Path.read_bytes, built))).digest()
    same = ["a body edit", "its undo", "the switch back", "a wiped build folder"]
    if hooked and len({objects[name] for name in same}) != 1:
        raise SystemExit("the same sources gave other objects")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="holds tblite-0.8.0, or a Makefile")
    parser.add_argument("--compiler", default="gfortran")
    parser.add_argument("--make", metavar="ARGUMENTS", help="build with Make")
    parser.add_argument(
        "--files",
        nargs=3,
        metavar=("BODY", "INTERFACE", "ON_BRANCH"),
        default=[
            "src/tblite/xtb/h0.f90",
            "src/tblite/basis/type.f90",
            "src/tblite/cutoff.f90",
        ],
    )
    arguments = parser.parse_args()
    results = []
    for hooked in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(day(arguments, Path(scratch), hooked))
    stock, own = (
        {**times, "the seven moves": sum([*times.values()][1:])} for times in results
    )
    rows = [
        [
            name,
            f"{stock[name]:.1f}",
            f"{own[name]:.1f}",
            f"{stock[name] / own[name]:.2f}",
        ]
        for name in stock
    ]
    table(["CPU time", "stock, s", "fortmod, s", "times as fast"], rows)


if __name__ == "__main__":
    main()
