"""--trace and bsguard report."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from driver_api import ALLOCATORS
from harness import MIB, ROOT, wait_until

MARKUP = "<img src=x onerror=alert(1)>;&amp"


def holders(moment):
    return [(site["function"], site["bytes"] // MIB) for site in moment["sites"]]


def record(gpu, *stages, program=None, **env):
    return gpu.run(program or gpu.program("planted"), *stages, BSGUARD_TRACE="t", **env)


def trace_file(gpu):
    (path,) = (gpu.folder / "t").iterdir()
    return path


def hold(cuda, size):
    import sys

    assert cuda.start().linear(size)[0] == 0
    print("holding", flush=True)
    sys.stdin.readline()


def start_holder(gpu, size_mib):
    process = gpu.start(*gpu.script(hold, size_mib * MIB), env=gpu.env(BSGUARD_TRACE="t"))
    assert process.stdout.readline() == "holding\n"
    return process


def test_the_holders_at_the_peak_the_first_refusal_and_exit_are_named(gpu):
    record(gpu, "careful", "forgets_to_free", BSGUARD_LIMIT="20M")
    _, report = gpu.bsguard_json("report", "t")
    for moment in "peak", "first_refusal", "exit":
        assert holders(report[moment]) == [("forgets_to_free", 10)]
    request = report["first_refusal"]["request"]
    assert (request["bytes"], request["cause"], request["api"]) == (12 * MIB, "limit", "cuMemAlloc")
    source = (ROOT / "tests/programs/planted.c").read_text().splitlines()
    assert "&gradients, 12 * MIB" in source[request["line"] - 1]
    text = gpu.bsguard("report", "t").stdout
    assert "asked cuMemAlloc for 12 MiB on device 0, and met the limit of 20 MiB" in text
    assert f"in forgets_to_free (tests/programs/planted.c:{request['line']})" in text


def test_every_kind_of_memory_is_followed_to_its_free(gpu):
    def program(cuda):
        cuda.start()
        for allocator in ALLOCATORS:
            status, free = getattr(cuda, allocator)(64 * MIB)
            assert status == 0
            free()
        cuda.linear(8 * MIB)
        cuda.ok("cuDevicePrimaryCtxReset_v2", 0)

    gpu.call(program, BSGUARD_TRACE="t")
    _, report = gpu.bsguard_json("report", "t")
    assert report["allocations"] == len(ALLOCATORS) + 1
    assert report["peak"]["requested_bytes"] == 64 * MIB
    assert (report["exit"]["sites"], report["bad_frees"]) == ([], [])


def test_processes_add_up_only_while_they_live_together_even_when_killed(gpu):
    stays = start_holder(gpu, 10)
    for size_mib in 100, 200, 150:
        worker = start_holder(gpu, size_mib)
        worker.kill()
        worker.wait()
    gpu.finish(stays)
    _, report = gpu.bsguard_json("report", "t")
    assert report["peak"]["requested_bytes"] == report["peak_footprint_bytes"] == 210 * MIB
    assert [p["exited"] for p in report["processes"]] == [True, False, False, False]
    assert [p["exit_bytes"] // MIB for p in report["processes"]] == [10, 100, 200, 150]
    assert all(p["complete"] for p in report["processes"])


def test_a_trace_cut_off_by_sigkill_in_mid_write_is_sound(gpu):
    host = [gpu.program("stack_host"), "race", 10**9, 0]
    process = gpu.start(*host, env=gpu.env(BSGUARD_TRACE="t"))
    wait_until(lambda: any(path.stat().st_size > MIB for path in gpu.folder.glob("t/*")))
    process.kill()
    process.wait()
    _, report = gpu.bsguard_json("report", "t")
    assert report["events"] > 5000 and report["warnings"] == []
    assert report["exit"]["allocations"] <= 4


def test_threads_and_forks_lose_no_event(gpu):
    assert record(gpu, "race", 3000, 10, program=gpu.program("stack_host")).returncode == 0
    _, report = gpu.bsguard_json("report", "t")
    assert (report["allocations"], report["exit"]["sites"]) == (12000, [])
    assert (len(report["processes"]), report["warnings"]) == (11, [])


def test_a_file_size_limit_stops_the_trace_and_not_the_program(gpu):
    def program(cuda):
        import resource
        import signal

        cuda.start()
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        for _ in range(2000):
            cuda.linear(MIB)[1]()

    assert gpu.call(program, BSGUARD_TRACE="t").stderr.count("tracing stopped") == 1
    _, report = gpu.bsguard_json("report", "t")
    assert 0 < report["allocations"] < 2000
    assert "stopped after" in report["warnings"][0]


@pytest.mark.parametrize("fill", ["true", "cat /dev/zero >t/junk"])
def test_a_full_disk_stops_the_trace_and_not_the_program(gpu, fill):
    (gpu.folder / "t").mkdir()
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=128k none t"
    if not shutil.which("unshare") or gpu.run(*inside, mount, guarded=False).returncode:
        pytest.skip("a small disk needs a user namespace that may mount")
    script = f'{mount}; {fill}; exec "$0" race 1000 0'
    result = gpu.run(*inside, script, gpu.program("stack_host"), BSGUARD_TRACE="t")
    assert (result.returncode, result.stdout) == (0, "0\n")
    assert len(re.findall("tracing stopped.*No space left", result.stderr)) == 1


def test_a_folder_that_cannot_be_made_is_a_bad_setting(gpu):
    (gpu.folder / "t").write_text("mine")
    result = record(gpu, "careful")
    assert result.returncode == 125 and "BSGUARD_TRACE=t: cannot write" in result.stderr
    assert (gpu.folder / "t").read_text() == "mine"


def test_a_damaged_trace_is_read_up_to_the_damage(gpu):
    record(gpu, "race", 100, 0, program=gpu.program("stack_host"))
    with trace_file(gpu).open("r+b") as file:
        file.seek(20000)
        file.write(bytes(4096))
    result, report = gpu.bsguard_json("report", "t")
    assert result.returncode == 0 and 0 < report["allocations"] < 400
    assert "is damaged at byte" in report["warnings"][0]
    assert not report["processes"][0]["complete"]


@pytest.mark.parametrize(
    "offset, patch, cause",
    [(8, b"\x02", "format version 2"), (0, b"PK", "is not a bsguard trace")],
)
def test_a_newer_or_foreign_file_is_refused_by_name(gpu, offset, patch, cause):
    record(gpu, "careful")
    with trace_file(gpu).open("r+b") as file:
        file.seek(offset)
        file.write(patch)
    result = gpu.bsguard("report", "t", "--html", "page.html")
    assert result.returncode == 125 and cause in result.stderr
    assert trace_file(gpu).name in result.stderr and not (gpu.folder / "page.html").exists()


def test_mistakes_on_the_command_line_name_their_cause(gpu):
    record(gpu, "careful")
    for arguments, cause in [
        (["missing"], "No such file"),
        (["sim"], "holds no trace"),
        (["t", "--html", "no/page.html"], "--html: cannot write"),
        (["t", "--folded", "/dev/full"], "No space left"),
        (["t", "--html", trace_file(gpu)], "is left alone"),
        (["t", "--html", "t/new.bsgtrace"], "named like a trace"),
        (["t", "--device", "first"], "neither an ordinal"),
    ]:
        result = gpu.bsguard("report", *arguments)
        assert result.returncode == 125 and cause in result.stderr


def test_two_runs_in_one_folder_draw_a_warning(gpu):
    for _ in range(2):
        gpu.bsguard("run", *gpu.sim_flags(), "--trace", "t", "--", gpu.program("planted"))
    assert "more than one run" in gpu.bsguard_json("report", "t")[1]["warnings"][0]


def test_a_rebuilt_program_gets_addresses_and_not_wrong_names(gpu):
    program = shutil.copy(gpu.program("planted"), gpu.folder / "program")
    record(gpu, "keeps_a_cache", program=program)
    shutil.copy(gpu.program("stack_host"), program)
    _, report = gpu.bsguard_json("report", "t")
    assert re.fullmatch(r"program\+0x[0-9a-f]+", report["peak"]["sites"][0]["function"])
    assert "has been rebuilt" in report["warnings"][0]


def test_cpp_names_are_demangled(gpu):
    plugin = gpu.program("stacks/plugin-256.so")
    record(gpu, "plugin_allocate", plugin, program=gpu.program("stack_host"))
    folded = gpu.bsguard("report", "t", "--folded", "-").stdout
    stack = "main;call_plugins;plugin_allocate;model::Layer<float>::forward;model::Buffer::Buffer"
    assert folded == f"{stack} {4 * MIB}\n"


@pytest.mark.sim_only("needs two cards")
def test_one_device_can_be_chosen(gpu):
    def program(cuda):
        cuda.start(0).linear(10 * MIB)
        cuda.start(1).linear(4 * MIB)

    gpu.call(program, BSGUARD_TRACE="t", BSSIM_COUNT=2)
    for flags, size_mib in ([], 14), (["--device", 1], 4):
        _, report = gpu.bsguard_json("report", "t", *flags)
        assert report["peak"]["requested_bytes"] == size_mib * MIB


def test_perfetto_gets_counters_and_requests_in_order(gpu):
    record(gpu, "careful", "keeps_a_cache", BSGUARD_INJECT="nth=3")
    events = json.loads(gpu.bsguard("report", "t", "--perfetto", "-").stdout)["traceEvents"]
    assert "planted careful" in events[0]["args"]["name"]
    assert [e["ts"] for e in events[1:]] == sorted(e["ts"] for e in events[1:])
    levels = [e["args"]["requested_bytes"] // MIB for e in events if e["ph"] == "C"]
    assert levels[-7:] == [2, 6, 4, 0, 0, 62, 0]
    (refused,) = [e["args"] for e in events if e["name"] == "refused"]
    assert (refused["function"], refused["cause"]) == ("keeps_a_cache", "injected")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def hostile_page(gpu):
    """A page about a program in which a function and an argument are named with markup."""
    program = gpu.folder / "program"
    rename = f"--redefine-sym=main={MARKUP.replace('=', '-')}"
    subprocess.run(["objcopy", rename, gpu.program("planted"), program], check=True)
    record(gpu, "forgets_to_free", MARKUP, program=program, BSGUARD_LIMIT="20M")
    assert gpu.bsguard("report", "t", "--html", "page.html", "--folded", "folded").returncode == 0
    return gpu.folder / "page.html"


def check_page(source):
    page = Page(source)
    assert {"svg", "table", "details"} <= page.tags
    assert not page.tags & {"img", "script", "link"} and not page.attributes & {"src", "href"}
    assert MARKUP.replace("=", "-") in page.texts and "forgets_to_free" in page.texts
    assert any(MARKUP in text for text in page.texts)


def test_names_stay_text_in_the_page_and_in_folded_stacks(gpu, hostile_page):
    check_page(hostile_page.read_text())
    name = MARKUP.replace("=", "-").replace(";", ":")
    assert f"{name};forgets_to_free " in (gpu.folder / "folded").read_text()


@pytest.mark.sim_only("a real driver is too slow for so many calls")
@pytest.mark.parametrize("through", [[], ["pool"]])
def test_the_peak_of_racing_threads_is_within_the_limit(gpu, through):
    program = gpu.program("interrupted")
    result = record(gpu, "race_at_the_limit", *through, program=program, BSGUARD_LIMIT="1G")
    assert result.returncode == 0, result.stderr
    _, report = gpu.bsguard_json("report", "t")
    assert 900 * MIB < report["peak"]["requested_bytes"] <= 1024 * MIB
    assert report["exit"]["requested_bytes"] == 0
