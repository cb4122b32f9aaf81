"""nccl_sum from NCCL's own ranges, in the forms that its releases and callers give them."""

import pytest
from made import MS, US, Trace, columns
from support import stats

MB = 1_000_000


def grouped_calls(calls, init_ids, call_id, operator=None):
    """One kernel of 1 ms for a group of (function, peer), each of 1 MB."""
    trace = Trace()
    for at, (name, size) in enumerate(init_ids):
        about = {"communicator": name, "group_size": size, "group_rank": 1}
        trace.range("ncclCommInitRankConfig", at * US, 1, **about)
    trace.range("ncclGroupStart", 10 * US, 1)
    for at, (function, peer) in enumerate(calls):
        trace.range(function, (11 + at) * US, 1, communicator=call_id, bytes=MB, peer=peer + 1)
    if operator:
        trace.range("record_param_comms", 49 * US, 12 * US, kind="operator", **operator)
    trace.range("ncclGroupEnd", 50 * US, 10 * US)
    trace.launch("ncclDevKernel_SendRecv", 51 * US, 60 * US, MS)
    titles = "Collective", "Bytes (MB)", "Group Size", "Bus Bandwidth (GB/s)"
    (row,) = columns(stats(trace.save(), "nccl_sum"), *titles)
    return row


TWO_SENDS = [("ncclSend", 1), ("ncclSend", 2)]


@pytest.mark.parametrize(("init_id", "call_id"), [("7", "7"), ("", ""), ("", "7")])
def test_sends_in_one_kernel_add_up_with_and_without_the_communicators_id(init_id, call_id):
    assert grouped_calls(TWO_SENDS, [(init_id, 4)], call_id) == ("SendRecv", 2, 4, 2.0)


def test_no_size_is_guessed_among_communicators_without_an_id():
    assert grouped_calls(TWO_SENDS, [("", 4), ("", 8)], "") == ("SendRecv", 2, None, None)


def test_pytorchs_batch_has_the_bytes_of_all_its_sends():
    batch = {"collective": "coalesced", "communicator": "1", "group_size": 4, "bytes": MB}
    assert grouped_calls(TWO_SENDS, [("7", 4)], "7", batch) == ("SendRecv", 2, 4, 2.0)


def test_a_send_to_each_rank_is_an_all_to_all():
    """nccl-tests multiplies its rate by (n - 1) / n."""
    calls = [(function, peer) for peer in range(4) for function in ("ncclSend", "ncclRecv")]
    assert grouped_calls(calls, [("7", 4)], "7") == ("AllToAll", 4, 4, 3.0)
