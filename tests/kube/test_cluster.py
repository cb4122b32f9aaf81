"""Against a real API server. It is one test, so that parallel workers start only one cluster."""

import json
import signal
from contextlib import closing

import yaml
from admission import LABEL, REPORTED, Webhook, inject, kube, make_pod, save_certificate
from cluster import Cluster, free_ports
from containers import Pod
from support import ROOT, stats, wait_until

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
AMOUNTS = {"cpu": "1", "memory": "1Gi"}


def helpers(pod):
    return [container["name"] for container in pod["spec"].get("initContainers", [])]


def is_injected(pod):
    return helpers(pod) == ["warpline-copy", "warpline-collect"]


def check_labels(cluster):
    assert not helpers(cluster.create(make_pod("plain", labels={}), "default"))
    cluster.await_account("kube-system")
    assert not helpers(cluster.create(make_pod(), "kube-system"))
    cluster.make_namespace("labelled", LABEL)
    assert is_injected(cluster.create(make_pod("plain", labels={}), "labelled"))
    assert is_injected(cluster.create(make_pod("both"), "labelled"))
    assert not helpers(
        cluster.create(make_pod("off", {"warpline-profile": "disabled"}), "labelled")
    )
    assert is_injected(cluster.create(inject(make_pod("by-hand")), "labelled"))
    wrong = json.dumps(make_pod("wrong", annotations={"injectionMatch": "("}))
    assert "not profiled" in cluster.run("kubectl", "create", "-f", "-", input=wrong).stderr
    assert not helpers(cluster.get("pod/wrong"))


def check_quality_of_service(cluster):
    for name, resources, spec in [
        ("BestEffort", {}, {}),
        ("Burstable", {"requests": AMOUNTS}, {}),
        ("Guaranteed", {"limits": AMOUNTS}, {}),
        ("Guaranteed", {}, {"resources": {"limits": AMOUNTS, "requests": AMOUNTS}}),
    ]:
        pod = make_pod(resources=resources, spec=spec)
        pod = cluster.create(pod, "default", "--dry-run=server")
        assert (is_injected(pod), pod["status"]["qosClass"]) == (True, name)


def check_workloads_under_restrictions(cluster):
    cluster.make_namespace("strict", RESTRICTED)
    hard = "--hard=limits.cpu=20,limits.memory=20Gi,requests.cpu=20,requests.memory=20Gi"
    cluster.run("kubectl", "-n", "strict", "create", "quota", "all", hard)
    wait_until(lambda: cluster.get("-n", "strict", "quota/all")["status"].get("used"), "the quota")
    pod = make_pod(resources={"limits": AMOUNTS}, securityContext=CONFINED)
    assert is_injected(cluster.create(pod, "strict"))
    template = {"metadata": {"labels": LABEL}, "spec": pod["spec"]}
    once = {**template, "spec": {**pod["spec"], "restartPolicy": "Never"}}
    for version, kind, spec in [
        ("apps/v1", "Deployment", {"selector": {"matchLabels": LABEL}, "template": template}),
        ("batch/v1", "Job", {"template": once}),
    ]:
        workload = {"apiVersion": version, "kind": kind, "spec": spec}
        cluster.create({**workload, "metadata": {"name": "by-webhook"}}, "strict")
        by_hand = cluster.create(inject({**workload, "metadata": {"name": "by-hand"}}), "strict")
        assert is_injected(by_hand["spec"]["template"])
    wait_until(lambda: len(cluster.get("-n", "strict", "pods")["items"]) == 5, "the pods", 60)
    for made in cluster.get("-n", "strict", "pods")["items"]:
        assert is_injected(made)
        assert made["spec"]["initContainers"][1]["restartPolicy"] == "Always"


def check_chart(cluster, folder):
    cluster.make_namespace("chart", RESTRICTED)
    (folder / "values.yaml").write_text(REPORTED)
    chart = ["warpline", ROOT / "deploy/helm/warpline", "-n", "chart", "-f", folder / "values.yaml"]
    cluster.run("helm", "install", *chart)
    wait_until(
        lambda: len(cluster.get("-n", "chart", "pods")["items"]) == 2, "the chart's pods", 60
    )
    config = cluster.get("-n", "chart", "configmap/warpline-webhook")["data"]["config.yaml"]
    assert inject(make_pod(), config) == inject(make_pod(), REPORTED)
    certificate = cluster.get("-n", "chart", "secret/warpline-webhook")["data"]
    cluster.run("helm", "upgrade", *chart)
    assert cluster.get("-n", "chart", "secret/warpline-webhook")["data"] == certificate

    def essentials(manifest):
        found = {item["kind"]: item for item in yaml.safe_load_all(manifest)}
        hooks = found["MutatingWebhookConfiguration"]["webhooks"]
        for hook in hooks:
            del hook["clientConfig"]["caBundle"]
        return hooks, found["Deployment"]["spec"]["template"]["spec"], found["Service"]["spec"]

    rendered = cluster.run("helm", "template", *chart).stdout
    assert essentials(rendered) == essentials(kube("manifest", "-n", "chart").stdout)


def check_that_it_runs(admitted, folder):
    with closing(Pod(admitted, folder)) as pod:
        pod.initialise()
        job = pod.execute()
        job.read_line()
        job.do("push step", "pop")
        job.signal(signal.SIGKILL)
        pod.await_log("collected /data/default_served.app.cuda-sim.")
        (trace,) = pod.volume("data").iterdir()
        assert [row["Range"] for row in stats(trace, "nvtx_pushpop_sum")] == [":step"]


def test_in_a_cluster(tmp_path):
    (port,) = free_ports(1)
    manifest = kube("manifest", "--url", f"https://127.0.0.1:{port}").stdout
    save_certificate(manifest, tmp_path)
    with closing(Cluster(tmp_path)) as cluster:
        with closing(Webhook(tmp_path, REPORTED, f"--port={port}", "--drain=0")):
            cluster.start()
            cluster.run("kubectl", "apply", "-f", "-", input=manifest)
            cluster.await_account("default")
            wait_until(
                lambda: is_injected(cluster.create(make_pod(), "default", "--dry-run=server")),
                "the webhook to be called",
            )
            check_labels(cluster)
            check_quality_of_service(cluster)
            check_workloads_under_restrictions(cluster)
            served = make_pod("served", command=["/app/cuda-sim", "mark", "vllm", "-"])
            served = cluster.create(served, "default")
        assert not helpers(cluster.create(make_pod("while-down"), "default"))
        cluster.run("kubectl", "delete", "mutatingwebhookconfiguration", "warpline-webhook")
        check_chart(cluster, tmp_path)
    check_that_it_runs(served, tmp_path)
