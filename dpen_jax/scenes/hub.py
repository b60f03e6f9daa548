"""Loads a vision model through transformers, from the Hugging Face hub or a local folder."""

from typing import Any

from dpen_jax.core.errors import UserError, missing_extra


def load_vision_model(name: str, auto_class: str, feature: str) -> tuple[Any, Any]:
    """The image processor and the model, on a GPU if PyTorch has one. Only safetensors are read, so no code runs."""
    try:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model, loading = getattr(transformers, auto_class).from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except ImportError as error:
        raise missing_extra(feature, "scenes") from error
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{feature} cannot load {name}: {reason}\nName a hub model with safetensors weights, or its folder."
        ) from error
    # transformers would fill these with random numbers.
    if missing := loading["missing_keys"]:
        raise UserError(f"{feature} cannot use {name}: it has no weights for {min(missing)}. Name a trained model.")
    return processor, model.to("cuda" if torch.cuda.is_available() else "cpu").eval().requires_grad_(False)


def run_vision_model(processor: Any, model: Any, image: Any) -> Any:
    inputs = processor(images=image, return_tensors="pt", input_data_format="channels_last")
    return model(**inputs.to(model.device))
