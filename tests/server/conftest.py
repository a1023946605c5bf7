from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from made import shops, weeks

import storecast as sc
from storecast.server.access import form_secret
from storecast.server.app import create_app


class Service:
    def __init__(self, workspace, client):
        self.workspace, self.client, self.live = workspace, client, client.app.state.live
        self.admin = workspace.token(role="admin")

    def call(self, method, path, token=None, status=None, headers=None, **more):
        headers = {"Authorization": f"Bearer {token or self.admin}"} | (headers or {})
        response = self.client.request(method, "/api/v1" + path, headers=headers, **more)
        assert response.status_code == status if status else response.is_success, response.text
        return response

    def get(self, path, token=None):
        return self.call("GET", path, token).json()

    def page(self, path, token=None, form=None, **more):
        token = token or self.admin
        cookie = {"Cookie": f"storecast-{self.workspace.store.id}={token}"}
        if form is None:
            return self.client.get(path, headers=cookie)
        return self.client.post(path, headers=cookie, data={"secret": form_secret(token)} | form, **more)


@pytest.fixture
def serve(tmp_path):
    """Serves a workspace that has had one run, by default of the shops' first 160 weeks."""
    with ExitStack() as stack:

        def make(sales=None, **options):
            sales = weeks(shops(), 0, 160) if sales is None else sales
            workspace = sc.Workspace.init(
                tmp_path / "w", sales, **{"model": "theta", "horizon": 8, "trials": 0} | options
            )
            workspace.run()
            return Service(
                workspace, stack.enter_context(TestClient(create_app(workspace.store), follow_redirects=False))
            )

        yield make
