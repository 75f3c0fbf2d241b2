"""Hands Lightning's demo language model and data set to LightningCLI, whose options it takes."""

from pathlib import Path

from lightning import LightningDataModule
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.demos import LightningTransformer, WikiText2
from torch.utils.data import DataLoader


class Model(LightningTransformer):
    # The demo has no validation, without which Lightning leaves out its sanity check.
    validation_step = LightningTransformer.training_step

    def prepare_data(self):
        """The demo's would download its text."""


class Text(LightningDataModule):
    def __init__(self, folder: Path, block_size: int, batch_size: int):
        super().__init__()
        self.blocks = WikiText2(folder, block_size, download=False)
        self.batch_size = batch_size

    def train_dataloader(self):
        return DataLoader(self.blocks, self.batch_size, drop_last=True)

    val_dataloader = train_dataloader


LightningCLI(Model, Text)
