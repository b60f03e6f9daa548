"""Untrained transformers models in a local folder, biased so that their answers are known."""

import pytest


def save_segmenter(folder, always):
    transformers = pytest.importorskip("transformers", reason='needs the "scenes" extra')
    config = transformers.SegformerConfig(
        depths=[1] * 4,
        hidden_sizes=[8] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=8,
        id2label={0: "road", 1: always},
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    model.decode_head.classifier.bias.data[1] = 50
    model.save_pretrained(folder)
    transformers.SegformerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)
    return str(folder)


def save_detector(folder, always):
    """Finds one object, in the middle half of the picture."""
    transformers = pytest.importorskip("transformers", reason='needs the "scenes" extra')
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_features=["stage1"])
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "d_model": 32}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=1, id2label={0: "dog", 1: always}, **sizes)
    model = transformers.DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[1] = 50
    for parameter in model.bbox_predictor.parameters():
        parameter.data.zero_()
    model.save_pretrained(folder)
    transformers.DetrImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}).save_pretrained(folder)
    return str(folder)
