"""What we use of kubernetes-asyncio, imported without what we do not.

Its packages import every generated API and model, which costs each process 35 MB and a quarter of its start.
So they stand in `sys.modules` with their bodies unrun, until someone asks for a name that they lack.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

_ROOT = "kubernetes_asyncio"
_CLIENT = f"{_ROOT}.client"


def _defer(name: str) -> None:
    spec = find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    package = sys.modules[name] = module_from_spec(spec)

    def complete(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = complete
    if parent := name.rpartition(".")[0]:
        setattr(sys.modules[parent], name.rpartition(".")[2], package)


def _import_sparingly() -> None:
    for name in (_ROOT, _CLIENT, f"{_CLIENT}.models"):
        _defer(name)
    import_module(f"{_CLIENT}.rest")
    vars(sys.modules[_CLIENT]).update(  # `config` asks the package for these
        Configuration=import_module(f"{_CLIENT}.configuration").Configuration,
        ApiClient=import_module(f"{_CLIENT}.api_client").ApiClient,
    )
    import_module(f"{_ROOT}.config")


if _ROOT not in sys.modules:
    _import_sparingly()

from kubernetes_asyncio import config  # noqa: E402
from kubernetes_asyncio.client import Configuration  # noqa: E402
from kubernetes_asyncio.client.rest import RESTClientObject  # noqa: E402

__all__ = ["Configuration", "RESTClientObject", "config"]
