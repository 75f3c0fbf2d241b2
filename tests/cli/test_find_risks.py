"""The reasons that an answer may not last, and the causes other than the batch."""

import re
from random import Random

import pytest
from finding import EDGE, EXACT, last_line, only, risks, verdicts, warned
from harness import MIB
from loop import itertools, sys

ROOMY = ["--limit", "2G"]
two_cards = pytest.mark.sim_only("needs two cards")


def healthy(loop, kind):
    import collections
    import random

    loop.start()
    queue, lengths = collections.deque(), random.Random(0)
    for step in itertools.count(1):
        size = 2 * loop.batch
        if kind == "evaluates now and then" and step % 20 == 0:
            size *= 1.5
        if kind == "alternates two models" and step % 3 == 0:
            size *= 0.4
        if kind == "has a short last batch" and step % 7 == 0:
            size *= 0.3
        if kind == "varies a little":
            size *= lengths.uniform(0.96, 1)
        if kind == "makes its state late" and step == 30:
            loop.need(64)
        if kind == "keeps a bounded queue":
            queue.append(loop.need(2))
            if len(queue) > 25:
                queue.popleft()()
        loop.step(size)


@pytest.mark.parametrize(
    "kind",
    [
        "is steady",
        "evaluates now and then",
        "alternates two models",
        "has a short last batch",
        "varies a little",
        "makes its state late",
        "keeps a bounded queue",
    ],
)
def test_a_healthy_program_draws_no_risk(find, kind):
    report = find.report(*ROOMY, "--strict", *find.script(healthy, kind))
    assert report["risks"] == [] and "it was confirmed over" in report["notes"][0]


def leaks(loop, steps=None):
    loop.start()
    for step in itertools.islice(itertools.count(1), steps):
        print(step, flush=True)
        loop.need(0.25)
        loop.step()


def test_a_leak_is_a_risk_and_its_step_of_death_is_right(find, gpu):
    report = find.report(*ROOMY, "--prefer", 512, "--accept", "rising", *find.script(leaks))
    assert list(risks(report)) == ["rising"]
    assert "may not last (risk: rising)" in report["stderr"] and "confirmed" not in report["stderr"]
    program = [word.replace("{batch}", "512") for word in find.script(leaks)[1:]]
    death = int(gpu.run(*program, BSGUARD_LIMIT="2G", BSSIM_CONTEXT=0).stdout.split()[-1])
    assert report["limit_step"] == pytest.approx(death, rel=0.1)


def draws_lengths(loop, seed=2, cap=1000):
    import random

    loop.start()
    lengths = random.Random(seed)
    while True:
        loop.step(loop.batch * min(cap, lengths.lognormvariate(1, 0.4)))


def test_a_leak_that_reaches_the_limit_within_the_run_gives_no_batch(find):
    command = ["--prefer", 512, *find.script(leaks)]
    said = last_line(find.fails(*ROOMY, *command))
    assert "no size can be vouched for (rising)" in said and "--accept rising" in said
    short = find.report(*ROOMY, "--run-steps", 200, "--strict", *command)
    assert short["batch"] == 512 and not short["risks"] and short["limit_step"] > 200


def test_a_risk_that_does_not_exist_cannot_be_accepted(find):
    said = find.fails("--accept", "rising, leak", *find.trainee())
    assert "'leak' is no risk; they are no-training, rising" in said


def test_uneven_steps_are_a_risk_at_the_edge(find):
    report = find.report(
        *ROOMY, "--headroom", 0, "--confirm-steps", 100, *find.script(draws_lengths)
    )
    (risk,) = report["risks"]
    assert risk["kind"] == "uneven" and f"batch {risk['batch']} should allow" in risk["message"]
    assert risk["batch"] < report["batch"] == report["edge_batch"]


@pytest.mark.parametrize("seed, cap, least_share", [(2, 1000, 0.5), (0, 1000, 0.5), (2, 8, 0.85)])
def test_the_batch_allows_for_uneven_steps_and_lasts(find, seed, cap, least_share):
    report = find.report(*ROOMY, "--run-steps", 30_000, *find.script(draws_lengths, seed, cap))
    is_lowered = "leaves room for rarer steps" in last_line(report["stderr"])
    assert not report["risks"] and is_lowered == (report["batch"] < report["edge_batch"])
    lengths = Random(seed)
    longest = min(cap, max(lengths.lognormvariate(1, 0.4) for _ in range(30_000)))
    largest = (2048 - 8) / longest
    assert least_share * largest <= report["batch"] <= largest


def test_uneven_steps_far_below_the_limit_are_no_risk(find):
    report = find.report(*ROOMY, "--prefer", 8, *find.script(draws_lengths))
    assert (report["batch"], report["risks"]) == (8, [])


def test_strict_gives_no_batch_that_has_a_risk(find):
    arguments = [*EXACT, "--strict", *find.trainee("cache=20")]
    assert f"--strict gives no answer, because batch {EDGE}" in find.fails(*arguments)
    report = find.report(*arguments, code=125)
    assert report["batch"] is None and list(risks(report)) == ["retries"]


