"""Records PyTorch's peak memory at every size, on the simulated GPU.

usage: LD_PRELOAD=$PWD/build/libbsguard-torch.so BSGUARD_TORCH=$(mktemp -d) BSSIM_CONTEXT=0 \\
       BSSIM_VALUES=0 bsguard run --sim a100-80g --write-through . \\
       -- python record_curves.py SET [NAME...]

Writes curves/SET/NAME-LIMITMIB.csv. Each size runs in a child forked before CUDA starts, so it
has an allocator of its own and PyTorch is imported once. Live bytes come from the child's PyTorch
ring, which is where `find` reads them.
"""

import ctypes
import os
import struct
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import torch._dynamo  # optimizers import it, which would be most of each child's time
import torchvision
import transformers
from torch import nn

MIB = 1 << 20
STEPS = 3
EVERY_DEVICE = -2  # from bsguard.h
# Sizes can fit again after one has failed, so recording stops only after this many in a row.
FAILURES_TO_STOP = 8
# A size that fails tells how much it lacked, so those that a search may try are recorded too.
RECORDED_PAST_EDGE = 1.2

# From struct torch_ring and struct torch_span.
RING_VERSION = 2
RING_HEAD = struct.Struct("I84xQQ504xQ")  # version, wanted bytes, device 0's live peak, span count
SPAN = struct.Struct("QIIQQQQ")
SPAN_ENDS_PASS, SPAN_ENDS_UPDATE = 1, 2

# The model, and a function from the size to its input.
Built = tuple[nn.Module, Callable[[int], torch.Tensor]]


def mlp(width: int, depth: int, rows: int) -> Built:
    layers = [m for _ in range(depth) for m in (nn.Linear(width, width), nn.GELU())]
    return nn.Sequential(*layers), lambda batch: torch.randn(batch * rows, width)


def transformer(width: int, depth: int, length: int, words: int) -> Built:
    layers = [
        nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
        for _ in range(depth)
    ]
    model = nn.Sequential(nn.Embedding(words, width), *layers, nn.Linear(width, words))
    return model, lambda batch: torch.randint(words, (batch, length))


def convnet(channels: int, depth: int, side: int) -> Built:
    layers: list[nn.Module] = []
    for i in range(depth):
        before, after = channels << (i - 1) if i else 3, channels << i
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
        layers += [nn.MaxPool2d(2)]
    head = nn.Linear(after * (side >> depth) ** 2, 100)
    model = nn.Sequential(*layers, nn.Flatten(), head)
    return model, lambda batch: torch.randn(batch, 3, side, side)


def vision(name: str, side: int) -> Built:
    return torchvision.models.get_model(name), lambda batch: torch.randn(batch, 3, side, side)


