"""The Python package: limit, inject, usage and find, with no PyTorch."""

import json
import signal
import sys

import pytest
from driver_api import *
from finding import EDGE, processes_with
from harness import wait_until

TWO_CARDS = pytest.mark.sim_only("needs two cards")


@pytest.fixture
def call(gpu):
    """Like gpu.call, with `bsguard` and `raises` at hand."""

    def command(function, *args):
        *python, code = gpu.script(function, *args)
        helpers = (
            "import bsguard, contextlib\n"
            "@contextlib.contextmanager\n"
            "def raises(kind, words=''):\n"
            "    try: yield\n"
            "    except kind as error: assert words in str(error), error\n"
            "    else: raise AssertionError(f'no {kind}')\n"
        )
        return [*python, helpers + code]

    def start(function, *args, guarded=True, **env):
        env = {"PYTHONPATH": gpu.build / "python", "PYTHONDONTWRITEBYTECODE": 1, **env}
        env = gpu.env(guarded, TMPDIR=gpu.folder, **env)
        return gpu.start(*command(function, *args), env=env)

    def run(function, *args, **env):
        result = gpu.finish(start(function, *args, **env))
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    run.start = start
    return run


def test_importing_loads_neither_pytorch_nor_the_driver(gpu):
    (gpu.folder / "torch.py").write_text("raise SystemExit('imported')")
    code = """if True:
        import sys, bsguard
        assert [name for name in sys.modules if "bsguard" in name] == ["bsguard"]
        from bsguard import *
        assert sorted(bsguard.__all__) == sorted(sum(bsguard._HOMES.values(), []))
        with limit("1G"), inject():
            mark_step()
        assert "libcuda" not in open("/proc/self/maps").read()
    """
    result = gpu.run(sys.executable, "-B", "-c", code, PYTHONPATH=gpu.build / "python")
    assert result.returncode == 0, result.stderr


def test_with_no_guard_only_mark_step_is_silent(call):
    def program(cuda):
        assert not bsguard.is_guarded() and bsguard.mark_step() is None
        for block in [bsguard.limit("1G"), bsguard.inject()]:
            with raises(bsguard.NotGuardedError, "bsguard run"), block:
                sys.exit("entered")
        for function in [bsguard.usage, bsguard.reset_peaks]:
            with raises(bsguard.NotGuardedError):
                function()

    assert call(program, guarded=False).stderr == ""


def test_a_block_that_is_never_entered_warns(call):
    def program(cuda):
        bsguard.limit("1G")

    assert "bsguard.limit('1G') did nothing" in call(program).stderr


def test_usage_and_steps(gpu, call):
    def program(cuda):
        with raises(bsguard.NoDeviceError, "has not started"):
            bsguard.usage()
        cuda.start().linear(3 * MIB)
        cuda.linear(20 * MIB)[1]()
        assert bsguard.usage() == bsguard.Usage(3 * MIB, 23 * MIB, 4 * MIB, 24 * MIB, None)
        bsguard.reset_peaks()
        assert in_thread(bsguard.usage).result(30).peak_footprint_bytes == 4 * MIB
        with raises(bsguard.NoDeviceError, "no device 99"):
            bsguard.usage(99)
        for device, kind in [(-1, ValueError), (1 << 32, ValueError), ("cuda:0", TypeError)]:
            with raises(kind, "CUDA ordinal"):
                bsguard.usage(device)
        bsguard.mark_step()

    call(program, BSGUARD_TRACE="t")
    events = json.loads(gpu.bsguard("report", "t", "--perfetto", "-").stdout)["traceEvents"]
    assert [event["name"] for event in events].count("step") == 1


def test_limits_nest_never_loosen_and_end_with_an_exception(call):
    def program(cuda):
        def limit_mib():
            return bsguard.usage().limit_bytes // MIB

        with bsguard.limit("40M"):
            cuda.start()
            assert cuda.linear(42 * MIB)[0] == OUT_OF_MEMORY
            assert cuda.info() == (40 * MIB, 40 * MIB)
            assert cuda.get("cuDeviceTotalMem_v2", 0) == 100 * MIB
            with bsguard.limit("1G"):
                assert limit_mib() == 40
            with raises(KeyError), bsguard.limit(10 * MIB):
                assert limit_mib() == 10
                raise KeyError
            assert limit_mib() == 40
        assert limit_mib() == 100

        assert ctypes.CDLL(None).bsguard_tighten_limit(0, c_uint64(60 * MIB)) == 0
        first, second = bsguard.limit("20M").__enter__(), bsguard.limit("30M").__enter__()
        first.__exit__(None, None, None)
        assert limit_mib() == 30
        second.__exit__(None, None, None)
        assert (limit_mib(), cuda.linear(60 * MIB)[0]) == (60, 0)

    call(program, BSGUARD_LIMIT="100M")


