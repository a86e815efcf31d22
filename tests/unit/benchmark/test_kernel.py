"""The kernel and the calls to libcuda, against NVIDIA's assembler and header."""

import ctypes
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.model import kernel
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.cuda import SIGNATURES
from gpusim.cuda.memory import Memory
from gpusim.cuda.ptx import parse_module
from support.data import skip_or_fail

NVIDIA = Path(sysconfig.get_path("purelib"), "nvidia")
SIZES = {"int": 4, "unsigned int": 4, "float": 4, "CUdevice": 4, "CUresult": 4, "CUdevice_attribute": 4, "char": 1}


def installed(path):
    if not (NVIDIA / path).exists():
        skip_or_fail(f"{path} is missing: install requirements/cuda.in")
    return NVIDIA / path


@pytest.mark.parametrize("release", ["cuda_nvcc", "cu13"])
def test_ptxas_assembles_it_for_every_gpu_that_it_knows(tmp_path, release):
    ptxas = installed(f"{release}/bin/ptxas")
    (tmp_path / "kernel.ptx").write_text(kernel.PTX)
    targets = set(re.findall(r"'(sm_\d+)'", subprocess.check_output([ptxas, "--help"], text=True)))
    assert targets >= ({"sm_35", "sm_70", "sm_90"} if release == "cuda_nvcc" else {"sm_75", "sm_100", "sm_120"})
    for target in targets:
        argv = [ptxas, "-arch", target, "kernel.ptx"]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), target


def step_by_step(thread, rounds, launches):
    word = 0
    for _ in range(launches):
        chains = [word, thread + 1, thread + 2, thread + 3]
        for _ in range(rounds * kernel.OPERATIONS_PER_ROUND // 2 // len(chains)):
            chains = [(x * kernel.MULTIPLIER + kernel.INCREMENT) % 2**32 for x in chains]
        word = sum(chains) % 2**32
    return word


@pytest.mark.parametrize(("rounds", "launches"), [(1, 1), (7, 3), (2, 40)])
def test_the_shortcut_the_ptx_and_plain_arithmetic_agree(rounds, launches):
    blocks, threads = 3, 4
    memory = Memory(4096)
    words = memory.allocate(4 * blocks * threads)
    memory.write(words, 4 * blocks * threads, (0, 0))
    program = parse_module(kernel.PTX, [3, 5], 11000)[kernel.NAME.decode()]
    for _ in range(launches):
        program.run([words, rounds, kernel.MULTIPLIER, kernel.INCREMENT], blocks, threads, memory)
    expected = [step_by_step(thread, rounds, launches) for thread in range(blocks * threads)]
    assert kernel.expected_words(blocks * threads, rounds, launches) == expected
    assert list(memoryview(memory.as_bytes(words, 4 * blocks * threads)).cast("I")) == expected


def test_signatures_are_those_of_cuda_h():
    header = installed("cu13/include/cuda.h").read_text()
    for symbol, ours in SIGNATURES.items():
        name = symbol.removesuffix("_v2")
        assert symbol == name or re.search(rf"#define {name} +\S*{symbol}\b", header)
        theirs = re.search(rf"^CUresult CUDAAPI {name}\((.*?)\);", header, re.M | re.S)[1].split(",")
        for our_type, parameter in zip(ours, theirs, strict=True):
            kind, stars = re.fullmatch(r"\s*(?:const )?(.*?) ?(\**)\w+", parameter).groups()
            assert ctypes.sizeof(our_type) == (8 if stars else SIZES.get(kind, 8)), (symbol, parameter)
            if stars == "*" and kind not in ("void", "char"):
                assert ctypes.sizeof(our_type._type_) == SIZES.get(kind, 8), (symbol, parameter)
