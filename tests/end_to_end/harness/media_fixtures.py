"""The fixtures of test_media_*.py."""

import itertools

import pytest

from harness.footage import Footage
from harness.playback import Playback

SOFTWARE_ENCODERS = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1"}


def has_nvenc_for(daemon, codec):
    """A build against an SDK before 12 cannot ask NVENC for AV1."""
    return codec in [e.codec for e in daemon.devices()["gpu:0"].capabilities.encoders]


class Transcoder:
    """Transcodes through one daemon, into one folder."""

    def __init__(self, daemon, folder, on_gpu):
        self.daemon = daemon
        self.folder = folder
        self.on_gpu = on_gpu
        self._serial = itertools.count()

    def __call__(self, source, *flags, to="mp4", nvdec=True, nvenc=True):
        """Returns the output's Playback, having checked which stage ran where.

        `nvdec` and `nvenc` say what a machine with a GPU must use; None leaves it to the caller.
        """
        path = self.folder / f"out{next(self._serial)}.{to}"
        preset = () if "--preset" in flags else ("--preset", "fastest")
        output = Playback(path, self.daemon.cli.json("run", source, path, *preset, *flags))
        decoder, converter, encoder = output.stages
        if not self.on_gpu:
            assert "nvdec" not in decoder and converter != "cuda" and encoder != "nvenc"
        elif encoder not in ("", "copy"):
            assert nvdec in (None, decoder == "nvdec"), output.report
            if encoder != "libsvtav1" or has_nvenc_for(self.daemon, "av1"):
                assert nvenc in (None, encoder == "nvenc"), output.report
            gpu_encodes = encoder in ("nvenc", "cuda")
            assert (converter == "cuda") == ("nvdec" in decoder or gpu_encodes)
            all_on_gpu = decoder == "nvdec" and gpu_encodes
            assert ("in software" in output.notes) != all_on_gpu, output.report
        return output

    def refusal(self, source, *flags, to="mp4", status=2):
        """The one line with which a job is refused. It must leave no file."""
        before = set(self.folder.iterdir())
        done = self.daemon.cli("run", source, self.folder / f"refused.{to}", *flags, status=status)
        assert set(self.folder.iterdir()) == before
        [line] = done.stderr.decode().splitlines()
        return line


@pytest.fixture(scope="session")
def footage(media):
    return Footage(media)


@pytest.fixture(params=["software", "l4"])
def transcode(request, shared_daemon, tmp_path):
    """A Transcoder. The test runs once without a GPU, and once on a simulated L4."""
    on_gpu = request.param == "l4"
    return Transcoder(shared_daemon("l4" if on_gpu else ""), tmp_path, on_gpu)


@pytest.fixture
def software(daemon, tmp_path):
    """A Transcoder without a GPU, for what never reaches one: sound, tags and refusals."""
    return Transcoder(daemon, tmp_path, on_gpu=False)
