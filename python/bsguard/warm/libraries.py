"""What the parent may import: Python's own modules, and these libraries where pip has put them.

Each is known to do the same on every import, whatever the program's arguments are. What they import
in turn must be here too, or they are left to each trial."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys

STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
HARMFUL = {"antigravity", "this", "idlelib", "sitecustomize", "usercustomize"}
# PyTorch writes this one to a temporary folder, and imports it from there.
GENERATED = {"_remote_module_non_scriptable"}
KNOWN = set(
    # Frameworks and trainers
    """
    torch torchgen functorch torchvision torchaudio torchcodec torchdata torchao torchmetrics
    triton xformers flash_attn flash_attn_2_cuda apex liger_kernel bitsandbytes deepspeed
    transformers tokenizers safetensors accelerate peft trl datasets diffusers evaluate kernels
    huggingface_hub hf_xet hf_transfer sentencepiece tiktoken sentence_transformers timm
    lightning pytorch_lightning lightning_fabric lightning_utilities ultralytics thop einops
    kornia albumentations open_clip jax jaxlib flax optax ml_dtypes nvidia cuda pynvml nvtx
    """
    # Numbers, data and pictures
    """
    numpy scipy pandas polars _polars_runtime_32 pyarrow sklearn skimage sympy mpmath gmpy2
    networkx numba llvmlite numexpr bottleneck opt_einsum optree joblib threadpoolctl h5py lmdb
    PIL cv2 av imageio soundfile librosa matplotlib mpl_toolkits contourpy cycler kiwisolver
    fontTools pyparsing seaborn narwhals onnx onnxscript onnx_ir tensorboard tensorboardX
    """
    # Configuration and output
    """
    yaml _yaml ruamel omegaconf hydra antlr4 jsonargparse docstring_parser typeshed_client tyro
    absl click typer shellingham rich pygments markdown_it mdurl tqdm colorama termcolor tabulate
    jinja2 markupsafe regex hjson toml tomli tomlkit orjson ujson simplejson msgpack
    pydantic pydantic_core annotated_types annotated_doc typing_inspection attr attrs
    """
    # What those stand on
    """
    typing_extensions packaging setuptools pkg_resources _distutils_hack importlib_metadata
    importlib_resources zipp more_itertools jaraco backports platformdirs filelock fsspec psutil
    cpuinfo ninja dill cloudpickle multiprocess _multiprocess xxhash six dateutil pytz tzdata
    decorator wrapt cachetools exceptiongroup lazy_loader lazy_importer defusedxml lxml google grpc
    requests urllib3 idna certifi charset_normalizer chardet socks truststore httpx httpx2 httpcore
    httpcore2 h11 h2 hpack hyperframe anyio sniffio aiohttp aiohappyeyeballs aiosignal aiodns
    async_timeout frozenlist multidict propcache yarl brotli _brotli zstandard lz4 cffi
    _cffi_backend pycparser cryptography boto3 botocore s3transfer jmespath wandb sentry_sdk
    """.split()
)

# These hash their library's own files, once in each process.
CHECKSUMS = {"triton.runtime.cache": "triton_key", "triton.compiler.compiler": "triton_key"}


def compute_checksums() -> None:
    for module, name in CHECKSUMS.items():
        function = getattr(sys.modules.get(module), name, None)
        if function and hasattr(function, "cache_info"):
            with contextlib.suppress(OSError):
                function()


def may_import(name: str) -> bool:
    """A module that does not exist runs nothing, so it may be tried."""
    first = name.partition(".")[0]
    if first in GENERATED or first.startswith("_bsguard"):
        return True
    try:
        spec = importlib.util.find_spec(first)
    except (ImportError, ValueError):
        return False
    if spec is None or spec.origin in ("built-in", "frozen"):
        return first not in HARMFUL
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or [])
    return first not in HARMFUL and all(map(is_known, places))


def is_known(place: str | None) -> bool:
    """By its folder, which also covers what a library carries inside it."""
    _, found, rest = (
        (place or "").replace("/dist-packages/", "/site-packages/").rpartition("/site-packages/")
    )
    library = rest.partition("/")[0].partition(".")[0]
    if found:
        return library in KNOWN or library.endswith("__mypyc")
    return (place or "").startswith(STANDARD_LIBRARY)
