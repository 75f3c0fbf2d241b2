"""Trains a Llama on eight tokens, so that nearly all of its memory is what `estimate` calls fixed.

usage: fixed_costs.py MODEL PRECISION none|zero1|zero2|zero3|fsdp

PRECISION is as for `estimate`, and a quantised model gets LoRA. Sharding needs torchrun.
The last line is JSON: the model's counts, and the bytes of tensors as the optimizer's step ends."""

import json
import os
import sys

import torch
import transformers

folder, precision, shard = sys.argv[1:]
config = transformers.AutoConfig.from_pretrained(folder)
rank = int(os.environ.get("LOCAL_RANK", 0))
torch.cuda.set_device(rank)


def empty_model(dtype):
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)


def place(model):
    model.to_empty(device="cuda")
    model.tie_weights()
    return model


def quantised():
    import peft

    four_bits = dict(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype="bfloat16"
    )
    bits = dict(load_in_8bit=True) if precision == "int8" else four_bits
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, quantization_config=transformers.BitsAndBytesConfig(**bits)
    )
    return peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules="all-linear"))


def with_fsdp2():
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    model = empty_model(torch.bfloat16 if precision == "pure-bf16" else torch.float32)
    policy = MixedPrecisionPolicy(torch.bfloat16 if precision == "bf16" else None)
    for unit in *model.model.layers, model:
        fully_shard(unit, mp_policy=policy)
    return model.to_empty(device="cuda")


def adamw(model):
    return torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)


def with_deepspeed():
    import deepspeed

    settings = {
        "train_micro_batch_size_per_gpu": 1,
        "bf16": {"enabled": precision == "bf16"},
        "zero_optimization": {"stage": int(shard[-1])},
    }
    model = place(empty_model(torch.bfloat16 if precision == "bf16" else torch.float32))
    return deepspeed.initialize(model=model, optimizer=adamw(model), config=settings)[0]


whole = empty_model(torch.bfloat16)
tables = {whole.get_input_embeddings().weight, whole.get_output_embeddings().weight}
facts = {"params": whole.num_parameters(), "embedding_params": sum(t.numel() for t in tables)}
facts["trainable_params"] = facts["params"]

if shard != "none":
    torch.distributed.init_process_group("nccl")
if shard.startswith("zero"):
    model = optimizer = with_deepspeed()
elif shard == "fsdp":
    model = with_fsdp2()
elif precision.startswith("int"):
    model = quantised()
    facts["trainable_params"] = model.get_nb_trainable_parameters()[0]
    facts["params"] += facts["trainable_params"]
else:
    model = place(empty_model(torch.bfloat16 if precision == "pure-bf16" else torch.float32))
if not shard.startswith("zero"):
    optimizer = adamw(model)

tokens = torch.arange(8, device="cuda")[None]
for _ in range(2):
    loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
    model.backward(loss) if shard.startswith("zero") else loss.backward()
    optimizer.step()
    facts["held_bytes"] = torch.cuda.memory_allocated()
    optimizer.zero_grad()
facts["peak_tensor_bytes"] = torch.cuda.max_memory_allocated()
if rank == 0:
    print(json.dumps(facts))
if shard != "none":
    torch.distributed.destroy_process_group()
