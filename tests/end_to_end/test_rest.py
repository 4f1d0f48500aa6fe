"""What the REST API's routes do, their status codes, and the OpenAPI document."""

import contextlib
import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
from urllib.parse import quote

import pytest

from harness import PATIENCE, SOURCE, wait_until
from harness.api import pb
from harness.guarded import ALICE, Authority, metrics, start_guarded
from harness.jobs import jobs_of, reason_of
from harness.media import streams, video
from harness.ports import free_port
from harness.rest import FASTEST_MP4, ask, connect, end_of, submit


@pytest.fixture
def served(start_daemon, tmp_path):
    return lambda *flags, **options: start_guarded(start_daemon, tmp_path, *flags,
                                                   **{"tokens": None, **options})


@pytest.mark.parametrize("page", ["README.md", "docs/http.md"])
def test_the_documented_curl_lines_run(served, media, tmp_path, page):
    daemon = served()
    shutil.copy(media.clip(size="854x480"), tmp_path / "sample.mp4")
    blocks = re.findall(r"```sh\n(curl .*?)```", (SOURCE / page).read_text(), re.S)
    script = "".join(blocks).replace("127.0.0.1:9090", f"127.0.0.1:{daemon.http_port}")
    assert "9090" not in script.replace(str(daemon.http_port), "")
    script = script.replace("udp://127.0.0.1:9000", f"udp://127.0.0.1:{free_port()}")
    done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, text=True,
                          env={**os.environ, "no_proxy": "*", "PWD": str(tmp_path)},
                          capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0 and '"error":{' not in done.stdout, done.stdout + done.stderr
    assert video(tmp_path / "small.mp4")["height"] == 360
    wait_until((tmp_path / "later.mp4").exists, "the durable job's output")


