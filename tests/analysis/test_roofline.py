"""The arithmetic of attention and of current operators, and what counts towards MFU."""

import json

import pytest
from made import MS, US, Trace
from support import ROOT, stats

ADVICE = ROOT / "tests" / "data" / "advice"
HEADS, DEPTH, LENGTH = 32, 128, 2048
DENSE, PACKED = [2, LENGTH, HEADS, DEPTH], [2 * LENGTH, HEADS, DEPTH]


def row_of(name, shapes, arguments=(), element="c10::Half", gpu="NVIDIA H100"):
    """`shapes` and `arguments` are by their places in PyTorch's schema of the operator."""
    places = range(20)
    inputs = {
        "shapes": json.dumps([shapes.get(at, []) for at in places], separators=(",", ":")),
        "types": f"[{','.join(element if at in shapes else '' for at in places)}]",
        "arguments": f"[{','.join(str(dict(arguments).get(at, '')) for at in places)}]",
    }
    trace = Trace().add("process").add("device", name=gpu)
    trace.range(f"aten::{name}", 0, 50 * US, kind="operator", **inputs)
    return stats(trace.launch("k", US, 9 * US, 900 * MS).save(), "roofline_sum")[0]


def counted_gflop(back, ahead):
    """Of two sequences, by counting the keys that each query sees."""
    pairs = sum(min(at, back) + min(LENGTH - 1 - at, ahead) + 1 for at in range(LENGTH))
    return pytest.approx(2 * HEADS * pairs * 4 * DEPTH / 1e9, rel=0.01)


def qkv(shape):
    return dict.fromkeys(range(3), shape)


@pytest.mark.parametrize(
    ("name", "shapes", "arguments", "back", "ahead"),
    [
        ("_flash_attention_forward", qkv(DENSE), {8: False, 11: -1, 12: -1}, LENGTH, LENGTH),
        ("_flash_attention_forward", qkv(DENSE), {8: True, 11: 511, 12: 0}, 511, 0),
        ("_flash_attention_forward", qkv(DENSE), {8: False, 11: 300, 12: 700}, 300, 700),
        ("_efficient_attention_forward", qkv(DENSE), {9: 1, 13: 512}, 511, 0),
        ("_cudnn_attention_forward", qkv([2, HEADS, LENGTH, DEPTH]), {10: True}, LENGTH, 0),
        (
            "_flash_attention_forward",
            qkv(PACKED) | {3: [3], 4: [3]},
            {5: LENGTH, 6: LENGTH, 8: True},
            LENGTH,
            0,
        ),
    ],
)
def test_attention_counts_the_keys_that_a_query_sees(name, shapes, arguments, back, ahead):
    assert row_of(name, shapes, arguments)["GFLOP"] == counted_gflop(back, ahead)


def test_packed_sequences_of_unknown_lengths_have_no_figure():
    shapes = qkv([1, *PACKED]) | {4: [4], 5: [4]}
    row = row_of("_efficient_attention_forward", shapes, {6: LENGTH, 7: LENGTH, 9: 0})
    assert row["GFLOP"] is None


def test_an_element_of_fp4_holds_two_numbers():
    row = row_of("_scaled_mm_v2", {0: [1000, 500], 1: [500, 1000]}, (), "c10::Float4_e2m1fn_x2")
    assert row["GFLOP"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("gpu", "is_known"),
    [("NVIDIA A100-SXM4-40GB", True), ("GRID A100-20C", False), ("NVIDIA L40S-12Q", False)],
)
def test_a_slice_of_a_gpu_has_no_peak(gpu, is_known):
    row = row_of("mm", {0: [8192, 8192], 1: [8192, 8192]}, gpu=gpu)
    assert bool(row["Of Peak (%)"]) == is_known


def test_a_window_and_a_checkpoint_lower_the_share_of_the_peak():
    (row,) = stats(ADVICE / "window.json.gz", "roofline_sum")
    assert (round(row["GFLOP"]), round(row["Of Peak (%)"])) == (1649, 50)
    steps = stats(ADVICE / "recompute.json.gz", "step_sum")
    assert steps[1]["MFU (%)"] == pytest.approx(37.5, abs=0.15)


@pytest.mark.parametrize(("sequence", "products"), [(0, 2), (9, 1)])
def test_a_product_that_the_backward_pass_records_gradients_for_is_done_again(sequence, products):
    trace = Trace().add("process").add("device", name="NVIDIA H100").range("step", 0, 10 * MS)
    inputs = {"kind": "operator", "shapes": "[[8192,8192],[8192,8192]]", "types": "[Half,Half]"}
    trace.range("autograd::engine::evaluate_function: MmBackward0", 0, MS, kind="operator")
    for number, own in enumerate([{"sequence": sequence}, {}]):
        trace.range("aten::mm", (number * 50 + 1) * US, 40 * US, **inputs, **own)
        trace.launch("gemm", (number * 50 + 2) * US, (1 + 4 * number) * MS, 4 * MS)
    (step,) = stats(trace.save(), "step_sum")
    assert step["MFU (%)"] == pytest.approx(products * 2 * 8192**3 / 989.4e12 / 0.01 * 100, abs=0.1)
