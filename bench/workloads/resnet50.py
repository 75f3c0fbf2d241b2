"""Trains torchvision's ResNet-50 on generated images, in a plain loop."""

import argparse

import torch
import torchvision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--amp", action="store_true", help="float16 with a gradient scaler")
    args = parser.parse_args()

    with torch.device("cuda"):
        model = torchvision.models.resnet50()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    scaler = torch.amp.GradScaler(enabled=args.amp)
    for step in range(1, args.steps + 1):
        images = torch.randn(args.batch_size, 3, args.image_size, args.image_size, device="cuda")
        labels = torch.randint(1000, (args.batch_size,), device="cuda")
        with torch.autocast("cuda", enabled=args.amp):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        print(f"step {step} loss {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    main()
