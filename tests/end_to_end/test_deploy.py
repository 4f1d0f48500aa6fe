"""The packages, the unit, the Compose file and the chart. tests/install/ has the slow checks."""

import contextlib
import json
import os
import re
import shutil
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from harness import BUILD, PATIENCE, SOURCE, wait_until
from harness.cli import Cli
from harness.cluster import Postgres
from harness.daemon import DAEMON
from harness.guarded import Authority
from harness.live import urls
from harness.media import frames, video
from harness.ports import free_port, is_listening
from harness.strict_s3 import RoleService, StrictS3
from harness.web import Nginx, find_program

DEPLOY = SOURCE / "deploy"
CHART = DEPLOY / "helm/transcoded"
# An environment in which the compiler and the linker are those that a user has.
SYSTEM_TOOLS = {"PATH": "/usr/bin:/bin"}


def run(program, *arguments, status=0, **options):
    """Returns stdout and stderr together."""
    done = subprocess.run([find_program(str(program)), *arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def assert_known(flags):
    known = set(re.findall(r"--[a-z0-9-]+", run(DAEMON, "--help")))
    assert flags and {flag.partition("=")[0] for flag in flags} <= known


def build_setting(name):
    found = re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return found[1] if found else ""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if build_setting("TRANSCODED_SANITIZE"):
        pytest.skip("a sanitized build is not for packaging")
    if not build_setting("TRANSCODED_ENVIRONMENT"):
        find_program("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("packages")
    run(DEPLOY / "package/make-packages", BUILD, folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def deb(packages):
    """The .deb's files, with its control files in DEBIAN/."""
    run("dpkg-deb", "--raw-extract", *packages.glob("*.deb"), packages / "root")
    return packages / "root"


@pytest.fixture(scope="module")
def archive(packages):
    """The archive's files, in a folder whose name has spaces."""
    if not build_setting("TRANSCODED_ENVIRONMENT"):
        pytest.skip("a build on the system's libraries makes no archive")
    folder = packages / "my own programs"
    folder.mkdir()
    run("tar", "-xf", *packages.glob("*.tar.xz"), "-C", folder)
    [top] = folder.iterdir()
    return top


def packaged_cli(archive, *arguments, env=(), **options):
    """Runs the archive's client, with its own daemon, in an environment that helps neither."""
    env = {"TRANSCODE_SERVER": "private", "CUDA_VISIBLE_DEVICES": "", **dict(env)}
    return run(archive / "bin/transcode-cli", *arguments, env=env, **options)


def test_the_deb_holds_the_product_and_no_simulator(deb):
    names = {path.name for path in deb.rglob("*") if path.is_file()}
    assert {path.name for path in (SOURCE / "proto/transcode/v1").iterdir()} <= names
    programs = sorted((deb / "usr/bin").iterdir())
    assert [path.name for path in programs] == ["transcode-cli", "transcoded"]
    assert not [name for name in names if re.match("sim-|libcuda|libnv", name)]
    assert str(BUILD) not in run("readelf", "--dynamic", *programs)
    depends = re.search(r"^Depends: (.*)", (deb / "DEBIAN/control").read_text(), re.M)[1]
    if build_setting("TRANSCODED_ENVIRONMENT"):
        assert depends == "libc6 (>= 2.28), ca-certificates, passwd"
    else:
        assert "libavformat" in depends and not re.search("cuda|nvidia|nvcuvid", depends)
    assert (deb / "DEBIAN/conffiles").read_text() == "/etc/transcoded/transcoded.conf\n"


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
def test_the_archive_transcodes_on_its_own_libraries(archive, media, tmp_path, codec):
    packaged_cli(archive, "run", media.clip(), tmp_path / "out.mp4", "--codec", codec, "--preset",
                 "fastest", env={"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "loader")})
    assert video(tmp_path / "out.mp4")["codec_name"] == codec
    log = "".join(path.read_text() for path in tmp_path.glob("loader.*"))
    loaded = {Path(name).resolve() for name in re.findall("calling init: (.*)", log)}
    own = {path for path in loaded if archive.resolve() in path.parents}
    assert any(path.name.startswith("libavcodec") for path in own)
    glibc = r"(ld-|lib(c|m|dl|rt|pthread|nss_\w+)[.-]).*"
    assert not [path for path in loaded - own
                if not re.fullmatch(glibc, path.name) and not re.match("libcuda|libnv", path.name)]


def test_the_archive_edits_on_a_host_with_no_fonts(archive, media, tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    (tmp_path / "in.srt").write_text("1\n00:00:00,000 --> 00:00:09,000\nGrüße, Привет\n")
    others = {"a.gif": "gif", "a.webp": "webp", "a.mp3": "mp3", "a.opus": "ogg", "a.flac": "flac"}
    said = packaged_cli(
        archive, "run", media.clip(), "burnt.webm", "--codec", "vp9", "--burn-subtitles", "in.srt",
        "--loudness", "-20", "--strict", *(word for name in others for word in ("--also", name)),
        cwd=tmp_path, env={"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")})
    assert "font" not in said and video(tmp_path / "burnt.webm")["codec_name"] == "vp9"
    for name, container in others.items():
        assert container in run("ffprobe", "-show_entries", "format=format_name", "-v", "quiet",
                                tmp_path / name)


def test_the_archive_finds_a_driver_through_the_library_path(archive, new_machine, media, tmp_path):
    machine = new_machine("l4")
    run(archive / "bin/transcode-cli", "run", media.clip(), tmp_path / "out.mp4", "--device",
        "gpu:0", env={**machine.env, "TRANSCODE_SERVER": "private"})
    assert machine.events() and video(tmp_path / "out.mp4")["height"] == 180


def test_no_bundled_library_knows_where_it_was_built(archive):
    environment = build_setting("TRANSCODED_ENVIRONMENT").encode()
    libraries = {path.name.partition(".")[0]: path.read_bytes()
                 for path in (archive / "lib/transcoded").glob("lib*")}
    assert not [name for name, data in libraries.items() if environment in data]
    assert b"\0/etc/ssl/certs/ca-certificates.crt\0" in libraries["libcurl"]
    assert b"\0/etc/pki/tls/certs/ca-bundle.crt\0" in libraries["libcrypto"]
    assert not [name for name in libraries if re.match("lib(X|icu|glib|cairo|xml|krb)", name)]


def test_the_archive_has_the_licence_of_each_package(archive):
    folder = archive / "share/doc/transcoded/licences"
    text = (folder / "README").read_text()
    listed = dict(re.findall(r"^(\S+) +\d\S* +\S+ +(.*)", text.rpartition("\n\n")[2], re.M))
    assert "GNU GPL" in text and {"ffmpeg", "x264", "x265", "libgrpc", "cli11"} <= set(listed)
    for name, licence in listed.items():
        assert licence in ("blessing", "BSL-1.0") or list((folder / name).iterdir())


@pytest.mark.parametrize("text, cause", [
    ('<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg" width="64" height="64"/>',
     "it looks like svg"),
    ('<?xml version="1.0"?>\n<MPD profiles="urn:mpeg:dash:profile:isoff-live:2011"></MPD>',
     "a playlist or a list of other files"),
], ids=["svg", "dash"])
def test_the_archive_refuses_what_its_left_out_libraries_read(archive, tmp_path, text, cause):
    (tmp_path / "in").write_text(text + "\n" * 64)
    assert cause in packaged_cli(archive, "run", tmp_path / "in", tmp_path / "out.mp4", status=3)


def test_a_jpeg_xl_cover_does_not_crash_the_archive(archive, media):
    cover = media.make("cover.jxl", "-f", "lavfi", "-i", "testsrc2=s=64x64", "-frames:v", 1)
    song = media.make("song.flac", "-f", "lavfi", "-i", "sine=d=1", "-i", cover, "-map", 0,
                      "-map", 1, "-c:v", "copy", "-disposition:v", "attached_pic")
    assert "flac" in packaged_cli(archive, "probe", song)


def test_the_archive_speaks_srt_through_the_hosts_library(archive, peers, media, tmp_path):
    listener, caller = urls("srt")
    receiver = peers.receive(listener, tmp_path / "received.ts")
    packaged_cli(archive, "run", media.clip(), caller, "--live", "--preset", "fastest")
    receiver.wait(PATIENCE)
    assert len(frames(tmp_path / "received.ts")) == 25


def test_the_archive_takes_a_containers_role(archive, cleanup, media):
    s3 = cleanup.enter_context(contextlib.closing(StrictS3()))
    roles = cleanup.enter_context(contextlib.closing(RoleService(s3)))
    packaged_cli(archive, "run", media.clip(), "s3://media/out.mp4", "--codec", "copy",
                 env={**roles.container_env, "AWS_ENDPOINT_URL_S3": s3.url})
    assert "/media/out.mp4" in s3.objects


def test_the_archive_reaches_https_and_postgresql(archive, cleanup, media, tmp_path):
    """libcurl and libpq call on left-out libraries before they connect."""
    nginx = cleanup.enter_context(contextlib.closing(Nginx(tmp_path)))
    postgres = cleanup.enter_context(contextlib.closing(Postgres()))
    nginx.add("in.mp4", media.clip())
    process = subprocess.Popen(
        [archive / "bin/transcoded", "--gpus=none", "--listen=unix:socket", "--state-dir=state",
         f"--database={postgres.new_database()}", f"--allow-host={nginx.hosts[1]}",
         f"--remote-ca-file={nginx.certificate}"], cwd=tmp_path, env={})
    cleanup.callback(process.wait, PATIENCE)
    cleanup.callback(process.terminate)
    wait_until(lambda: process.poll() is not None or (tmp_path / "socket").exists())

    server = {"env": {"TRANSCODE_SERVER": "unix:socket"}, "cwd": tmp_path}
    job = packaged_cli(archive, "submit", f"{nginx.tls_url}/files/in.mp4",
                       f"{nginx.tls_url}/files/out.mp4", "--height", "90", **server)
    packaged_cli(archive, "watch", job.strip(), **server)
    assert video(nginx.files / "out.mp4")["height"] == 90


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
@pytest.mark.parametrize("more", [False, True])
def test_the_hosts_authorities_are_trusted(archive, cleanup, media, tmp_path, bundle, more):
    # In a namespace whose /etc holds only that file.
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    setup = "mount -t tmpfs none /etc"
    if subprocess.run([*isolated, setup], capture_output=True, timeout=PATIENCE).returncode != 0:
        pytest.skip("this machine does not allow mount namespaces")
    nginx = cleanup.enter_context(contextlib.closing(Nginx(tmp_path)))
    nginx.add("in.mp4", media.clip())
    (tmp_path / "other").mkdir()
    process = subprocess.Popen(
        [*isolated, f'{setup}; install -D "$0" /etc/{bundle}; exec "$@"', nginx.certificate,
         archive / "bin/transcoded", "--gpus=none", "--listen=unix:socket", "--state-dir=state",
         f"--allow-host={nginx.hosts[1]}",
         *[f"--remote-ca-file={Authority(tmp_path / 'other').cert}"] * more], cwd=tmp_path)
    cleanup.callback(process.wait, PATIENCE)
    cleanup.callback(process.terminate)
    wait_until(lambda: process.poll() is not None or (tmp_path / "socket").exists())
    assert "h264" in packaged_cli(archive, "probe", f"{nginx.tls_url}/files/in.mp4",
                                  env={"TRANSCODE_SERVER": "unix:socket"}, cwd=tmp_path)


def test_systemd_accepts_the_unit(deb, tmp_path):
    unit = tmp_path / "transcoded.service"
    text = (deb / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(re.sub(r"(?<=[=+])/usr/", f"{deb}/usr/", text))
    assert os.access(re.search(r"ExecStartPre=-\+(.*)", unit.read_text())[1], os.X_OK)
    assert not run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_unit_makes_a_file_for_each_gpu_before_it_starts(tmp_path):
    (tmp_path / "sed").symlink_to(find_program("sed"))
    for name, script in [("nvidia-modprobe", 'echo "$@"'),
                         ("cat", r"printf 'Model: L4\nDevice Minor: \t %s\n' 0 3")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    calls = run(DEPLOY / "systemd/prepare-gpus", env={"PATH": str(tmp_path)})
    assert calls.replace("--create-nvidia-device-file=", "").splitlines() == [
        "255", "0", "3", "--unified-memory 0"]


def manual_example(folder, language, manual, name):
    text = (SOURCE / f"docs/{manual}.md").read_text()
    (folder / name).write_text(re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1])


def check_example(program, daemon, media):
    run(program, daemon.address, media.clip(), program.with_name("out.mp4"), env={})
    assert video(program.with_name("out.mp4"))["height"] == 360
    environment = build_setting("TRANSCODED_ENVIRONMENT")
    assert not environment or environment not in run("ldd", program, env=SYSTEM_TOOLS)


def test_cmake_finds_the_client_library(request, daemon, media, tmp_path):
    fixture = request.getfixturevalue
    bundled = build_setting("TRANSCODED_ENVIRONMENT")
    prefix = fixture("archive") if bundled else fixture("deb") / "usr"
    manual_example(tmp_path, "cpp", "api", "example.cc")
    manual_example(tmp_path, "cmake", "install", "CMakeLists.txt")
    run("cmake", "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={find_program('ninja')}",
        f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path, env=SYSTEM_TOOLS)
    commands = run("ninja", "--verbose", cwd=tmp_path, env=SYSTEM_TOOLS)
    assert all(library.name in commands for library in prefix.rglob("*.a"))
    check_example(tmp_path / "example", daemon, media)


def test_pkg_config_finds_the_client_library(deb, daemon, media, tmp_path):
    manual_example(tmp_path, "cpp", "api", "example.cc")
    folder = next(deb.rglob("transcoded-client.pc")).parent
    flags = run("pkgconf", "--cflags", "--libs", "transcoded-client",
                env={"PKG_CONFIG_PATH": str(folder)})
    run("g++", "-std=c++20", "example.cc", *flags.split(), cwd=tmp_path, env=SYSTEM_TOOLS)
    check_example(tmp_path / "a.out", daemon, media)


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
    tag = container["image"].partition(":")[2]
    assert run(DAEMON, "--version").startswith(f"transcoded {tag}\n")


def test_the_chart_names_the_service_account_of_a_role():
    _, pod = render("cluster", "s3.serviceAccount=video")
    assert pod["serviceAccountName"] == "video"


def test_the_chart_mounts_the_authorities_of_the_database_and_of_urls():
    _, pod = render("cluster", "remoteCaSecret=urls")
    [container] = pod["containers"]
    assert_known(container["args"])
    secrets = {volume["name"]: volume.get("secret") for volume in pod["volumes"]}
    files = {f"{mount['mountPath']}/ca.crt": secrets[mount["name"]]
             for mount in container["volumeMounts"]}
    flags = dict(argument.partition("=")[::2] for argument in container["args"])
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert files[flags["--remote-ca-file"]]["secretName"] == "urls"
    assert files[variables["PGSSLROOTCERT"]]["secretName"] == "transcoded-database-ca"


@pytest.mark.parametrize("example, setting, cause", [
    ("cluster", "database.caSecret=", "set database.caSecret"),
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
    ports = {port["name"]: free_port() for port in container["ports"]}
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
