import importlib.util

import pytest

from dpen_jax.core.errors import UserError
from dpen_jax.simulator.head_mesh import ASSETS
from dpen_jax.simulator.renderer import open_context


@pytest.fixture(scope="session")
def rendering():
    """Skips unless there is a renderer and the head's data can be had."""
    if importlib.util.find_spec("triton"):
        # PyTorch loads it in later tests, and its LLVM crashes the process if Mesa's is loaded first.
        importlib.import_module("triton")
    try:
        open_context().release()
        ASSETS.folder()
    except UserError as error:
        pytest.skip(str(error))
