"""Drives stored channels over REST."""

from harness import wait_until
from harness.live import STREAM_KEY
from harness.ports import free_port
from harness.rest import ask

FLAGS = "--http", "127.0.0.1:0", "--allow-host", "127.0.0.1"
FASTEST = {"renditions": [{"preset": "PRESET_FASTEST"}]}


def absent_source():
    """A URL to pull from, at which nothing listens."""
    return f"rtmp://127.0.0.1:{free_port()}/live/{STREAM_KEY}"


def tiny_clip(media):
    return media.clip(size="160x90", seconds=4, rate=10)


def output_fields(output):
    if "://" in str(output):
        return {"outputUrl": output, "spec": FASTEST}
    return {"outputPath": str(output), "spec": {**FASTEST, "packaging": {"segmentDuration": "1s"}}}


class Channels:
    """The channels that one daemon shows to the holder of `token`."""

    def __init__(self, daemon, token=None):
        self.daemon, self._token = daemon, token

    def ask(self, line, body=None):
        method, _, tail = line.partition(" ")
        return ask(self.daemon, f"{method} /v1/channels{tail}", body, self._token)

    def call(self, line, body=None):
        reply = self.ask(line, body)
        assert reply.status == 200, reply.body
        return reply.json.get("channel", reply.json)

    def try_create(self, name, source, output, *also, **fields):
        """Returns the Reply. `fields` are more of ChannelSpec's."""
        transcode = {"inputUrl": source, **output_fields(output),
                     "also": [output_fields(further) for further in also]}
        return self.ask("POST", {"name": name, "spec": {"transcode": transcode, **fields}})

    def create(self, *arguments, **fields):
        reply = self.try_create(*arguments, **fields)
        assert reply.status == 200, reply.body
        return reply.json["channel"]

    def get(self, name):
        return self.call(f"GET /{name}")

    def list(self):
        return self.call("GET")["channels"]

    def stop(self, name):
        self.call(f"POST /{name}:stop")
        return self.wait_for(name, "STOPPED")

    def wait_for(self, name, state, node=None, restarts=0):
        """Until it is in that state, on that daemon, and has been restarted at least so often."""
        def there():
            channel = self.get(name)
            return (channel["state"] == state and channel["restarts"] >= restarts
                    and (node is None or runs_on(channel, node)) and channel)
        return wait_until(there, f"{name} to be {state}")


def runs_on(channel, daemon):
    return channel["node"].endswith(f":{daemon.process.pid}")
