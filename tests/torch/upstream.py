"""The distributed tests that ship with PyTorch, on Strata: upstream.py RANKS [UNITTEST_ARGUMENT...]

Some need exactly 4 ranks, and some at least 8.
"""

import multiprocessing
import os
import sys
import types
import unittest
from unittest import mock

# PyTorch's test library imports this package for a base class, and these tests use nothing of it.
sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase, ACCEPT=False)
# Which tests apply is decided on import, by the backend's name. Strata takes all of Gloo's.
os.environ.update(BACKEND="gloo", WORLD_SIZE=sys.argv.pop(1), INIT_METHOD="file://",
                  GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

from torch.testing._internal.distributed import distributed_test as upstream  # noqa: E402

upstream.BACKEND = "strata"
upstream.PROFILING_SUPPORTED_BACKENDS.append("strata")
upstream.SEND_RECV_PROFILING_SUPPORTED_BACKENDS.append("strata")
Base = upstream.DistributedTest._DistTestBase

# It takes MPI's tests of all_to_all too.
for test in vars(Base).values():
    if getattr(test, "__unittest_skip_why__", "").startswith("Only MPI supports"):
        test.__unittest_skip__ = False


class Strata(upstream.TestDistBackend, Base):
    def setUp(self):
        super().setUp()
        upstream.INIT_METHOD = os.environ["INIT_METHOD"]
        # Forked, the ranks need not import PyTorch again for each test.
        self._start_processes(multiprocessing.get_context("fork").Process)

    @mock.patch.object(upstream, "BACKEND", "gloo")
    def _test_accumulate_gradients_no_sync(self, *arguments, **options):
        """It puts its model on the CPU only for the backends that it knows by name."""
        super()._test_accumulate_gradients_no_sync(*arguments, **options)

    @unittest.skip("PyTorch logs every backend but its own as 'custom'")
    def test_ddp_logging_data_cpu(self):
        pass


if __name__ == "__main__":
    unittest.main()
