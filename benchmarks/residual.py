"""A residual network with its training script, as `--code` usually meets one. It is never trained."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

WIDTH = 128


class Block(nn.Module):
    def __init__(self, width, dropout):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x):
        return x + self.dropout(self.down(F.gelu(self.up(self.norm(x)))))


class Residual(nn.Module):
    def __init__(self, inputs=784, classes=10, depth=3, dropout=0.1):
        super().__init__()
        self.stem = nn.Linear(inputs, WIDTH)
        self.blocks = nn.ModuleList([Block(WIDTH, dropout) for _ in range(depth)])
        self.head = nn.Linear(WIDTH, classes)

    def forward(self, x):
        x = F.relu(self.stem(x.flatten(1)))
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def run_epoch(model, loader, optimizer=None):
    model.train(optimizer is not None)
    total, correct, count = 0.0, 0, 0
    for images, labels in loader:
        logits = model(images)
        loss = F.cross_entropy(logits, labels)
        if optimizer:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        total += loss.item() * len(labels)
        correct += (logits.argmax(1) == labels).sum().item()
        count += len(labels)
    return total / count, correct / count


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--dropout", type=float, default=0.1)
    arguments = parser.parse_args()
    training, validation = (DataLoader(TensorDataset(*part), 100) for part in torch.load(arguments.data))
    model = Residual(dropout=arguments.dropout)
    optimizer = torch.optim.AdamW(model.parameters(), arguments.rate)
    best = 0.0
    for epoch in range(20):
        loss, _ = run_epoch(model, training, optimizer)
        with torch.no_grad():
            _, accuracy = run_epoch(model, validation)
        print(f"epoch {epoch}: loss {loss:.4f}, accuracy {accuracy:.2%}")
        if accuracy > best:
            best = accuracy
            torch.save(model.state_dict(), "residual.pth")


if __name__ == "__main__":
    main()
