"""A live ladder that rolls when the test says so, of segments that FFmpeg has made."""

from harness.media import ffmpeg

TRACKS = {"v": ("-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", 10, "-sc_threshold", 0),
          "audio": ("-c:a", "aac")}


class RollingLadder:
    """tv.m3u8, with a video and an audio track in segments of a second."""

    WINDOW = 6

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "tv.m3u8"
        self._segments = []
        self._period = 0
        self.path.write_text(
            '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="a",URI="tv-audio-list.m3u8"\n'
            '#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="avc1.64001e,mp4a.40.2",AUDIO="a"\n'
            "tv-v-list.m3u8\n")

    def begin_period(self, size):
        """Its timestamps begin at zero again."""
        self._period += 1
        for track, source in ("v", f"testsrc2=s={size}:r=10:d=15"), ("audio", "sine=d=15"):
            ffmpeg("-f", "lavfi", "-i", source, *TRACKS[track], "-f", "hls", "-hls_time", 1,
                   "-hls_segment_type", "fmp4", "-start_number", len(self._segments),
                   "-hls_fmp4_init_filename", f"tv-{track}-init{self._period}.mp4",
                   "-hls_segment_filename", self.folder / f"tv-{track}-%05d.m4s",
                   self.folder / "unused.m3u8")

    def add(self, count, missing=(), ended=False):
        """`missing` names the tracks that have a gap in these segments."""
        self._segments += [(self._period, missing)] * count
        first = max(0, len(self._segments) - self.WINDOW)
        for track in TRACKS:
            lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{first}",
                     f"#EXT-X-DISCONTINUITY-SEQUENCE:{self._segments[first][0]}"]
            for number, (period, gaps) in list(enumerate(self._segments))[first:]:
                if number == first or period != self._segments[number - 1][0]:
                    lines += ["#EXT-X-DISCONTINUITY"] * (number > first)
                    lines.append(f'#EXT-X-MAP:URI="tv-{track}-init{period}.mp4"')
                name = f"tv-{track}-{number:05}.m4s"
                if track in gaps:
                    (self.folder / name).unlink(missing_ok=True)
                lines += ["#EXTINF:1,", *["#EXT-X-GAP"] * (track in gaps), name]
            (new := self.folder / ".new").write_text(
                "\n".join(lines + ["#EXT-X-ENDLIST"] * ended) + "\n")
            new.replace(self.folder / f"tv-{track}-list.m3u8")
