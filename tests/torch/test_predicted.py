"""Speeds, hours and costs that are predicted on the simulator, for programs/paced.py."""

import csv
import json

import browser
import pytest
from finding import Finder, last_line
from harness import MIB, ROOT, Gpu

pytestmark = [pytest.mark.sim_only("only the simulator predicts"), pytest.mark.xdist_group("paced")]

PACED = ROOT / "tests/torch/programs/paced.py"
BATCH = 8
WITH_CONTEXTS = {"BSSIM_CONTEXT": None, "BSGUARD_OVERHEAD": None}
# Two products forwards and three backwards, since the input needs no gradient.
PRODUCT_FLOPS = 2 * BATCH * 512 * 8192**2
LOOPS = "plain accumulation evaluation_and_saving two_passes epochs one_long_sample "
LOOPS += "short_last_batch counted_steps sorted_lengths extension graph recurrent"


def sweep_of(gpu, torch_python, flags, *words):
    program = ["--", torch_python, PACED, *words]
    return Finder(gpu, "sweep").report(*flags, *program, **WITH_CONTEXTS)


@pytest.fixture(scope="module")
def own_gpu(build, tmp_path_factory):
    gpu = Gpu(build, tmp_path_factory.mktemp("paced"), simulated=True)
    yield gpu
    gpu.close()


@pytest.fixture(scope="module")
def loops(own_gpu, torch_python):
    flags = [
        "--sim",
        "a100-40g",
        "--vary",
        f"batch={BATCH}",
        "--vary",
        "loop=" + ",".join(LOOPS.split()),
    ]
    report = sweep_of(own_gpu, torch_python, flags, "{batch}", "{loop}")
    return {row["values"]["loop"]: row for row in report["rows"]}


def test_a_step_takes_its_flops_at_the_cards_rate_for_each_type(gpu, torch_python):
    flags = ["--sim", "a100-40g", "--vary", "type=fp32,tf32,fp16,bf16", "--confirm-steps", 0]
    report = sweep_of(gpu, torch_python, flags, BATCH, "plain", "{type}")
    for row, peak_tflops in zip(report["rows"], [19.5, 156, 312, 312]):
        assert 0.7 < 5 * PRODUCT_FLOPS / row["predicted_step_seconds"] / 1e12 / peak_tflops < 1
        assert row["samples_per_second"] is row["steps_per_second"] is None
        assert row["predicted_samples_per_second"] is None  # nothing tells its batch
    assert "predicted steps/s" in report["stderr"] and "the GPU's alone" in report["stderr"]


def test_only_the_usual_steps_of_a_loop_count(loops):
    plain = loops["plain"]["predicted_step_seconds"]
    assert loops["plain"]["predicted_samples_per_second"] == pytest.approx(BATCH / plain)
    for loop in "evaluation_and_saving epochs one_long_sample counted_steps".split():
        assert loops[loop]["predicted_step_seconds"] == pytest.approx(plain, 0.01), loop
    assert 0.95 * plain < loops["accumulation"]["predicted_step_seconds"] < 1.01 * plain
    assert loops["short_last_batch"]["predicted_step_seconds"] == pytest.approx(plain, 0.05)
    assert loops["two_passes"]["predicted_step_seconds"] == pytest.approx(4 * plain, 0.02)


def test_the_hours_are_those_of_the_real_run(loops):
    full_batches = {"plain": 40, "accumulation": 40, "two_passes": 40, "counted_steps": 301}
    full_batches |= {"epochs": 3 * 4000 / BATCH, "short_last_batch": 3 * (BATCH + 1) / BATCH}
    for loop, batches in full_batches.items():
        seconds = batches * loops[loop]["predicted_step_seconds"]
        assert 3600 * loops[loop]["predicted_hours"] == pytest.approx(seconds, 0.02), loop


@pytest.mark.parametrize(
    "loop, why",
    [
        ("sorted_lengths", "than the rest of its data"),
        ("extension", "an extension's"),
        ("graph", "CUDA graphs"),
        ("recurrent", "_cudnn_rnn is not modelled"),
    ],
)
def test_work_that_is_not_seen_gives_no_figure(loops, loop, why):
    row = loops[loop]
    assert row["status"] == "fits" and why in row["why_not_predicted"]
    assert row["predicted_step_seconds"] is row["predicted_samples_per_second"] is None


def test_two_cards_give_no_figure(gpu, torch_python):
    flags = ["--sim", "l4:2", "--price", "l4=1", "--confirm-steps", 0]
    (row,) = sweep_of(gpu, torch_python, flags, BATCH, "two_cards")["rows"]
    assert "send each other" in row["why_not_predicted"] and not row["cheapest"]


