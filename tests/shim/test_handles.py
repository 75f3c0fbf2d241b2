"""Exported descriptors, which all have one inode, and the locations that memory is made at."""

import pytest
from driver_api import *

LIMIT = {"BSGUARD_LIMIT": "1G"}


def test_a_peers_descriptor_under_a_number_that_was_ours_keeps_nothing_of_ours(gpu):
    def peer(cuda, channel):
        import socket

        fd = cuda.start().export(cuda.create(2 * MIB, handle_types=1)[1])
        socket.send_fds(socket.socket(fileno=channel), [b"."], [fd])
        input()

    def program(cuda, argv):
        import os
        import socket
        import subprocess

        ours, theirs = socket.socketpair()
        os.dup2(theirs.fileno(), 200)
        with subprocess.Popen(argv, pass_fds=[200], stdin=subprocess.PIPE) as process:
            (received,) = socket.recv_fds(ours, 1, 1)[1]
            own = cuda.start().create(512 * MIB, handle_types=1)[1]
            number = cuda.export(own)
            os.dup2(received, number)
            cuda.get("cuMemImportFromShareableHandle", number, 1)
            cuda.ok("cuMemRelease", own)
            assert cuda.used() == 0
            process.communicate(b"\n")

    gpu.call(program, gpu.script(peer, 200), **LIMIT)


def test_another_export_of_ours_under_the_same_number_is_told_apart(gpu):
    def program(cuda):
        import os

        first, second = (cuda.start().create(mib * MIB, handle_types=1)[1] for mib in (512, 64))
        number = cuda.export(first)
        os.dup2(cuda.export(second), number)
        cuda.ok("cuMemRelease", first)
        assert cuda.used() == 64 * MIB

    gpu.call(program, **LIMIT)


def test_memory_is_charged_until_the_last_of_its_descriptors_is_closed(gpu):
    def program(cuda):
        import os

        handle = cuda.start().create(512 * MIB, handle_types=1)[1]
        descriptors = [cuda.export(handle) for _ in range(3)]
        cuda.ok("cuMemRelease", handle)
        for which in (1, 2, 0):
            assert cuda.used() == 512 * MIB
            os.close(descriptors[which])
        assert cuda.used() == 0

    gpu.call(program, **LIMIT)


@pytest.mark.parametrize("then", ["synchronize", "allocate"])
def test_hundreds_of_closed_descriptors_are_all_noticed(gpu, then):
    def program(cuda, then):
        import os

        cuda.start()
        descriptors = []
        for _ in range(300):
            handle = cuda.create(2 * MIB, handle_types=1)[1]
            descriptors.append(cuda.export(handle))
            cuda.ok("cuMemRelease", handle)
        for fd in descriptors[10:]:
            os.close(fd)
        if then == "allocate":
            assert cuda.linear(1004 * MIB)[0] == 0 and cuda.linear(2 * MIB)[0] == OUT_OF_MEMORY
            return
        for _ in range(300):
            cuda.ok("cuStreamSynchronize", cuda.stream)
        usage = (c_uint64 * 5)()
        assert ctypes.CDLL(None).bsguard_get_usage(0, usage) == 0 and usage[2] == 20 * MIB

    gpu.call(program, then, **LIMIT)


@pytest.mark.sim_only("needs two cards, and a driver for CUDA 13.5")
def test_a_locality_domains_memory_is_charged_to_its_device(gpu):
    def program(cuda):
        second_domain_of_device_1 = 1 | 1 << 8
        cuda.start(1)
        pool = cuda.make_pool(LOCALITY_DOMAIN, second_domain_of_device_1)
        for size, status in [(2 * GIB, OUT_OF_MEMORY), (256 * MIB, 0)]:
            assert cuda.create(size, LOCALITY_DOMAIN, second_domain_of_device_1)[0] == status
            assert cuda.attempt("cuMemAllocFromPoolAsync", size, pool, cuda.stream)[0] == status
        assert cuda.used() == cuda.simulator("held_bytes", 1) == 512 * MIB
        assert cuda.start(0).used() == 0

    assert "warning" not in gpu.call(program, BSSIM_COUNT=2, **LIMIT).stderr


def test_an_unknown_location_draws_one_warning_and_host_memory_none(gpu):
    def program(cuda):
        cuda.start().create(2 * MIB, HOST_NUMA)
        cuda.create(2 * MIB, 99)
        cuda.create(2 * MIB, 99)

    log = gpu.call(program, **LIMIT).stderr
    assert log.count("warning") == 1 and "location type 99" in log
