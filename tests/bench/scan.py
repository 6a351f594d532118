#!/usr/bin/env python3
"""Times `fortmod scan` beside makedepf90 and cat, on real and on generated sources.

Prints Markdown tables. Needs hyperfine, makedepf90, gfortran and flang-22.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
ONE_TARGET = ["-fopenmp"]
THREE_TARGETS = ["-fopenmp", "--offload-arch=gfx90a,gfx942", "-nogpulib"]


@dataclass
class Tree:
    name: str
    folder: Path
    flags: Sequence[str] = ()

    def sources(self) -> list[str]:
        files = (path for path in self.folder.rglob("*") if path.is_file())
        found = (path for path in files if path.suffix.lower() in (".f", ".f90"))
        return sorted(str(path.relative_to(self.folder)) for path in found)


@dataclass
class Bench:
    fortmod: Path
    runs: int

    def scan(self, tree: Tree, compiler: str, flags: Sequence[str] = ()) -> list[str]:
        command = [str(self.fortmod), "scan", ".", "--compiler", compiler]
        return [*command, "--format", "json", "--", *tree.flags, *flags]

    def time(
        self, tree: Tree, commands: Sequence[Sequence[str]]
    ) -> list[tuple[float, float]]:
        """The median wall time and the mean CPU time of each command, in milliseconds.

        The warm-up fills the page cache and fortmod's cache of what the compiler said.
        """
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch, "times.json")
            results = []
            for command in commands:
                hyperfine = ["hyperfine", "-N", "--warmup=2", f"--runs={self.runs}"]
                run(
                    [*hyperfine, f"--export-json={report}", shlex.join(command)],
                    tree.folder,
                )
                results.append(json.loads(report.read_text())["results"][0])
        return [(1000 * r["median"], 1000 * (r["user"] + r["system"])) for r in results]

    def compare_with_peers(self, trees: Sequence[Tree]) -> None:
        print(
            "| sources | files | MB | fortmod, ms (CPU) | makedepf90, ms | cat, ms ",
            end="",
        )
        print("| makedepf90 / fortmod | fortmod / cat |\n" + "| --- " * 8 + "|")
        for tree in trees:
            files = tree.sources()
            size = sum((tree.folder / name).stat().st_size for name in files) / 1e6
            peers = [
                ["makedepf90", *(f for f in tree.flags if f != "-cpp"), *files],
                ["cat", *files],
            ]
            (own, cpu), (peer, _), (cat, _) = self.time(
                tree, [self.scan(tree, "gfortran"), *peers]
            )
            print(
                f"| {tree.name} | {len(files):,} | {size:.1f} | {own:.1f} ({cpu:.1f}) "
                f"| {peer:.1f} | {cat:.1f} | {peer / own:.1f} | {own / cat:.2f} |"
            )

    def compare_targets(self, trees: Sequence[Tree]) -> None:
        print(
            "| sources | one target, ms | three targets, ms | ratio |\n"
            + "| --- " * 4
            + "|"
        )
        for tree in trees:
            commands = [
                self.scan(tree, "flang-22", f) for f in (ONE_TARGET, THREE_TARGETS)
            ]
            (one, _), (three, _) = self.time(tree, commands)
            print(f"| {tree.name} | {one:.1f} | {three:.1f} | {three / one:.2f} |")

    def measure_growth(self, trees: Sequence[Tree]) -> None:
        print("| sources | ms | µs per file | peak memory, MB |\n" + "| --- " * 4 + "|")
        for tree in trees:
            samples = [
                time_and_memory(self.scan(tree, "gfortran"), tree.folder)
                for _ in range(4)
            ]
            wall = statistics.median(wall for wall, _ in samples[1:])
            peak = max(peak for _, peak in samples[1:])
            each = 1000 * wall / len(tree.sources())
            print(f"| {tree.name} | {wall:.0f} | {each:.1f} | {peak:.0f} |")


def run(command: Sequence[str], folder: Path) -> None:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(
            f"{shlex.join(command)[:300]} failed in {folder}:\n{done.stderr[-2000:]}"
        )


def time_and_memory(command: Sequence[str], folder: Path) -> tuple[float, float]:
    """Wall time in milliseconds and peak memory in MB, of one run."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        # A child of this script would inherit the script's own peak.
        measured = ["time", "--format=%M", f"--output={report.name}", *command]
        subprocess.run(measured, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - start), int(report.read()) * 1024 / 1e6


