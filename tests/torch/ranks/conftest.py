"""Every rank of a torchrun job runs the tests of this folder, in the same order."""

import os
from datetime import timedelta

import pytest
import strata_torch  # noqa: F401
import torch
import torch.distributed as dist


@pytest.fixture(scope="session", autouse=True)
def gloo():
    """The reference, beside a default group that is Strata's."""
    torch.set_num_threads(1)
    dist.init_process_group("strata", timeout=timedelta(seconds=120))
    yield dist.new_group(backend="gloo")
    dist.destroy_process_group()


@pytest.fixture
def rank():
    return int(os.environ["RANK"])


@pytest.fixture
def size():
    return int(os.environ["WORLD_SIZE"])


@pytest.fixture
def several(size):
    if size == 1:
        pytest.skip("needs two ranks")


@pytest.fixture
def group(gloo, several):
    """A group that a test may break. No rank destroys it while another still looks at it."""
    made = dist.new_group()
    yield made
    dist.barrier(gloo)
    dist.destroy_process_group(made)
