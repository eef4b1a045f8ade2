"""Holds perfsite's occupancy against the CUDA runtime's, and `cannot-launch` against real launches.

It needs an NVIDIA GPU and nvcc. It writes random kernels with a launch for each, and states those
launches in the config.

usage: occupancy.py PERFSITE FOLDER
"""

import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

KERNELS = 600

PROGRAM = """
#include <cstdio>

template <int Values, int Shared, int Barriers> __device__ __forceinline__ void work(float *data, int rounds) {
    float values[Values];
#pragma unroll
    for (int i = 0; i < Values; i++) values[i] = data[threadIdx.x + i * 1024];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < Values; i++) values[i] = values[i] * values[(i + 1) % Values] + 1;
    }
    if constexpr (Shared > 0) {
        __shared__ volatile char tile[Shared];
        tile[threadIdx.x % Shared] = values[0];
        values[0] += tile[rounds % Shared];
    }
    if constexpr (Barriers > 0) asm volatile("bar.sync %0;" ::"n"(Barriers - 1));
#pragma unroll
    for (int i = 0; i < Values; i++) data[threadIdx.x + i * 1024] = values[i];
}

// Prints the warps that the runtime expects in a multiprocessor, and whether the kernel ran.
void ask(void (*kernel)(float *, int), int threads, int dynamic, float *data) {
    int blocks = 0;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, dynamic);
    cudaGetLastError();
    kernel<<<1, threads, dynamic>>>(data, 2);
    bool ran = cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
    printf("%d %d\\n", blocks * ((threads + 31) / 32), ran);
}

DEFINITIONS

int main() {
    float *data;
    if (cudaMalloc(&data, 1 << 22) != cudaSuccess) return puts("there is no GPU"), 1;
    CALLS
}
"""


@dataclass
class Case:
    name: str
    values: int
    shared_bytes: int
    barriers: int
    bound: str
    threads: int
    dynamic_bytes: int

    def definition(self) -> str:
        work = f"work<{self.values}, {self.shared_bytes}, {self.barriers}>(data, rounds);"
        return f'extern "C" __global__ void {self.bound} {self.name}(float *data, int rounds) {{ {work} }}'

    def call(self) -> str:
        return f"ask({self.name}, {self.threads}, {self.dynamic_bytes}, data);"

    def statement(self) -> str:
        return f'[[perfsite.launch]]\nroutine = "{self.name}"\nthreads = {self.threads}\nshared-bytes = {self.dynamic_bytes}\n'


def random_case(number: int) -> Case:
    pick, below = random.choice, random.randrange
    return Case(
        name=f"kernel{number}",
        values=pick([below(1, 24), below(1, 64), below(1, 240)]),
        shared_bytes=pick([0, 0, below(1, 4096), below(1, 49152)]),
        barriers=pick([0, 1, 1, below(2, 17)]),
        bound=pick(["", "", "", "__launch_bounds__(256)", "__launch_bounds__(512, 2)", "__maxnreg__(48)"]),
        threads=pick([32, 64, 128, 256, below(1, 257), below(1, 1100)]),
        dynamic_bytes=pick([0, 0, 0, below(8192), below(65536), below(240_000)]),
    )


def main(perfsite: Path, folder: Path) -> None:
    def output(*command: str | Path) -> str:
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    random.seed(1)
    cases = [random_case(number) for number in range(KERNELS)]
    source = PROGRAM.replace("DEFINITIONS", "\n".join(map(Case.definition, cases)))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernels.cu").write_text(source.replace("CALLS", "\n".join(map(Case.call, cases))))
    (folder / "perfsite.toml").write_text("\n".join(map(Case.statement, cases)))
    output("nvcc", "-std=c++17", "-arch=native", "kernels.cu", "-o", "kernels")
    answers = [tuple(map(int, line.split())) for line in output("./kernels").splitlines()]

    export = json.loads(output(perfsite, "export", "kernels"))
    kernels = {kernel["symbol"]: kernel for kernel in export["routines"]}
    refused = {finding["routine"] for finding in export["findings"] if finding["rule"] == "cannot-launch"}
    wrong = 0
    for case, (warps, ran) in zip(cases, answers, strict=True):
        kernel = kernels[case.name]
        ours = kernel["metrics"]["resident_warps"]["value"], case.name not in refused
        # The runtime's estimate ignores a launch bound, but the launch does not.
        theirs = warps if ran else 0, bool(ran)
        if ours != theirs:
            wrong += 1
            print(f"perfsite has {ours}, and the runtime {theirs}: {case}")
    failed = sum(not ran for _, ran in answers)
    print(f"{len(cases) - wrong} of {len(cases)} kernels agree. The GPU refused {failed} launches")
    sys.exit(wrong > 0)


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
