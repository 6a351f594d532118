#!/usr/bin/env python3
"""Checks the predictions of `fortmod report` on a finished stock CMake + Ninja build.

It edits the sources and the build folder, so give it a copy. Prints Markdown tables.

walls     Ninja runs the real graph again, with each step's logged time as a sleep
rebuilds  a public constant is added to each of 20 random modules, and built for real
"""

import argparse
import json
import random
import re
import time
from pathlib import Path
from typing import Any

from builds import FORTMOD, run, table


def report(build: Path) -> Any:
    return json.loads(run([FORTMOD, "report", build, "--format", "json"]))


def walls(build: Path) -> None:
    predicted = {it["jobs"]: it["seconds"] for it in report(build)["predictions"]}
    names = ["build.ninja", "CMakeFiles/rules.ninja", ".ninja_log"]
    saved = {build / name: (build / name).read_bytes() for name in names}
    manifest, rules, log = saved
    entries = (line.split("\t") for line in log.read_text().splitlines()[1:])
    seconds = {entry[3]: (int(entry[1]) - int(entry[0])) / 1000 for entry in entries}
    manifest.write_text(
        re.sub(
            r"(?m)^build ([^ :]+).*\n",
            lambda edge: f"{edge[0]}  seconds = {seconds.get(edge[1], 0)}\n",
            manifest.read_text(),
        )
    )
    rows = []
    for jobs in (8, 32, 128):
        # A new command makes each step run.
        command = f"  command = exec sleep $seconds # {jobs}"
        rules.write_text(re.sub(r"(?m)^  command = .*", command, rules.read_text()))
        start = time.perf_counter()
        run(["ninja", "-C", build, f"-j{jobs}"])
        real = time.perf_counter() - start
        error = f"{predicted[jobs] / real - 1:+.0%}"
        rows.append([f"`-j{jobs}`", f"{predicted[jobs]:.1f}", f"{real:.1f}", error])
    for path, contents in saved.items():
        path.write_bytes(contents)
    table(["clean build", "predicted, s", "replayed, s", "error"], rows)


def reach(files: Any, module: int) -> set[str]:
    """The sources that the report's graph leads to from a module."""
    found = {n for n, file in enumerate(files) if module in file["provides"]}
    modules = {module}
    while more := {n for n, f in enumerate(files) if modules & {*f["uses"]}} - found:
        found |= more
        modules |= {provided for n in more for provided in files[n]["provides"]}
    return {files[n]["source"] for n in found}


def place_for_name(module: Any) -> int | None:
    """After the module's `implicit none`. None if that is in an included file."""
    start = rf"(?ims)^\s*module\s+{module['name']}\b"
    pattern = start + r"((?!end\s*module).)*?^\s*implicit\s+none[^\n]*\n"
    found = re.search(pattern, Path(module["source"]).read_text())
    return found.end() if found else None


def rebuilds(build: Path) -> None:
    run(["ninja", "-C", build])
    predicted = report(build)
    modules = [it for it in enumerate(predicted["modules"]) if place_for_name(it[1])]
    rows, outside = [], 0
    for number, module in random.Random(0).sample(modules, 20):
        source, name = Path(module["source"]), module["name"]
        text, place = source.read_text(), place_for_name(module)
        line = f"integer, parameter, public :: added_{number} = 1\n"
        source.write_text(text[:place] + line + text[place:])
        output = run(["ninja", "-C", build, "-v"])
        compiled = re.findall(r"(?m)^\[.* -c \S+?\.dir/(\S+)-pp\.", output)
        expected = reach(predicted["files"], number)
        outside += sum(not any(it.endswith(c) for it in expected) for c in compiled)
        rows.append(
            [name, module["rebuilds"], module["new_name_rebuilds"], len(compiled)]
        )
    table(["module", "at most", "for a new name", "real"], rows)
    same = sum(row[2] == row[3] for row in rows)
    print(f"The same for {same}. Compiles outside the predicted set: {outside}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["walls", "rebuilds"])
    parser.add_argument("build", type=Path)
    arguments = parser.parse_args()
    (walls if arguments.what == "walls" else rebuilds)(arguments.build)


if __name__ == "__main__":
    main()