def test_find_predicts_inference_and_still_does_when_resumed(gpu, find, torch_python):
    flags = [
        "--sim",
        "a100-40g",
        "--max-batch",
        BATCH,
        "--expect",
        "inference",
        "--run-steps",
        1000,
    ]
    program = ["--", torch_python, PACED, "{batch}", "inference"]
    report = find.report(*flags, "--csv", "trials.csv", "--html", "page.html", *program)
    seconds = report["predicted_step_seconds"]
    assert 0.85 < 2 * PRODUCT_FLOPS / seconds / 19.5e12 < 1
    assert report["predicted_hours"] == pytest.approx(1000 * seconds / 3600)
    assert "Predicted: " in report["stderr"] and "published inference" in report["stderr"]
    *_, last = csv.DictReader((gpu.folder / "trials.csv").read_text().splitlines())
    assert float(last["predicted_step_seconds"]) == pytest.approx(seconds, 0.01)
    assert not last["samples_per_second"]
    assert "Predicted samples per second" in (gpu.folder / "page.html").read_text()
    resumed = find.report(*flags, "--resume", report["output_dir"], *program)
    assert resumed["predicted_step_seconds"] == seconds and resumed["trials"] == report["trials"]


PRICES = {"l4-24g": 0.2, "rtx4090-24g": 0.6, "l40s-48g": 1.0, "h100-80g": 3.0, "t4-16g": 0.01}


@pytest.fixture(scope="module")
def every_card(own_gpu, torch_python):
    prices = "L4=0.2, RTX 4090=$0.60/hr,l40s=1,NVIDIA H100 80GB HBM3=3,t4=0.01"
    flags = ["--sim", "all", "--price", prices, "--html", "all.html", "--json", "all.json"]
    program = ["--", torch_python, PACED, 320, "epochs", "bf16"]
    result = Finder(own_gpu, "sweep").run(*flags, *program, **WITH_CONTEXTS)
    rows = json.loads((own_gpu.folder / "all.json").read_text())["rows"]
    return {row["card"]: row for row in rows}, result.stderr


def test_every_card_is_priced_and_the_last_line_names_the_cheapest(every_card):
    rows, said = every_card
    for card, price in PRICES.items():
        row = rows[card]
        speed = row["predicted_samples_per_second"]
        assert row["price_per_hour"] == price and bool(speed) == (card != "t4-16g")
        assert row["cost_per_million_samples"] == (
            speed and pytest.approx(price / 3600 / speed * 1e6)
        )
        assert row["cost_of_run"] == (speed and pytest.approx(price * row["predicted_hours"]))
    assert rows["b200-180g"]["cost_per_million_samples"] is None

    def marked(key):
        return [card for card, row in rows.items() if row[key]]

    assert (marked("cheapest"), marked("tied_for_cheapest")) == (["l4-24g"], ["rtx4090-24g"])
    assert (marked("fastest"), marked("tied_for_fastest")) == (["b300-288g"], ["b200-180g"])
    assert "Predicted cheapest of the 4 with a cost: l4-24g" in last_line(said)


def test_a_card_that_borrows_a_run_gets_what_its_own_would_give(gpu, torch_python, every_card):
    rows, _ = every_card
    assert sum(row["run_on"] is None for row in rows.values()) < len(rows) * 2 / 3
    assert rows["l4-24g"]["run_on"] == "rtx6000ada-48g"
    (own,) = sweep_of(gpu, torch_python, ["--sim", "l4"], 320, "epochs", "bf16")["rows"]
    assert own["peak_bytes"] == pytest.approx(rows["l4-24g"]["peak_bytes"], abs=2 * MIB)
    assert own["predicted_hours"] == pytest.approx(rows["l4-24g"]["predicted_hours"], 1e-3)
    small = rows["rtx4070-12g"]
    assert (small["status"], small["run_on"]) == ("nothing-fits", None)
    assert small["needed_bytes"] == pytest.approx(own["peak_bytes"], 0.01)


@pytest.mark.slow
def test_a_program_that_chooses_by_the_cards_size_is_run_on_each(sweep, torch_python):
    code = """
import torch
count = torch.cuda.get_device_properties(0).total_memory // 100
weight = torch.ones(count, device="cuda", requires_grad=True)
for _ in range(3):
    weight.sum().backward()
"""
    small, large = sweep.report("--sim", "l4,l40s", "--", torch_python, "-c", code)["rows"]
    assert small["run_on"] is None and small["peak_bytes"] < 0.7 * large["peak_bytes"]


def test_the_page_draws_cost_against_speed(own_gpu, every_card):
    with browser.opened() as chromium:
        page = chromium.new_page()
        page.goto((own_gpu.folder / "all.html").as_uri())
        dots = page.locator('svg[aria-label="Cost against predicted speed"] .mark.fits').all()
        places = {dot.text_content().partition(":")[0]: dot.bounding_box() for dot in dots}
    assert sorted(places, key=lambda card: places[card]["x"]) == list(PRICES)[:4]
    assert max(places, key=lambda card: places[card]["y"]) == "l4-24g"
