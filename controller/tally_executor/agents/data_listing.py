"""The `data` template: the keys in a store's folder, put through expressions."""

from tally_controller.lang import expr
from tally_controller.lang.errors import LangError
from tally_controller.lang.gotext import to_json
from tally_executor.agents.orders import AgentError, DataOrder
from tally_executor.agents.results import context_of, give_result
from tally_executor.artifacts import secrets
from tally_executor.artifacts.contract import Secrets
from tally_executor.artifacts.stores import open_store


def run(order: DataOrder, secret: Secrets = secrets.mounted) -> None:
    store = open_store(order.location, secret, ambient=True)
    data: object = store.keys()
    if not data and "s3" in order.location:  # Argo fails here for S3 alone.
        raise AgentError(f"no key found under {store.address}")
    for index, expression in enumerate(order.expressions):
        try:
            data = expr.evaluate(expression, context_of({"data": data})) if expression else data
        except LangError as error:
            raise AgentError(f"data.transformation[{index}]: {error}") from None
    give_result(to_json(data).encode(), order.result_limit, "list a smaller folder, or filter its keys")
