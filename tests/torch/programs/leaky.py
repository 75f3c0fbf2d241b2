"""A training loop that keeps one tensor from every step."""

import torch
import torchvision

model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.AdamW(model.parameters())
history = []


def step():
    images = torch.zeros(64, 3, 224, 224, device="cuda")
    history.append(torch.zeros(400 << 20, dtype=torch.uint8, device="cuda"))
    loss = model(images).mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


for _ in range(6):
    step()
