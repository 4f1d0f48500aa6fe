"""Fetches what `play` gives out, as a player would."""

import random
import re
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

from harness.http_client import get
from harness.package import Package


def beside(url, name):
    return f"{url.rpartition('/')[0]}/{name}"


class Viewer:
    """Keeps the files that it fetches in a folder. `package` describes the playlists."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        folder.mkdir(parents=True, exist_ok=True)
        top = self.fetch(url.rpartition("/")[2])
        for name in re.findall(r'[^\s"]+-list\.m3u8', top.read_text()):
            self.fetch(name)
        self.package = Package(top)

    def fetch(self, name):
        answer = get(beside(self.url, name))
        assert answer.status == 200, answer.body
        path = self.folder / urllib.parse.unquote(name)
        path.write_bytes(answer.body)
        return path

    def joined(self, playlist, seed=1):
        """One file of the playlist's segments, which are fetched in random order."""
        paths = [playlist.segments[0].init, *(segment.path for segment in playlist.segments)]
        names = [path.name for path in paths]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.fetch, random.Random(seed).sample(names, len(names))))
        return join(paths, playlist.path.with_suffix(".mp4"))


def join(paths, whole):
    whole.write_bytes(b"".join(path.read_bytes() for path in paths))
    return whole
