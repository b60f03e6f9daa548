"""ResNet's first convolution in PyTorch, plainly and with our first two rewrites."""

import torch
from torch import nn

from dpen_jax.models.fast.stem import taps_inside

# cuDNN is fastest on a multiple of this many channels.
_GPU_CHANNELS = 32


class Stem(nn.Conv2d):
    """Its input is the images, stacked with one constant plane for each of `constants`."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width, 7, 2, 3, bias=False)

    def forward(self, images: torch.Tensor, constants: torch.Tensor | None = None) -> torch.Tensor:
        if constants is not None:
            images = torch.cat([images, constants[..., None, None].expand(-1, -1, *images.shape[2:])], dim=1)
        return super().forward(images.contiguous(memory_format=torch.channels_last))


class RewrittenStem(Stem):
    """Convolves 2x2 blocks of the square images, and adds the planes' part from a table."""

    def __init__(self, channels: int, width: int, side: int) -> None:
        super().__init__(channels, width)
        self.inside = nn.Buffer(torch.tensor(taps_inside(side), dtype=torch.float32))

    def forward(self, images: torch.Tensor, constants: torch.Tensor | None = None) -> torch.Tensor:
        kernel, plane_kernel = self.weight.tensor_split([images.shape[1]], dim=1)
        blocks = _in_blocks(nn.functional.pad(images, (4, 2 + images.shape[3] % 2) * 2))
        y = torch.conv2d(blocks, _in_blocks(nn.functional.pad(kernel, (1, 0) * 2)))
        if constants is None:
            return y
        table = torch.einsum("hi,opij,wj->phwo", self.inside, plane_kernel, self.inside)
        return y + torch.tensordot(constants, table, dims=1).movedim(3, 1)


def _in_blocks(x: torch.Tensor) -> torch.Tensor:
    count, _, height, width = x.shape
    blocks = x.movedim(1, 3).reshape(count, height // 2, 2, width // 2, -1).transpose(2, 3).flatten(3)
    return nn.functional.pad(blocks, (0, -blocks.shape[3] % _GPU_CHANNELS if x.is_cuda else 0)).movedim(3, 1)