def test_the_body_is_transcoded(served, media, tmp_path):
    daemon = served()
    data, out = media.clip(seconds=2).read_bytes(), tmp_path / "out"
    # curl's default type, under which httplib would take the body for a form.
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    spec = quote(json.dumps({"renditions": [{"height": 64}], "frameRate": 10}))
    reply = ask(daemon, f"POST /v1/transcode?spec={spec}&format=mkv&height=90&start=0:01"
                "&audio-codec=none&preset=fastest", data, headers=form)
    out.write_bytes(reply.body)
    result = json.loads(reply.headers["Transcode-Result"])
    assert (reply.headers["Content-Type"], result["frames"]) == ("video/x-matroska", "10")
    assert [stream["height"] for stream in streams(out)] == [90]
    assert "Transcode-Warnings" not in reply.headers

    chunks = (data[at:at + 999] for at in range(0, len(data), 999))
    name = 'é"\r\nX: y.mp3'
    reply = ask(daemon, f"PUT /v1/transcode?name={quote(name)}", chunks)
    assert reply.headers["Content-Disposition"].endswith("''" + quote(name))
    assert json.loads(reply.headers["Transcode-Result"])["files"][0]["fileName"] == name
    assert "X" not in reply.headers

    cut = media.clip("clip.mkv", seconds=2).read_bytes()
    cut = cut[:len(cut) // 2]
    assert "INPUT_" in ask(daemon, f"POST {FASTEST_MP4}", cut).headers["Transcode-Warnings"]
    assert ask(daemon, f"POST {FASTEST_MP4}&strict", cut).outcome == (422, "CONTENT_LOST")

    by_path = f"inputPath={quote(str(media.clip()))}"
    assert ask(daemon, f"POST {FASTEST_MP4}&{by_path}&dry-run").json["plan"]["steps"]
    for probe in [ask(daemon, f"POST /v1/probe?{by_path}"), ask(daemon, "POST /v1/probe", data)]:
        assert probe.json["media"]["video"]["height"] == 180
    assert metrics(daemon)['transcoded_jobs_ended_total{kind="run",reason="OK"}'] == 3


def test_a_large_upload_takes_little_memory(served, media):
    daemon = served()

    def peak():
        with open(f"/proc/{daemon.process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) << 10

    clip, size = media.clip().read_bytes(), 128 << 20
    before = peak()
    padded = [clip, (size + 8).to_bytes(4, "big") + b"free", *[bytes(1 << 20)] * (size >> 20)]
    assert ask(daemon, "PUT /v1/probe", iter(padded)).json["media"]["video"]["height"] == 180
    assert peak() - before < size / 2


def test_each_failure_has_its_status_and_reason(served, media, tmp_path):
    daemon = served("--max-upload-size", "1MB")
    clip = media.clip().read_bytes()
    bad = 400, "INVALID_SPEC"
    outside = {"transcode": {"inputPath": "/etc/passwd", "outputPath": "/x.mp4"}}
    for line, body, outcome, words in [
        ("POST /v1/transcode?hieght=360", clip, bad, "did you mean height"),
        ("POST /v1/transcode?height=tall", clip, bad, "the parameter height"),
        ("POST /v1/transcode?name=%ff", clip, bad, "UTF-8"),
        ("POST /v1/transcode?overlay=/logo.png", clip, bad, "no parameter"),
        ("POST /v1/transcode?size=64x64&height=90", clip, bad, "either"),
        ("POST /v1/transcode?format=hls", clip, bad, "several files"),
        ("POST /v1/transcode?name=%2503d.jpg&fps=5", clip, bad, "several files"),
        ("POST /v1/transcode?spec=" + quote('{"live":true}'), clip, bad, "gRPC"),
        ("POST /v1/transcode?spec=" + quote('{"onlyIfSmaller":true}'), clip, bad, "skipped"),
        ("POST /v1/transcode?device=gpu:7", clip, (400, "UNKNOWN_DEVICE"), ""),
        ("POST /v1/transcode", None, bad, "send the input"),
        ("POST /v1/transcode", b"not media", (422, "BAD_INPUT"), ""),
        ("POST /v1/transcode", bytes(8 << 20), (413, "INPUT_OVER_LIMIT"), "--max-upload-size"),
        ("POST /v1/probe", iter([bytes(8 << 20)]), (413, "INPUT_OVER_LIMIT"), ""),
        (f"POST /v1/probe?inputPath={tmp_path}/none", None, (404, "INPUT_NOT_FOUND"), ""),
        ("POST /v1/jobs", "{", bad, "the body"),
        ("POST /v1/jobs", {"transcod": {}}, bad, "transcod"),
        ("POST /v1/jobs", b'{"requestId": "\xff"}', bad, ""),
        ("POST /v1/jobs", " " * (2 << 20), (413, "INPUT_OVER_LIMIT"), "1 MiB"),
        ("POST /v1/jobs", outside, (403, "PATH_NOT_ALLOWED"), ""),
        ("POST /v1/jobs:cancel", {}, bad, "label"),
        ("POST /v1/jobs:cancel?labels.a=b", None, bad, "JSON body"),
        ("GET /v1/jobs?states=ASLEEP", None, bad, "ASLEEP"),
        ("GET /v1/jobs?state=FAILED", None, bad, "states"),
        ("GET /v1/jobs?labels=a", None, bad, "labels.NAME=VALUE"),
        ("GET /v1/jobs/0123:watch", None, (404, "JOB_NOT_FOUND"), ""),
        ("GET /v1/jobs/0123:cancel", None, (405, "INVALID_SPEC"), "POST"),
        ("GET /v1/files?path=/etc", None, (403, "PATH_NOT_ALLOWED"), ""),
        ("GET /v2/jobs", None, (404, "NO_SUCH_PATH"), ""),
    ]:
        reply = ask(daemon, line, body)
        assert reply.outcome == outcome and words in reply.json["error"]["message"], reply.body
        assert set(reply.json["error"]) == {"code", "reason", "message"}


def test_a_job_from_its_creation_to_its_deletion(served, media, tmp_path):
    daemon = served()
    assert ask(daemon, "POST /v1/queue:pause").json == {"paused": True}
    first, second = (submit(daemon, media.clip(), tmp_path / f"{name}.mp4", requestId=name,
                            labels={"a.b": f"é {name}"}) for name in "xy")
    assert ask(daemon, "GET /v1/queue").json == {"paused": True}
    assert ask(daemon, f"DELETE {first}").outcome == (409, "JOB_UNFINISHED")
    assert ask(daemon, f"POST {second}:cancel").json["job"]["state"] == "CANCELLED"

    def listed(query):
        page = ask(daemon, f"GET /v1/jobs?{query}").json
        return ["/v1/jobs/" + job["id"] for job in page["jobs"]], page["nextPageToken"]

    assert listed("states=CANCELLED&states=QUEUED") == ([second, first], "")
    assert listed("states=FAILED") == ([], "")
    assert listed("labels.a.b=" + quote("é x")) == ([first], "")
    assert listed("page_size=1&pageToken=" + listed("pageSize=1")[1]) == ([first], "")

    with contextlib.closing(connect(daemon)) as connection:
        connection.request("GET", f"{first}:watch")
        lines = connection.getresponse()
        assert json.loads(lines.readline())["job"]["state"] == "QUEUED"
        assert ask(daemon, "POST /v1/queue:resume").json == {"paused": False}
        assert json.loads(lines.read().splitlines()[-1])["job"]["state"] == "SUCCEEDED"
    assert ask(daemon, f"POST {first}:retry").outcome == (409, "JOB_SUCCEEDED")
    assert ask(daemon, f"POST {second}:retry").json["job"]["retries"] == 1
    assert end_of(daemon, second)["result"]["frames"] == "25"
    assert ask(daemon, f"DELETE {first}").json == {}
    assert ask(daemon, f"GET {first}").outcome == (404, "JOB_NOT_FOUND")
    # JSON could not show such a job, and so no list that held it.
    assert reason_of(jobs_of(daemon).submit, media.clip(), tmp_path / "z.mp4",
                     dict(spec=dict(start=dict(seconds=1 << 60)))) == "INVALID_SPEC"


def test_a_watch_that_is_cut_short_does_not_look_finished(served, media, tmp_path):
    daemon = served("--max-running-jobs", 0)
    with contextlib.closing(connect(daemon)) as connection:
        connection.request("GET", submit(daemon, media.clip(), tmp_path / "out.mp4") + ":watch")
        lines = connection.getresponse()
        assert "job" in json.loads(lines.readline())
        assert daemon.stop() == 0
        assert json.loads(lines.readline())["error"]["reason"] == "SHUTTING_DOWN"
        with pytest.raises(http.client.IncompleteRead):
            lines.read()


def test_devices_are_listed_drained_and_checked(served):
    daemon = served(gpus="t4")
    assert [one["id"] for one in ask(daemon, "GET /v1/devices").json["devices"]] == ["gpu:0", "cpu"]
    assert ask(daemon, "POST /v1/devices/gpu:0:drain").json["device"]["state"].startswith("DRAIN")
    undone = ask(daemon, "POST /v1/devices/gpu%3A0:drain", {"undo": True})
    assert not undone.json["device"]["state"].startswith("DRAIN")
    assert ask(daemon, "POST /v1/devices:check").json["findings"]


def test_only_what_a_client_could_open_is_listed(served, tmp_path):
    root = tmp_path / "root"
    (root / "folder").mkdir(parents=True)
    for name in ["b.mp4", "a é.mp4", ".hidden", os.fsdecode(b"\xff"), "../secret"]:
        (root / name).write_text("12345")
    for name, target in [("inside", "b.mp4"), ("outside", "../secret"), ("up", "..")]:
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    daemon = served(roots=[root])
    assert ask(daemon, "GET /v1/files").json["entries"] == [
        {"path": str(root), "folder": True, "sizeBytes": "0"}]
    first = ask(daemon, f"GET /v1/files?path={root}&pageSize=3").json
    assert [(entry["path"], entry["sizeBytes"]) for entry in first["entries"]] == [
        (f"{root}/a é.mp4", "5"), (f"{root}/b.mp4", "5"), (f"{root}/folder", "0")]
    rest = daemon.stub.ListFiles(
        pb.ListFilesRequest(path=str(root), page_token=first["nextPageToken"]), timeout=PATIENCE)
    assert [entry.path for entry in rest.entries] == [f"{root}/inside"] and not rest.next_page_token
    for path, status in [("up", 403), ("..", 403), ("b.mp4", 404), ("pipe", 404)]:
        assert ask(daemon, f"GET /v1/files?path={root}/{path}").status == status


def test_bodies_pass_through_tls(start_daemon, media, tmp_path):
    ca = Authority(tmp_path)
    tls = ssl.create_default_context(cafile=ca.cert)
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(), tls=tls)
    source = media.clip(size="1280x720")
    reply = ask(daemon, "POST /v1/transcode?codec=copy", source.read_bytes(), ALICE, tls=tls)
    (tmp_path / "out.mp4").write_bytes(reply.body)
    assert video(tmp_path / "out.mp4")["nb_frames"] == "25"


def test_the_openapi_document_is_valid_and_true(served, media, tmp_path):
    daemon = served()
    reply = ask(daemon, "GET /openapi.json")
    schemas = reply.json["components"]["schemas"]
    described = {operation["operationId"] for path in reply.json["paths"].values()
                 for operation in path.values()}
    rpcs = {method.name for name in ["Transcode", "Job", "Channel", "Play"]
            for method in pb.DESCRIPTOR.pool.FindServiceByName(
                f"transcode.v1.{name}Service").methods}
    assert rpcs - described == {"StatPaths"}
    assert all(field["description"] for schema in schemas.values()
               for field in schema.get("properties", {}).values() if "$ref" not in field)

    def check(value, schema):
        schema = schema.get("allOf", [schema])[0]
        schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        assert isinstance(value, dict(object=dict, array=list, string=str, boolean=bool,
                                      integer=int, number=(int, float))[schema["type"]]), schema
        assert value in schema.get("enum", [value])
        for name, item in value.items() if schema["type"] == "object" else ():
            check(item, schema.get("additionalProperties") or schema["properties"][name])
        for item in value if schema["type"] == "array" else ():
            check(item, schema["items"])

    job = submit(daemon, media.clip(), tmp_path / "out.mp4", labels={"a": "b"})
    check(end_of(daemon, job), schemas["Job"])
    check(ask(daemon, "GET /v1/devices").json, schemas["ListDevicesResponse"])
    if not shutil.which("openapi-spec-validator"):
        pytest.skip("openapi-spec-validator is not installed")
    (tmp_path / "openapi.json").write_bytes(reply.body)
    subprocess.run(["openapi-spec-validator", tmp_path / "openapi.json"], check=True,
                   timeout=PATIENCE)
