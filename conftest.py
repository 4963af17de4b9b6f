"""What the tests and the notebooks share. Settings go in the environment, so that every process they start has them."""

import gc
import os
from importlib.metadata import version
from pathlib import Path

import pytest

UNOPTIMISED = "JAX_DISABLE_MOST_OPTIMIZATIONS"
XLA_FLAGS = ["--xla_cpu_parallel_codegen_split_count=1", "--xla_cpu_multi_thread_eigen=false"]
if version("jaxlib").startswith("0.10."):  # It halves the time to compile. Later releases refuse the flag.
    XLA_FLAGS.append("--xla_cpu_use_fusion_emitters=false")

SETTINGS = {
    "JAX_COMPILATION_CACHE_DIR": str(Path(__file__).parent / ".jax_cache"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    # Most tests run a compiled program for less time than optimising it takes.
    UNOPTIMISED: "1",
    "XLA_FLAGS": " ".join(XLA_FLAGS),
    # The test processes already fill the cores.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PJRT_NPROC": "1",
    # Otherwise glibc hands each large array back to the system, and pays to have its pages cleared again.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
for name, value in SETTINGS.items():
    os.environ.setdefault(name, value)

# Nearly all of the millions of objects are modules and JAX's caches, which each collection would search in vain.
gc.set_threshold(50_000, 20, 100)


def pytest_itemcollected(item):
    if item.path.suffix == ".ipynb":
        item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.optimised)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """What a test with the mark ``optimised`` compiles is optimised, in this process and in those that it starts."""
    if not item.get_closest_marker("optimised"):
        return (yield)
    import jax

    before = jax.config.read(UNOPTIMISED.lower())
    jax.config.update(UNOPTIMISED.lower(), False)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(UNOPTIMISED, "0")
            return (yield)
    finally:
        jax.config.update(UNOPTIMISED.lower(), before)
