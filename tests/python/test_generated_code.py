"""scripts/generated_code.py overlooks names, and nothing else."""

import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "generated_code.py"))
PROGRAM = """=== graph
launch of kernel 0 on 0+0:64 after []
=== kernel 0: 4 workgroups of 32 threads, 0 shared bytes, clusters of 1
#define AWAIT(signal, parity) asm volatile("wait.parity %0, %1;" : : "r"(signal), "r"(parity))
__device__ __forceinline__ float high(unsigned word) {
  return low(word >> 16);
}
__device__ __forceinline__ float low(unsigned word) { return convert(word); }
extern "C" __global__ void __launch_bounds__(32, 2) entry_point(
    float* p0) {
  AWAIT(8, 0);
  p0[0] = high(1) - expf(low(2));
}
"""


def is_same(tmp_path, program, name="case"):
    for side, text, case in ("old", PROGRAM, "case"), ("new", program, name):
        (tmp_path / side / "h100.f32").mkdir(parents=True)
        (tmp_path / side / "h100.f32" / f"{case}.txt").write_text(text)
    return SCRIPT["compare"](tmp_path / "old", tmp_path / "new")


@pytest.mark.parametrize("name", ["case", "renamed"])
def test_names_and_the_order_of_helpers_are_ignored(name, tmp_path):
    lines = PROGRAM.replace("high", "upper").replace("AWAIT", "WAIT").replace("signal", "mbarrier").splitlines(True)
    lines[3:8] = [lines[7], *lines[3:7]]
    assert is_same(tmp_path, "".join(lines), name)


@pytest.mark.parametrize("name", ["case", "renamed"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("4 workgroups", "5 workgroups"),
        ("0+0:64", "0+0:32"),
        (">> 16", ">> 15"),
        ("expf", "logf"),
        ("wait.parity", "wait.phase"),
        ("(signal, parity)", "(parity, signal)"),
        ("high(1) - expf(low(2))", "low(1) - expf(high(2))"),
        ("(32, 2)", "(32, 1)"),
    ],
)
def test_any_other_change_shows(old, new, name, tmp_path):
    assert not is_same(tmp_path, PROGRAM.replace(old, new), name)