@TWO_CARDS
def test_a_limit_covers_every_device_or_the_one_named(call):
    def program(cuda):
        with raises(bsguard.NoDeviceError, "no device 2"), bsguard.limit("2M", device=2):
            with bsguard.limit("40M"), bsguard.limit("10M", device=1):
                assert cuda.start(1).linear(12 * MIB)[0] == OUT_OF_MEMORY
                assert bsguard.usage().limit_bytes == 10 * MIB
                assert cuda.start(0).linear(12 * MIB)[0] == 0
                assert cuda.linear(30 * MIB)[0] == OUT_OF_MEMORY
        assert [bsguard.usage(n).limit_bytes for n in (0, 1)] == [None, None]
        for device in (2, 500):
            with raises(bsguard.NoDeviceError, "sees 2"), bsguard.limit("2M", device):
                sys.exit("entered")

    call(program, BSSIM_COUNT=2)


def test_a_child_forked_inside_a_limit_keeps_it(call):
    def program(cuda):
        import os

        with bsguard.limit("10M"):
            if not os.fork():
                os._exit(cuda.start().linear(12 * MIB)[0])
        assert os.waitstatus_to_exitcode(os.wait()[1]) == OUT_OF_MEMORY

    call(program)


def test_rules_nest_and_each_block_keeps_its_own_count(call):
    def program(cuda):
        def failures(*sizes):
            return [cuda.linear(size * MIB)[0] == OUT_OF_MEMORY for size in sizes]

        with bsguard.inject("nth=3") as outer:
            cuda.start()
            assert failures(2) == [False]
            with raises(KeyError), bsguard.inject("min-size=8M") as inner:
                assert failures(8, 2, 2) == [True, True, False]
                assert (outer.faults, inner.faults) == (1, 1)
                raise KeyError
            with raises(ValueError, "nht=1"), bsguard.inject("nht=1"):
                sys.exit("entered")
            with raises(ValueError, "no rule"), bsguard.inject(" "):
                sys.exit("entered")
            with raises(ValueError, "already in use"), outer:
                sys.exit("entered")
            assert failures(8, 8, 8) == [False] * 3
        with bsguard.inject("site=*ffi_call*") as met, bsguard.inject("site=absent") as unmet:
            assert failures(2, 2) == [True, True]
        assert [block.faults for block in (outer, inner, met, unmet)] == [1, 1, 2, 0]
        assert failures(2) == [False]

    assert "'site=absent' never fired" in call(program).stderr


def test_a_rule_can_name_a_line(call):
    def program(cuda):
        cuda.start()
        with bsguard.inject(f"line=<string>:{sys._getframe().f_lineno + 2}") as injection:
            assert cuda.linear(MIB)[0] == 0
            assert cuda.linear(MIB)[0] == OUT_OF_MEMORY
        assert injection.faults == 1

    call(program)


SIZES = [
    *"2G 2g 2GB 2Gi 2GiB 512m 1.5G .5g 1.G 0.1G 3000k 1T 1p 4096B 2147483648 1048576.9".split(),
    *["8 GB", '"8G"', "8G\r", " 8G ", "0.333333333333333333333333G"],
    *"8 24576 1,5G -1G +1G 8X 8GBB 8iB 0 0G 0.1B 1025T G . 1e9 1_000M ８G 8\u212a".split(),
]


def test_sizes_mean_what_they_do_to_the_command(gpu, call):
    def program(cuda, sizes):
        import json

        def read(size):
            try:
                with bsguard.limit(size) as block:
                    return block.limit_bytes
            except ValueError as error:
                return str(error)

        assert read(2 * GIB) == 2 * GIB and "did you mean 2G" in read(2)
        for size in [2e9, True, None]:
            with raises(TypeError, "a size is"):
                bsguard.limit(size)
        print(json.dumps([read(size) for size in sizes]))

    def show_limit(cuda):
        usage = (c_uint64 * 5)()
        cuda.ok("cuInit", 0)
        ctypes.CDLL(None).bsguard_get_usage(0, usage)
        print(usage[4])

    for size, ours in zip(SIZES, json.loads(call(program, SIZES).stdout)):
        theirs = gpu.bsguard(
            "run", *gpu.sim_flags(), f"--limit={size}", "--", *gpu.script(show_limit)
        )
        if theirs.returncode:
            assert isinstance(ours, str), size
            assert ours.partition(";")[0] in theirs.stderr or "," in size, (ours, theirs.stderr)
        else:
            assert ours == int(theirs.stdout), size


