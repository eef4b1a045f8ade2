"""Holds perfsite's figures for a cache of Triton's against the tools' own, and times both.

usage: measure.py PERFSITE CACHE
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import triton

TOOLS = Path(triton.__file__).parent / "backends/nvidia/bin"
ROUNDS = 5

# A kernel's name and target, its registers, its spills and its shared memory.
Figures = tuple[str, str, int, int, int]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def number(pattern: str, text: str) -> int:
    return int(re.search(pattern, text)[1])


def of_tools(binary: Path) -> Figures:
    metadata = json.loads(binary.with_suffix(".json").read_text())
    if binary.suffix == ".hsaco":
        notes = output("llvm-readelf-22", "--notes", binary)
        target, registers, spills = metadata["arch"], number(r"\.vgpr_count: +(\d+)", notes), number(r"\.vgpr_spill_count: +(\d+)", notes)
    else:
        usage, code = output(TOOLS / "cuobjdump", "-res-usage", binary), output(TOOLS / "nvdisasm", "-c", binary)
        target = re.search(r"\.target (\w+)", binary.with_suffix(".ptx").read_text())[1]
        registers, spills = number(r"REG:(\d+)", usage), len(re.findall(r" (STL|LDL)\b", code))
    return metadata["name"], target, registers, spills, metadata["shared"]


def of_perfsite(kernel: dict) -> Figures:
    is_amd = kernel["target"].startswith("gfx")
    names = ["NumVGPR", "VGPRSpill", "BytesLDS"] if is_amd else ["registers", "spill_instructions", "shared_bytes"]
    return kernel["symbol"], kernel["target"], *(kernel["metrics"][name]["value"] for name in names)


def seconds(commands: list[list[str | Path]]) -> float:
    shutil.rmtree("site", ignore_errors=True)
    start = time.perf_counter()
    for command in commands:
        output(*command)
    return time.perf_counter() - start


def main(perfsite: str, cache: Path) -> None:
    cubins = sorted(cache.glob("*/*.cubin"))
    binaries = cubins + sorted(cache.glob("*/*.hsaco"))
    expected = set(map(of_tools, binaries))
    read = set(map(of_perfsite, json.loads(output(perfsite, "export", cache))["routines"]))
    if expected != read:
        sys.exit(f"the figures differ: {sorted(expected ^ read)[:6]}")
    spilling = sum(figures[3] > 0 for figures in expected)

    peer = [[TOOLS / "cuobjdump", "-res-usage", cubin] for cubin in cubins]
    rounds = [(seconds(peer), seconds([[perfsite, "build", cache, "-o", "site"]])) for _ in range(ROUNDS)]
    theirs, ours = map(statistics.median, zip(*rounds))
    print(f"{len(binaries)} configurations agree, of which {spilling} spill")
    print(f"cuobjdump took {theirs:.2f} s for the {len(cubins)} cubins, and the site of all {ours:.2f} s: {ours / theirs:.2f} times as long")


main(sys.argv[1], Path(sys.argv[2]))
