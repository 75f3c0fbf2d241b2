"""Copies the libraries that a wheel's tree needs into it, with their licences.

Usage: bundle.py TREE CONDA_PREFIX CONDA_PACKAGES

auditwheel would put them in site-packages, whose path from bin/ differs with each Python. It would
also rename them, which makes them harder to replace.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

GLIBC = ("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "libutil.so", "ld-linux")
# What the shim opens inside a host, under a name that the host cannot ask for.
RENAMED = {"libunwind.so.8": "libunwind-bsguard.so"}
# The LGPL is a supplement to this, and asks for it to be passed on too.
GPL = Path("/usr/share/common-licenses/GPL-3")

NOTICE = """\
The folder above holds conda-forge's builds of these libraries. They are unchanged, except for
libunwind's soname. Any of them can be replaced by a compatible file of the same name.

"""


def needs_of(binary: Path) -> set[str]:
    names = subprocess.check_output(["patchelf", "--print-needed", binary], text=True).split()
    return {name for name in names if not name.startswith(GLIBC)}


def with_their_needs(names: set[str], prefix: Path) -> set[str]:
    for name in names:
        if not (prefix / "lib" / name).exists():
            sys.exit(
                f"{name} is not in {prefix}: add it in scripts/setup.sh and remove that folder"
            )
    wider = names.union(*(needs_of(prefix / "lib" / name) for name in names))
    return names if wider == names else with_their_needs(wider, prefix)


def copy_licence(package: dict[str, Any], prefix: Path, cache: Path, folder: Path) -> None:
    unpacked = "{name}-{version}-{build}".format(**package)
    info = next(cache.glob(f"**/{unpacked}/info"), None)
    if not info:
        sys.exit(f"{unpacked} and its licence are not in {cache}: remove {prefix} to fetch them")
    shutil.copytree(info / "licenses", folder)
    # PCRE2's is only a pointer to the real one.
    for licence in prefix.glob(f"share/doc/{package['name']}/LICEN*"):
        shutil.copy(licence, folder)
    if "GPL" in package["license"]:
        if not GPL.exists():
            sys.exit(f"{package['name']}'s licence needs the text of the GPL, and {GPL} is missing")
        shutil.copy(GPL, folder)
        # The source's address, the patches and the build script.
        shutil.copytree(info / "recipe", folder / "recipe")


def bundle(tree: Path, prefix: Path, cache: Path) -> None:
    folder = tree / "libexec/bsguard/libraries"
    licences = folder / "licenses"
    licences.mkdir(parents=True)
    names = with_their_needs(needs_of(tree / "bin/bsguard") | set(RENAMED), prefix)
    lines = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        held = {
            name: RENAMED.get(name, name)
            for name in sorted(names)
            if f"lib/{name}" in package["files"]
        }
        for name, new_name in held.items():
            shutil.copyfile(prefix / "lib" / name, folder / new_name)
            if new_name != name:
                subprocess.check_call(["patchelf", "--set-soname", new_name, folder / new_name])
        if held:
            copy_licence(package, prefix, cache, licences / package["name"])
            lines.append(
                "{name} {version} ({license}): ".format(**package) + ", ".join(held.values())
            )
    (licences / "README").write_text(NOTICE + "\n".join(lines) + "\n")


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
