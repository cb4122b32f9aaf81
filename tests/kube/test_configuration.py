"""Configuration files and manifests, as people have them."""

import json
from pathlib import Path

import pytest
import yaml
from admission import REPORTED, inject, kube, make_pod
from support import ROOT


def load(content, status=0):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    pod = json.dumps(make_pod())
    return kube("inject", "--config", "c.yaml", "-f", "-", input=pod, status=status)


def test_it_reads_the_same_however_it_was_saved():
    parsed = yaml.safe_load(REPORTED)
    expected = load(REPORTED).stdout
    assert r"--include=^(?!.*\bnsys\b).*\bvllm" in expected
    for variant in [
        REPORTED.encode("utf-8-sig"),
        REPORTED.encode("utf-16"),
        REPORTED.replace("\n", "\r\n"),
        REPORTED.replace("\n", "  # A comment.\n"),
        f"---{REPORTED}...\n---\n",
        REPORTED.strip(),
        json.dumps(parsed),
        yaml.safe_dump(parsed, default_style="'"),
        yaml.safe_dump(parsed["profile"], default_style=">"),
    ]:
        assert yaml.safe_load(load(variant).stdout) == yaml.safe_load(expected)


@pytest.mark.parametrize(
    ("config", "ignored"),
    [
        (
            "devtoolBinariesImage: {image: x}\nprofile:\n"
            "  devtoolArgs: profile -t cuda -o /d/%{NVDT_POD_FULLNAME}.{NVDT_UID}.nsys-rep\n"
            "  injectionIncludePatterns: [.*vllm.*]\n  logOutput: stdout\n",
            "line 1: ignoring 'devtoolBinariesImage'",
        ),
        (
            "nsight-injector:\n  nsightToolConfig:\n    nsightToolArgs: -t cuda --cpuctxsw=x\n"
            "    injectionIncludePatterns: [.*vllm.*]\n    coordinator: true\n",
            "ignoring --cpuctxsw",
        ),
        (
            "apiVersion: nvidia.com/v1\nkind: NsightOperatorProfileConfig\nspec:\n"
            "  nsightToolConfigs:\n  - {name: a, nsightToolArgs: -t cuda}\n  injectionRules:\n"
            "  - {nsightToolConfigRef: a, processIncludePatterns: [.*vllm.*], nsightTags: [a]}\n",
            "line 7: ignoring 'nsightTags'",
        ),
    ],
)
def test_the_files_of_nvidias_operator_are_read(config, ignored):
    result = load(config)
    words = yaml.safe_load(result.stdout)["spec"]["initContainers"][0]["args"]
    assert {"--include=.*vllm.*", "--flag=-t", "--flag=cuda"} <= set(words)
    assert ignored in result.stderr


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("profile:\n  injectionMach: x\n", "line 2: unknown key 'injectionMach'; did you mean"),
        (
            "injectionIncludePatterns:\n- a\n- '('\n",
            "line 3: injectionIncludePatterns: the pattern",
        ),
        ('injectionMatch: "\\bvllm"', "line 1: injectionMatch: the pattern holds a backspace"),
        ("\nargs: --duraton 5", "line 2: args: unknown flag '--duraton'"),
        ("args: --duration soon", "line 1: args: --duration"),
        ("args: -t cuda python", "line 1: args: unexpected 'python'"),
        ("args: -o /{PROCES_NAME}", "did you mean 'PROCESS_NAME'"),
        ("args: -o 'x", "is not closed"),
        ("engine: nsis", "line 1: engine"),
        ("volumeSize: 2GB", "line 1: volumeSize: '2GB' is no quantity"),
        ("volumeMounts:\n- name: a\n", "line 2: volumeMounts: each entry needs a 'mountPath'"),
        ("engine: nsys\nengine: native", "line 2: 'engine' is given twice"),
        ("args: 'cut off", "line 1: found unexpected end"),
        pytest.param("x: " + "[" * 1000000, "64 levels", id="deep"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "500000 values",
            id="aliases",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_line(config, message):
    result = load(config, status=1)
    assert result.stderr.startswith("warpline: c.yaml: line ")
    assert message in result.stderr
    assert not result.stdout


def test_inject_changes_nothing_but_pods():
    data = {"a": "yes", "b": "010", "c": "1.5", "d": "", "e": "x\ny\n", "f": "é: #", "g": "~"}
    other = {"kind": "ConfigMap", "data": data, "numbers": [1, 0.5, True, None, {}]}
    template = {"spec": make_pod()["spec"]}
    cron = {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": template}}}}
    example = ROOT / "deploy" / "config.yaml"
    printed = kube("inject", "--config", example, "-f-", input=yaml.safe_dump_all([other, cron]))
    first, second = yaml.safe_load_all(printed.stdout)
    assert first == other
    assert len(second["spec"]["jobTemplate"]["spec"]["template"]["spec"]["initContainers"]) == 2
    assert kube("inject", "-f-", input=printed.stdout).stdout == printed.stdout
    assert "no pod" in kube("inject", "-f-", input=json.dumps(other), status=1).stderr


def test_annotations_lie_on_top_of_the_file():
    pod = make_pod(annotations={"injectionMatch": "[tT]rain", "args": "-d 5"})
    words = inject(pod, REPORTED)["spec"]["initContainers"][0]["args"]
    chosen = [word for word in words if word.startswith(("--include", "--flag"))]
    assert chosen == ["--include=[tT]rain", "--flag=-d", "--flag=5"]
    assert any(word.startswith("--output=/data/") for word in words)
