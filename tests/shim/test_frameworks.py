"""JAX and CuPy under a limit: each sees the smaller card, is refused beyond it, and goes on."""

import pytest
from clients import run_client
from harness import GIB

pytestmark = pytest.mark.gpu_only("the simulator does not run JAX or CuPy")

LIMIT = {"BSGUARD_LIMIT": "4G", "BSGUARD_OVERHEAD": None}


def test_cupy(gpu):
    code = """
        import cupy
        print(cupy.cuda.runtime.memGetInfo()[1])
        try:
            cupy.empty(5 << 30, dtype="uint8")
        except cupy.cuda.memory.OutOfMemoryError:
            print("refused")
        print(int(cupy.ones(1 << 20, dtype="int32").sum()))
    """
    assert run_client(gpu, "cupy", code, **LIMIT) == [str(4 * GIB), "refused", str(1 << 20)]


@pytest.mark.parametrize("preallocates", ["true", "false"])
def test_jax(gpu, preallocates):
    code = """
        import jax
        print(jax.devices("gpu")[0].memory_stats()["bytes_limit"])
        try:
            jax.numpy.ones((5, 1 << 28), "float32").block_until_ready()
        except Exception as error:
            print("refused" if "RESOURCE_EXHAUSTED" in str(error) else repr(error))
        print(int(jax.numpy.ones(1 << 20, "int32").sum()))
    """
    settings = {
        "XLA_PYTHON_CLIENT_PREALLOCATE": preallocates,
        "XLA_PYTHON_CLIENT_MEM_FRACTION": None,
    }
    arena_bytes, *rest = run_client(gpu, "jax", code, **settings, **LIMIT)
    assert int(arena_bytes) == pytest.approx(3 * GIB, rel=0.01)
    assert rest == ["refused", str(1 << 20)]
