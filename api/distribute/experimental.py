"""Options of strategies, and their former names."""

from funcgraph.library.distribute import out_of_scope as _out_of_scope
from funcgraph.library.distribute.multi_worker import (
    CollectiveAllReduceStrategy as MultiWorkerMirroredStrategy,
)
from funcgraph.library.distribute.options import (
    CollectiveHints,
    CommunicationImplementation,
    CommunicationOptions,
)
from funcgraph.library.distribute.options import (
    CommunicationImplementation as CollectiveCommunication,
)
from funcgraph.library.distribute.out_of_scope import (
    CentralStorageStrategy,
    ParameterServerStrategy,
)
from funcgraph.library.distribute.out_of_scope import FormerTPUStrategy as TPUStrategy
from funcgraph.library.distribute.values import ValueContext

__all__ = [
    "CentralStorageStrategy",
    "CollectiveCommunication",
    "CollectiveHints",
    "CommunicationImplementation",
    "CommunicationOptions",
    "MultiWorkerMirroredStrategy",
    "ParameterServerStrategy",
    "TPUStrategy",
    "ValueContext",
]


def __getattr__(name: str) -> object:
    _out_of_scope.refuse_name(__name__, name)
