"""An RTSP camera on loopback, with the habits of cheap ones."""

import base64
import collections
import contextlib
import hashlib
import re
import socketserver
import struct
import threading

Asked = collections.namedtuple("Asked", "method uri headers")

SDP = """v=0
c=IN IP4 127.0.0.1
a=control:*
m=application 0 RTP/AVP 107
a=rtpmap:107 vnd.onvif.metadata/90000
a=control:metadata
m=video 0 RTP/AVP 96
a=rtpmap:96 H264/90000
a=fmtp:96 packetization-mode=1; sprop-parameter-sets={sets}
a=control:{control}
m=audio 0 RTP/AVP {audio}
a=control:audio
"""


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Session(socketserver.StreamRequestHandler):
    def handle(self):
        self._writing = threading.Lock()
        with contextlib.suppress(ConnectionError):
            while first := self.rfile.readline().decode().split():
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                asked = Asked(*first[:2], dict(line.split(": ", 1) for line in lines))
                self.server.requests.append(asked)
                self._answer(asked)

    def _write(self, data):
        with self._writing:
            self.wfile.write(data)

    def _reply(self, asked, status, body="", **headers):
        fields = {"CSeq": asked.headers["CSeq"], "Content-Length": len(body), **headers}
        lines = [f"{name}: {value}" for name, value in fields.items()]
        self._write("\r\n".join([f"RTSP/1.0 {status} {asked.uri}", *lines, "", body]).encode())

    def _is_logged_in(self, asked):
        user, password = self.server.login
        given = dict(re.findall(r'(\w+)="?([^",]*)', asked.headers.get("Authorization", "")))
        return given.get("response") == md5(
            md5(user, "lobby", password), "n0nce", given.get("nc", ""), given.get("cnonce", ""),
            "auth", md5(asked.method, asked.uri))

    def _answer(self, asked):
        camera = self.server
        if asked.method == "OPTIONS":
            self._reply(asked, 200, Public="DESCRIBE, SETUP, PLAY, GET_PARAMETER, TEARDOWN")
        elif camera.login and not self._is_logged_in(asked):
            self._reply(asked, 401, **{
                "WWW-Authenticate": 'Digest realm="lobby", qop="auth,auth-int", nonce="n0nce"'})
        elif camera.redirect:
            self._reply(asked, 302, Location=camera.redirect)
        elif asked.method == "DESCRIBE":
            sets = ",".join(base64.b64encode(unit).decode() for unit in camera.sets)
            self._reply(asked, 200, SDP.format(sets=sets, control=camera.control,
                                               audio=camera.audio_format))
        elif asked.method == "SETUP":
            channel = 8 if asked.uri.endswith("audio") else 4
            self._reply(asked, 200, Session="77;timeout=1",
                        Transport=f"RTP/AVP/TCP;unicast;interleaved={channel}-{channel + 1}")
        else:
            self._reply(asked, 200)
        if asked.method == "PLAY":
            threading.Thread(target=self._play, daemon=True).start()

    def _play(self):
        """In real time, without markers, and with parameter sets only in the description."""
        camera, sequence = self.server, collections.Counter()

        def send(channel, kind, stamp, payload):
            sequence[channel] += 1
            if (channel, sequence[channel]) in camera.lost:
                return
            self._write(struct.pack(">cBHBBHII", b"$", channel, 12 + len(payload), 0x80, kind,
                                    sequence[channel] % 2**16, stamp % 2**32, 1) + payload)

        with contextlib.suppress(OSError, ValueError):
            for number, unit in enumerate(camera.pictures):
                stamp = camera.video_clock(number)
                parts = [unit[at:at + 40] for at in range(1, len(unit), 40)]
                for at, part in enumerate(parts):
                    flags = (at == 0) << 7 | (at == len(parts) - 1) << 6
                    send(4, 96, stamp, bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 0x1F]) + part)
                if sound := camera.sound[320 * number:320 * (number + 1)]:
                    send(8, 0, camera.audio_clock(number), sound)
                if camera.closed.wait(0.04):
                    return


class Camera(socketserver.ThreadingTCPServer):
    """Plays bare H.264 of 25 one-slice pictures a second, and mu-law at 8 kHz. A test sets the
    attributes. `requests` lists what it was asked."""

    daemon_threads = True

    def __init__(self, video=b"", sound=b""):
        super().__init__(("127.0.0.1", 0), Session)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        units = [unit.rstrip(b"\0") for unit in video.split(b"\0\0\1")[1:]]
        self.sets = [unit for unit in units if unit[0] & 0x1F in (7, 8)][:2]
        self.pictures = [unit for unit in units if unit[0] & 0x1F in (1, 5)]
        self.sound = sound
        self.video_clock = lambda number: 3600 * number
        self.audio_clock = lambda number: 320 * number
        self.control, self.audio_format = "video", 0
        self.login = self.redirect = None
        self.lost = []  # Packets, by channel and sequence number.
        self.requests, self.closed = [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()
