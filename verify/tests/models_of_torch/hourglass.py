"""Every axis of its input has one size."""

import torch


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.down = torch.nn.Conv2d(64, 32, 5, stride=2, padding=(2, 1), groups=4)
        self.up = torch.nn.ConvTranspose2d(32, 6, 3, stride=2, output_padding=1, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.up(self.down(x).relu())


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(64, 64, 64, 64)]
