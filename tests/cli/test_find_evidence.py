"""A verdict rests on what the program did on the GPU, and not on its words or its exit code."""

import re

import pytest
from finding import EDGE, EXACT, REGEX, TQDM, only, risks, verdicts, warned
from harness import MIB, wait_until
from loop import itertools, pacing, sys, time
from pacing import TIMEOUT, TIMEOUT_SECONDS

BAR = "\r 1%|#| {}/9999 [00:01<00:09, 9.0it/s]"


@pytest.mark.parametrize("works_first", [False, True])
def test_a_bar_in_which_the_gpu_is_idle_is_no_steps(find, works_first):
    def prepares_then_trains(loop, bar, works_first):
        loop.start()
        if works_first:  # as the initialisation of weights does
            loop.work()
        for done in range(1, 140):
            print(bar.format(done), end="", flush=True)
            time.sleep(0.003)
        loop.train(line=bar)

    sizes = ["--prefer", 64, "--divides", 64]
    report = find.report(
        *EXACT, *TQDM, *sizes, *find.script(prepares_then_trains, BAR, works_first)
    )
    assert (report["batch"], verdicts(report)[64]) == (16, "oom"), report["stderr"]


def test_a_program_that_launches_nothing_is_run_to_its_end(find):
    program = find.trainee("passes=0", "print=steps", "steps=130", "late_step=125", "late=20")
    report = find.report(*EXACT, *REGEX, *program)
    assert report["batch"] == EDGE - 10
    assert "ran to the program's end" in report["stderr"]


def test_steps_with_no_gpu_work_do_not_pass_a_program_that_never_ends(find, clock):
    program = find.trainee("passes=0", "print=steps", "spend_s=1")
    said = find.fails(*EXACT, *REGEX, *TIMEOUT, *only(2), *program, **clock.env())
    assert "the GPU did no work in the steps that it printed" in said


@pytest.mark.parametrize("flags", [[], REGEX])
@pytest.mark.parametrize("wrapper", ["2>&1 | tee {tmp}/log", "; echo done", "|| true"])
def test_a_death_after_a_refusal_is_oom_whatever_the_wrapper_returns(find, wrapper, flags):
    program = find.shell(f"$T print=steps steps=40 late_step=2 late=20 {wrapper}")
    report = find.report(*EXACT, *flags, *program)
    assert (report["batch"], verdicts(report)[EDGE - 9]) == (EDGE - 10, "oom")
    assert not report["risks"]


def test_words_about_memory_before_any_refusal_count_for_nothing(find):
    program = find.shell("echo keeping a buffer to avoid OOM; exec $T cache=20")
    report = find.report(*EXACT, *program)
    assert (report["batch"], verdicts(report)[EDGE]) == (EDGE, "recovered")


def backs_off_as_xla_does(loop):
    loop.start(model=0)
    size = 100 * MIB
    while loop.cuda.linear(size)[0]:
        print("Failed to allocate device memory: CUDA_ERROR_OUT_OF_MEMORY: out of memory")
        size = int(size * 0.9)
    if loop.batch * 2 * MIB > size:
        sys.exit("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")
    while True:
        loop.work()


def test_an_allocator_that_backs_off_is_retrying(find):
    report = find.report(*EXACT, *find.script(backs_off_as_xla_does))
    assert report["batch"] == int(100 * 0.9**5 / 2), report["stderr"]
    assert "adapts" not in risks(report)


def test_a_crash_long_after_a_survived_refusal_is_an_error(find):
    def survives_then_crashes(loop):
        loop.start()
        free_cache = loop.need(50)
        assert not loop.attempt(20)
        free_cache()
        loop.need(20)
        loop.train(8)
        sys.exit("KeyError: 'labels'")

    report = find.report(*EXACT, *only(2), *find.script(survives_then_crashes), code=125)
    assert verdicts(report) == {2: "error"}
    assert "well after a refusal that it survived" in report["trials"][0]["detail"]


@pytest.mark.parametrize("way", ["skips", "halves", "trims", "uses the CPU"])
def test_a_size_that_the_program_quietly_gave_up_has_not_run(find, way):
    def carries_on(loop, way):
        loop.start()
        size = 2 * loop.batch
        while True:
            free = loop.attempt(size)
            if free or way in ("skips", "uses the CPU"):
                loop.work()
            if free:
                free()
            elif way == "uses the CPU":
                size = 2
            elif way != "skips":
                size *= 0.5 if way == "halves" else 0.9

    report = find.report(*EXACT, *find.script(carries_on, way))
    assert (report["batch"], verdicts(report)[EDGE + 1]) == (EDGE, "oom"), report["stderr"]
    assert list(risks(report)) == ["adapts"] and "was confirmed" not in report["stderr"]


