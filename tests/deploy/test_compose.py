import shutil

import pytest
import yaml

from calibrant.settings import Settings
from tests.deploy.manifests import compose, run

MONITORED = {
    "CALIBRANT_ADMIN_TOKEN": "admin",
    "PROMETHEUS_TOKEN": "scrape",
    "GRAFANA_PASSWORD": "g",
}


@pytest.mark.parametrize("variables", [{}, {"CALIBRANT_ADMIN_TOKEN": ""}])
def test_compose_does_not_start_without_a_token(variables):
    with pytest.raises(RuntimeError, match=r"CALIBRANT_ADMIN_TOKEN.*set it to a secret"):
        compose(**variables)


def test_every_setting_can_be_given_from_the_shell():
    names = Settings.model_fields.keys() - {"host", "port", "store", "no_auth"}
    given = {f"CALIBRANT_{name.upper()}": "given" for name in names}
    passed = compose(**given)["services"]["calibrant"]["environment"]
    assert passed == given | {"CALIBRANT_STORE": "redis://redis:6379"}


def test_ports_are_on_loopback_and_redis_has_none():
    services = compose("compose.monitoring.yaml", **MONITORED)["services"]
    addresses = {
        name: [port["host_ip"] for port in service.get("ports", [])]
        for name, service in services.items()
    }
    loopback = ["127.0.0.1"]
    assert addresses == {
        "calibrant": loopback,
        "prometheus": loopback,
        "grafana": loopback,
        "redis": [],
    }


@pytest.mark.parametrize(("own", "tokens"), [("", "scrape"), ("a,b", "scrape,a,b")])
def test_prometheus_is_configured_with_a_read_token(own, tokens, tmp_path):
    project = compose("compose.monitoring.yaml", CALIBRANT_READ_TOKEN=own, **MONITORED)
    assert project["services"]["calibrant"]["environment"]["CALIBRANT_READ_TOKEN"] == tokens

    configuration = project["configs"]["prometheus"]["content"]
    (job,) = yaml.safe_load(configuration)["scrape_configs"]
    assert job["authorization"]["credentials"] == "scrape"
    (tmp_path / "prometheus.yml").write_text(configuration)
    shutil.copy(project["services"]["prometheus"]["volumes"][0]["source"], tmp_path)
    assert "rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml")
