"""The driver API through ctypes, with one method for each way of getting memory.

`gpu.call(function)` runs a test's function in a process of its own, with a `Cuda` as argument.
"""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
OUT_OF_MEMORY = 2
DEVICE, HOST_NUMA, LOCALITY_DOMAIN = 1, 3, 6
EMPTY_KERNEL = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n"

# Each names a method of Cuda that takes a size and returns (status, a function that frees it).
ALLOCATORS = [
    "linear",
    "pitched",
    "managed",
    "ordered",
    "ordered_ptsz",
    "pooled",
    "pooled_ptsz",
    "physical",
    "array",
    "array_3d",
    "mipmap",
    "graph",
    "graph_upload",
]


class Properties(ctypes.Structure):
    """Serves as CUmemAllocationProp and as CUmemPoolProps, which begin alike."""

    _fields_ = [
        ("type", c_int),
        ("handle_types", c_int),
        ("location", c_int),
        ("id", c_int),
        ("rest", ctypes.c_char * 72),
    ]


class Shape(ctypes.Structure):
    _fields_ = [
        ("width", c_size_t),
        ("height", c_size_t),
        ("depth", c_size_t),
        ("format", c_int),
        ("channels", c_uint),
        ("flags", c_uint),
    ]


class FlatShape(ctypes.Structure):
    _fields_ = [("width", c_size_t), ("height", c_size_t), ("format", c_int), ("channels", c_uint)]