@pytest.mark.parametrize("flags, batch", [([], 12), (["--prefer", 24, "--divides", 24], 12)])
def test_a_size_at_which_layers_stay_off_the_gpu_has_not_run(find, flags, batch):
    def places_what_fits(loop):
        loop.start(model=0)
        room = loop.cuda.info()[0] // MIB - 2 * loop.batch
        for _ in range(min(10, room // 4)):
            loop.need(4)
        loop.train()

    report = find.report(*EXACT, *flags, *find.script(places_what_fits))
    assert report["batch"] == batch, report["stderr"]
    assert "kept" in risks(report)["adapts"]


def test_reading_the_free_memory_is_no_sign_of_adapting(find):
    def logs_it(loop):
        loop.start()
        while True:
            loop.cuda.info()
            loop.step()

    report = find.report(*EXACT, *find.script(logs_it))
    assert (report["batch"], report["risks"]) == (EDGE, [])


def test_a_probe_that_is_refused_at_every_size_does_not_fail_them(find):
    def asks_for_a_luxury(loop):
        loop.start()
        loop.attempt(4096)
        loop.train()

    report = find.report(*EXACT, *find.script(asks_for_a_luxury))
    assert report["batch"] == EDGE, report["stderr"]
    assert "at every size" in risks(report)["adapts"]


def test_a_quota_that_a_neighbour_filled_is_blamed_on_it_and_its_sizes_are_run_again(find, gpu):
    def waits_for_the_neighbour(loop, folder):
        import os

        open(f"{folder}/begun", "w").close()
        while not os.path.exists(f"{folder}/held"):
            time.sleep(0.01)
        loop.start()
        loop.train()

    assert gpu.bsguard("quota", "set", "team", "100M").returncode == 0
    flags = [*EXACT, *gpu.sim_flags(), "--group", "team", "--confirm-steps", 0]
    program = find.script(waits_for_the_neighbour, str(gpu.folder))
    search = find.start("--json", "first.json", "--output-dir", "out", *flags, *program)
    wait_until((gpu.folder / "begun").exists)
    settings = ["batch=1", "fixed=70", "sample=0", "print=bar", "step_us=100000"]
    env = gpu.env(BSGUARD_GROUP="team", BSSIM_CONTEXT=0)
    neighbour = gpu.start(gpu.program("trainee"), *settings, env=env)
    assert neighbour.stderr.read(1)
    (gpu.folder / "held").touch()

    result = gpu.finish(search)
    assert result.stdout == "11\n" and "may not last (risk: neighbour)" in result.stderr
    assert re.search(rf"quota of group 'team', most of it process {neighbour.pid}", result.stderr)
    neighbour.kill()
    neighbour.wait()
    report = find.report("--resume", "out", *flags, *program)
    assert (report["batch"], report["risks"]) == (EDGE, [])


def test_resuming_with_a_longer_timeout_runs_timed_out_sizes_again(find, clock):
    def slow_to_start_when_large(loop, seconds):
        loop.start()
        for _ in range(seconds * (loop.batch == 16)):
            pacing.spend(1)
        loop.train()

    def search(*flags):
        flags = [*flags, *EXACT, "--divides", 16, "--confirm-steps", 0]
        program = find.script(slow_to_start_when_large, 2 * TIMEOUT_SECONDS)
        return find.report(*flags, *program, **clock.env())

    first = search("--output-dir", "out", *TIMEOUT)
    assert first["batch"] == 8 and warned(first, "bounded by 'timeout' at batch 16")
    assert search("--resume", "out", *TIMEOUT)["trials"] == first["trials"]
    longer = search("--resume", "out", "--timeout", 4 * TIMEOUT_SECONDS)
    assert (longer["batch"], verdicts(longer)[16]) == (16, "fits")


def test_inference_is_not_stopped_while_its_memory_grows(find):
    def generates(loop):
        loop.start()
        for token in itertools.count():
            if token < 300:
                loop.need(loop.batch / 32)
            loop.work()

    flags = ["--expect", "inference", "--divides", 16, "--confirm-steps", 0]
    report = find.report(*EXACT, *flags, *find.script(generates))
    assert (report["batch"], verdicts(report)[8]) == (4, "oom"), report["stderr"]


def test_without_pytorch_the_fallback_to_launches_is_said(find):
    report = find.report(*EXACT, *only(2), "--expect", "training", *find.trainee())
    assert warned(report, "--expect training could not be checked")
    assert "counted from kernel launches since no PyTorch was seen" in report["stderr"]
    keys = ["backward_passes", "optimizer_steps", "live_peak_bytes"]
    assert [report["trials"][0][key] for key in keys] == [None] * 3
