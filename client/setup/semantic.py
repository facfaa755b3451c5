"""Semantic search as a step of set-up: what turning it on would fetch and send."""

import os

from memspace.node.local.settings import load_settings
from memspace.node.semantic.embedders import DEFAULT_MODEL, require, shown
from memspace.node.semantic.table import Generation
from memspace.node.system.home import Home

_DEFAULT_MEGABYTES = 24


def is_on(home: Home) -> bool:
    return Generation.current(home.path / "vectors") is not None


def consequences(home: Home) -> str:
    """Raises CannotEmbed, with how to get them, if the packages are missing."""
    settings = load_settings(home.config)[0].semantic
    if settings.endpoint:
        require("numpy")
        return f"It sends your redacted history and your queries to {shown(settings.endpoint)}"
    require("numpy", "onnxruntime", "tokenizers")
    model = settings.model or DEFAULT_MODEL
    if (folder := home.config.parent / os.path.expanduser(model)).is_dir():
        return f"It runs the model in {folder}, and no text leaves this machine"
    require("huggingface_hub")
    what = f"a small model ({_DEFAULT_MEGABYTES} MB)" if model == DEFAULT_MODEL else model
    return f"It downloads {what} from Hugging Face, and no text leaves this machine"
