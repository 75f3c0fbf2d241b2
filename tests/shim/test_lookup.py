"""However a program finds the driver's functions, it gets the guarded ones."""

import glob

import pytest
from driver_api import *


def run_case(gpu, case, preload=None):
    env = gpu.base_env(LD_PRELOAD=preload or gpu.shim, BSGUARD_LIMIT="64M")
    result = gpu.finish(gpu.start(gpu.program("lookup/host"), case, env=env))
    assert (result.returncode, result.stdout) == (0, "ok\n"), (case, result.stderr)
    return result


def all_cases(gpu):
    cases = gpu.run(gpu.program("lookup/host"), guarded=False).stdout.split()
    assert len(cases) > 10
    return cases


def test_every_route_to_the_driver(gpu):
    for case in all_cases(gpu):
        run_case(gpu, case)


def test_the_cases_fail_without_the_shim(gpu):
    assert gpu.run(gpu.program("lookup/host"), "by_dlsym", guarded=False).returncode == 1


def test_an_unknown_newer_variant_draws_a_warning(gpu):
    result = run_case(gpu, "a_variant_from_the_future_is_not_wrapped")
    assert "cuMemGetInfo has a variant for CUDA 99.0" in result.stderr


def test_a_later_interposer_is_still_called(gpu):
    run_case(gpu, "beside_a_later_interposer", f"{gpu.shim}:{gpu.program('lookup/interposer.so')}")


@pytest.mark.parametrize(
    "pattern, shim_first",
    [
        ("libjemalloc.so.2", True),
        ("libjemalloc.so.2", False),
        ("faketime/libfaketime.so.1", True),
        ("faketime/libfaketime.so.1", False),
        ("libasan.so.[0-9]", False),
    ],
)
def test_beside_other_preloaded_libraries(gpu, pattern, shim_first):
    found = glob.glob(f"/usr/lib/*/{pattern}")
    if not found:
        pytest.skip(f"{pattern} is not installed (scripts/setup.sh clients)")
    order = [str(gpu.shim), found[0]]
    for case in ["by_proc_address", "next_is_resolved_from_the_callers_place"]:
        if "asan" not in pattern or case == "by_proc_address":
            run_case(gpu, case, ":".join(order if shim_first else reversed(order)))


def test_the_drivers_choice_of_variant_and_its_status_are_kept(gpu):
    def answers(cuda):
        libc = ctypes.CDLL(None)
        names = b"""cuMemAlloc cuCtxCreate cuMemAllocAsync cuStreamSynchronize cuGraphInstantiate
            cuDevicePrimaryCtxReset cuNothing"""
        for name in [*names.split(), b""]:
            for version in [2000, 3020, 7000, 11000, 11020, 11040, 11080]:
                for flags in [0, 1, 2]:
                    found, status, info = c_void_p(), c_int(-1), (ctypes.c_char_p * 4)()
                    result = cuda.cuGetProcAddress_v2(
                        name, byref(found), version, flags, byref(status)
                    )
                    libc.dladdr(found, info)
                    print(name, version, flags, result, status.value, bool(found), info[2])

    guarded = gpu.call(answers).stdout.splitlines()
    bare = gpu.call(answers, guarded=False).stdout.splitlines()
    assert any("cuMemAllocAsync_ptsz" in line for line in guarded)
    # A real driver may hand out a function that it does not export, and which so has no name.
    assert len(guarded) == len(bare)
    for ours, theirs in zip(guarded, bare):
        assert ours.startswith(theirs.removesuffix("None")) if "None" in theirs else ours == theirs
