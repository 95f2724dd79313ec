"""Strata's collectives for torch.distributed on CPU tensors.

    import strata_torch
    torch.distributed.init_process_group("strata")
"""

import atexit
import sys
from importlib import resources
from typing import Any

import torch
import torch.distributed as dist

# PyTorch's C++ interface changes from release to release, and the loader would only name a symbol.
_built_for = resources.files(__name__).joinpath("torch-version.txt").read_text().strip()
if _built_for != torch.__version__:
    raise ImportError(
        f"strata_torch was built for PyTorch {_built_for}, but {torch.__version__} is installed; "
        "build it again with pip install --no-build-isolation --no-cache-dir --force-reinstall "
        "--no-deps"
    )

from . import _backend  # noqa: E402

__all__ = ["register"]
__version__: str = _backend.version()


def _default_backend() -> Any:
    """The default group's backend for CPU tensors, if it is Strata's."""
    if not dist.is_initialized() or "cpu:strata" not in dist.get_backend_config().split(","):
        return None
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    return getattr(backend, "wrapped_pg", backend)  # TORCH_DISTRIBUTED_DEBUG=DETAIL wraps it


def _make_backend(group: Any, _options: object) -> Any:
    ranks = group.global_ranks_in_group
    parent = _default_backend() if ranks else None
    return _backend.make_backend(
        group.store, group.group_rank, group.group_size, group.timeout, ranks, parent
    )


def register() -> None:
    """Makes "strata" a backend's name. Importing this package does so."""
    # Claiming GPU tensors lets the backend refuse them in words that say what to do.
    dist.Backend.register_backend(
        "strata", _make_backend, extended_api=True, devices=["cpu", "cuda"]
    )


register()
atexit.register(lambda: _backend.prepare_exit(hasattr(sys, "last_value")))