@pytest.mark.parametrize("flag", ["--expect", "--batch-is"])
def test_an_unknown_choice_is_named(find, flag):
    said = find.fails(flag, "perhaps", *find.trainee())
    assert flag in said and "perhaps" in said


def test_a_late_request_that_fails_at_every_size_is_named(find):
    program = find.trainee("steps=30", "late_step=25", "late=100")
    said = find.fails(*EXACT, "--steps", 0, *program, code=1)
    assert re.search(r"every size ran 2\d steps and then failed on the same request for 100", said)


@pytest.mark.parametrize("limit", ["96M", "128M", "256M"])
def test_results_that_pile_up_are_named(find, limit):
    """Under the lower limits, batch 2 dies in too few steps to show the rise."""

    def keeps_every_result(loop):
        loop.start()
        for _ in range(0, 400, loop.batch):
            loop.need(2 * loop.batch)
            loop.step()

    said = find.fails("--limit", limit, *find.script(keeps_every_result), code=1)
    assert "memory rose with every step" in said and "the batch is not the cause" in said


def test_a_model_that_is_merely_too_large_gets_no_other_cause(find):
    said = find.fails(*EXACT, *find.trainee("fixed=20", "sample=51200"), code=1)
    assert "nothing fits" in said and "not the cause" not in said and "caps itself" not in said


def ranks(loop, strays):
    import os

    pipes = os.pipe(), os.pipe()
    rank = int(os.fork() == 0)
    if strays and rank:
        loop.start(0, model=20)
    loop.start(rank)
    loop.work()
    os.write(pipes[1 - rank][1], b"x")
    os.read(pipes[rank][0], 1)  # neither trains until both have started
    try:
        loop.train()
    finally:
        os.killpg(0, 15)


@two_cards
def test_ranks_that_also_use_card_0_are_named_with_the_card(find):
    report = find.report(*EXACT, "--confirm-steps", 0, *find.script(ranks, True), BSSIM_COUNT=2)
    device = report["device"]
    assert (report["batch"], device["ordinal"], device["process_count"]) == (EDGE - 10, 0, 2)
    assert device["uuid"].startswith("GPU-") and warned(report, "GPU 0 is the one that binds")
    assert all(warned(report, str(process["pid"])) for process in device["processes"])


@two_cards
@pytest.mark.parametrize("batch_is, micro_batch, steps", [("process", 16, 2), ("total", 16, 4)])
def test_the_advice_follows_whose_batch_it_is(find, batch_is, micro_batch, steps):
    flags = [*EXACT, *only(16), "--global-batch", 64, "--batch-is", batch_is]
    report = find.report(*flags, *find.script(ranks, False), BSSIM_COUNT=2)
    assert (report["processes"], report["effective_batch"], report["warnings"]) == (2, 64, [])
    assert (report["micro_batch"], report["accumulation_steps"]) == (micro_batch, steps)


@two_cards
def test_a_neighbours_card_on_which_no_context_fits_is_named(find, gpu):
    def touches_card_0(loop):
        loop.start(1)
        if loop.cuda.attempt("cuDevicePrimaryCtxRetain", 0)[0]:
            sys.exit("CUDA error: out of memory")

    cards = {"BSSIM_MEMORY": 128 * MIB, "BSSIM_COUNT": 2}
    settings = ["batch=1", "fixed=126", "sample=0", "print=bar", "step_us=100000"]
    env = gpu.env(guarded=False, BSSIM_CONTEXT=0, **cards)
    neighbour = gpu.start(gpu.program("trainee"), *settings, env=env)
    assert neighbour.stderr.read(1)
    said = find.fails(*find.script(touches_card_0), code=1, BSSIM_CONTEXT=8 * MIB, **cards)
    assert f"a neighbour holds GPU 0: process {neighbour.pid} (trainee" in said


def test_managed_memory_is_named_with_the_flag_that_leaves_it_out(find):
    def pages_its_optimizer(loop):
        loop.start()
        if loop.cuda.managed(100 * MIB)[0]:
            sys.exit(1)
        loop.train()

    program = find.script(pages_its_optimizer)
    assert "give --managed ignore" in find.fails(*EXACT, *program, code=1)
    assert find.report(*EXACT, "--managed", "ignore", *program)["batch"] == EDGE


def test_a_program_that_caps_itself_is_named(find):
    def keeps_to_a_pool(loop):
        loop.start()
        if loop.batch > 10:
            sys.exit("torch.OutOfMemoryError: CUDA out of memory. 20 MiB allowed")
        loop.train()

    report = find.report(*EXACT, *find.script(keeps_to_a_pool))
    assert (report["batch"], verdicts(report)[11]) == (10, "oom")
    assert warned(report, "the program caps itself")


@pytest.mark.parametrize("rule, batch", [("batch % 8", 24), ("batch < 6", EDGE)])
def test_sizes_that_the_program_rejects_are_searched_past(find, rule, batch):
    def checks_its_arguments(loop, rule):
        if eval(rule, {"batch": loop.batch}):
            sys.exit("ValueError: that batch size will not do")
        loop.start()
        loop.train()

    report = find.report(*EXACT, *find.script(checks_its_arguments, rule))
    assert report["batch"] == batch and "error" in verdicts(report).values()
