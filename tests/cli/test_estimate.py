"""`bsguard estimate`, which runs nothing and so needs no GPU."""

import pytest
from harness import GIB

BASE = ["--limit", "80G", "--params", "1e9", "--memory-per-sample", "0.1G"]
CLUSTER = [
    *BASE,
    *("--precision", "fp16", "--optimizer", "adam", "--headroom", "0"),
    *("--nodes", "4", "--gpus-per-node", "8", "--base-batch", "64", "--base-lr", "0.001"),
]


def estimate(gpu, *flags):
    result, document = gpu.bsguard_json("estimate", *flags)
    assert result.returncode == 0, result.stderr
    return document


def test_the_model_is_paid_for_once(gpu):
    document = estimate(gpu, *CLUSTER)
    assert document["schema"] == 1
    assert document["model_bytes"] == 16 * 10**9
    assert (document["batch"], document["effective_batch"]) == (650, 20800)
    assert document["learning_rate"] == pytest.approx(0.325)


def test_the_text_shows_the_breakdown_and_the_advice(gpu):
    out = gpu.bsguard("estimate", *CLUSTER).stdout
    for part in ("weights", "gradients", "fp32 master copy", "optimizer state"):
        assert part in out
    for line in ("batch per GPU: 650\n", "effective batch: 20800", "learning rate: 0.325"):
        assert line in out


@pytest.mark.parametrize(
    "precision, optimizer, each",
    [
        ("fp32", "sgd", 8),
        ("fp32", "momentum", 12),
        ("fp32", "adamw", 16),
        ("fp16", "sgd", 8),
        ("bf16", "momentum", 12),
        ("bf16", "adam", 16),
    ],
)
def test_bytes_for_each_parameter(gpu, precision, optimizer, each):
    document = estimate(gpu, *BASE, "--precision", precision, "--optimizer", optimizer)
    assert document["model_bytes"] == each * 10**9


def test_frozen_parameters_cost_only_their_weights(gpu):
    flags = ["--params", "7B", "--trainable-params", "40M", "--precision", "bf16"]
    assert estimate(gpu, *BASE, *flags)["model_bytes"] == 2 * 7 * 10**9 + 14 * 40 * 10**6


@pytest.mark.parametrize(
    "text, count",
    [
        ("350M", 350 * 10**6),
        ("1.3b", 13 * 10**8),
        ("1.5E+09", 15 * 10**8),
        ("124439808", 124439808),
    ],
)
def test_counts_as_people_write_them(gpu, text, count):
    assert estimate(gpu, *BASE, "--params", text)["model_bytes"] == 16 * count


def test_five_percent_is_kept_back_by_default(gpu):
    document = estimate(gpu, *BASE)
    assert (document["headroom_bytes"], document["batch"]) == (4 * GIB, 610)
    assert (document["effective_batch"], document["learning_rate"]) == (610, None)
    assert estimate(gpu, *BASE, "--headroom", "10G")["batch"] == 550


def test_the_square_root_rule_and_accumulation(gpu):
    document = estimate(gpu, *CLUSTER, "--lr-rule", "sqrt", "--global-batch", "65536")
    assert (document["micro_batch"], document["accumulation_steps"]) == (512, 4)
    assert document["learning_rate"] == pytest.approx(0.032)


def test_a_model_that_is_too_large_exits_1_with_no_batch(gpu):
    result, document = gpu.bsguard_json("estimate", *CLUSTER, "--params", "7B")
    assert result.returncode == 1
    assert "nothing fits" in result.stderr
    assert [document[key] for key in ("batch", "effective_batch", "learning_rate")] == [None] * 3


def test_a_forgotten_suffix_draws_a_warning(gpu):
    assert "suffix" in estimate(gpu, *BASE, "--params", "7")["warnings"][0]


@pytest.mark.parametrize(
    "flags, cause",
    [
        (BASE[2:], "--limit is needed"),
        (BASE[:2] + BASE[4:], "--params is needed"),
        (BASE[:4], "--memory-per-sample is needed"),
        ([*BASE, "--limit", "80"], "--limit"),
        ([*BASE, "--params", "7X"], "not a count"),
        ([*BASE, "--params", "-1"], "not a count"),
        ([*BASE, "--params", "1e"], "not a count"),
        ([*BASE, "--params", "0"], "at least 1"),
        ([*BASE, "--params", "1.5"], "whole number"),
        ([*BASE, "--params", "1e400"], "too many"),
        ([*BASE, "--trainable-params", "2B"], "more than --params"),
        ([*BASE, "--precision", "int8"], "fp32, fp16 or bf16"),
        ([*BASE, "--optimizer", "lion"], "adam or adamw"),
        ([*BASE, "--memory-per-sample", "0"], "--memory-per-sample"),
        ([*BASE, "--headroom", "80G"], "leaves nothing"),
        ([*BASE, "--nodes", "0"], "--nodes"),
        ([*BASE, "--base-lr", "0.1"], "needs --base-batch"),
        ([*BASE, "--base-batch", "8", "--base-lr", "nan"], "not a learning rate"),
        ([*BASE, "train.py"], "runs no program"),
    ],
)
def test_bad_input_is_named(gpu, flags, cause):
    result = gpu.bsguard("estimate", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in result.stderr
