"""Fine-tunes a small T5 on pairs of many lengths, with Transformers' Trainer.

usage: t5_trainer.py BATCH SAMPLES [STEPS]. With no STEPS it trains for an epoch."""

import random
import sys

import torch
import transformers

LONGEST = 512


class Pairs(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        tokens = torch.full((random.Random(index).randint(LONGEST // 4, LONGEST),), 5)
        return {"input_ids": tokens, "labels": tokens[::4]}


def collate(samples: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    pad = torch.nn.utils.rnn.pad_sequence
    return {key: pad([one[key] for one in samples], batch_first=True) for key in samples[0]}


def main() -> None:
    batch, count, *steps = map(int, sys.argv[1:])
    settings = transformers.TrainingArguments(
        output_dir="t5",
        per_device_train_batch_size=batch,
        num_train_epochs=1,
        max_steps=steps[0] if steps else -1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    config = transformers.T5Config(num_layers=2, decoder_start_token_id=0)
    with settings.device:
        model = transformers.T5ForConditionalGeneration(config)
    transformers.Trainer(model, settings, collate, train_dataset=Pairs(count)).train()


if __name__ == "__main__":
    main()
