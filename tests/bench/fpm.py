#!/usr/bin/env python3
"""Times builds of tblite from its unedited fpm.toml, by fpm and by fortmod."""

import argparse
import re
import resource
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from builds import FORTMOD, Word, run, table

EDITED = "src/tblite/basis/type.f90"
# Each edit is made again in every round, with that round's number.
EDITS = {
    "nothing to do": None,
    "body edit": (
        r"(?m)^(?=end subroutine new_basis)",
        "if (mol%nat < 0) self%nao = {}\n",
    ),
    "interface edit": (
        r"(?m)^(?=contains)",
        "integer, parameter, public :: added_{} = 1\n",
    ),
}


def local_repositories(original: Path, others: Path, folder: Path) -> dict[str, str]:
    """Git's settings that send each URL to a copy of the subproject, or to a clone in `others`."""
    manifests = [original / "fpm.toml", *original.glob("subprojects/*/fpm.toml")]
    text = "".join(manifest.read_text() for manifest in manifests)
    settings = {"GIT_ALLOW_PROTOCOL": "file"}
    entries = set(re.findall(r'(?m)^([\w-]+)\.git = "(.+)"\n\1\.tag = "(.+)"', text))
    for index, (name, url, tag) in enumerate(entries):
        subproject, copy = original / "subprojects" / name, folder / name
        if subproject.is_dir() and not copy.exists():
            shutil.copytree(subproject, copy)
            git: list[Word] = [
                "git",
                "-C",
                copy,
                "-c",
                "user.name=bench",
                "-c",
                "user.email=",
            ]
            for words in ["init", "add -A", "commit -m tree", f"tag {tag}"]:
                run([*git, *words.split()])
        place = copy if copy.exists() else others.resolve() / name
        settings[f"GIT_CONFIG_KEY_{index}"] = f"url.file://{place}.insteadOf"
        settings[f"GIT_CONFIG_VALUE_{index}"] = url
    return {**settings, "GIT_CONFIG_COUNT": str(len(entries))}


def timed(command: list[Word], variables: dict[str, str]) -> tuple[float, float]:
    """Wall time and CPU time, in seconds."""

    def now() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    start = now()
    run(command, variables)
    end = now()
    return end[0] - start[0], end[1] - start[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "real",
        type=Path,
        help="holds tblite-0.8.0, and clones of the dependencies that it lacks",
    )
    parser.add_argument("--profile", default="release")
    parser.add_argument("--rounds", type=int, default=3, help="of each rebuild")
    parser.add_argument("--fortmod", type=Path, default=FORTMOD)
    arguments = parser.parse_args()
    original = arguments.real / "tblite-0.8.0/subprojects/tblite"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        variables = local_repositories(
            original, arguments.real, scratch / "repositories"
        )
        copies = [
            Path(shutil.copytree(original, scratch / tool))
            for tool in ["fpm", "fortmod"]
        ]
        commands: list[list[Word]] = [
            ["fpm", "build", "-C", copies[0], "--profile", arguments.profile],
            [
                arguments.fortmod.resolve(),
                "build",
                copies[1],
                "--profile",
                arguments.profile,
            ],
        ]
        times = {"clean": [[timed(command, variables)] for command in commands]}
        for case, edit in EDITS.items():
            times[case] = [[], []]
            for turn in range(arguments.rounds):
                for copy, command, own in zip(copies, commands, times[case]):
                    if edit:
                        file = copy / EDITED
                        text, count = re.subn(
                            edit[0], edit[1].format(turn), file.read_text(), count=1
                        )
                        assert count == 1, f"{file} has no place for the {case}"
                        file.write_text(text)
                    own.append(timed(command, variables))
    rows = []
    for case, both in times.items():
        row = [case]
        for clock in [0, 1]:
            peer, own_time = (
                statistics.median(each[clock] for each in own) for own in both
            )
            row += [f"{peer:.2f}", f"{own_time:.2f}", f"{own_time / peer:.3f}"]
        rows.append(row)
    table(
        [
            "build",
            "fpm, s",
            "fortmod, s",
            "ratio",
            "fpm, CPU s",
            "fortmod, CPU s",
            "ratio",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
