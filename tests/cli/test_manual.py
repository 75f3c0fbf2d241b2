"""The man pages and the completion, which are written from the same tables as --help."""

import re
import shlex
import subprocess

import pytest

COMMANDS = ["run", "find", "sweep", "estimate", "quota", "top", "torture", "report", "doctor"]


def complete(build, *words):
    line = shlex.join([str(build / "bsguard"), *words])
    script = f'source "$0"; COMP_WORDS=({line}); COMP_CWORD={len(words)}; _bsguard'
    script += '; echo "${COMPREPLY[@]}"'
    output = subprocess.check_output(["bash", "-c", script, build / "completion.bash"], text=True)
    return set(output.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_in_help_is_in_the_man_page_and_completes(gpu, build, command):
    shown = gpu.bsguard(command, "--help").stdout
    flags = set(re.findall(r"^ {2}(?:-., | {4})(--[a-z0-9-]+)", shown, re.M))
    flags -= {"--help", "--usage", "--version"}
    assert "--json" in flags
    page = (build / f"man/bsguard-{command}.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"^\.B \\&(--\S+)", page, re.M)) == flags
    assert ".SH EXAMPLES" in page
    assert complete(build, command, "--") == flags | {"--help"}


def test_the_overview_names_the_commands_and_only_public_settings(build):
    page = (build / "man/bsguard.1").read_text()
    assert all(f"bsguard\\-{command} (1)" in page for command in COMMANDS)
    assert "BSGUARD_LIMIT=SIZE" in page and "BSGUARD_WITHIN" not in page


def test_completion_follows_the_place_in_the_line(build):
    assert complete(build, "") == set(COMMANDS)
    assert complete(build, "quota", "") == {"set", "default", "list", "remove"}
    assert "h100-80g" in complete(build, "find", "--sim", "h")
    assert "h100-80g" in complete(build, "find", "--sim", "=", "h")
    assert complete(build, "run", "--limit", "") == set()
    assert "mkdir" in complete(build, "run", "--", "mkd")
    assert complete(build, "run", "--", "./train", "--li") == set()