class Logits(nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(tokens).logits
        return logits


def language(name: str, length: int, **settings: int) -> Callable[[], Built]:
    """Looks the class up at once, so that its module is imported before the children are forked."""
    model_class = getattr(transformers, name)

    def build() -> Built:
        config = model_class.config_class(use_cache=False, **settings)
        model = Logits(model_class(config))
        return model, lambda batch: torch.randint(config.vocab_size, (batch, length))

    return build


def by_length(name: str, batch: int, **settings: int | str) -> Callable[[], Built]:
    model_class = getattr(transformers, name)

    def build() -> Built:
        config = model_class.config_class(use_cache=False, **settings)
        model = Logits(model_class(config))
        return model, lambda length: torch.randint(config.vocab_size, (batch, length))

    return build


def by_side(name: str, batch: int) -> Built:
    return torchvision.models.get_model(name), lambda side: torch.randn(batch, 3, side, side)


def by_volume(channels: int, batch: int) -> Built:
    layers: list[nn.Module] = [nn.Conv3d(1, channels, 3, padding=1)]
    for i in range(3):
        layers += [nn.BatchNorm3d(channels << i), nn.ReLU()]
        layers += [nn.Conv3d(channels << i, channels << (i + 1), 3, stride=2, padding=1)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten())
    return model, lambda side: torch.randn(batch, 1, side, side, side)


def decoder(width: int, depth: int, words: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": depth,
        "num_attention_heads": width // 64,
        "num_key_value_heads": width // 128,
        "vocab_size": words,
    }


@dataclass
class Case:
    build: Callable[[], Built]
    limit_mib: int
    amp: bool = False
    sgd: bool = False
    expandable: bool = False
    zeroes_first: bool = False  # so that no gradients are alive in the forward pass


SETS = {
    "tuning": {
        "mlp-deep": Case(partial(mlp, 2048, 8, 128), 2560),
        "mlp-wide-amp": Case(partial(mlp, 8192, 3, 256), 6144, amp=True),
        "encoder": Case(partial(transformer, 512, 3, 256, 8000), 6144),
        "encoder-amp": Case(partial(transformer, 768, 2, 512, 30000), 15360, amp=True),
        "encoder-expandable": Case(
            partial(transformer, 1024, 2, 128, 16000), 5120, expandable=True
        ),
        "conv-small": Case(partial(convnet, 48, 3, 128), 3072, sgd=True),
        "conv-amp": Case(partial(convnet, 64, 4, 192), 4096, amp=True),
        "alexnet": Case(partial(vision, "alexnet", 448), 3072),
        "mlp-narrow": Case(partial(mlp, 1024, 12, 192), 4096, sgd=True),
        "mlp-wide": Case(partial(mlp, 6144, 4, 96), 5632),
        "mlp-amp": Case(partial(mlp, 3072, 6, 384), 6144, amp=True),
        "mlp-expandable": Case(partial(mlp, 4096, 5, 160), 4608, expandable=True),
        "encoder-small": Case(partial(transformer, 256, 4, 128, 5000), 4096),
        "encoder-long": Case(partial(transformer, 768, 4, 1024, 50000), 40960),
        "encoder-wide-amp": Case(partial(transformer, 2048, 3, 256, 32000), 22528, amp=True),
        "encoder-sgd": Case(partial(transformer, 640, 3, 384, 12000), 11264, sgd=True),
        "encoder-amp-expandable": Case(
            partial(transformer, 512, 4, 512, 20000), 16384, amp=True, expandable=True
        ),
        "conv-large": Case(partial(convnet, 96, 3, 224), 15360),
        "conv-expandable": Case(partial(convnet, 32, 5, 256), 8192, expandable=True),
        "vgg11": Case(partial(vision, "vgg11", 224), 11264, sgd=True),
        "squeezenet-amp": Case(partial(vision, "squeezenet1_1", 384), 4096, amp=True),
        "resnet34": Case(partial(vision, "resnet34", 448), 12288),
        "resnet50-amp": Case(partial(vision, "resnet50", 384), 8192, amp=True, sgd=True),
        "mobilenet": Case(partial(vision, "mobilenet_v2", 288), 8192),
        "gpt2": Case(language("GPT2LMHeadModel", 256, n_layer=3), 15360, zeroes_first=True),
        "gpt2-amp": Case(language("GPT2LMHeadModel", 128, n_layer=4), 8192, amp=True),
        "bert": Case(
            language("BertForSequenceClassification", 256, num_hidden_layers=4),
            7168,
            zeroes_first=True,
        ),
        "llama-amp": Case(
            language("LlamaForCausalLM", 256, **decoder(2048, 3, 32000)),
            14336,
            amp=True,
            zeroes_first=True,
        ),
        "llama-expandable": Case(
            language("LlamaForCausalLM", 512, **decoder(1024, 4, 16000)), 16384, expandable=True
        ),
        "vit": Case(partial(vision, "vit_b_32", 224), 5120, zeroes_first=True),
        "resnet18": Case(partial(vision, "resnet18", 320), 6144, sgd=True, zeroes_first=True),
        "regnet-amp": Case(
            partial(vision, "regnet_x_800mf", 384), 6144, amp=True, zeroes_first=True
        ),
        "mlp-sgd-amp": Case(
            partial(mlp, 2560, 7, 320), 5120, amp=True, sgd=True, zeroes_first=True
        ),
        "mlp-square": Case(partial(mlp, 5120, 3, 224), 4608, zeroes_first=True),
        "encoder-mid": Case(partial(transformer, 1280, 3, 192, 24000), 10240, zeroes_first=True),
        "encoder-deep-amp": Case(partial(transformer, 384, 6, 320, 4000), 5120, amp=True),
        "conv-deep": Case(partial(convnet, 40, 5, 288), 7168, zeroes_first=True),
        "conv-amp-expandable": Case(partial(convnet, 80, 4, 160), 3072, amp=True, expandable=True),
        "vgg16-amp": Case(partial(vision, "vgg16", 256), 9216, amp=True, zeroes_first=True),
        "convnext": Case(partial(vision, "convnext_tiny", 224), 10240, zeroes_first=True),
        "shufflenet": Case(partial(vision, "shufflenet_v2_x1_0", 352), 5120, sgd=True),
        "resnext-expandable": Case(partial(vision, "resnext50_32x4d", 224), 9216, expandable=True),
        "opt": Case(language("OPTForCausalLM", 384, num_hidden_layers=3), 20480, zeroes_first=True),
        "roberta-amp": Case(
            language("RobertaForMaskedLM", 192, num_hidden_layers=3),
            12288,
            amp=True,
            zeroes_first=True,
        ),
        "mistral": Case(
            language("MistralForCausalLM", 192, **decoder(1536, 4, 32000)), 16384, zeroes_first=True
        ),
        "distilbert-amp": Case(
            language("DistilBertForSequenceClassification", 384), 6144, amp=True
        ),
    },
    "fresh": {
        "mlp-long": Case(partial(mlp, 1536, 10, 144), 3584, zeroes_first=True),
        "mlp-broad-amp": Case(partial(mlp, 4608, 4, 288), 6656, amp=True),
        "encoder-narrow-amp": Case(partial(transformer, 448, 4, 224, 10000), 7680, amp=True),
        "encoder-broad": Case(partial(transformer, 1536, 2, 160, 20000), 9728, zeroes_first=True),
        "conv-sgd": Case(partial(convnet, 56, 4, 208), 6656, sgd=True),
        "resnet101": Case(partial(vision, "resnet101", 224), 14336, sgd=True, zeroes_first=True),
        "wide-resnet-amp": Case(partial(vision, "wide_resnet50_2", 256), 10752, amp=True),
        "densenet": Case(partial(vision, "densenet121", 256), 11776, zeroes_first=True),
        "efficientnet-amp": Case(partial(vision, "efficientnet_b0", 320), 8704, amp=True),
        "mnasnet-expandable": Case(partial(vision, "mnasnet1_0", 288), 7680, expandable=True),
        "vgg13-bn": Case(partial(vision, "vgg13_bn", 192), 9728, sgd=True),
        "swin-amp": Case(partial(vision, "swin_t", 224), 7168, amp=True, zeroes_first=True),
        "vit16-amp-expandable": Case(
            partial(vision, "vit_b_16", 224), 10240, amp=True, expandable=True
        ),
        "qwen2-amp": Case(
            language("Qwen2ForCausalLM", 320, **decoder(1024, 4, 48000)),
            22528,
            amp=True,
            zeroes_first=True,
        ),
        "gemma": Case(language("GemmaForCausalLM", 128, **decoder(768, 3, 64000)), 15360),
        "phi-expandable": Case(
            language("PhiForCausalLM", 256, **decoder(1280, 3, 24000)),
            13312,
            expandable=True,
            zeroes_first=True,
        ),
        "olmo-amp": Case(
            language("OlmoForCausalLM", 448, **decoder(1792, 3, 8000)), 18432, amp=True
        ),
        "electra": Case(language("ElectraForMaskedLM", 128), 9216, zeroes_first=True),
        "albert-amp": Case(
            language("AlbertForSequenceClassification", 128, num_hidden_layers=3), 12288, amp=True
        ),
        "xlm-roberta": Case(
            language("XLMRobertaForTokenClassification", 320, num_hidden_layers=5),
            8704,
            zeroes_first=True,
        ),
    },
    "cards": {
        f"{name}-{card}": replace(case, limit_mib=case.limit_mib * quarters // 4)
        for name, case in {
            "mlp": Case(partial(mlp, 2304, 5, 512), 4096),
            "encoder": Case(partial(transformer, 576, 2, 288, 14000), 6144, zeroes_first=True),
            "conv": Case(partial(convnet, 72, 3, 240), 6144, amp=True),
            "resnet": Case(partial(vision, "resnet18", 512), 8192, sgd=True),
        }.items()
        for card, quarters in {"small": 2, "medium": 4, "large": 7}.items()
    },
    "curved": {
        "llama-eager-length": Case(
            by_length("LlamaForCausalLM", 32, attn_implementation="eager", **decoder(512, 2, 2000)),
            3072,
            zeroes_first=True,
        ),
        "volume-side": Case(partial(by_volume, 32, 4), 6144),
        "resnet18-side": Case(partial(by_side, "resnet18", 128), 6144, sgd=True),
        "llama-sdpa-length": Case(
            by_length("LlamaForCausalLM", 16, **decoder(1024, 2, 32000)), 5120, amp=True
        ),
    },
}


class Row(NamedTuple):
    batch: int
    fits: int
    peak_mib: int
    retries: int
    live_kib: int = 0
    pass_kib: int = 0
    floor_kib: int = 0
    largest_kib: int = 0
    wanted_kib: int = 0


def train(case: Case, batch: int) -> None:
    with torch.device("cuda"):
        model, draw = case.build()
    if case.sgd:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    else:
        optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        if case.zeroes_first:
            optimizer.zero_grad()
        with torch.device("cuda"):
            inputs = draw(batch)
        with torch.autocast("cuda", torch.bfloat16, enabled=case.amp):
            logits = model(inputs).flatten(0, -2)
            labels = torch.zeros(len(logits), dtype=torch.long, device="cuda")
            loss = nn.functional.cross_entropy(logits, labels)
        del logits
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def read_ring(fits: bool) -> dict[str, int]:
    """The figures that src/cli/trial/rings/passes.c takes from it, and that the planner uses."""
    path = next(Path(os.environ["BSGUARD_TORCH"]).glob(f"torch-{os.getpid()}-*"))
    ring = path.read_bytes()
    path.unlink()
    version, wanted, live, count = RING_HEAD.unpack_from(ring)
    assert version == RING_VERSION
    if not fits:
        return {"wanted_kib": wanted >> 10}
    floors: list[int] = []
    updates = pass_peak = phase_peak = largest = largest_since_update = 0
    spans = ring[RING_HEAD.size : RING_HEAD.size + count * SPAN.size]
    for _, end, _, floor, peak, _, tensor in SPAN.iter_unpack(spans):
        phase_peak = max(phase_peak, peak)
        largest_since_update = max(largest_since_update, tensor)
        if updates:
            floors.append(floor)
        if end == SPAN_ENDS_PASS:
            pass_peak, phase_peak = max(pass_peak, phase_peak), 0
        elif end == SPAN_ENDS_UPDATE:
            updates, phase_peak = updates + 1, 0
            largest, largest_since_update = largest_since_update, 0
    figures = {"live": live, "pass": pass_peak, "floor": min(floors), "largest": largest}
    return {f"{name}_kib": size >> 10 for name, size in figures.items()}


def measure(case: Case, batch: int) -> Row:
    if ctypes.CDLL(None).bsguard_set_temporary_limit(
        EVERY_DEVICE, ctypes.c_uint64(case.limit_mib * MIB)
    ):
        raise RuntimeError("the limit could not be set")
    if case.expandable:
        torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    try:
        train(case, batch)
        fits = 1
    except torch.OutOfMemoryError:
        fits = 0
    stats = torch.cuda.memory_stats()
    peak_mib, retries = stats["reserved_bytes.all.peak"] // MIB, stats["num_alloc_retries"]
    return Row(batch, fits, peak_mib, retries, **read_ring(bool(fits)))


def measure_in_child(case: Case, batch: int) -> Row:
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.write(writer, " ".join(map(str, measure(case, batch))).encode())
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        fields = pipe.read().split()
    os.waitpid(child, 0)
    if not fields:
        sys.exit(f"batch {batch} failed, and not for lack of memory")
    return Row(*map(int, fields))


def record(case: Case, path: Path) -> None:
    rows: list[Row] = []
    largest = 0
    while len(rows) < max(largest + FAILURES_TO_STOP, largest * RECORDED_PAST_EDGE):
        rows.append(measure_in_child(case, len(rows) + 1))
        largest = len(rows) if rows[-1].fits else largest
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [Row._fields, *rows]))
    print(f"{path.name}: {len(rows)} sizes", flush=True)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in SETS or "BSGUARD_TORCH" not in os.environ:
        sys.exit(__doc__)
    cases, folder = SETS[sys.argv[1]], Path(__file__).parent / "curves" / sys.argv[1]
    for name in sys.argv[2:] or cases:
        record(cases[name], folder / f"{name}-{cases[name].limit_mib}.csv")


if __name__ == "__main__":
    main()
