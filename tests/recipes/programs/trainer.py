"""Hands a small GPT-2 and random tokens to Transformers' Trainer. It takes Trainer's options."""

import torch
import transformers

# More than the steps of a confirming run, so one that took them for training would see none.
EVALUATION_BATCHES = 150

parser = transformers.HfArgumentParser(transformers.TrainingArguments)
(settings,) = parser.parse_args_into_dataclasses()
config = transformers.GPT2Config(n_layer=2, n_embd=256, n_head=4, vocab_size=8192)
tokens = torch.randint(config.vocab_size, (config.n_positions,))
sample = {"input_ids": tokens, "labels": tokens}

trainer = transformers.Trainer(
    transformers.GPT2LMHeadModel(config),
    settings,
    train_dataset=[sample] * (settings.max_steps * settings.train_batch_size),
    eval_dataset=[sample] * (EVALUATION_BATCHES * settings.eval_batch_size),
)
trainer.train()
