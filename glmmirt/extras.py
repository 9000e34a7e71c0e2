"""The optional parts, which are imported on use."""

from importlib import import_module
from types import ModuleType

from glmmirt.errors import GlmmirtError


def need(module: str, extra: str) -> ModuleType:
    """Import a module that the named extra installs, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GlmmirtError(
            f"This needs {module.partition('.')[0]}. In glmmirt's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
