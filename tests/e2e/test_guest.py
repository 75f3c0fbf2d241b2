"""The shim does its host no harm."""

import pytest
from driver_api import *


def run_case(gpu, case, **env):
    result = gpu.run(gpu.program("guest"), case, **{"BSGUARD_LIMIT": "1G", **env})
    assert result.returncode == 0 and result.stdout.endswith("ok\n"), result.stderr
    return result


def test_a_program_that_never_uses_cuda_is_left_alone(gpu):
    env = gpu.base_env(LD_PRELOAD=gpu.shim, BSGUARD_LIMIT="junk", BSGUARD_JOB="idle", BSGUARD_X=1)
    result = gpu.finish(gpu.start("bash", "-c", "echo a | cat; (exit 3); echo $?", env=env))
    assert (result.returncode, result.stdout, result.stderr) == (0, "a\n3\n", "")
    assert not list(gpu.ledgers.iterdir())


@pytest.mark.parametrize("job", [None, "job"])
def test_handlers_mask_umask_threads_and_descriptors_stay_as_they_were(gpu, job):
    bare = run_case(gpu, "process_state_is_printed", guarded=False)
    assert run_case(gpu, "process_state_is_printed", BSGUARD_JOB=job).stdout == bare.stdout


@pytest.mark.parametrize("job", [None, "job"])
def test_a_forked_child_never_hangs_and_frees_nothing_of_its_parents(gpu, job):
    run_case(gpu, "forks_while_another_thread_allocates", BSGUARD_JOB=job)


def test_a_linked_program_is_limited(gpu):
    run_case(gpu, "linked_calls_are_limited")


def test_our_messages_do_not_kill_a_host_whose_stderr_is_closed(gpu):
    run_case(gpu, "closed_stderr_is_survived")


@pytest.mark.sim_only("a real driver does not survive losing its own descriptors")
def test_accounting_and_liveness_hold_when_the_host_closes_every_descriptor(gpu):
    def closer(cuda):
        import os

        cuda.start().linear(512 * MIB)
        os.closerange(3, 65536)
        assert cuda.linear(256 * MIB)[0] == 0
        print(flush=True)
        input()

    def other(cuda, status):
        assert cuda.start().linear(512 * MIB)[0] == status

    job = dict(BSGUARD_LIMIT="1G", BSGUARD_JOB="job")
    process = gpu.start(*gpu.script(closer), env=gpu.env(**job))
    assert process.stdout.readline()
    gpu.call(other, OUT_OF_MEMORY, **job)
    process.kill()
    process.wait()
    gpu.call(other, 0, **job)


@pytest.mark.sim_only("uses the simulated runtime's last-error state as the reference")
def test_cudamalloc_is_one_charge_with_a_clearable_error(gpu):
    result = gpu.run(gpu.program("hosts/shared_runtime"), BSGUARD_LIMIT="1G")
    assert result.stdout == "0 2 2 0\n"
    assert "refused cudaMalloc on device 0: asked 2 GiB" in result.stderr
    assert result.stderr.endswith("; 1 allocation, 1 refusal\n") and "warning" not in result.stderr


@pytest.mark.gpu_only("NVIDIA's runtime works with NVIDIA's driver only")
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_genuine_runtime_is_limited(gpu, linking):
    result = gpu.run(gpu.program(f"hosts/{linking}_runtime"), BSGUARD_LIMIT="1G")
    assert result.stdout == "0 2 2 0\n" and result.stderr.endswith("; 1 allocation, 1 refusal\n")


def test_cudamalloc_that_no_driver_hook_sees_is_still_limited(gpu):
    env = gpu.base_env(LD_PRELOAD=gpu.shim, BSGUARD_LIMIT="1G")
    result = gpu.finish(gpu.start(gpu.program("hosts/unhookable/program"), env=env))
    assert result.stdout.startswith("0 2 ")
    assert result.stderr.count("cannot hook") == 1 and "held 0 B" in result.stderr


def test_a_child_can_load_libraries_whatever_cudamalloc_was_doing_at_the_fork(gpu):
    env = gpu.base_env(LD_PRELOAD=gpu.shim)
    process = gpu.start(gpu.program("hosts/unhookable/program"), "fork", env=env)
    assert gpu.finish(process).returncode == 0
