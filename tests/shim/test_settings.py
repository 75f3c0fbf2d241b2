"""Settings as people type them, what the shim prints, and failing closed."""

import re

import pytest
from driver_api import *


def total(cuda):
    print(cuda.start().info()[1])


def refused_often(cuda):
    cuda.start().linear(768 * MIB)
    for _ in range(20):
        cuda.linear(512 * MIB)


@pytest.mark.parametrize(
    "text, size", [("4GB", 4 * GIB), ("1.5g", 1536 * MIB), ('"0.5g"\r', 512 * MIB)]
)
def test_a_limit_is_read_as_typed(gpu, text, size):
    assert int(gpu.call(total, BSGUARD_LIMIT=text).stdout) == size


def test_a_percentage_is_of_the_real_card_and_an_empty_variable_is_unset(gpu):
    whole = int(gpu.call(total, BSGUARD_LIMIT="").stdout)
    assert whole == int(gpu.call(total, guarded=False).stdout)
    assert int(gpu.call(total, BSGUARD_LIMIT="12.5%").stdout) == whole // 8


@pytest.mark.parametrize(
    "variable, value, remedy",
    [
        ("BSGUARD_LIMIT", "junk", "like 8G"),
        ("BSGUARD_LIMIT", "8", "did you mean 8G"),
        ("BSGUARD_OVERHEAD", "some", "like 8G"),
        ("BSGUARD_MANAGED", "maybe", "charge or ignore"),
        ("BSGUARD_LOG_LEVEL", "loud", "quiet, summary or debug"),
        ("BSGUARD_WARN_SIGNAL", "KILL", "try USR1"),
        ("BSGUARD_WARN_SIGNAL", "USR1", "BSGUARD_WARN"),
        ("BSGUARD_RESERVE", "1", "BSGUARD_LIMIT"),
        ("BSGUARD_GROUP", "absent", "bsguard quota set"),
        ("BSGUARD_INJECT", "nht=3", "nth"),
    ],
)
def test_a_bad_setting_stops_the_program_at_its_first_cuda_call(gpu, variable, value, remedy):
    def program(cuda):
        print("before", flush=True)
        cuda.cuInit(0)
        print("after")

    result = gpu.run(*gpu.script(program), **{"BSGUARD_LOG_LEVEL": "quiet", variable: value})
    assert (result.returncode, result.stdout) == (125, "before\n")
    (line,) = result.stderr.splitlines()
    assert f"{variable}={value}" in line and remedy in line


def test_a_misspelt_variable_draws_the_nearest_name(gpu):
    stderr = gpu.call(total, BSGUARD_LIMT="1G").stderr
    assert "BSGUARD_LIMT is not a setting and is ignored; did you mean BSGUARD_LIMIT?" in stderr


def test_a_limit_for_a_device_that_is_not_there_draws_a_warning(gpu):
    assert "entry 2 names no device" in gpu.call(total, BSGUARD_LIMIT="0=1G,63=1G").stderr


def test_with_no_limit_there_is_one_line_at_exit(gpu):
    def program(cuda):
        cuda.start().linear(3 * MIB)[1]()
        cuda.linear(MIB)

    result = gpu.call(program)
    line = (
        r"bsguard: \S+\[\d+\]: device 0 peak 4 MiB \(requested 3 MiB\); 2 allocations, 0 refusals\n"
    )
    assert re.fullmatch(line, result.stderr) and result.stdout == ""


def test_the_first_refusals_are_explained(gpu):
    lines = gpu.call(refused_often, BSGUARD_LIMIT="1G").stderr.splitlines()
    explained = "bsguard: refused cuMemAlloc on device 0: asked 512 MiB, held 768 MiB, limit 1 GiB"
    assert lines[:5] == [explained] * 5 and len(lines) == 7
    assert lines[-1].endswith(
        "peak 768 MiB of 1 GiB (requested 768 MiB); 1 allocation, 20 refusals"
    )


def test_quiet_says_nothing_and_debug_says_everything(gpu):
    assert gpu.call(refused_often, BSGUARD_LIMIT="1G", BSGUARD_LOG_LEVEL="quiet").stderr == ""
    stderr = gpu.call(refused_often, BSGUARD_LIMIT="1G", BSGUARD_LOG_LEVEL="debug").stderr
    assert stderr.count("refused cuMemAlloc") == 20 and f"cuMemAlloc {768 * MIB} bytes" in stderr