class Cuda:
    """`cuda.cuName(...)` calls the driver and returns its status; integers go as 64 bits."""

    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")

    def __getattr__(self, name):
        function = getattr(self.library, name)
        return lambda *args: function(*(c_uint64(a) if isinstance(a, int) else a for a in args))

    def attempt(self, name, *args):
        """Calls a function whose first parameter is its output. Returns (status, output)."""
        out = c_uint64()
        return getattr(self, name)(byref(out), *args), out.value

    def get(self, name, *args):
        status, value = self.attempt(name, *args)
        assert status == 0, f"{name} returned {status}"
        return value

    def ok(self, name, *args):
        status = getattr(self, name)(*args)
        assert status == 0, f"{name} returned {status}"

    def start(self, ordinal=0):
        self.ok("cuInit", 0)
        self.context = self.get("cuDevicePrimaryCtxRetain", ordinal)
        self.ok("cuCtxSetCurrent", self.context)
        self.ordinal = ordinal
        self.stream = self.get("cuStreamCreate", 1)
        return self

    def info(self):
        """(free, total), as the program sees them."""
        free, total = c_size_t(), c_size_t()
        self.ok("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    def used(self):
        """What is charged, provided that there is a limit and the card has room for it."""
        free, total = self.info()
        return total - free

    def simulator(self, name, *args):
        function = getattr(self.library, f"bssim_{name}")
        function.restype = c_uint64
        return function(*args)

    def stall(self, name, after_effect=False):
        """On the simulator: this thread's next call of `name` blocks until bssim_resume."""
        self._stalled = name.encode()
        self.simulator("stall", self._stalled, after_effect)

    def kernel(self):
        return self.get("cuModuleGetFunction", self.get("cuModuleLoadData", EMPTY_KERNEL), b"k")

    def launch(self, kernel):
        self.ok("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, self.stream, 0, 0)

    def export(self, handle):
        return self.get("cuMemExportToShareableHandle", handle, 1, 0)

    def _address(self, name, *args):
        status, address = self.attempt(name, *args)
        return status, lambda: self.ok("cuMemFree_v2", address)

    def linear(self, size):
        return self._address("cuMemAlloc_v2", size)

    def pitched(self, size):
        return self._address("cuMemAllocPitch_v2", byref(c_size_t()), 4096, size // 4096, 4)

    def managed(self, size):
        return self._address("cuMemAllocManaged", size, 1)

    def _in_order(self, name, suffix, *args):
        stream = 0 if suffix else self.stream
        status, address = self.attempt(name + suffix, *args, stream)

        def free():
            self.ok("cuMemFreeAsync" + suffix, address, stream)
            self.ok("cuStreamSynchronize" + suffix, stream)

        return status, free

    def ordered(self, size):
        return self._in_order("cuMemAllocAsync", "", size)

    def ordered_ptsz(self, size):
        return self._in_order("cuMemAllocAsync", "_ptsz", size)

    def make_pool(self, location=DEVICE, place=None):
        place = self.ordinal if place is None else place
        return self.get("cuMemPoolCreate", byref(Properties(1, 0, location, place)))

    def pooled(self, size):
        return self._in_order("cuMemAllocFromPoolAsync", "", size, self.make_pool())

    def pooled_ptsz(self, size):
        return self._in_order("cuMemAllocFromPoolAsync", "_ptsz", size, self.make_pool())

    def create(self, size, location=DEVICE, ordinal=0, handle_types=0):
        properties = Properties(1, handle_types, location, ordinal)
        return self.attempt("cuMemCreate", size, byref(properties), 0)

    def physical(self, size):
        status, handle = self.create(size, ordinal=self.ordinal)
        return status, lambda: self.ok("cuMemRelease", handle)

    def array(self, size):
        shape = FlatShape(4096, size // (4096 * 16), 0x20, 4)
        status, array = self.attempt("cuArrayCreate_v2", byref(shape))
        return status, lambda: self.ok("cuArrayDestroy", array)

    def array_3d(self, size):
        shape = Shape(256, 256, size // (256 * 256 * 16), 0x20, 4, 0)
        status, array = self.attempt("cuArray3DCreate_v2", byref(shape))
        return status, lambda: self.ok("cuArrayDestroy", array)

    def mipmap(self, size):
        shape = Shape(4096, size // (4096 * 16), 0, 0x20, 4, 0)
        status, array = self.attempt("cuMipmappedArrayCreate", byref(shape), 1)
        return status, lambda: self.ok("cuMipmappedArrayDestroy", array)

    def capture(self, size):
        """A graph that allocates and frees; the status is that of the captured allocation."""
        self.ok("cuStreamBeginCapture_v2", self.stream, 0)
        status, address = self.attempt("cuMemAllocAsync", size, self.stream)
        if status == 0:
            self.ok("cuMemFreeAsync", address, self.stream)
        graph = c_void_p()
        self.ok("cuStreamEndCapture", self.stream, byref(graph))
        return status, graph.value

    def graph(self, size, how="cuGraphLaunch"):
        status, graph = self.capture(size)
        executable = self.get("cuGraphInstantiateWithFlags", graph, 0)

        def free():
            self.ok("cuStreamSynchronize", self.stream)
            self.ok("cuGraphExecDestroy", executable)
            self.ok("cuDeviceGraphMemTrim", self.ordinal)

        return status or getattr(self, how)(executable, self.stream), free

    def graph_upload(self, size):
        return self.graph(size, "cuGraphUpload")


def in_thread(function, *args):
    """Starts it. The result's result(timeout) gives its value, and never delays exit."""
    import threading
    from concurrent.futures import Future

    future = Future()

    def work():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def await_stall(cuda):
    import time

    deadline = time.monotonic() + 30
    while not cuda.simulator("stalled_count"):
        assert time.monotonic() < deadline, "the call was never made"
        time.sleep(0.001)


class Nvml:
    def __init__(self):
        self.library = ctypes.CDLL("libnvidia-ml.so.1")
        assert self.library.nvmlInit_v2() == 0

    def card(self, index):
        card = c_void_p()
        assert self.library.nvmlDeviceGetHandleByIndex_v2(index, byref(card)) == 0
        return card

    def uuid(self, index):
        text = ctypes.create_string_buffer(96)
        assert self.library.nvmlDeviceGetUUID(self.card(index), text, 96) == 0
        return text.value.decode()

    def memory(self, index=0):
        """(total, free, used)"""
        out = (c_uint64 * 3)()
        assert self.library.nvmlDeviceGetMemoryInfo(self.card(index), out) == 0
        return tuple(out)

    def memory_v2(self, index=0):
        """(total, reserved, free, used)"""
        out = (c_uint64 * 5)(40 | 2 << 24)
        assert self.library.nvmlDeviceGetMemoryInfo_v2(self.card(index), out) == 0
        return tuple(out)[1:]
