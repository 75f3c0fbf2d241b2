"""A PyTorch with no CUDA is named in the last line, whether the program dies or falls back."""

import sys

import pytest
from finding import last_line
from suites import run_suite, write_suite

pytestmark = pytest.mark.sim_only("is about --sim")

TORCH = """
import os
from types import SimpleNamespace as Names
__version__, hooks = "2.9.0+cpu", []
version = Names(cuda=os.environ.get("BUILT_FOR"))
cuda = Names(_lazy_call=lambda _: None)
autograd = Names(backward=lambda: None)
nn = Names(modules=Names(module=Names(register_module_parameter_registration_hook=hooks.append)))
def make_model():
    for hook in hooks:
        hook(None, "weight", None)
"""
ENDINGS = {
    "dies": "raise AssertionError('Torch not compiled with CUDA enabled')",
    "ends": "pass",
    "trains on the CPU": "torch.make_model()\nwhile True: torch.autograd.backward()",
}
ADVICE = "must be a CUDA build even with no GPU"


@pytest.fixture
def program(gpu):
    (gpu.folder / "torch.py").write_text(TORCH)

    def write(code):
        (gpu.folder / "train.py").write_text(f"import torch\n{code}")
        return ["--", sys.executable, "-B", "train.py", "{batch}"]

    return write


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("command", ["find", "sweep", "torture", "run"])
def test_each_command_ends_with_the_remedy(gpu, program, command, ending):
    result = gpu.bsguard(command, "--sim", "t4", *program(ENDINGS[ending]), TMPDIR=gpu.folder)
    assert result.returncode == (1 if (command, ending) == ("run", "dies") else 125)
    for words in ADVICE, f"2.9.0+cpu in {sys.executable}", "pip install torch":
        assert words in last_line(result.stderr)


@pytest.mark.parametrize("ending", ENDINGS)
def test_so_does_a_search_with_no_sim_flag(find, program, ending):
    assert ADVICE in last_line(find.fails(*program(ENDINGS[ending])))


def test_so_does_a_suite_that_skips_for_want_of_cuda(gpu, program):
    write_suite(gpu, "import pytest, torch\ndef test_it(): pytest.skip('no CUDA')")
    result = run_suite(gpu, "--bsguard-sim", "t4")
    assert result.returncode == 125 and ADVICE in last_line(result.stderr)


def test_a_cuda_build_is_not_blamed(gpu, program):
    result = gpu.bsguard("run", "--sim", "t4", *program("torch.make_model()"), BUILT_FOR="13.0")
    assert result.returncode == 0 and ADVICE not in result.stderr


def test_a_program_that_uses_the_gpu_by_other_means_is_left_alone(gpu, program):
    code = (
        "import ctypes as c\ncuda, context = c.CDLL('libcuda.so.1'), c.c_void_p()\ncuda.cuInit(0)\n"
        "cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0)\ntorch.make_model()"
    )
    result = gpu.bsguard("run", "--sim", "t4", *program(code))
    assert result.returncode == 0 and ADVICE not in result.stderr


def test_another_frameworks_own_error_is_not_hidden(gpu, find, program):
    (gpu.folder / "jax.py").touch()
    messages = find.fails(*program("import jax\ntorch.autograd.backward()\nraise KeyError('lr')"))
    assert "KeyError: 'lr'" in last_line(messages)
