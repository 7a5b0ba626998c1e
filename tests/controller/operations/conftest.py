"""One controller for all of a module's workflows."""

import pytest

from tests.support.installation import Installation


@pytest.fixture(scope="module")
def site(simulated_sandbox, simulated_role, tmp_path_factory, route):
    folder = tmp_path_factory.mktemp("operations")
    (settings := folder / "settings.yaml").write_text("ledgerSpecBytes: 20000\n")
    installation = Installation(simulated_sandbox, simulated_role, folder, route)
    installation.start(settings_file=settings)
    yield installation
    installation.close()
