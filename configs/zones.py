"""The recommended gaze-zone model: ImageNet ResNet-18 on the face with its context."""

from dpen_jax.core.config import AugmentConfig, Config, LossConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(network="resnet18", input="face_context", dropout=0.1, pretrained="timm/resnet18.tv_in1k"),
        augment=AugmentConfig(crop_shift=0.06, crop_zoom=0.1, colour=0.3),
        loss=LossConfig(weigh_zones=True, label_smoothing=0.05),
        train=TrainConfig(epochs=50, batch_size=64, learning_rate=3e-4, schedule="cosine", checkpoint_every=500),
    )
