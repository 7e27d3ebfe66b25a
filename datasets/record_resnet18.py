"""Records `resnet18.smt2`: every condition on its input's layout that PyTorch tests while it runs a ResNet-18.

    python -m shapegate.datasets.record_resnet18 > datasets/resnet18.smt2

It needs the `torch` extra. The network runs on fake tensors, so it computes nothing.
"""

import torch
from torch import nn

from ..frontends.pytorch import record_smtlib


class Block(nn.Module):
    def __init__(self, channels_in: int, channels: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *_convolution(channels_in, channels, 3, stride), nn.ReLU(), *_convolution(channels, channels, 3, 1)
        )
        self.shortcut = nn.Sequential(*_convolution(channels_in, channels, 1, stride) if stride > 1 else ())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.main(x) + self.shortcut(x))


def _convolution(channels_in: int, channels: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels_in, channels, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(channels)]


def resnet18() -> nn.Module:
    """The 18-layer network of He et al., "Deep Residual Learning for Image Recognition" (2015)."""
    layers = [*_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for channels_in, channels in ((64, 64), (64, 128), (128, 256), (256, 512)):
        layers += [Block(channels_in, channels, channels // channels_in), Block(channels, channels, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)).eval()


def record() -> str:
    network, x = resnet18(), torch.empty(8, 3, 224, 224)
    return "; ResNet-18 in evaluation mode, from record_resnet18.py.\n" + record_smtlib(lambda x: network(x), {"x": x})


if __name__ == "__main__":
    print(record(), end="")
