"""Trains a transformer encoder to classify generated sequences, with Lightning."""

import argparse

import lightning
import torch

WIDTH, LENGTH, VOCABULARY, CLASSES = 512, 256, 8192, 10


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(WIDTH, nhead=8, batch_first=True)
        self.embed = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.encode = torch.nn.TransformerEncoder(layer, num_layers=6)
        self.classify = torch.nn.Linear(WIDTH, CLASSES)

    def training_step(self, batch: list[torch.Tensor], index: int) -> torch.Tensor:
        tokens, labels = batch
        logits = self.classify(self.encode(self.embed(tokens)).mean(dim=1))
        loss = torch.nn.functional.cross_entropy(logits, labels)
        self.print(f"step {index + 1} loss {loss.item():.4f}", flush=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--precision", default="32-true", help="or 16-mixed, bf16-mixed")
    args = parser.parse_args()

    sample = (torch.randint(VOCABULARY, (LENGTH,)), torch.randint(CLASSES, ()))
    samples = [sample] * (args.batch_size * args.steps)
    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        precision=args.precision,
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(), torch.utils.data.DataLoader(samples, batch_size=args.batch_size))


if __name__ == "__main__":
    main()
