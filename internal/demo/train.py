"""Generate the demo's data, train its model, and write both beside this file.

The task is to tell ten kinds of whistle apart in a noisy synthetic spectrogram.
From the repository's root, after bench/setup.sh: bench/.env/bin/python internal/demo/train.py
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

BANDS, FRAMES = 32, 32
STEPS, BATCH = 700, 32
INPUT = "spectrogram"


def contours(t: Tensor) -> Tensor:
    """Each class's pitch, within [-1, 1], as t goes from -1 to 1."""
    return torch.stack(
        [
            0 * t,  # level
            t,  # rise
            -t,  # fall
            1 - 2 * t**2,  # arch
            2 * t**2 - 1,  # dip
            t.sign(),  # step up
            -t.sign(),  # step down
            (torch.pi * t).sin(),  # down, then up
            -(torch.pi * t).sin(),  # up, then down
            0.7 * (3 * torch.pi * t).sin(),  # warble
        ]
    )


def whistles(count: int) -> tuple[Tensor, Tensor]:
    """Spectrograms [count, 1, band, frame] and their classes. Pitch, timing and loudness vary."""

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1).uniform_(low, high)

    labels = torch.randint(10, (count,))
    t = (torch.linspace(-1, 1, FRAMES) - uniform(-0.2, 0.2)) / uniform(0.6, 0.8)
    pitch = uniform(10, 21) + uniform(4, 8) * contours(t)[labels, torch.arange(count)]
    tone = torch.exp(-((torch.arange(BANDS)[:, None] - pitch) / 1.6).square()) * (t.abs() <= 1)
    noisy = uniform(1.3, 2.6) * tone + torch.randn(count, BANDS, FRAMES)
    # Steps of 1/8 are exact in float16, and compress well.
    return (8 * noisy[:, None]).round() / 8, labels


def convolution(inputs: int, outputs: int, stride: tuple[int, int]) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class Classifier(nn.Module):
    """Two convolutions, a gated one, and an LSTM over time."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolution(1, 32, (1, 1)), nn.ReLU(), convolution(32, 64, (2, 2)), nn.ReLU())
        self.value, self.gate = convolution(64, 64, (2, 1)), convolution(64, 64, (2, 1))
        self.pool = nn.MaxPool2d((2, 1))
        self.lstm = nn.LSTM(64 * BANDS // 8, 128)
        self.classes = nn.Linear(128, 10)

    def forward(self, spectrogram: Tensor) -> Tensor:
        x = self.stem(spectrogram)
        x = self.pool(self.value(x) * self.gate(x).sigmoid())
        steps, _ = self.lstm(x.permute(3, 0, 2, 1).flatten(2))
        return self.classes(steps.mean(0))


def train(model: nn.Module) -> None:
    """Every batch is new, so there is nothing to overfit."""
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=STEPS, pct_start=0.15)
    for _ in range(STEPS):
        spectrograms, labels = whistles(BATCH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(spectrograms), labels).backward()
        optimizer.step()
        schedule.step()
    model.eval()


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    (calib, _), (evaluation, labels) = whistles(64), whistles(300)
    model = Classifier()
    train(model)

    here = Path(__file__).parent
    torch.onnx.export(
        model,
        (calib[:1],),
        here / "model.onnx",
        dynamo=False,
        opset_version=17,
        input_names=[INPUT],
        output_names=["logits"],
        dynamic_axes={INPUT: {0: "batch"}, "logits": {0: "batch"}},
    )
    onnx.checker.check_model(here / "model.onnx", full_check=True)
    np.savez_compressed(here / "calib.npz", spectrogram=calib.half().numpy())
    np.savez_compressed(here / "eval.npz", spectrogram=evaluation.half().numpy())
    np.save(here / "labels.npy", labels.numpy())
    print(f"accuracy {(model(evaluation).argmax(1) == labels).float().mean():.1%}")


if __name__ == "__main__":
    main()
