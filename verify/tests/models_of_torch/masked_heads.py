"""The module checks its width, so only the constructor can make it narrower."""

import torch


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.attention = torch.nn.MultiheadAttention(width, heads, batch_first=True, bias=False)

    def forward(self, x: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        return self.attention(x, x, x, key_padding_mask=padding, need_weights=False)[0]


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(3, 1001, 2048), torch.rand(3, 1001) > 0.7]


def get_init_inputs() -> list[int]:
    return [2048]
