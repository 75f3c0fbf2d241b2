"""Writes a model folder with no weights in it, for runs on the simulated GPU.

Transformers loads it like the real model, and it needs the same GPU memory. Its safetensors are
sparse files, which read as zeros and take no room on the disk.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

MIB = 1 << 20
# Linux refuses to map a single file that is larger than the host's memory.
SHARD_BYTES = 2048 * MIB
MOST_CONFIG_BYTES = 16 * MIB
MOST_COPIED_BYTES = 256 * MIB
MOST_LAYERS = 10_000
COMPANIONS = (
    *("*tokenizer*.json", "*token*map.json", "added_tokens.json", "*vocab*.json", "*vocab*.txt"),
    *("merges.txt", "*.model", "tokenizer.model.*", "*.spm", "*.tiktoken", "tekken.json"),
    *("bpe.codes", "dict.txt", "normalizer.json", "chat_template.*", "*.jinja"),
    *("generation_config.json", "*processor_config.json"),
)
TYPE_NAMES = {
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{"bfloat16": "BF16", "uint8": "U8", "bool": "BOOL", "complex64": "C64"},
}
MARKER = "NO_WEIGHTS.txt"
WARNING = (
    "This model holds no weights: every tensor reads as zeros. bsguard.stub_model wrote it to "
    "measure GPU memory. Whatever it generates, and whatever is trained from it, is junk."
)


class Refusal(Exception):
    """Its text is for the user."""


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    if not path.is_file():
        raise Refusal(f"there is no {path}; give the folder that holds the model's config.json")
    if path.stat().st_size > MOST_CONFIG_BYTES:
        raise Refusal(f"{path} is larger than {MOST_CONFIG_BYTES // MIB} MiB")
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{path} is not JSON: {error}") from None
    if not isinstance(config, dict) or "model_type" not in config:
        raise Refusal(
            f'{path} has no "model_type", so it is not the config of a Transformers model'
        )
    if config.get("quantization_config"):
        raise Refusal(
            f"{path} is of a quantised model, whose tensors cannot be told from its config; take "
            "the original model's, and quantise it as it is loaded"
        )
    for part in config, *(value for value in config.values() if isinstance(value, dict)):
        for key, value in part.items():
            if "layer" in key and isinstance(value, int) and value > MOST_LAYERS and "num" in key:
                raise Refusal(f"{path} has {value} for {key}; the most is {MOST_LAYERS}")
    return config


def build_on_meta(folder: Path, trust_remote_code: bool) -> Any:
    import torch
    import transformers

    trust = {"trust_remote_code": trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True, **trust)
    dtype = (config.dtype if hasattr(config, "dtype") else config.torch_dtype) or torch.float32
    named = [getattr(transformers, name, None) for name in config.architectures or ()]
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or (
        "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    )
    with torch.device("meta"):
        if any(named):
            model = next(filter(None, named))._from_config(config)
        else:
            auto = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModel
            model = auto.from_config(config, **trust)
    return model.to(dtype)


def saved_tensors(model: Any) -> dict[str, Any]:
    """Tied weights are saved once, under the name that the others are tied to."""
    tied = getattr(model, "all_tied_weights_keys", None) or ()
    tensors = model.state_dict(keep_vars=True)
    first_names: dict[int, str] = {}
    for name in sorted(tensors, key=lambda name: name in tied):
        first_names.setdefault(id(tensors[name]), name)
    return {name: tensors[name] for name in first_names.values()}


def write_shard(path: Path, tensors: dict[str, Any]) -> None:
    header: dict[str, Any] = {"__metadata__": {"format": "pt", "bsguard": WARNING}}
    end = 0
    # Widest first, so that each lies at a multiple of its element's size.
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].element_size()):
        dtype = TYPE_NAMES[str(tensor.dtype).removeprefix("torch.")]
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "xb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)
    if path.stat().st_blocks * 512 > len(text) + max(end // 2, 16 * MIB):
        raise Refusal(f"the file system of {path.parent} has no sparse files; choose another")


def write_weights(folder: Path, tensors: dict[str, Any]) -> int:
    shards: list[dict[str, Any]] = []
    room_bytes = 0
    for name, tensor in tensors.items():
        if not shards or tensor.nbytes > room_bytes:
            shards.append({})
            room_bytes = SHARD_BYTES
        shards[-1][name] = tensor
        room_bytes -= tensor.nbytes
    places = {}
    for number, shard in enumerate(shards, 1):
        part = f"-{number:05}-of-{len(shards):05}" * (len(shards) > 1)
        write_shard(folder / f"model{part}.safetensors", shard)
        places.update(dict.fromkeys(shard, f"model{part}.safetensors"))
    total_bytes: int = sum(tensor.nbytes for tensor in tensors.values())
    if len(shards) > 1:
        index = {"metadata": {"total_size": total_bytes}, "weight_map": places}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    return total_bytes


def copy_companions(source: Path, target: Path, with_code: bool) -> None:
    """The tokenizer, chat templates and generation settings. Other files may hold secrets."""
    patterns = [*COMPANIONS, *["*.py"] * with_code]
    for path in [*source.iterdir(), *source.glob("additional_chat_templates/*")]:
        if not path.is_file() or path.name.startswith(".") or not any(map(path.match, patterns)):
            continue
        if path.stat().st_size > MOST_COPIED_BYTES:
            print(f"left out {path}: over {MOST_COPIED_BYTES // MIB} MiB", file=sys.stderr)
            continue
        copy = target / path.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        copy.touch(mode=path.stat().st_mode & 0o666 | 0o600)
        shutil.copyfile(path, copy)


def names_own_code(source: Path) -> bool:
    """Whether the model, its tokenizer or its processor is defined by files beside it."""
    configs = [path for path in source.glob("*config.json") if path.is_file()]
    small = [path for path in configs if path.stat().st_size <= MOST_CONFIG_BYTES]
    return any(b'"auto_map"' in path.read_bytes() for path in small)


def write_stub(source: Path, target: Path, trust_remote_code: bool = False) -> str:
    """Returns a line about what it wrote. If it fails, it leaves nothing behind."""
    config = read_config(source)
    if os.path.lexists(target):
        raise Refusal(f"{target} exists already, and is left alone; name a new folder")
    target.mkdir(parents=True)
    try:
        copy_companions(source, target, names_own_code(source))
        (target / MARKER).write_text(WARNING + "\n")
        (target / "config.json").write_text(json.dumps(config, indent=2) + "\n")
        try:
            tensors = saved_tensors(build_on_meta(target, trust_remote_code))
        except ModuleNotFoundError as error:
            raise Refusal(f"{error}; run this with the Python that you train with") from None
        except Exception as error:
            reason = str(error).replace(str(target), str(source))
            reason = f"it does not know {reason}" if isinstance(error, KeyError) else reason
            raise Refusal(f"Transformers cannot build the model in {source}: {reason}") from None
        total_bytes = write_weights(target, tensors)
    except BaseException:
        shutil.rmtree(target)
        raise
    count = sum(tensor.numel() for tensor in tensors.values())
    disk_bytes = sum(path.stat().st_blocks * 512 for path in target.rglob("*"))
    return (
        f"{target} holds no weights. It stands for {count:,} parameters in "
        f"{total_bytes / (1 << 30):.2f} GiB, and takes {disk_bytes / MIB:.1f} MiB of disk."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bsguard.stub_model", description=__doc__)
    parser.add_argument(
        "source", metavar="CONFIG_FOLDER", help="with config.json and the tokenizer"
    )
    parser.add_argument("target", metavar="NEW_FOLDER", help="must not exist")
    parser.add_argument(
        "--trust-remote-code", action="store_true", help="run the model's code in CONFIG_FOLDER"
    )
    args = parser.parse_args()
    source, target = Path(args.source).expanduser(), Path(args.target).expanduser()
    try:
        print(write_stub(source, target, args.trust_remote_code))
    except (Refusal, OSError) as error:
        print(f"bsguard.stub_model: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
