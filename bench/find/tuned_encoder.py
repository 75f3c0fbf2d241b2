"""Trains bench/workloads' Lightning encoder, or has a tool inside the program choose its batch."""

import argparse
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.tuner import Tuner

sys.path.insert(0, str(Path(__file__).parents[1] / "workloads"))

from lightning_encoder import CLASSES, LENGTH, VOCABULARY, Classifier

SAMPLES = 1_000_000
# As many as the Tuner gives each size.
ACCELERATE_STEPS = 3
ACCELERATE_FIRST_BATCH = 1024


class Data(lightning.LightningDataModule):  # type: ignore[misc]
    def __init__(self, batch_size: int) -> None:
        super().__init__()
        self.batch_size = batch_size
        self.samples = [
            (torch.randint(VOCABULARY, (LENGTH,)), torch.randint(CLASSES, ()))
        ] * SAMPLES

    def train_dataloader(self) -> object:
        return torch.utils.data.DataLoader(self.samples, batch_size=self.batch_size)


def trainer_for(steps: int) -> lightning.Trainer:
    return lightning.Trainer(
        accelerator="cuda",
        devices=1,
        max_steps=steps,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )


def train(batch_size: int, steps: int) -> int:
    trainer_for(steps).fit(Classifier(), datamodule=Data(batch_size))
    return batch_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--choose", choices=["power", "binsearch", "accelerate"])
    args = parser.parse_args()

    if not args.choose:
        batch_size = train(args.batch_size, args.steps)
    elif args.choose == "accelerate":
        from accelerate.utils import find_executable_batch_size

        batch_size = find_executable_batch_size(train, ACCELERATE_FIRST_BATCH)(ACCELERATE_STEPS)
    else:
        tuner = Tuner(trainer_for(args.steps))
        batch_size = tuner.scale_batch_size(Classifier(), datamodule=Data(2), mode=args.choose)
    print(batch_size)


if __name__ == "__main__":
    main()
