#!/usr/bin/env python3
"""Builds each of a CMake project's last commits in turn, with stock CMake and with fortmod.

Prints the files compiled and the CPU time, summed over the commits. Then builds the last commit
afresh, and ends with status 1 if a pruned object is unlike a clean one. The repository is only read.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from builds import FORTMOD, Build, Word, run, table


@dataclass
class Contestant:
    build: Build
    variables: dict[str, str] = field(default_factory=dict)
    files: int = 0
    seconds: float = 0

    def update(self) -> None:
        result = self.build.build(**self.variables)
        self.files += result.code_generations
        self.seconds += result.cpu_seconds

    def outputs(self) -> dict[Path, bytes]:
        folder = self.build.folder
        paths = [*folder.rglob("*.dir/**/*.o"), *folder.rglob("*.mod")]
        return {path.relative_to(folder): path.read_bytes() for path in paths}


def cmake_build(name: str, source: Path, settings: Sequence[Word]) -> Build:
    folder = source.with_name(name.replace(" ", "-"))
    configure: list[Word] = ["cmake", "-S", source, "-B", folder, "-G", "Ninja"]
    return Build(name, folder, [*configure, *settings], ["ninja", "-C", folder])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--last", default="HEAD")
    parser.add_argument("--commits", type=int, default=25)
    parser.add_argument(
        "--paths",
        nargs="+",
        default=["src/*.[fF]90"],
        help="a commit counts if it changes one of these",
    )
    parser.add_argument(
        "--empty",
        nargs="*",
        default=[],
        help="files to empty, such as the tests' CMakeLists.txt",
    )
    parser.add_argument("--compiler", default="gfortran")
    parser.add_argument("--prune", default="auto", choices=["auto", "1"])
    parser.add_argument("--flags", default="-O2")
    parser.add_argument("-D", action="append", default=[], help="passed on to CMake")
    arguments = parser.parse_args()
    plain = [
        f"-DCMAKE_Fortran_COMPILER={arguments.compiler}",
        f"-DCMAKE_Fortran_FLAGS={arguments.flags}",
        "-DCMAKE_BUILD_TYPE=None",
        "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
        *(f"-D{setting}" for setting in arguments.D),
    ]
    files = run([FORTMOD, "cmake-dir"]).strip()
    hooked = [
        *plain,
        f"-DCMAKE_PROJECT_INCLUDE={files}/FortmodAll.cmake",
        "-DFORTMOD_MODULES_FIRST=never",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        run(["git", "clone", "--quiet", "--no-checkout", arguments.repository, source])
        git: list[Word] = ["git", "-C", source]
        newest_first = run(
            [
                *git,
                "rev-list",
                "--first-parent",
                f"-{arguments.commits + 1}",
                arguments.last,
                "--",
                *arguments.paths,
            ]
        )
        stock = Contestant(cmake_build("stock CMake", source, plain))
        hook = Contestant(
            cmake_build("with the hook", source, hooked),
            {"FORTMOD_CACHE_DIR": f"{scratch}/cache"},
        )
        pruned = Contestant(
            cmake_build("with pruning", source, hooked),
            {"FORTMOD_CACHE_DIR": f"{scratch}/other", "FORTMOD_PRUNE": arguments.prune},
        )
        contestants, changed = [stock, hook, pruned], 0
        for index, commit in enumerate(reversed(newest_first.split())):
            run([*git, "checkout", "--quiet", "--force", commit])
            for name in arguments.empty:
                if (source / name).exists():
                    (source / name).write_text("")
            before = stock.outputs()
            for contestant in contestants:
                if index == 0:
                    contestant.build.wipe()
                    contestant.build.build(**contestant.variables)
                else:
                    contestant.update()
            after = stock.outputs().items()
            if index > 0:
                changed += sum(
                    p.suffix == ".o" and before.get(p) != new for p, new in after
                )
        rows = [
            [
                c.build.name,
                c.files,
                f"{c.seconds:.1f}",
                f"{c.seconds / stock.seconds:.2f}",
            ]
            for c in contestants
        ]
        table(
            ["build", "files compiled", "CPU, s", "against stock"],
            [*rows, ["objects that changed", changed, "", ""]],
        )
        hook.build.wipe()
        hook.build.build()
        kept = pruned.outputs()
        unlike = [
            path for path, clean in hook.outputs().items() if kept.get(path) != clean
        ]
        print(
            f"Outputs of the pruned build that are unlike a clean build's: {len(unlike)}",
            *unlike,
        )
    return 1 if unlike else 0


if __name__ == "__main__":
    sys.exit(main())
