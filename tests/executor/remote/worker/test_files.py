"""Workers never touch files."""

import pytest

import funcgraph as fg
from funcgraph.executor.remote.transport import rpc
from funcgraph.executor.remote.transport.addresses import Address
from funcgraph.protos import worker_pb2 as pb
from support.workers import task

STRING, UINT8 = 7, 4


@pytest.mark.parametrize(("op", "count"), [("WriteFile", 2), ("ReadFile", 1), ("MatchingFiles", 1)])
def test_a_worker_refuses_an_op_on_files(shared_workers, op, count):
    data = pb.Definition(op={"name": op, "input_dtypes": [STRING] * count}).SerializeToString()
    header = {"dtype": UINT8, "dims": [len(data)], "total_bytes": len(data)}
    upload = {"upload": {"id": 1, "chunk": {"header": header, "data": data}}}
    channel = rpc.Channel("worker", Address.parse(shared_workers[0].address), fg.Credentials(), 10)
    try:
        request = pb.OpenContextRequest(protocol_version=rpc.PROTOCOL_VERSION)
        context_id = channel.call("OpenContext", request, 10).context_id
        batch = pb.Batch(context_id=context_id, items=[upload, {"define": {"id": 1}, "request": 1}])
        [reply] = channel.stream("Execute", iter([batch]))
    finally:
        channel.close()
    assert reply.failure.code == fg.errors.PERMISSION_DENIED


def test_ops_on_files_that_are_placed_on_a_worker_run_on_the_client(cluster, tmp_path, monkeypatch):
    def work(text):
        fg.io.write_file("note", text + "!")
        return fg.io.read_file(fg.io.matching_files("n*")[0]) + "?"

    monkeypatch.chdir(tmp_path)  # The workers stay where they started.
    for run, text in [(work, "eager"), (fg.function(work), "traced")]:
        with fg.device(task(1)):
            assert run(fg.constant(text)).numpy() == f"{text}!?".encode()
        assert (tmp_path / "note").read_text() == f"{text}!"
