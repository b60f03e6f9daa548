"""ImageNet weights, from timm or torchvision checkpoints."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from flax import nnx

from dpen_jax.core.errors import UserError, missing_extra
from dpen_jax.models.resnet import ResNet
from dpen_jax.models.zone_networks import VGG16, AlexNet, DenseHead, SqueezeNet

_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
# Positions in torchvision's `features` and `classifier` sequences.
_CONV_POSITIONS = {AlexNet: (0, 3, 6, 8, 10), VGG16: (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)}
_DENSE_POSITIONS = {AlexNet: (1, 4), VGG16: (0, 3)}
_FIRE_POSITIONS = (3, 4, 6, 7, 9, 10, 11, 12)


def load_pretrained(network: nnx.Module, source: str) -> None:
    """Fills every trunk of the network. Any weight that is missing or of another shape is an error."""
    checkpoint = _Checkpoint(source)
    for _, module in nnx.iter_modules(network):
        if isinstance(module, ResNet):
            _load_resnet(module, checkpoint)
        elif isinstance(module, SqueezeNet):
            _load_squeezenet(module, checkpoint)
        elif isinstance(module, AlexNet | VGG16):
            for conv, position in zip(module.convs, _CONV_POSITIONS[type(module)], strict=True):
                checkpoint.fill_conv(conv, f"features.{position}")
            _load_dense_head(network.head, module, checkpoint)  # type: ignore[attr-defined]


class _Checkpoint:
    def __init__(self, source: str) -> None:
        self.source, self.arrays = source, _read(source)

    def get(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise UserError(f"{self.source} has no {name}, so it is not for this network. See model.pretrained.")
        return np.asarray(self.arrays[name], np.float32)

    def fill(self, variable: nnx.Variable, name: str, value: np.ndarray | None = None) -> None:
        value = self.get(name) if value is None else value
        if value.shape != variable.shape:
            raise UserError(
                f"{self.source} does not fit: its {name} gives {value.shape} and the network needs {variable.shape}. "
                "Check model.network, model.width, model.hidden and model.image_size."
            )
        variable.set_value(np.ascontiguousarray(value))

    def kernel(self, name: str) -> np.ndarray:
        return self.get(f"{name}.weight").transpose(2, 3, 1, 0)

    def fill_conv(self, conv: nnx.Conv, name: str) -> None:
        self.fill(conv.kernel, name, self.kernel(name))
        if conv.bias is not None:
            self.fill(conv.bias, f"{name}.bias")

    def fill_norm(self, norm: nnx.BatchNorm, name: str) -> None:
        for own, theirs in (("scale", "weight"), ("bias", "bias"), ("mean", "running_mean"), ("var", "running_var")):
            self.fill(getattr(norm, own), f"{name}.{theirs}")


def _load_resnet(trunk: ResNet, checkpoint: _Checkpoint) -> None:
    # A stem that sees several pictures shares the RGB kernel among them. Constant planes keep their random start.
    kernel = np.array(trunk.stem.conv.kernel.get_value())
    channels = 3 * trunk.pictures
    shared = np.tile(checkpoint.kernel("conv1"), (1, 1, trunk.pictures, 1)) / trunk.pictures
    if shared.shape == kernel[:, :, :channels].shape:
        shared = np.concatenate([shared, kernel[:, :, channels:]], axis=2)
    checkpoint.fill(trunk.stem.conv.kernel, "conv1", shared)
    checkpoint.fill_norm(trunk.stem.norm, "bn1")
    for stage_number, stage in enumerate(trunk.stages, 1):
        for block_number, block in enumerate(stage.layers):
            prefix = f"layer{stage_number}.{block_number}"
            for number, (conv, norm) in enumerate(zip(block.convs, block.norms, strict=True), 1):
                checkpoint.fill_conv(conv, f"{prefix}.conv{number}")
                checkpoint.fill_norm(norm, f"{prefix}.bn{number}")
            if block.projects:
                checkpoint.fill_conv(block.shortcut_conv, f"{prefix}.downsample.0")
                checkpoint.fill_norm(block.shortcut_norm, f"{prefix}.downsample.1")


def _load_squeezenet(trunk: SqueezeNet, checkpoint: _Checkpoint) -> None:
    checkpoint.fill_conv(trunk.conv, "features.0")
    for fire, position in zip(trunk.fires, _FIRE_POSITIONS, strict=True):
        for part in ("squeeze", "expand1x1", "expand3x3"):
            checkpoint.fill_conv(getattr(fire, part), f"features.{position}.{part}")


def _load_dense_head(head: DenseHead, trunk: AlexNet | VGG16, checkpoint: _Checkpoint) -> None:
    from_timm = "pre_logits.fc1.weight" in checkpoint.arrays
    for index, (dense, position) in enumerate(zip(head.hidden, _DENSE_POSITIONS[type(trunk)], strict=True)):
        name = f"pre_logits.fc{index + 1}" if from_timm else f"classifier.{position}"
        weight = checkpoint.get(f"{name}.weight")
        # PyTorch flattens a feature map channel by channel; we flatten it position by position.
        by_channel = weight.reshape(len(weight), trunk.outputs if index == 0 else 1, -1)
        checkpoint.fill(dense.kernel, name, by_channel.transpose(2, 1, 0).reshape(-1, len(weight)))
        checkpoint.fill(dense.bias, f"{name}.bias")  # type: ignore[arg-type]


def _read(source: str) -> dict[str, np.ndarray]:
    if not source.endswith(_FILE_SUFFIXES):
        path = _download(source)
    elif not (path := Path(source)).is_file():
        raise UserError(f"model.pretrained names {source}, which is not a file.")
    try:
        return safetensors.numpy.load_file(path) if path.suffix == ".safetensors" else _read_torch(path)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{source} is not a readable file of weights: {str(error).splitlines()[0]}") from error


def _read_torch(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError as error:
        raise missing_extra(f"Reading {path}", "torch") from error
    return {name: tensor.detach().numpy() for name, tensor in torch.load(path, "cpu", weights_only=True).items()}


def _download(name: str) -> Path:
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    except Exception as error:
        raise UserError(
            f"cannot get {name} from the Hugging Face hub ({type(error).__name__}). "
            "Check the name, or set model.pretrained to a .safetensors or .pth file."
        ) from error