def test_find_gives_the_commands_answer(gpu, call):
    def program(cuda, trainee, edge):
        from pathlib import Path

        found = bsguard.find(
            ["sh", "-c", 'exec "$0" batch=$B', Path(trainee)],
            limit=64 * MIB,
            headroom=0,
            multiple_of=4,
            env={"B": "{batch}"},
            output_dir="search",
            start="cold",
            jobs=2,
            flags=["--global-batch", 4 * edge],
            cwd="elsewhere",
            quiet=True,
        )
        assert (found.batch, found.peak_bytes, found.limit_bytes) == (edge, 64 * MIB, 64 * MIB)
        assert (found.risks, found.json["accumulation_steps"]) == ((), 4)
        assert {one.batch: one.verdict for one in found.trials}[edge + 4] == "oom"
        assert any(note.startswith("--jobs is held to 1") for note in found.json["notes"])
        assert found.output_dir == Path("elsewhere/search").resolve()
        assert all(Path(one.log).is_file() for one in found.trials)

    (gpu.folder / "elsewhere").mkdir()
    result = call(program, str(gpu.program("trainee")), EDGE, guarded=False)
    assert result.stdout + result.stderr == ""


def test_find_gives_risks_and_strict_raises_for_them(gpu, call):
    def program(cuda, trainee):
        command = [trainee, "batch={batch}", "cache=16"]
        options = dict(limit="64M", headroom=0, prefer=26, confirm_steps=0)
        (risk,) = bsguard.find(command, **options).risks
        assert risk.kind == "retries" and risk.message
        with raises(bsguard.FindError, "--strict gives no answer"):
            bsguard.find(command, strict=True, **options)

    assert "logs are in" in call(program, str(gpu.program("trainee")), guarded=False).stderr


def test_find_stops_within_a_share(gpu, call):
    def program(cuda, trainee):
        command = [trainee, "batch={batch}", "steps=0", "sample=64"]
        options = dict(limit="64M", headroom=0, prefer=900, quiet=True)
        found = bsguard.find(command, within="5%", **options)
        assert found.batch + 1 < found.json["failed_batch"] <= 1.05 * found.batch
        with raises(bsguard.FindError, "not a percentage"):
            bsguard.find(command, within=0.05, **options)

    call(program, str(gpu.program("trainee")), guarded=False)


def test_find_raises_with_the_commands_message(gpu, call):
    def program(cuda, trainee):
        def failure(command, **options):
            try:
                bsguard.find(command, quiet=True, **options)
            except bsguard.FindError as error:
                return error

        command = [trainee, "batch={batch}"]
        error = failure(command, limit="8M")
        assert (type(error), error.exit_code) == (bsguard.NothingFitsError, 1)
        assert error.json["trials"][-1]["verdict"] == "oom" and str(error) in error.output
        for error, exit_code, words in [
            (failure(command, limit="8"), 125, "did you mean 8G"),
            (failure(command, flags=["--no-such"]), 125, "no-such"),
            (failure(command, flags=["--help"]), 0, "no answer"),
            (failure([trainee]), 125, "{batch}"),
            (failure(["./absent", "{batch}"]), 127, "absent"),
        ]:
            assert (type(error), error.exit_code) == (bsguard.FindError, exit_code), error
            assert words in str(error), error
        with raises(TypeError, "list of words"):
            bsguard.find("train {batch}")
        with raises(ValueError, "--json"):
            bsguard.find(command, flags=["--json=a.json"])

    call(program, str(gpu.program("trainee")), guarded=False)


def test_an_interrupt_ends_the_search_and_its_trial_before_it_is_raised(gpu, call):
    def program(cuda):
        import os

        with raises(KeyboardInterrupt):
            bsguard.find(
                ["sh", "-c", "touch started; sleep 100", os.getcwd() + "/{batch}"],
                write_through=["started"],
            )
        print("raised", flush=True)
        input()

    process = call.start(program, guarded=False)
    wait_until((gpu.folder / "started").exists)
    assert processes_with(f"{gpu.folder}/")
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == "raised\n"
    assert not processes_with(f"{gpu.folder}/")


def test_another_threads_block_never_lifts_a_limit(call):
    def program(cuda):
        import threading

        from bsguard import _shim

        cuda.start()
        is_stale, has_entered, has_set, has_asked = (threading.Event() for _ in range(4))
        real = _shim.call

        # Holds the other thread on both sides of setting its figure, unless we wait for it.
        def held_call(*arguments):
            if threading.current_thread() is not other or is_stale.is_set():
                return real(*arguments)
            is_stale.set()
            has_entered.wait(0.5)
            result = real(*arguments)
            has_set.set()
            has_asked.wait(0.5)
            return result

        loose = bsguard.limit("7G")
        other = threading.Thread(target=lambda: loose.__enter__())
        _shim.call = lambda name, *rest: (held_call if "limit" in name else real)(name, *rest)
        other.start()
        is_stale.wait()
        with bsguard.limit("1G"):
            has_entered.set()
            has_set.wait()
            status = cuda.linear(2 * GIB)[0]
            has_asked.set()
        assert status == OUT_OF_MEMORY

    call(program)
