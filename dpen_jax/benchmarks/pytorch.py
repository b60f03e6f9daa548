"""DPEN and the zone networks in PyTorch, to time ours against: channels last, fused Adam, and bfloat16 on a GPU."""

from typing import Any

from dpen_jax.benchmarks.timing import time_calls
from dpen_jax.core.config import GAZE_NETWORKS, Config, ModelConfig
from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.core.zones import PAPER_ZONES

try:
    import torch
    import torchvision
    from torch import nn
    from torchvision.models.resnet import BasicBlock

    from dpen_jax.benchmarks.pytorch_stem import RewrittenStem, Stem
except ImportError as error:
    raise missing_extra("--pytorch", "torch") from error


def _stage(inputs: int, width: int, count: int, stride: int) -> list[nn.Module]:
    projection = nn.Sequential(nn.Conv2d(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width))
    first = BasicBlock(inputs, width, stride, projection if stride > 1 else None)
    return [first, *(BasicBlock(width, width) for _ in range(count - 1))]


def _stem(channels: int, config: ModelConfig, rewritten: bool) -> Stem:
    return RewrittenStem(channels, config.width, config.image_size) if rewritten else Stem(channels, config.width)


def _after_stem(config: ModelConfig) -> list[nn.Module]:
    width = config.width
    layers = [nn.BatchNorm2d(width), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    for index, count in enumerate(config.blocks):
        layers += _stage(width << max(index - 1, 0), width << index, count, 2 if index else 1)
    return layers


class TorchDPEN(nn.Module):
    def __init__(self, config: ModelConfig, rewritten: bool) -> None:
        super().__init__()
        width, hidden = config.width << (len(config.blocks) - 1), config.hidden
        side = -(-config.image_size // (2 << len(config.blocks)))
        pooled = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 8)]
        extra_stage = _stage(width, width, config.blocks[-1], 2)
        self.calibration = nn.Sequential(_stem(6, config, rewritten), *_after_stem(config), *extra_stage, *pooled)
        self.stem, self.trunk = _stem(20, config, rewritten), nn.Sequential(*_after_stem(config))
        first, second = nn.Conv2d(width, width // 2, 1), nn.Conv2d(width // 2, width // 2, 1)
        self.weighting = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Conv2d(width // 2, 1, 1))
        dense = [nn.Linear(side * side * width, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()]
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout), nn.Flatten(), *dense, nn.Linear(hidden, 2))

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The five pictures are stacked: face frame, scene, facial ROI and both eyes."""
        images = pixels / 127.5 - 1
        vector = nn.functional.normalize(self.calibration(images[:, :6]).float())
        features = self.trunk(self.stem(images[:, 3:], vector))
        return self.head(features * self.weighting(features)).float(), vector


class TorchZones(nn.Module):
    def __init__(self, config: ModelConfig, rewritten: bool) -> None:
        super().__init__()
        name = "squeezenet1_1" if config.network == "squeezenet" else config.network
        self.network = torchvision.models.get_model(name, num_classes=len(PAPER_ZONES))
        if rewritten and not name.startswith("resnet"):
            raise UserError(f"--rewritten changes ResNet's first convolution, which {config.network} does not have.")
        if rewritten:
            self.network.conv1 = _stem(3, config, rewritten)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.network(pixels / 127.5 - 1).float(),)


def _gaze_loss(point: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    triplets = nn.functional.triplet_margin_loss(vector, vector.roll(1, 0), vector.roll(2, 0))
    return (point - 100).norm(dim=1).mean() + triplets


def _counterpart(config: ModelConfig, rewritten: bool) -> tuple[nn.Module, int]:
    """The network, and its input's channels."""
    if config.network == "dpen" and config.use_scene and config.use_calibration:
        return TorchDPEN(config, rewritten), 15
    sizes = {"width", "blocks", "hidden"}
    if config.network not in GAZE_NETWORKS and config.model_dump(include=sizes) == ModelConfig().model_dump(
        include=sizes
    ):
        return TorchZones(config, rewritten), 3
    raise UserError("--pytorch times the whole dpen network and the full-size zone networks only.")


def time_pytorch(
    config: Config, training: bool, size: int, calls: int, mode: str, rewritten: bool = False
) -> dict[str, Any]:
    """It does a little less than ours: no augmentation, no search for triplets and no check for non-finite values."""
    device, side = "cuda" if torch.cuda.is_available() else "cpu", config.model.image_size
    torch.backends.cudnn.benchmark = True
    network, channels = _counterpart(config.model, rewritten)
    network.train(training).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device == "cuda" and not training:
        # As ours does. Autocast alone would convert every kernel at every call.
        network.bfloat16()
    optimizer = torch.optim.Adam(network.parameters(), config.train.learning_rate, fused=True)
    pixels = torch.randint(256, (size, side, side, channels), dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
    zones = torch.randint(len(PAPER_ZONES), (size,), device=device)
    forward = network if mode == "eager" else torch.compile(network, mode=None if mode == "compile" else mode)

    def run(count: int) -> None:
        for _ in range(count):
            with torch.set_grad_enabled(training), torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                outputs = forward(pixels)
            if training:
                optimizer.zero_grad()
                loss = _gaze_loss(*outputs) if config.task == "gaze" else nn.functional.cross_entropy(outputs[0], zones)
                loss.backward()
                optimizer.step()
            else:
                outputs[0].cpu()
        if device == "cuda":
            torch.cuda.synchronize()

    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        **time_calls("step_ms" if training else "call_ms", run, calls, size),
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
        "torch": f"{torch.__version__} {mode}",
        "rewritten": rewritten,
    }
