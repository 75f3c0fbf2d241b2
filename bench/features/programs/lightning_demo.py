"""Trains the language model that ships with Lightning, on generated text.

usage: lightning_demo.py BATCH STEPS"""

import sys

import lightning
import torch
from lightning.pytorch.demos import Transformer

VOCABULARY, LENGTH = 32_000, 512


class LanguageModel(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = Transformer(VOCABULARY, nlayers=1)

    def training_step(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.nll_loss(self.model(tokens, tokens), tokens.view(-1))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main() -> None:
    batch, steps = map(int, sys.argv[1:])
    text = torch.zeros(LENGTH, dtype=torch.long).expand(batch * steps, LENGTH)
    trainer = lightning.Trainer(accelerator="cuda", devices=1, max_epochs=1, barebones=True)
    trainer.fit(LanguageModel(), torch.utils.data.DataLoader(text, batch_size=batch))


if __name__ == "__main__":
    main()
