"""Lets Lightning's Tuner choose the batch size, and trains at it unless told `tune-only`."""

import sys

import lightning
import torch
from lightning.pytorch.tuner import Tuner
from torch import nn
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    batch_size = 2

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Embedding(100, 512), nn.GELU(), nn.Linear(512, 512), nn.GELU())

    def training_step(self, tokens):
        return self.net(tokens).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def train_dataloader(self):
        return DataLoader(torch.zeros(128, 1024, dtype=torch.long), self.batch_size)


model = Model()
trainer = lightning.Trainer(max_steps=3, logger=False, enable_checkpointing=False)
Tuner(trainer).scale_batch_size(model, init_val=8, max_trials=3)
if "tune-only" not in sys.argv:
    trainer.fit(model)
print("chose", model.batch_size)
