"""Every test runs on a runtime of tiny blocks, so that small arrays are sharded."""

import os

import hypothesis
import pytest

import spillway as sw

os.environ["SCIPY_ARRAY_API"] = "1"  # For scikit-learn, before SciPy is imported.
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None,
                                     max_examples=60,
                                     suppress_health_check=list(hypothesis.HealthCheck))
hypothesis.settings.register_profile("thorough", hypothesis.settings.get_profile("seeded"),
                                     derandomize=False, max_examples=3000)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def runtime():
    return sw.set_runtime(sw.Runtime(split=2, block_size="4KiB", device_memory="256MiB"))
