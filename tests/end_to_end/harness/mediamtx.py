"""MediaMTX on loopback, as the far end of RTSP, RTMP, SRT and HLS."""

import json
import subprocess
import urllib.request

from harness import PATIENCE, wait_until
from harness.ports import free_port, is_listening
from harness.web import find_program

SCHEMES = ["rtsp", "rtsps", "rtmp", "rtmps", "srt", "http"]

# Paths under private/ are read only by this user. Anyone may publish them.
USER, PASSWORD = "viewer", "s3cret@#&pass"


class MediaMtx:
    """Takes a publisher on any path. `settings` are those of its configuration file. Its
    `certificate` is for `names` alone. Without the program, the test is skipped."""

    def __init__(self, folder, names="IP:127.0.0.1", **settings):
        self._program, self._folder, self._process = find_program("mediamtx"), folder, None
        folder.mkdir(exist_ok=True)
        self.ports = {name: free_port() for name in [*SCHEMES, "api"]}
        self.certificate = folder / "server.crt"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-keyout", "server.key", "-out",
                        "server.crt", "-subj", "/CN=test", "-addext", f"subjectAltName={names}"],
                       cwd=folder, check=True, capture_output=True, timeout=PATIENCE)
        anyone = [{"action": "publish"}, {"action": "api"},
                  {"action": "read", "path": "~^([^p]|p[^r])"}]
        (folder / "mediamtx.yml").write_text(json.dumps({
            **{f"{name.replace('http', 'hls')}Address": f"127.0.0.1:{port}"
               for name, port in self.ports.items()},
            "api": True, "webrtc": False, "metrics": False, "pprof": False, "playback": False,
            "rtspTransports": ["tcp"], "rtspEncryption": "optional", "rtmpEncryption": "optional",
            "hlsVariant": "fmp4", "readTimeout": f"{PATIENCE}s", "writeTimeout": f"{PATIENCE}s",
            "authInternalUsers": [
                {"user": "any", "permissions": anyone},
                {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]}],
            "paths": {"all_others": {}}, **settings}))
        self.start()

    def start(self):
        """Also after `kill`, on the same ports."""
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen([self._program, "mediamtx.yml"], cwd=self._folder,
                                             stdout=log, stderr=log)

        def ready():
            assert self._process.poll() is None, self.log()
            return is_listening(self.ports["api"])  # It is the last to open.
        wait_until(ready, "MediaMTX")

    def kill(self):
        self._process.kill()
        self._process.wait(PATIENCE)

    close = kill

    def log(self):
        return (self._folder / "log").read_text()

    def url(self, scheme, path, publish=False):
        """For RTMP, `path` has the form APP/KEY. The scheme "http" gives its HLS playlist."""
        origin = f"{scheme}://127.0.0.1:{self.ports[scheme]}"
        if scheme == "srt":
            return f"{origin}?streamid={'publish' if publish else 'read'}:{path}&latency=1000000"
        return f"{origin}/{path}" + "/index.m3u8" * (scheme == "http")

    def path(self, name):
        """What the API says of it, such as `tracks` and `bytesReceived`; None if it is unused."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.ports['api']}/v3/paths/list",
                         timeout=PATIENCE) as reply:
            return next((item for item in json.load(reply)["items"] if item["name"] == name), None)

    def has_publisher(self, name):
        return bool((self.path(name) or {}).get("ready"))
