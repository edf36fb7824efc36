import pytest

from funcgraph.executor.runtime import program


@pytest.fixture
def compiled(monkeypatch):
    """The op names of each graph that gets compiled."""
    graphs, original = [], program.Executable.__init__

    def spy(self, graph, *rest):
        original(self, graph, *rest)
        graphs.append([node.op.name for node in graph.nodes if node.op.name != "Const"])

    monkeypatch.setattr(program.Executable, "__init__", spy)
    return graphs
