"""The report of a PyTorch trace: its text, its page in a browser, and its export in Perfetto."""

import json
import re
from pathlib import Path

import browser
import pytest
from harness import MIB, Gpu

pytestmark = [
    pytest.mark.sim_only("is sized for a simulated card"),
    pytest.mark.xdist_group("page"),
]

SOURCE = (Path(__file__).parent / "programs/leaky.py").read_text()
MARKUP = "<img src=x onerror=alert(1)>&amp;'\"<!--"
SCRIPT = f"{MARKUP}.py"
LEAK, FORWARD, BACKWARD = (f"step ({SCRIPT}:{line})" for line in (13, 14, 15))


@pytest.fixture(scope="module")
def traced(build, tmp_path_factory, torch_python):
    """A script that has markup in its name and in the leaking line."""
    gpu = Gpu(build, tmp_path_factory.mktemp("traced"), simulated=True)
    (gpu.folder / SCRIPT).write_text(SOURCE.replace('"cuda"))', '"cuda"))  # </script><img>'))
    result = gpu.bsguard("run", "--sim", "t4-16g", "--trace", "t", "--", torch_python, SCRIPT)
    assert result.returncode == 0, result.stderr
    flags = ["--html", "page.html", "--perfetto", "perfetto.json", "--json", "report.json"]
    gpu.text = gpu.bsguard("report", "t", *flags).stdout
    gpu.report = json.loads((gpu.folder / "report.json").read_text())
    yield gpu
    gpu.close()


@pytest.fixture(scope="module")
def chromium():
    with browser.opened() as opened:
        yield opened


@pytest.fixture
def page(traced, chromium):
    page, address, surprises = chromium.new_page(), (traced.folder / "page.html").as_uri(), []
    page.on("request", lambda request: request.url != address and surprises.append(request.url))
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda happened: surprises.append(str(happened)))
    page.goto(address)
    yield page
    assert surprises == []


def test_the_text_opens_with_the_uses_and_then_the_leaking_line(traced):
    assert [line.split()[0] for line in traced.text.splitlines()[1:10]] == [
        *"weights gradients optimizer activations temporaries cached outside overhead".split(),
        "footprint",
    ]
    assert re.search(r"step \(.*?\.py:\d+\)", traced.text)[0] == LEAK
    assert f"{LEAK} grew by 400 MiB a step for 6 steps" in traced.text
    assert traced.text.count(" grew by ") == 1


def test_each_moment_adds_up_to_its_footprint(traced):
    (rank,) = traced.report["ranks"]
    for moment in traced.report["peak"], traced.report["exit"], rank["peak"]:
        assert sum(moment["uses"].values()) == moment["footprint_bytes"]
    assert traced.report["peak"]["uses"] == rank["peak"]["uses"]
    leak = rank["peak"]["lines"][0]
    assert (leak["line"], leak["bytes"], leak["blocks"]) == (13, 2400 * MIB, 6)


def test_backward_has_the_line_that_started_it(traced):
    folded = traced.bsguard("report", "t", "--folded", "-").stdout.splitlines()
    assert all(stack.startswith("<module> (") for stack in folded)
    assert any(BACKWARD.replace(";", ":") in stack for stack in folded)
    assert not any("bsguard/sim" in stack or "_call_impl" in stack for stack in folded)
    uses = traced.report["peak"]["uses"]
    held = sum(uses.values()) - uses["cached"] - uses["overhead"]
    assert sum(int(stack.rpartition(" ")[2]) for stack in folded) == held


def test_names_stay_text_on_the_page(page):
    assert page.locator("img").count() == 0 and page.locator("script").count() == 1
    assert page.get_by_role("cell", name=LEAK).first.is_visible()
    assert page.get_by_text("# </script><img>").is_visible()


def test_the_timeline_is_stacked_by_use(traced, page):
    uses = traced.report["peak"]["uses"]
    heights = {
        use: page.locator(f"svg .area.{use}").evaluate("area => area.getBBox().height")
        for use in uses
    }
    bytes_in_unit = traced.report["peak_footprint_bytes"] / heights["cached"]
    below = uses["overhead"] + uses["outside"]
    for use in "weights", "optimizer":
        below += uses[use]
        assert heights[use] * bytes_in_unit == pytest.approx(below, rel=0.02)
    assert heights["activations"] * bytes_in_unit > below + 0.95 * uses["activations"]


def test_the_flame_graph_zooms_and_searches(page):
    flame = page.locator(".flame").first
    leak, forward = (flame.get_by_text(name, exact=True) for name in (LEAK, FORWARD))
    whole, before = flame.bounding_box()["width"], forward.bounding_box()["width"]
    assert before < leak.bounding_box()["width"] < whole
    forward.click()
    assert forward.bounding_box()["width"] == pytest.approx(whole) and leak.is_hidden()
    forward.click()
    assert forward.bounding_box()["width"] == pytest.approx(before, abs=0.1) and leak.is_visible()
    page.get_by_role("searchbox").first.fill(".PY:13)")
    assert flame.locator(".found").all_text_contents() == [LEAK]
    assert page.locator("output").first.text_content().startswith("2400.0 MiB")


def test_perfetto_reads_the_export(traced, chromium):
    errors, counters, requests = browser.query_perfetto(
        chromium,
        (traced.folder / "perfetto.json").read_bytes(),
        "select name from stats where severity != 'info' and value > 0",
        "select name, max(value) as most from counter join counter_track on track_id = "
        "counter_track.id group by name order by name",
        "select extract_arg(arg_set_id, 'args.function') as line from slice where name = 'granted'",
    )
    uses = traced.report["peak"]["uses"]
    assert errors == []
    assert {name.split()[-1]: most for name, most in counters} == {
        "footprint_bytes": traced.report["peak_footprint_bytes"],
        "requested_bytes": traced.report["peak"]["requested_bytes"],
        "tensor_bytes": sum(uses.values()) - uses["cached"] - uses["overhead"] - uses["outside"],
    }
    assert len(requests) == traced.report["allocations"] and requests.count((LEAK,)) == 6