def write_modules(
    folder: Path, count: int, suffix: str, body: Callable[[int], str]
) -> None:
    for index in range(count):
        path = folder / f"part{index // 500}" / f"m{index}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"module m{index}\n{body(index)}end module m{index}\n")


def plain_tree(
    name: str, folder: Path, count: int, used: Callable[[int], set[int]]
) -> Tree:
    def body(index: int) -> str:
        uses = "".join(
            f"  use m{other}, only: v{other}\n" for other in used(index) - {index}
        )
        return f"{uses}  implicit none\n  integer :: v{index}\n"

    write_modules(folder, count, ".f90", body)
    return Tree(name, folder)


def preprocessed_tree(folder: Path) -> Tree:
    """2,000 sources with conditionals and macro calls, that share a header of 300 macros.

    One source in ten also asks for the architecture, and so differs between targets.
    """
    options = "".join(
        f"#ifndef OPTION_{n}\n#define OPTION_{n} {n % 3}\n#endif\n" for n in range(300)
    )
    calls = "#define REAL_T real(8)\n#define AT(a, i) a(i + 1)\n#define CHECK(c) if (c) stop\n"
    (folder / "include").mkdir(parents=True)
    (folder / "include/config.h").write_text(
        f"#ifndef CONFIG\n#define CONFIG\n{options}{calls}#endif\n"
    )

    def body(index: int) -> str:
        text = '#include "config.h"\n'
        for step in (2, 3, 5):
            condition = f"OPTION_{(index + step) % 300} > 0 && !defined(SERIAL)"
            text += (
                f"#if {condition}\n  use m{index // step}\n#endif\n" if index else ""
            )
        if index % 10 == 9:
            text += f"#ifdef __x86_64__\n  use m{index - 1}\n#endif\n"
        text += "contains\n"
        for number in range(20):
            text += (
                f"  subroutine s{index}_{number}(x, n)\n    REAL_T :: x(n)\n    CHECK(n < 2)\n"
                f"    ! Shift the values down.\n    do i = 1, n - 1\n#if OPTION_{number}\n"
                "      x(i) = AT(x, i)\n#else\n      x(i) = 0\n#endif\n    end do\n"
                "  end subroutine\n"
            )
        return text

    write_modules(folder, 2000, ".F90", body)
    return Tree("generated, preprocessor-heavy", folder, ["-Iinclude"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "real", type=Path, help="holds netlib-src-0.9.0 and tblite-0.8.0"
    )
    parser.add_argument(
        "--fortmod", type=Path, default=REPOSITORY / "target/release/fortmod"
    )
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="'FOLDER FLAGS'",
        help="more sources to compare with the peers",
    )
    parser.add_argument("--only-peers", action="store_true")
    arguments = parser.parse_args()
    for tool in (
        "hyperfine",
        "makedepf90",
        "time",
        "gfortran",
        "flang-22",
        arguments.fortmod,
    ):
        if shutil.which(tool) is None:
            sys.exit(
                f"{tool} is missing: install it, or build it with `cargo build --release`"
            )
    netlib = Tree("netlib-src 0.9.0", arguments.real / "netlib-src-0.9.0")
    tblite_folder = arguments.real / "tblite-0.8.0/subprojects/tblite"
    tblite = Tree("tblite 0.8.0", tblite_folder, ["-Isubprojects/mctc-lib/include"])
    for tree in (netlib, tblite):
        if not tree.folder.is_dir():
            sys.exit(
                f"{tree.folder} is missing: unpack {tree.name} in {arguments.real}"
            )

    bench = Bench(arguments.fortmod.resolve(), arguments.runs)
    print(f"{os.cpu_count()} cores, {arguments.runs} runs each.\n")
    with tempfile.TemporaryDirectory() as scratch:
        trees = [netlib, tblite, preprocessed_tree(Path(scratch, "macros"))]
        more = [shlex.split(words) for words in arguments.also]
        bench.compare_with_peers(
            trees + [Tree(Path(w[0]).name, Path(w[0]), w[1:]) for w in more]
        )
        if arguments.only_peers:
            return
        print()
        bench.compare_targets(trees)
        print()
        wide = [
            plain_tree(
                f"{n:,} files",
                Path(scratch, str(n)),
                n,
                lambda i: {i // 2, i // 3, i // 7},
            )
            for n in (10_000, 100_000)
        ]
        chain = plain_tree(
            "a chain 10,000 deep",
            Path(scratch, "chain"),
            10_000,
            lambda i: {max(i - 1, 0)},
        )
        bench.measure_growth([*wide, chain])


if __name__ == "__main__":
    main()
