"""A Vision Transformer over one stream: template tokens, then search tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from quadfusion_ros.model.imagenet import DEVIATION, MEAN

PATCH = 16


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` is added to the attention's logits."""
        qkv = self.qkv(self.norm1(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], bias)
        tokens = tokens + self.proj(attended.transpose(1, 2).flatten(2))
        return tokens + self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class Vit(nn.Module):
    """Windows are uint8 (batch, side, side, 3). The search window's side is `size`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int, width: int, depth: int, heads: int) -> None:
        super().__init__()
        grid = size // PATCH
        self.patches = nn.Linear(PATCH * PATCH * 3, width)
        self.template_places = nn.Parameter(0.02 * torch.randn(1, (grid // 2) ** 2, width))
        self.search_places = nn.Parameter(0.02 * torch.randn(1, grid**2, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width, 1e-6)
        for name, levels in ("mean", MEAN), ("deviation", DEVIATION):
            self.register_buffer(name, 255 * torch.tensor(levels * PATCH**2), persistent=False)

    def embed_template(self, windows: Tensor) -> Tensor:
        return self._embed(windows) + self.template_places

    def forward(self, template: Tensor, search: Tensor) -> Tensor:
        """A stream's features, from its template's tokens and its search window."""
        tokens = torch.cat([template, self._embed(search) + self.search_places], 1)
        return self.norm(self.blocks(tokens))

    def _embed(self, windows: Tensor) -> Tensor:
        grid = int(windows.shape[1]) // PATCH
        rows = windows.reshape(-1, grid, PATCH, grid, PATCH * 3).transpose(2, 3)
        pixels = rows.reshape(-1, grid**2, PATCH * PATCH * 3).to(self.mean.dtype)
        return self.patches((pixels - self.mean) / self.deviation)
