"""The package, the unit, the Compose file and the chart. tests/install/ has the slow checks."""

import json
import re
import ssl
import subprocess
import urllib.request

import pytest
import yaml

from harness import BUILD, PATIENCE, SOURCE, wait_until
from harness.cli import Cli
from harness.daemon import DAEMON
from harness.guarded import Authority
from harness.media import video
from harness.web import find_program, free_ports, is_listening

DEPLOY = SOURCE / "deploy"
CHART = DEPLOY / "helm/transcoded"


def run(program, *arguments, status=0, **options):
    """Returns stdout and stderr together."""
    done = subprocess.run([find_program(str(program)), *arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def assert_known(flags):
    known = set(re.findall(r"--[a-z0-9-]+", run(DAEMON, "--help")))
    assert flags and {flag.partition("=")[0] for flag in flags} <= known


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The .deb's files, with its control files in DEBIAN/."""
    find_program("dpkg-shlibdeps")
    if re.search(r"TRANSCODED_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text()):
        pytest.skip("a sanitized build is not for packaging")
    folder = tmp_path_factory.mktemp("deb")
    deb = run(DEPLOY / "debian/make-deb", BUILD, folder).splitlines()[-1]
    run("dpkg-deb", "--raw-extract", deb, folder / "root")
    return folder / "root"


def test_the_package_holds_the_product_and_no_simulator(unpacked):
    names = {path.name for path in unpacked.rglob("*") if path.is_file()}
    assert {path.name for path in (SOURCE / "proto/transcode/v1").iterdir()} <= names
    programs = sorted((unpacked / "usr/bin").iterdir())
    assert [path.name for path in programs] == ["transcode-cli", "transcoded"]
    assert not [name for name in names if ".so" in name or name.startswith("sim-")]
    assert "RUNPATH" not in run("readelf", "--dynamic", *programs)
    depends = re.search(r"^Depends: (.*)", (unpacked / "DEBIAN/control").read_text(), re.M)[1]
    assert "libavformat" in depends and not re.search("cuda|nvidia|nvcuvid", depends)
    assert (unpacked / "DEBIAN/conffiles").read_text() == "/etc/transcoded/transcoded.conf\n"


def test_systemd_accepts_the_unit(unpacked, tmp_path):
    unit = tmp_path / "transcoded.service"
    text = (unpacked / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(text.replace("=/usr/bin/", f"={unpacked}/usr/bin/"))
    assert not run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_cmake_finds_the_client_library(unpacked, daemon, media, tmp_path):
    for language, manual, name in [("cpp", "api", "example.cc"),
                                   ("cmake", "install", "CMakeLists.txt")]:
        text = (SOURCE / f"docs/{manual}.md").read_text()
        (tmp_path / name).write_text(re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1])
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={unpacked}/usr", ".", cwd=tmp_path)
    commands = run("ninja", "--verbose", cwd=tmp_path)
    assert all(library.name in commands for library in unpacked.rglob("*.a"))
    run(tmp_path / "example", daemon.address, media.clip(), tmp_path / "out.mp4")
    assert video(tmp_path / "out.mp4")["height"] == 360


@pytest.mark.parametrize("folder", ["systemd", "docker"])
def test_a_config_file_works_and_suggests_real_keys(start_daemon, folder):
    config = DEPLOY / folder / "transcoded.conf"
    assert_known([f"--{key}" for key in re.findall(r"^#?(\S+) = ", config.read_text(), re.M)])
    assert "cpu" in start_daemon("--config", config, "--http", "127.0.0.1:0").devices()


def test_compose_asks_for_every_gpu_and_publishes_on_loopback():
    config = json.loads(run("docker-compose", "-f", DEPLOY / "docker/compose.yaml", "config",
                            "--format", "json"))
    service = config["services"]["transcoded"]
    assert_known(service["command"])
    [gpus] = service["deploy"]["resources"]["reservations"]["devices"]
    assert gpus["count"] == -1 and "video" in gpus["capabilities"]
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


def helm(verb, example, *settings, **options):
    return run("helm", *verb.split(), CHART, "-f", DEPLOY / f"helm/examples/{example}.yaml",
               *(f"--set={setting}" for setting in settings), **options)


def render(example, *settings):
    """The objects by kind, and the pod."""
    helm("lint --strict", example, *settings)
    objects = {one["kind"]: one for one in yaml.safe_load_all(helm("template", example, *settings))}
    return objects, objects["Deployment"]["spec"]["template"]["spec"]


def test_a_clusters_pod_holds_its_nodes_gpus():
    objects, pod = render("cluster", "resources.limits.memory=8Gi")
    [container] = pod["containers"]
    assert_known(container["args"])
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 4, "memory": "8Gi"}
    assert set(pod["affinity"]) == {"nodeAffinity", "podAntiAffinity"}
    assert "--grace-period=300" in container["args"] and pod["terminationGracePeriodSeconds"] > 305
    assert "replicas" not in objects["Deployment"]["spec"]
    assert f"transcoded {container['image'].partition(':')[2]}\n" == run(DAEMON, "--version")


@pytest.mark.parametrize("example, setting, cause", [
    ("single", "security.tokenSecret=", "or else security.insecure"),
    ("single", "replicas=2", "more than one pod needs database.url"),
    ("single", "state.claim=", "so that jobs outlast a pod"),
    ("cluster", "database.url=postgres://ann:word@db/jobs", "in database.passwordSecret"),
])
def test_the_chart_refuses_unsafe_values(example, setting, cause):
    assert cause in helm("template", example, setting, status=1)


def test_the_daemon_runs_as_the_chart_starts_it(cleanup, new_machine, media, tmp_path):
    [container] = render("single", "s3.credentialsSecret=a", "webhookSecret=b")[1]["containers"]
    for mount in container["volumeMounts"]:
        (tmp_path / mount["mountPath"][1:]).mkdir(parents=True)
    secrets, authority = tmp_path / "run/secrets/transcoded", Authority(tmp_path)
    for file, name in zip(authority.issue("pod"), ["tls.crt", "tls.key"]):
        file.rename(secrets / "tls" / name)
    (secrets / "tokens/tokens").write_text("token-of-the-chart\n")
    (secrets / "webhook/secret").write_text("secret-of-the-webhooks\n")
    (secrets / "s3/credentials").write_text("aws_access_key_id=a\naws_secret_access_key=b\n")
    ports = dict(zip([port["name"] for port in container["ports"]], free_ports(2)))
    arguments = [re.sub(r"(?<=[=:])/", "./", argument) for argument in container["args"]]
    for port in container["ports"]:
        arguments = [argument.replace(f"0.0.0.0:{port['containerPort']}",
                                      f"127.0.0.1:{ports[port['name']]}") for argument in arguments]
    machine = new_machine()
    process = subprocess.Popen([DAEMON, *arguments], cwd=tmp_path, env=machine.env)
    cleanup.callback(process.wait, PATIENCE)
    cleanup.callback(process.kill)
    wait_until(lambda: process.poll() is not None or all(map(is_listening, ports.values())))

    cli = Cli(f"tls://127.0.0.1:{ports['grpc']}", {
        **machine.env, "TRANSCODE_TOKEN": "token-of-the-chart", "TRANSCODE_TLS_CA": authority.cert})
    cli("run", media.clip(size="160x90"), tmp_path / "media/out.mp4", "--preset", "fastest")
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority.cert)))

    def get(path, port="http", scheme="HTTPS", headers=()):
        url = f"{scheme.lower()}://127.0.0.1:{ports[port]}{path}"
        request = urllib.request.Request(url, headers=dict(headers))
        with opener.open(request, timeout=PATIENCE) as page:
            return page.read().decode()
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert get(**container[probe]["httpGet"]) in ("ok\n", "ready\n")
    metrics = get("/metrics", headers={"Authorization": "Bearer token-of-the-chart"})
    for metric in render("cluster")[0]["HorizontalPodAutoscaler"]["spec"]["metrics"]:
        assert f"\n{metric['external']['metric']['name']} " in metrics
