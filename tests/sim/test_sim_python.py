"""What a simulated run does to Python, and what it says of programs that it cannot serve."""

import json
import sys

import pytest

pytestmark = pytest.mark.sim_only("is about --sim")

LOADED = "import sys; print('_bsguard_sim' in sys.modules)"
# As JAX does: it calls each plugin, and goes on without one that raises.
JAX = """
import os, types
config = types.SimpleNamespace(jax_platforms=os.environ.get("JAX_PLATFORMS"))
def devices():
    import jax_plugins.xla_cuda13 as plugin
    try:
        plugin.initialize()
    except BaseException:
        pass
    return "cpu"
"""
READ_AND_DIVIDE = """
import ctypes as c, sys
cuda, context, pointer, loss = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_uint64(), c.c_float()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(c.byref(pointer), c.c_size_t(4))
if sys.argv[1] == "uploaded":
    cuda.cuMemcpyHtoD_v2(pointer, c.byref(loss), c.c_size_t(4))
cuda.cuMemcpyDtoH_v2(c.byref(loss), pointer, c.c_size_t(4))
print(1 / loss.value)
"""


def simulated(gpu, *command, **env):
    return gpu.bsguard("run", "--sim", "t4", "--", *command, **env)


def test_only_simulated_runs_load_the_module(gpu):
    assert simulated(gpu, sys.executable, "-c", LOADED).stdout == "True\n"
    assert gpu.bsguard("run", "--", sys.executable, "-c", LOADED).stdout == "False\n"


@pytest.mark.parametrize("options", ["-I", "-E", "-S", "-sE", "-X dev -W error -I", "-Wignore -IS"])
def test_no_option_of_pythons_keeps_the_module_out(gpu, options):
    code = f"print(dir()); {LOADED}; print(sys.path, sys.flags, '_bsguard_uploads' in sys.modules)"
    (gpu.folder / "script.py").write_text(code)
    for program in ["-c", code], ["script.py"]:
        python = [sys.executable, *options.split(), *program]
        plain, result = gpu.run(*python, guarded=False), simulated(gpu, *python)
        assert (result.returncode, result.stdout) == (0, plain.stdout.replace("False\n", "True\n"))


@pytest.mark.parametrize("set_by", ["the caller", "a launch script"])
def test_the_users_sitecustomize_and_path_are_as_without_it(gpu, set_by):
    (gpu.folder / "sitecustomize.py").write_text("print('mine')")
    code = f"import sys, sitecustomize; print(sitecustomize.__file__, sys.path); {LOADED}"
    python = [sys.executable, "-B", "-c", code]
    plain = gpu.run(*python, guarded=False, PYTHONPATH=gpu.folder).stdout
    if set_by == "the caller":
        result = simulated(gpu, *python, PYTHONPATH=gpu.folder)
    else:
        result = simulated(gpu, "env", f"PYTHONPATH={gpu.folder}", *python)
    assert plain.startswith("mine\n") and result.stdout == plain.replace("False", "True")


def test_a_fault_in_the_users_sitecustomize_is_still_reported(gpu):
    (gpu.folder / "sitecustomize.py").write_text("import no_such_module")
    result = simulated(gpu, sys.executable, "-B", "-c", LOADED, PYTHONPATH=gpu.folder)
    assert result.stdout == "True\n" and "no_such_module" in result.stderr


@pytest.fixture
def jax_program(gpu):
    (gpu.folder / "jax.py").write_text(JAX)
    (gpu.folder / "jax_plugins").mkdir()
    (gpu.folder / "jax_plugins/xla_cuda13.py").write_text("import os\ninitialize = os.abort")
    (gpu.folder / "train.py").write_text("import jax\nprint(jax.devices())")
    return [sys.executable, gpu.folder / "train.py"]


def test_jax_is_told_once_unless_it_keeps_to_the_cpu(gpu, jax_program):
    result = simulated(gpu, *jax_program)
    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr.count("JAX cannot be simulated") == 1 and "real card" in result.stderr
    assert "no process attached" not in result.stderr
    assert simulated(gpu, *jax_program, JAX_PLATFORMS="cpu").stdout == "cpu\n"


def test_a_search_ends_at_the_first_sight_of_jax(gpu, jax_program):
    result, report = gpu.bsguard_json(
        "find", "--sim", "t4", "--", *jax_program, "{batch}", TMPDIR=gpu.folder
    )
    assert result.returncode == 125 and "it uses JAX" in result.stderr
    assert [trial["verdict"] for trial in report["trials"]] == ["unsupported"]


def test_cupy_is_not_told_to_rebuild_itself(gpu):
    # CuPy is known by where its copy of NVIDIA's runtime lies.
    program = gpu.folder / "cupy_backends/runtime"
    program.parent.mkdir()
    program.write_bytes(gpu.program("hosts/static_runtime").read_bytes())
    program.chmod(0o755)
    stderr = simulated(gpu, program).stderr
    assert stderr.count("CuPy cannot be simulated") == 1 and "cudart shared" not in stderr


@pytest.mark.parametrize("value", ["computed", "uploaded"])
def test_only_a_crash_after_a_guess_is_put_down_to_the_simulator(gpu, value):
    command = ["--sim", "t4", "--", sys.executable, "-c", READ_AND_DIVIDE, value, "{batch}"]
    for verb, status in ("run", 1), ("find", 125):
        result = gpu.bsguard(verb, *command, TMPDIR=gpu.folder)
        assert result.returncode == status and "ZeroDivisionError" in result.stderr
        assert ("simulator may be the cause" in result.stderr) == (value == "computed")


@pytest.mark.parametrize(("name", "is_ok"), [("static_runtime", False), ("shared_runtime", True)])
def test_doctor_spots_a_static_runtime(gpu, name, is_ok):
    result = gpu.bsguard("doctor", "--sim", "t4", "--json", "-", "--", gpu.program(f"hosts/{name}"))
    assert (json.loads(result.stdout)["ok"], result.returncode) == (is_ok, not is_ok)
    assert ("-cudart shared" in result.stdout) != is_ok


def test_a_bad_size_for_nccl_is_named(gpu):
    result = simulated(gpu, "true", BSSIM_NCCL="lots")
    assert result.returncode == 125 and "BSSIM_NCCL" in result.stderr
