"""Wherever the shim was built, it asks for nothing that an old cluster node lacks."""

import re
import subprocess


def test_the_shim_needs_no_glibc_newer_than_2_28(build):
    symbols = subprocess.check_output(
        ["readelf", "--wide", "--dyn-syms", "--version-info", build / "libbsguard.so"], text=True
    )
    assert "GLIBC_2." in symbols
    too_new = [
        use.group()
        for use in re.finditer(r"\S*GLIBC_(?:2\.(\d+)|\w+)", symbols)
        if not use[1] or int(use[1]) > 28
    ]
    assert too_new == [], "pin an older version, as src/shim/base/dl.h does"
