"""An S3 server on loopback, and just enough of a client to look into it."""

import contextlib
import hashlib
import hmac
import http.client
import json
import subprocess
import time
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from harness import PATIENCE, wait_until
from harness.ports import free_port
from harness.web import find_program

KEY_ID, SECRET = "test-key-id", "s3cr3t/of+the+tests"


class SeaweedFs:
    """It has one bucket, "media", and refuses any request that is not signed with KEY_ID."""

    def __init__(self, folder):
        program = find_program("weed")
        ports = {f"{part}.port{kind}": free_port() for part in ("s3", "master", "volume", "filer")
                 for kind in ("", ".grpc")}
        self._sockets = [Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock")
                         for name, port in ports.items() if name.endswith(".grpc")]
        self.host = f"127.0.0.1:{ports['s3.port']}"
        self.url = f"http://{self.host}"
        # What a daemon needs to use it.
        self.env = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET,
                    "AWS_SESSION_TOKEN": "", "AWS_ENDPOINT_URL_S3": self.url}
        (folder / "s3.json").write_text(json.dumps({"identities": [{
            "name": "tests", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "List", "Write"]}]}))
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [program, "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=s3.json",
                 "-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none",
                 "-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0",
                 "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
                 *(f"-{name}={port}" for name, port in ports.items())],
                cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(self._takes_files, "SeaweedFS")
        except BaseException:
            self.close()
            raise

    def _takes_files(self):
        assert self._process.poll() is None, "SeaweedFS stopped"
        with contextlib.suppress(ConnectionError):
            self._request("PUT", "")
            return self._request("PUT", "ready", b"ready")[0].status == 200

    def presign(self, method, key, age=0, **query):
        """A URL for ten minutes, signed `age` seconds ago."""
        moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - age))
        scope = f"{moment[:8]}/us-east-1/s3/aws4_request"
        query.update({"X-Amz-Algorithm": "AWS4-HMAC-SHA256", "X-Amz-Date": moment,
                      "X-Amz-Credential": f"{KEY_ID}/{scope}", "X-Amz-Expires": "600",
                      "X-Amz-SignedHeaders": "host"})
        path = quote(f"/media/{key}".rstrip("/"))
        text = urlencode(sorted(query.items()), quote_via=quote)
        request = f"{method}\n{path}\n{text}\nhost:{self.host}\n\nhost\nUNSIGNED-PAYLOAD"
        digest = f"AWS4{SECRET}".encode()
        for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n"
                     + hashlib.sha256(request.encode()).hexdigest()]:
            digest = hmac.digest(digest, step.encode(), "sha256")
        return f"{self.url}{path}?{text}&X-Amz-Signature={digest.hex()}"

    def _request(self, method, key, body=None, **query):
        with contextlib.closing(http.client.HTTPConnection(self.host, timeout=PATIENCE)) as server:
            server.request(method, self.presign(method, key, **query).removeprefix(self.url), body)
            reply = server.getresponse()
            return reply, reply.read()

    def _checked(self, *arguments, **query):
        reply, body = self._request(*arguments, **query)
        assert reply.status == 200, body
        return reply, body

    def put(self, key, path):
        """Returns the object's s3:// URL."""
        self._checked("PUT", key, path.read_bytes())
        return f"s3://media/{key}"

    def get(self, key, folder):
        """Returns the path of a copy in `folder`."""
        path = folder / key.rpartition("/")[2]
        path.write_bytes(self._checked("GET", key)[1])
        return path

    def headers(self, key):
        return self._checked("HEAD", key)[0].headers

    def _listed(self, prefix, **query):
        listing = ElementTree.fromstring(self._checked("GET", "", prefix=prefix, **query)[1])
        return sorted(key.text for key in listing.iterfind(".//{*}Key"))

    def keys(self, prefix):
        return self._listed(prefix)

    def unfinished_uploads(self, prefix):
        return self._listed(prefix, uploads="")

    def close(self):
        self._process.kill()
        self._process.wait(PATIENCE)
        for left_behind in self._sockets:
            left_behind.unlink(missing_ok=True)
