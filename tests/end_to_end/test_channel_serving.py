"""Live playlists over the daemon's HTTP address, most of them written by the test itself."""

import contextlib
import re
import select
import urllib.parse

import pytest

from harness import wait_until
from harness.http_client import Reply, connect_to, get
from harness.jobs import kill
from harness.live import is_bound, urls
from harness.viewer import beside

LISTING = "tv-v90p-list.m3u8"
PART = "tv-v90p-{:05}.{}.m4s".format
PARTS_IN_A_SEGMENT = 4


class Station:
    """A low-latency playlist in a folder. Its first segment is number 10."""

    def __init__(self, daemon, folder, cleanup):
        self.folder, self._cleanup = folder, cleanup
        self.put("tv.m3u8", f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\n{LISTING}\n")
        self.advance(12, 1)
        self.url = daemon.cli.json("play", folder / "tv.m3u8")["url"]

    def put(self, name, text):
        (self.folder / ".new").write_text(text)
        (self.folder / ".new").replace(self.folder / name)

    def advance(self, segment, parts, target=60, ended=False, parts_before=PARTS_IN_A_SEGMENT):
        """Lists so many parts of that segment, and all that came before. Returns the text."""
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{target}", "#EXT-X-PART-INF:PART-TARGET=0.5",
                 "#EXT-X-SERVER-CONTROL:PART-HOLD-BACK=1.5,CAN-BLOCK-RELOAD=YES",
                 "#EXT-X-MEDIA-SEQUENCE:10"]
        for number in range(10, segment + 1):
            for part in range(parts if number == segment else parts_before):
                self.put(PART(number, part), "a part")
                lines.append(f'#EXT-X-PART:DURATION=0.5,URI="{PART(number, part)}"')
            if number < segment:
                lines += ["#EXTINF:2,", f"tv-v90p-{number:05}.m4s"]
        lines.append("#EXT-X-ENDLIST" if ended
                     else f'#EXT-X-PRELOAD-HINT:TYPE=PART,URI="{PART(segment, parts)}"')
        self.put(LISTING, text := "\n".join(lines) + "\n")
        return text

    def get(self, name):
        return get(beside(self.url, "") + name)

    def ask(self, name):
        """Sends a request, and returns its connection."""
        url = urllib.parse.urlsplit(beside(self.url, ""))
        connection = self._cleanup.enter_context(contextlib.closing(connect_to(url.netloc)))
        connection.request("GET", url.path + name)
        return connection


def answered(connections, seconds=0.2):
    """Those that have an answer by then. A slow machine can only make them fewer."""
    ready, _, _ = select.select([one.sock for one in connections], [], [], seconds)
    return [one for one in connections if one.sock in ready]


def answer(connection):
    return Reply(connection.getresponse())


@pytest.fixture
def station(daemon, tmp_path, cleanup):
    return Station(daemon, tmp_path, cleanup)


def test_each_file_has_its_type_and_only_a_low_latency_playlist_is_not_cached(station):
    station.put("tv.mpd", '<?xml version="1.0"?>\n<MPD type="dynamic"/>')
    station.put("tv-v90p-00010.m4s", "a segment")
    for name, kind, caching in [
            (LISTING, "application/vnd.apple.mpegurl", "no-cache"),
            ("tv.mpd", "application/dash+xml", "public, max-age=1"),
            ("tv-v90p-00010.m4s", "video/iso.segment", "public, max-age=60"),
            (PART(12, 0), "video/iso.segment", "public, max-age=60")]:
        reply = station.get(name)
        assert reply.body == (station.folder / name).read_bytes()
        assert [reply.headers[header] for header in (
            "Content-Type", "Cache-Control", "Access-Control-Allow-Origin")] == [kind, caching, "*"]
    station.advance(13, 0, ended=True)
    assert station.get(LISTING).headers["Cache-Control"] == "public, max-age=1"
    for name in "tv-other-00010.0.m4s", "tv-v90p-00010.x.m4s":
        station.put(name, "another output's")
        assert station.get(name).outcome == (404, "NO_SUCH_PATH")


@pytest.mark.parametrize("query, status", [
    ("_HLS_msn=3", 200), ("_HLS_msn=11", 200), ("_HLS_msn=12&_HLS_part=0", 200),
    ("_HLS_msn=11&_HLS_part=99", 200), ("_HLS_skip=YES", 200),
    ("_HLS_msn=14", 400), ("_HLS_msn=12&_HLS_part=7", 400), ("_HLS_part=0", 400),
    ("_HLS_msn=", 400), ("_HLS_msn=-1", 400), ("_HLS_msn=11&_HLS_part=x", 400),
    ("_HLS_msn=11&_HLS_msn=11", 400), ("_HLS_msn=" + "9" * 30, 400)])
def test_what_is_listed_or_impossible_is_answered_at_once(station, query, status):
    assert station.get(f"{LISTING}?{query}").status == status
    assert station.get(f"tv.m3u8?{query}").status == 200
    ended = station.advance(12, 0, ended=True)
    assert station.get(f"{LISTING}?{query}").text == ended


