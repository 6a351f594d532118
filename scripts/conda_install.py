"""Installs packages from conda-forge into a prefix: conda_install.py PREFIX SPECIFICATION..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def create(prefix: str, specifications: list[str]) -> None:
    records = await solve(
        ["conda-forge"], specifications, virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, execute_link_scripts=True, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # rattler's threads may crash the interpreter while it shuts down.
    os._exit(0)
