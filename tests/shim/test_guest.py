"""The shim does its host no harm."""

import json
import re
import struct

import pytest
from driver_api import *
from members import GRANTED, TEAM, Member, group_used_mib, set_quota

DYNAMIC, READ_ONLY = struct.pack("I", 2), 4  # an ELF segment's type and flags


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


def test_an_object_linked_above_where_it_is_loaded_is_survived(gpu):
    """As gVisor's vDSO is. The loader does not relocate its read-only dynamic section."""
    image = bytearray(gpu.program("lookup/high.so").read_bytes())
    (first,), (count,) = struct.unpack_from("Q", image, 32), struct.unpack_from("H", image, 56)
    (dynamic,) = [
        at for at in range(first, first + 56 * count, 56) if image[at : at + 4] == DYNAMIC
    ]
    struct.pack_into("I", image, dynamic + 4, READ_ONLY)
    (gpu.folder / "high.so").write_bytes(image)
    if gpu.run("true", LD_PRELOAD=gpu.folder / "high.so").returncode:
        pytest.skip("this loader writes to read-only dynamic sections; glibc 2.35 does not")
    run_case(gpu, "linked_calls_are_limited", LD_PRELOAD=f"{gpu.shim}:{gpu.folder}/high.so")


@pytest.mark.sim_only("a real driver's own exit handlers may hang")
@pytest.mark.parametrize(
    "setting",
    [{}, {"BSGUARD_TRACE": "t"}, {"BSGUARD_INJECT": "min-size=1G"}, {"BSGUARD_WARN": "90%"}],
)
def test_exit_from_a_signal_handler_ends_the_process(gpu, setting):
    env = gpu.env(BSGUARD_LIMIT="1G", BSGUARD_JOB="j", BSGUARD_LOG_LEVEL="quiet", **setting)
    process = gpu.start(gpu.program("interrupted"), "exit_from_a_handler", env=env)
    assert gpu.finish(process, timeout=60).stdout == "ok\n"


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal", "terminal that fills"])
def test_a_full_stderr_costs_lines_and_never_blocks_the_host(gpu, kind):
    def program(cuda, kind):
        import contextlib
        import os
        import socket

        def until_it_would_block(call, fd, argument):
            os.set_blocking(fd, False)
            with contextlib.suppress(BlockingIOError):
                while call(fd, argument):
                    pass
            os.set_blocking(fd, True)

        if kind == "socket":
            reader, writer = (end.detach() for end in socket.socketpair())
        else:
            reader, writer = os.pipe() if kind == "pipe" else os.openpty()
        cuda.start()
        kept = os.dup(2)
        os.dup2(writer, 2)
        if kind != "terminal that fills":  # which then has room for a part of some line
            until_it_would_block(os.write, 2, b"x" * 512)
        statuses = [cuda.linear(2 * GIB)[0] for _ in range(3000)]
        is_blocking = os.get_blocking(2)
        os.dup2(kept, 2)
        assert statuses == [OUT_OF_MEMORY] * 3000 and is_blocking

    result = gpu.call(program, kind, BSGUARD_LIMIT="1G", BSGUARD_LOG_LEVEL="debug")
    assert re.search(
        r"stderr was full, so \d+ of these lines went missing\nbsguard: ", result.stderr
    )


@pytest.mark.sim_only("a real driver opens its own files there")
@pytest.mark.parametrize("setting", [{}, {"BSGUARD_TRACE": "t", "BSGUARD_OVERHEAD": "auto"}])
def test_no_file_of_the_shim_lands_on_a_closed_standard_descriptor(gpu, setting):
    set_quota(gpu, "1G")
    assert Member(gpu, **TEAM).alloc(100) == GRANTED
    program = gpu.program("interrupted")
    assert gpu.run(program, "close_the_standard_descriptors", **TEAM, **setting).returncode == 0
    assert group_used_mib(gpu) == 100


def test_no_file_of_the_command_lands_on_a_closed_standard_descriptor(gpu):
    look = (
        "readlink /proc/$PPID/fd/[012] >theirs; for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && exit 1"
    )
    argv = [gpu.build / "bsguard", "run", "--json", "r.json", "--", "sh", "-c", f"{look}; done; :"]
    process = gpu.start("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *argv, env=gpu.base_env())
    assert gpu.finish(process).returncode == 0
    assert (gpu.folder / "theirs").read_text() == "/\n/\n/\n"
    assert json.loads((gpu.folder / "r.json").read_text())["exit_code"] == 0
