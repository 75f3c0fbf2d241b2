"""The processor time of one PyTorch operation on the simulator, with the gate and without it.

usage: operation_cost.py BUILD, with a Python that has PyTorch."""

import json
import os
import statistics
import subprocess
import sys
import time

MOST_RATIO = 0.5
ROUNDS, CALLS = 9, 2000
SETTINGS = {"no values": {"BSSIM_VALUES": "0"}, "no gate": {"BSSIM_GATE": "0"}, "default": {}}


def microseconds() -> dict[str, float]:
    import torch

    left, right = torch.randn(2, 1024, 1024, device="cuda")
    counts = torch.arange(100, device="cuda")
    operations = {
        "add": lambda: left + right,
        "scale": lambda: left * 2.0,
        "matmul": lambda: left @ right,
        "cat": lambda: torch.cat([left, right]),
        "cast": left.half,
        "softmax": lambda: left.softmax(-1),
        "known integers": lambda: counts + 1,
    }
    found = {}
    for name, operation in operations.items():
        times = []
        for _ in range(ROUNDS):
            start = time.process_time()
            for _ in range(CALLS):
                operation()
            times.append((time.process_time() - start) / CALLS * 1e6)
        found[name] = min(times)
    return found


def main(build: str) -> int:
    command = [f"{build}/bsguard", "run", "--sim", "a100-80g", "--", sys.executable, __file__]
    columns = {
        name: json.loads(
            subprocess.run(command, env=os.environ | more, capture_output=True, check=True).stdout
        )
        for name, more in SETTINGS.items()
    }
    print(f"{'µs':16}", *(f"{name:>10}" for name in columns))
    for operation in columns["default"]:
        print(f"{operation:16}", *(f"{column[operation]:10.1f}" for column in columns.values()))
    ratio = statistics.median(
        now / columns["no gate"][name] for name, now in columns["default"].items()
    )
    print(f"median ratio to no gate: {ratio:.2f}; target: at most {MOST_RATIO}")
    return int(ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if sys.argv[1:] else print(json.dumps(microseconds())))
