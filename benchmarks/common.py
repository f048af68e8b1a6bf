"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
ODDSPOT = (sys.executable, "-m", "oddspot")


def machine():
    import torch

    name = torch.cpu.get_capabilities().get("cpu_name") or platform.processor()
    extras = [kind for kind in ("avx512_vnni", "avx_vnni", "avx512_bf16") if torch.cpu.get_capabilities().get(kind)]
    return f"{name}, {os.cpu_count()} cores, {', '.join(extras) or 'no VNNI or bf16'}"


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def process(*command):
    """Seconds and peak megabytes of a command that must succeed."""
    # A child inherits its parent's peak, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    done = subprocess.run([sys.executable, "-Sc", watcher, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def files_in(folder):
    return sorted(str(path) for path in Path(folder).rglob("*") if path.is_file())
