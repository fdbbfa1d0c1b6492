import sys
from importlib.metadata import version

import pytest
import yaml

from tests.deploy.manifests import CHART, SQLITE, as_kubelet_runs, helm, pod, render, run, secrets

EVERYTHING = (
    "autoscaling.enabled=true",
    "monitoring.serviceMonitor=true",
    "monitoring.prometheusRule=true",
    "monitoring.grafanaDashboard=true",
    "monitoring.labels.release=prometheus",
    "image.pullSecrets={registry}",
    "extraVolumes[0].name=ca,extraVolumes[0].secret.secretName=ca",
    "extraVolumeMounts[0].name=ca,extraVolumeMounts[0].mountPath=/ca",
)
EXTERNAL = ("store.type=external", "store.external.secret=store", "existingSecret=tokens")


@pytest.fixture(scope="module")
def everything():
    return render(*EVERYTHING)


@pytest.mark.parametrize("values", [(), SQLITE, EXTERNAL, EVERYTHING], ids=str)
def test_the_chart_makes_valid_objects(values, tmp_path):
    helm("lint", *values)
    manifest = tmp_path / "manifest.yaml"
    manifest.write_text(helm("template", *values))
    report = run(sys.executable, "-m", "kubernetes_validate", "--strict", manifest)
    assert "passed for resource deployment/calibrant" in report


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["store.type=sqlite"], "Several replicas cannot share"),
        ([*SQLITE, "autoscaling.enabled=true"], "Several replicas cannot share"),
        ([*SQLITE, "store.sqlite.volume=null"], "SQLite with no volume"),
        ([*SQLITE, "store.sqlite.volume.size=null"], "SQLite with no volume"),
        (["store.redis.volume=null"], "volume"),
        (["store.type=external"], "needs store.external.secret"),
        (["store.external.secret=mine"], "would be ignored"),
        (["env.CALIBRANT_STORE=sqlite:////tmp/x.db"], "Use the value store"),
        (["env.calibrant_no_auth=true"], "Use the value existingSecret"),
        (["autoscaling.minReplicas=11"], "must not exceed"),
        (["backup.keep=0"], "keep"),
        (["replicaCount=3"], "replicaCount"),
    ],
)
def test_unsafe_or_mistaken_values_do_not_render(values, message):
    with pytest.raises(RuntimeError, match=message):
        helm("template", *values)


def test_the_chart_installs_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("calibrant")


@pytest.mark.parametrize(
    "workload",
    [("Deployment", "server"), ("StatefulSet", "redis"), ("Job", "backup"), ("CronJob", "restore")],
)
def test_pods_are_confined_and_get_no_service_links(everything, workload):
    spec = pod(everything[workload])
    assert spec["enableServiceLinks"] is False
    assert spec["securityContext"]["runAsNonRoot"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize("component", ["server", "redis"])
def test_a_service_reaches_only_its_own_pods(everything, component):
    selector = everything["Service", component]["spec"]["selector"].items()
    reached = [
        name
        for (_, name), each in everything.items()
        if "template" in each.get("spec", {})
        and selector <= each["spec"]["template"]["metadata"]["labels"].items()
    ]
    assert reached == [component]


def test_the_scheduled_backup_is_the_same_as_the_first(everything):
    scheduled = everything["CronJob", "backup"]["spec"]["jobTemplate"]
    assert scheduled["spec"] == everything["Job", "backup"]["spec"]


def test_a_restore_never_starts_or_repeats_by_itself(everything):
    spec = everything["CronJob", "restore"]["spec"]
    assert spec["suspend"] is True
    assert spec["jobTemplate"]["spec"]["backoffLimit"] == 0


def test_prometheus_gets_the_rules_and_a_token_that_only_reads(everything):
    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert everything["PrometheusRule", "monitoring"]["spec"] == rules
    dashboard = everything["ConfigMap", "monitoring"]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert dashboard["data"]["calibrant.json"] == (CHART / "files/grafana.json").read_text()

    secret = secrets(everything)
    (endpoint,) = everything["ServiceMonitor", "monitoring"]["spec"]["endpoints"]
    token = secret[endpoint["authorization"]["credentials"]["key"]]
    _, environment = as_kubelet_runs(everything["Deployment", "server"], secret)
    holders = [name for name, value in environment.items() if token in value.split(",")]
    assert [name for name in holders if name.startswith("CALIBRANT_")] == ["CALIBRANT_READ_TOKEN"]


def test_sqlite_has_one_writer_and_a_volume_that_outlives_the_release():
    objects = render(*SQLITE)
    deployment, claim = objects["Deployment", "server"], objects["PersistentVolumeClaim", "sqlite"]
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}
    assert claim["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
    assert volume in pod(deployment)["volumes"]
    assert {"name": "data", "mountPath": "/data"} in pod(deployment)["containers"][0][
        "volumeMounts"
    ]


def test_an_external_store_brings_no_redis_and_no_secret():
    assert not {"StatefulSet", "Secret"} & {kind for kind, _ in render(*EXTERNAL)}


def test_numbers_in_a_values_file_reach_the_server_as_written(tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("env: {CALIBRANT_MAX_ROWS: 2000000, CALIBRANT_REQUIRE_MODELS: true}")
    manifest = run("helm", "template", CHART, "--values", values)
    assert 'value: "2000000"' in manifest
    assert 'value: "true"' in manifest


@pytest.mark.parametrize("release", ["a" * 30, "a" * 53, "2.0"])
def test_any_release_name_gives_names_that_kubernetes_accepts(release):
    objects = render(release=release)
    for key in [("CronJob", "restore"), ("StatefulSet", "redis"), ("Service", "server")]:
        name = objects[key]["metadata"]["name"]
        assert len(name) <= 52
        assert name[0].isalpha()
        assert "calibrant" in name
