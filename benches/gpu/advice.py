"""Times configurations of three Triton kernels, and prints how the ones that perfsite warns of fare.

It needs an NVIDIA GPU, PyTorch and Triton. A warning is of use if its configuration is well behind
the fastest of its kernel, so the fastest ones should have none.

usage: advice.py PERFSITE FOLDER
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import torch
import triton
import triton.language as tl

SIDE = 4096
HEADS, HEAD_WIDTH = 32, 128
ROW = 16384
# A configuration counts among the fastest if it takes at most so many times as long as the best.
NEAR = 1.1


@triton.jit
def matmul(a, b, c, side, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, side, K):
        inner = start + tl.arange(0, K)
        total = tl.dot(tl.load(a + rows * side + inner[None, :]), tl.load(b + inner[:, None] * side + columns), total)
    tl.store(c + rows * side + columns, total.to(tl.float16))


@triton.jit
def attention(q, k, v, out, length, M: tl.constexpr, N: tl.constexpr, WIDTH: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = head + (tl.program_id(0) * M + tl.arange(0, M))[:, None] * WIDTH
    queries = tl.load(q + own)
    top, weight, total = tl.full((M,), -1e30, tl.float32), tl.zeros((M,), tl.float32), tl.zeros((M, WIDTH), tl.float32)
    for start in range(0, length, N):
        others = head + (start + tl.arange(0, N))[:, None] * WIDTH
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * 0.1
        new_top = tl.maximum(top, tl.max(scores, 1))
        scale, weights = tl.exp2(top - new_top), tl.exp2(scores - new_top[:, None])
        total = tl.dot(weights.to(tl.float16), tl.load(v + others), total * scale[:, None])
        top, weight = new_top, weight * scale + tl.sum(weights, 1)
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


@triton.jit
def softmax(x, y, ROW: tl.constexpr):
    row = tl.program_id(0) * ROW + tl.arange(0, ROW)
    values = tl.load(x + row).to(tl.float32)
    weights = tl.exp(values - tl.max(values, 0))
    tl.store(y + row, (weights / tl.sum(weights, 0)).to(tl.float16))


def launches() -> Iterator[Callable]:
    a, b, c, d = (torch.randn(SIDE, SIDE, device="cuda", dtype=torch.float16) for _ in range(4))
    for m, n, k, warps, stages in product([64, 128], [64, 128, 256], [32, 64], [4, 8], [2, 3, 4]):
        yield partial(matmul[SIDE // m, SIDE // n], a, b, c, SIDE, m, n, k, num_warps=warps, num_stages=stages)
    for m, n, warps, stages in product([64, 128], [32, 64, 128], [4, 8], [1, 2, 3]):
        yield partial(attention[SIDE // m, HEADS], a, b, c, d, SIDE, m, n, HEAD_WIDTH, num_warps=warps, num_stages=stages)
    for warps in [1, 2, 4, 8, 16, 32]:
        yield partial(softmax[(SIDE * SIDE // ROW,)], a, b, ROW, num_warps=warps)


@dataclass
class Timed:
    kernel: str
    configuration: str
    milliseconds: float
    # By rule, the severity of its finding.
    findings: dict[str, str]


def measure(launch: Callable, perfsite: Path) -> Timed:
    compiled = launch()
    cubin = next(path for name, path in compiled.metadata_group.items() if name.endswith(".cubin"))
    export = json.loads(subprocess.run([perfsite, "export", cubin], check=True, capture_output=True).stdout)
    findings = {finding["rule"]: finding["severity"] for finding in export["findings"]}
    milliseconds = triton.testing.do_bench(launch, return_mode="median")
    return Timed(compiled.name, export["routines"][0].get("copy", ""), milliseconds, findings)


def main(perfsite: Path, folder: Path) -> None:
    os.environ["TRITON_CACHE_DIR"] = str(folder)
    results = [measure(launch, perfsite) for launch in launches()]
    for kernel in dict.fromkeys(result.kernel for result in results):
        own = sorted((result for result in results if result.kernel == kernel), key=lambda result: result.milliseconds)
        fastest = [result for result in own if result.milliseconds <= NEAR * own[0].milliseconds]
        warned = [result for result in fastest if "warning" in result.findings.values()]
        print(f"{kernel}: {len(warned)} of the {len(fastest)} fastest configurations have a warning")
        for result in own:
            print(f"  {result.milliseconds / own[0].milliseconds:5.2f}  {result.configuration}  {result.findings}")


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
