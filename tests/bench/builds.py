"""Builds of tblite's program: by stock CMake + Ninja, by CMake with the hook, and by fortmod."""

import heapq
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path

HERE = Path(__file__).resolve().parent
FORTMOD = Path(os.environ.get("FORTMOD", HERE.parents[1] / "target/release/fortmod"))
CMAKE = os.environ.get("CMAKE", "cmake")
FIRST_PASS = ".fortmod-first"
Word = str | Path


def run(command: Sequence[Word], variables: Mapping[str, str] = {}) -> str:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FORTMOD_")}
    done = subprocess.run(
        command,
        # A clean build has to compile, so the cache is off unless a caller names one.
        env={**inherited, "FORTMOD_CACHE_DIR": "", **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-3000:]}")
    return done.stdout


def cpu_seconds() -> float:
    """Of all the child processes that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def copy_tblite(real: Path, scratch: Path) -> Path:
    original = real / "tblite-0.8.0/subprojects/tblite"
    if not original.is_dir():
        sys.exit(f"{original} is missing: unpack tblite 0.8.0 in {real}")
    if not FORTMOD.is_file():
        sys.exit(f"{FORTMOD} is missing: run `cargo build --release`")
    source = Path(shutil.copytree(original, scratch / "tblite"))
    shutil.copy(HERE / "tblite.toml", source / "fortmod.toml")
    return source


@dataclass
class Result:
    seconds: float
    code_generations: int
    cpu_seconds: float


@dataclass
class Step:
    """A node of Ninja's graph. One without an output is a file or a phony edge."""

    output: str = ""
    seconds: float = 0
    before: list[str] = field(default_factory=list)
    # Where the manifest has it.
    position: int = 0

    @property
    def generates_code(self) -> bool:
        return self.output.endswith(".o")


@dataclass
class Build:
    name: str
    folder: Path
    # Untimed, in an empty folder.
    configure: Sequence[Word]
    command: Sequence[Word]

    def wipe(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.configure:
            run(self.configure)

    def build(self, **variables: str) -> Result:
        start, cpu_start = time.perf_counter(), cpu_seconds()
        output = run(self.command, {"FORTMOD_EXPLAIN": "1", **variables})
        seconds = time.perf_counter() - start
        steps = re.findall(r"\] (?:Building Fortran object|Fortran )", output)
        skipped = re.findall(
            r"\((?:pruned: |restored from the cache|unchanged)", output
        )
        return Result(seconds, len(steps) - len(skipped), cpu_seconds() - cpu_start)

    def steps(self) -> dict[str, Step]:
        """Ninja's graph of the finished build, with the times in its log."""
        seconds = {}
        for line in (self.folder / ".ninja_log").read_text().splitlines()[1:]:
            start, end, _, output, _ = line.split("\t")
            seconds[output] = (int(end) - int(start)) / 1000
        manifest = (self.folder / "build.ninja").read_text()
        edges = re.finditer(r"^build ([^ :]+)", manifest, re.MULTILINE)
        positions = {edge[1]: edge.start() for edge in edges}
        graph = run(["ninja", "-C", self.folder, "-t", "graph"])
        files = dict(re.findall(r'^"(\w+)" \[label="(.*)"\]$', graph, re.MULTILINE))
        steps: dict[str, Step] = defaultdict(Step)
        for tail, head in re.findall(r'^"(\w+)" -> "(\w+)"', graph, re.MULTILINE):
            steps[head].before.append(tail)
            # An edge with several inputs or outputs has a node of its own.
            edge = steps[head if tail in files else tail]
            steps.setdefault(tail, Step())
            name = files.get(head, "")
            if name in seconds and not edge.output.endswith((".o", FIRST_PASS)):
                edge.output, edge.seconds = name, seconds[name]
                edge.position = positions.get(name, 0)
        return dict(steps)

    def critical_path(self) -> float:
        """The longest chain of steps, in seconds."""
        steps = self.steps()
        return simulate(steps, jobs=len(steps))


def simulate(
    steps: Mapping[str, Step],
    jobs: int,
    overhead: float = 0,
    local_cores: int | None = None,
) -> float:
    """The seconds that a build takes if ready steps start in the manifest's order, as in Ninja.

    Each step that generates code takes `overhead` seconds more. With `local_cores`,
    all other steps share that many cores, as they do under remote execution.
    """
    order = TopologicalSorter({name: step.before for name, step in steps.items()})
    order.prepare()
    waiting: dict[bool, list[tuple[int, str]]] = {True: [], False: []}
    free = {False: jobs, True: local_cores or 0}
    running: list[tuple[float, str, bool]] = []
    now = 0.0
    while order.is_active():
        while ready := order.get_ready():
            for name in ready:
                step = steps[name]
                if step.output:
                    queue = waiting[bool(local_cores) and not step.generates_code]
                    heapq.heappush(queue, (step.position, name))
                else:
                    order.done(name)
        for is_local, queue in waiting.items():
            while queue and free[is_local]:
                free[is_local] -= 1
                _, name = heapq.heappop(queue)
                step = steps[name]
                end = now + step.seconds + overhead * step.generates_code
                heapq.heappush(running, (end, name, is_local))
        if running:
            now, name, is_local = heapq.heappop(running)
            free[is_local] += 1
            order.done(name)
    return now


def hook() -> str:
    """CMake's argument that turns fortmod on."""
    folder = run([FORTMOD, "cmake-dir"]).strip()
    return f"-DCMAKE_PROJECT_INCLUDE={folder}/FortmodAll.cmake"


def with_cmake(
    source: Path,
    compiler: Word,
    hooked: bool,
    optimised: bool = True,
    generator: str = "Ninja",
    more: Sequence[str] = (),
) -> Build:
    folder = source.with_name("hooked" if hooked else "stock")
    settings = {
        "CMAKE_Fortran_COMPILER": compiler,
        "CMAKE_BUILD_TYPE": "Release" if optimised else "None",
        "BUILD_TESTING": "OFF",
        "WITH_TESTS": "OFF",
        "FETCHCONTENT_FULLY_DISCONNECTED": "ON",
        "FETCHCONTENT_SOURCE_DIR_MSTORE": source / "subprojects/mstore",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    definitions += [*more, hook()] if hooked else more
    tool = "Ninja" if generator == "Ninja" else "Make"
    return Build(
        f"CMake + {tool} with the hook" if hooked else f"stock CMake + {tool}",
        folder,
        [CMAKE, "-S", source, "-B", folder, "-G", generator, *definitions],
        [tool.lower(), "-C", folder, "tblite-exe"],
    )


def with_fortmod(source: Path, compiler: Word, *options: str) -> Build:
    folder = source.with_name("own")
    command: list[Word] = [
        FORTMOD,
        "build",
        source,
        "-B",
        folder,
        "--compiler",
        compiler,
    ]
    # tblite's CMake files ask for position-independent code.
    return Build("fortmod build", folder, [], [*command, *options, "--", "-fPIC"])


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [heading, ["---"] * len(heading), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
