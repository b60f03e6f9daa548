"""The gaze-zone paper's best model and its recipe: ImageNet SqueezeNet on the upper half of the face.

Download torchvision's weights first, as docs/training.md describes.
"""

from dpen_jax.core.config import Config, DataConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(balance=True, validation_fraction=0.05),
        model=ModelConfig(
            network="squeezenet", input="upper_face", image_size=227, pretrained="squeezenet1_1-b8a52dc0.pth"
        ),
        train=TrainConfig(epochs=50, batch_size=64, learning_rate=1e-4, checkpoint_every=500),
    )