def test_a_reload_waits_for_its_part_or_its_segment(station):
    def ask(query):
        return station.ask(f"{LISTING}?_HLS_msn={query}")

    part = [ask("12&_HLS_part=2") for _ in range(3)]
    segment, beyond, never = ask("12"), ask("12&_HLS_part=5"), ask("13")
    assert not answered([*part, segment, beyond, never])
    station.advance(12, 2)
    # Whichever of them polls for the others, they outlast it.
    part.pop(0).close()
    assert not answered([*part, segment, beyond, never])
    text = station.advance(12, 3)
    assert [answer(one).text for one in part] == [text, text]
    assert not answered([segment, beyond, never])
    text = station.advance(13, 0)
    assert answer(segment).text == text and not answered([beyond, never])
    text = station.advance(13, 1)
    assert answer(beyond).text == text and not answered([never])
    text = station.advance(13, 1, ended=True)
    assert answer(never).text == text


def test_only_the_hinted_part_is_waited_for(station):
    assert station.get(PART(12, 2)).status == 404
    hinted = station.ask(PART(12, 1))
    assert not answered([hinted])
    station.put(PART(12, 1), "just made")
    assert answer(hinted).text == "just made"

    station.advance(12, 2)
    never_made = station.ask(PART(12, 2))
    assert not answered([never_made])
    station.advance(13, 0, parts_before=2)
    assert answer(never_made).status == 404


def test_a_wait_ends_after_three_target_durations(station):
    station.advance(12, 1, target=1)
    for waiting in station.ask(f"{LISTING}?_HLS_msn=12"), station.ask(PART(12, 1)):
        reply = answer(waiting)
        assert reply.outcome == (503, "OUTPUT_BUSY")
        assert reply.headers["Cache-Control"] == "no-store"


def test_waiting_viewers_starve_nothing(start_daemon, tmp_path, cleanup):
    # With so few files, the daemon has 37 connections, and 18 of them may wait.
    daemon = start_daemon("--http", "127.0.0.1:0", launcher=["prlimit", "--nofile=1024:1024"])
    station = Station(daemon, tmp_path, cleanup)
    viewers = [station.ask(f"{LISTING}?_HLS_msn=12") for _ in range(24)]
    wait_until(lambda: len(answered(viewers)) == 6, "the refusals")
    refused = answered(viewers)
    assert {answer(one).outcome for one in refused} == {(503, "NO_CAPACITY")}
    for path in "/healthz", "/v1/jobs":
        assert get(daemon.http_url() + path).status == 200
    assert station.get(PART(12, 0)).status == station.get(LISTING).status == 200
    assert daemon.stop() == 0
    assert {answer(one).outcome for one in viewers if one not in refused} == {
        (503, "SHUTTING_DOWN")}


def test_a_channels_url_plays_its_parts_and_outlasts_its_daemon(start_daemon, peers, media,
                                                                tmp_path):
    def play_path(daemon):
        [channel] = daemon.cli.json("channel", "show", "tv")["channels"]
        outputs = (channel["status"] or {}).get("outputs")
        return outputs and outputs[0]["play_url"].removeprefix("https://cdn.example")

    (key := tmp_path / "key").write_text("0123456789abcdef" * 2)
    flags = "--http", "127.0.0.1:0", "--http-url", "https://cdn.example", "--play-key-file", key
    first = start_daemon(*flags, "--state-dir", tmp_path / "state")
    ours, theirs = urls("rtmp")
    first.cli("channel", "create", "tv", ours, tmp_path / "www/tv.m3u8", "--preset", "fastest",
              "--low-latency")
    wait_until(lambda: is_bound(ours), "the channel to listen")
    peers.send(media.clip(size="160x90", seconds=10, rate=10), theirs, loop=True)
    path = wait_until(lambda: play_path(first), "the URL")

    # This one has the folder and the key, and knows nothing of the channel.
    url = start_daemon(*flags).http_url() + path
    wait_until(lambda: get(url).status == get(beside(url, "tv.mpd")).status == 200, "the playlist")
    listing = beside(url, get(url).text.split()[-1])

    def follows_the_hint():
        """A hinted part may never be made, and a loaded machine may be late with it."""
        name, segment, part = re.search(r'PRELOAD-HINT:.*URI="(.*-(\d+)\.(\d+)\.m4s)"',
                                        get(listing).text).groups()
        if (reply := get(beside(url, name))).status != 200:
            return False
        assert reply.body == (tmp_path / "www" / name).read_bytes()
        reload = get(f"{listing}?_HLS_msn={int(segment)}&_HLS_part={part}")
        return reload.status == 200 and re.search(f'#EXT-X-PART:.*"{name}"', reload.text)

    for _ in range(3):
        wait_until(follows_the_hint, "the next part")
    kill(first)
    again = start_daemon(*flags, "--state-dir", tmp_path / "state")
    assert wait_until(lambda: play_path(again), "the channel to come back") == path
