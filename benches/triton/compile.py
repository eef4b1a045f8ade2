"""Fills Triton's cache with configurations of Liger Kernel's kernels, without a GPU or PyTorch.

usage: compile.py COUNT

Install Triton 3.9 and Liger Kernel 0.8.7 with pip, the latter with --no-deps.
"""

import ast
import importlib.util
import io
import itertools
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGETS = [GPUTarget("cuda", 90, 32), GPUTarget("cuda", 80, 32), GPUTarget("hip", "gfx942", 64)]
# Elements in a block, and warps. The last spills in most kernels.
SHAPES = [(1024, 4), (4096, 8), (8192, 2)]
SECONDS = 12
IMPORTS = "import math\nimport triton\nimport triton.language as tl\nfrom triton.language.extra.libdevice import rsqrt, tanh\n"


def kernels(folder: Path) -> Iterator[triton.JITFunction]:
    """Copies the functions that Triton compiles out of their modules, which import PyTorch."""
    package = Path(importlib.util.find_spec("liger_kernel").submodule_search_locations[0])
    for module in sorted(package.glob("ops/*.py")):
        tree = ast.parse(module.read_text())
        jitted = [it for it in tree.body if "@triton.jit" in ast.unparse(it) and isinstance(it, ast.FunctionDef)]
        for function in jitted:
            function.decorator_list = [ast.parse("triton.jit", mode="eval").body]
        constants = [it for it in tree.body if not isinstance(it, ast.FunctionDef) and "= tl.constexpr(" in ast.unparse(it)]
        copy = folder / module.name
        copy.write_text(IMPORTS + "\n\n".join(map(ast.unparse, constants + jitted)) + "\n")
        spec = importlib.util.spec_from_file_location(copy.stem, copy)
        loaded = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(loaded)
        except NameError:
            continue
        yield from (getattr(loaded, it.name) for it in jitted if "program_id" in ast.unparse(it))


def type_of(name: str) -> str:
    if name in ("eps", "alpha", "beta", "scale", "offset"):
        return "fp32"
    is_number = "stride" in name or name.startswith(("n_", "num_")) or name.endswith(("_size", "_len", "_index"))
    return "i32" if is_number else "*fp32"


def source(kernel: triton.JITFunction, block: int) -> ASTSource:
    """The arguments are guessed from their names. A wrong guess does not compile."""
    constants = [it.name for it in kernel.params if it.is_constexpr]
    blocks = [name for name in constants if "BLOCK" in name]
    side = block if len(blocks) == 1 else block // 64
    values = {name: side if name in blocks else 64 if name.islower() else 1 for name in constants}
    signature = {it.name: "constexpr" if it.is_constexpr else type_of(it.name) for it in kernel.params}
    aligned = {(index,): [["tt.divisibility", 16]] for index, it in enumerate(signature.values()) if it in ("*fp32", "i32")}
    return ASTSource(kernel, signature, values, aligned)


def compile_all(kernel: triton.JITFunction) -> None:
    sys.stderr = io.StringIO()
    for (block, warps), target in itertools.product(SHAPES, TARGETS):
        if len(binaries()) < int(sys.argv[1]):
            triton.compile(source(kernel, block), target=target, options={"num_warps": warps})


def binaries() -> list[Path]:
    return [*Path(triton.knobs.cache.dir).glob("*/*.cubin"), *Path(triton.knobs.cache.dir).glob("*/*.hsaco")]


for kernel in kernels(Path(tempfile.mkdtemp(prefix="liger-", dir="."))):
    # A wrong guess may also make a kernel that takes hours to compile.
    child = multiprocessing.get_context("fork").Process(target=compile_all, args=[kernel])
    child.start()
    child.join(SECONDS)
    child.kill()
print(len(binaries()), "configurations")
