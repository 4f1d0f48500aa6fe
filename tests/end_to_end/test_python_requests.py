"""What the Python package sends, and what it makes of a server that misbehaves."""

import importlib
import io
import os
import pickle
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
from google.protobuf import json_format

from harness import PATIENCE, SOURCE
from harness.api import pb
from harness.python_package import errors, transcoded
from harness.scripted_channels import ScriptedChannels
from harness.scripted_server import abort, chunk, result
from test_released import RELEASE

output_lock = importlib.import_module("transcoded.output_lock")
revision = importlib.import_module("transcoded.revision")


@pytest.fixture
def client(server):
    server.spec_revision = 4
    with transcoded.Client(server.address) as connected:
        yield connected


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the inputs that the tests name."""
    monkeypatch.chdir(tmp_path)
    for name in "in.mp4", "more.mp4", "logo.png", "de.srt":
        (tmp_path / name).write_text(name)
    return tmp_path


def sends(*responses):
    def script(start, requests, context):
        list(requests)
        yield from responses
    return script


def tidy(start):
    """As JSON, without the empty parts that the CLI always sends."""
    fields = json_format.MessageToDict(start)
    fields["spec"] = {name: value for name, value in fields["spec"].items()
                      if value not in ({}, [{}]) or name == "ladder"}
    return fields


SAME_WORDS = [
    dict(codec="hevc", quality=30, max_bitrate="1.5M", preset="slow", keyframe_interval="1:30",
         profile="main10", level="4.1", encoder="software", size="640x360", fit="cover",
         crop="100x50+2+4", rotate=-90, fade="500ms", fps="30000/1001", hdr="tonemap", format="mkv",
         audio_codec="opus", audio_bitrate="96k", audio_channels="5.1", audio_tracks="0+1,2",
         sample_rate="44.1k", loudness=-16, subtitle_lang="none", start="1m30s", end="1:02:03.5",
         deinterlace="field", program=2, strict=True, device="gpu:1", decode_device="gpu:0",
         priority=-5, no_split=True),
    dict(ladder="1080:hevc:6M,720p,360:800k", bitrate="3M", segment_duration=2.5, iframes=True,
         segment_format="ts", poster=True, poster_at="auto", sprites="10s", audio_lang="eng,deu",
         subtitle_lang="eng", burn_subtitles=0, duration=7, audio="more.mp4", encoder="auto"),
    dict(ladder="auto", width=320, poster_at=0, by=60, audio_tracks="1,0", burn_subtitles="deu",
         clip="more.mp4", overlay="logo.png", subtitles="de.srt", format="jpg"),
    dict(by="shot", crop="auto"), dict(shots=True), dict(score=True),
    dict(reference="more.mp4", format="scores"),
    dict(keep_metadata=True, only_if_smaller=True, skip_codec="hevc,av1"),
    dict(target_vmaf=93.5, max_size="4.1MB"), dict(max_size="8MiB"),
    dict(height=720, burn_subtitles="de.srt"), dict(ladder=720)]
OTHER_WORDS = [
    (dict(clip=[transcoded.Clip(start=1, end=2), transcoded.Clip("more.mp4", start=3)],
          overlay=transcoded.Overlay("logo.png", at="top-left", width=10, margin=0, opacity=0.5,
                                     start=1, end=2),
          subtitles=transcoded.Subtitles("de.srt", lang="deu", forced=True, encoding="latin1"),
          tune={"b-frames": 2}, size=(64, 32), audio_tracks=[(0, 1)], ladder=[720]),
     "--clip 1-2 --clip more.mp4@3- --overlay logo.png,at=top-left,width=10%,margin=0,opacity=0.5,"
     "from=1,to=2 --subtitles de.srt,lang=deu,forced,encoding=latin1 --tune b-frames=2 "
     "--size 64x32 --audio-tracks 0+1 --ladder 720".split())]


def flags_of(options):
    return [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()]


@pytest.mark.parametrize("options, flags",
                         [(options, flags_of(options)) for options in SAME_WORDS] + OTHER_WORDS)
def test_options_mean_what_the_flags_do(server, client, folder, options, flags):
    server.cli("run", "in.mp4", "out.mp4", *flags)
    client.run("in.mp4", "out.mp4", **options)
    assert tidy(server.starts[1]) == tidy(server.starts[0])


def test_a_channels_options_mean_what_the_flags_do(server, client, folder):
    service = ScriptedChannels(server)
    server.stat = lambda path: pb.PathStatus(accessible=True, writable=True)
    source, backup, hook = "srt://:9000", "rtsp://127.0.0.1/camera", "http://127.0.0.1/hook"
    server.cli("channel", "create", "a", source, "www/tv.m3u8", "--ladder", "auto", "--low-latency",
               "--window", 60, "--overlay", "logo.png", "--backup", backup, "--slate", "logo.png",
               "--webhook", hook, "--also", "%H%M.ts", "--by", "1h", "--retention", "7d",
               "--height", 90, "--audio-codec", "aac")
    made = client.create_channel(
        "b", source, "www/tv.m3u8", ladder="auto", low_latency=True, window=60, overlay="logo.png",
        backup=backup, slate="logo.png", webhook=hook,
        also=[transcoded.Output("%H%M.ts", by="1h", retention="7d", height=90, audio_codec="aac")])
    assert [one.url for one in made.sources] == [source, backup]
    assert [one.location for one in made.outputs] == [f"{folder}/www/tv.m3u8", f"{folder}/%H%M.ts"]
    theirs, ours = (service.channels[name].spec for name in "ab")
    assert tidy(ours.transcode) == tidy(theirs.transcode)
    for spec in theirs, ours:
        spec.ClearField("transcode")
    assert ours == theirs

    with pytest.raises(errors.ChannelExistsError):
        client.create_channel("b", source, "other.ts")
    assert client.create_channel("c", source, "c.ts", slate="none").message.spec.no_slate
    assert [one.name for one in client.list_channels()] == ["a", "b", "c"]
    assert client.stop_channel(made).state == "STOPPED"
    service.stop_failure = "no space left"
    with pytest.raises(errors.OutputFailedError, match="no space left"):
        client.stop_channel("c")
    service.lag = 1 << 30
    with pytest.raises(errors.TimedOutError):
        client.stop_channel("a", timeout=0.3)


def test_a_daemon_without_channels_is_called_too_old(client, folder):
    for options in {}, {"low_latency": True}:
        with pytest.raises(errors.InvalidSpecError, match="too old"):
            client.create_channel("tv", "srt://:9000", "new/tv.m3u8", **options)


def test_every_flag_of_run_is_an_option(server):
    def flags_in_help(command):
        return set(re.findall(r"^ +--([a-z-]+)", server.cli(command, "-h").stdout.decode(), re.M))

    flags = flags_in_help("run") - flags_in_help("probe")
    options = {name.replace("_", "-") for name in transcoded.JobOptions.__annotations__}
    of_live_streams = {"live", "window", "reconnect-timeout"}
    assert flags - options - of_live_streams <= {"also", "dry-run", "job"}
    assert options - flags == {"spec", "inputs"}


def test_bad_options_are_named_before_anything_is_sent(server, client, folder):
    for kind, words, options in [
            (TypeError, "did you mean height", {"heigth": 720}),
            (TypeError, "did you mean quality", {"crf": 20}),
            (TypeError, "create_channel", {"low_latency": True}),
            (TypeError, "whole job", {"also": [transcoded.Output("b.mp4", start=1)]}),
            (errors.InvalidSpecError, "codec: expected one of h264", {"codec": "mpeg2"}),
            (errors.InvalidSpecError, "start: expected a time", {"start": -1}),
            (errors.InvalidSpecError, "end: expected a time", {"end": "1:75"}),
            (errors.InvalidSpecError, "height: ", {"height": "tall"}),
            (errors.InvalidSpecError, "height: expected a number", {"height": 0}),
            (errors.InvalidSpecError, "burn_subtitles: .*switch", {"burn_subtitles": False}),
            (errors.InvalidSpecError, "start: .*switch", {"start": True}),
            (errors.InvalidSpecError, "audio_tracks: .*at least one", {"audio_tracks": []}),
            (errors.InvalidSpecError, "size: expected WxH", {"size": (1, 2, 3)}),
            (errors.InvalidSpecError, "spec: .*colour", {"spec": {"colour": 1}}),
            (errors.InvalidSpecError, "exclude", {"quality": 20, "bitrate": "1M"})]:
        with pytest.raises(kind, match=words):
            client.run("in.mp4", "out.mp4", **options)
    assert not server.starts


def test_a_spec_is_not_changed_and_names_its_own_inputs(server, client, folder):
    spec = pb.TranscodeSpec(overlays=[{"input": "mark"}], renditions=[{"height": 1}, {"width": 2}])
    client.run("in.mp4", "out.mp4", quality=9, spec=spec, inputs={"mark": io.BytesIO(b"mark")})
    assert [one.quality for one in server.starts[0].spec.renditions] == [9, 9]
    assert [(one.name, one.upload_size) for one in server.starts[0].inputs] == [("mark", 4)]
    assert (folder / "out.mp4").read_text() == "markin.mp4" and not spec.renditions[0].quality


@pytest.mark.parametrize("needs, options", [
    (1, {"strict": True}), (1, {"encoder": "software"}), (2, {"also": [transcoded.Output("b.ts")]}),
    (3, {"format": "gif"}), (3, {"ladder": "720:vp9"}), (3, {"poster_at": 0}),
    (3, {"also": [transcoded.Output("b.ts", loudness=-16)]})])
def test_an_older_daemon_is_not_sent_what_it_would_ignore(server, client, folder, needs, options):
    server.spec_revision = needs - 1
    for call in client.run, client.submit:
        with pytest.raises(errors.InvalidSpecError, match="too old"):
            call("in.mp4", "out.mp4", **options)
    assert not server.starts
    server.spec_revision, server.script = needs, sends(result())
    client.run("in.mp4", "out.mp4", dry_run=True, **options)


def test_every_field_since_the_release_has_a_revision():
    listed = subprocess.run(["git", "-C", SOURCE, "show", *(
        f"{RELEASE}:proto/transcode/v1/{name}.proto" for name in ("spec", "service", "job"))],
        capture_output=True, text=True, timeout=PATIENCE)
    if listed.returncode != 0:
        pytest.skip(f"this copy has no commit {RELEASE}")
    released = dict(re.findall(r"^message (\w+) \{$(.*?)^\}", listed.stdout, re.M | re.S))
    messages = [pb.CreateJobRequest.DESCRIPTOR]
    for message in messages:
        for field in message.fields:
            if not re.search(rf" {field.name} = {field.number};", released[message.name]):
                assert field.name in revision.FIELD_REVISIONS[message.name]
            elif field.message_type and field.message_type.name in released:
                messages.append(field.message_type)
    assert pb.AudioSpec.DESCRIPTOR in messages


def test_every_reason_has_a_class_and_an_unknown_one_has_that_of_its_code(server, client):
    documented = re.findall(r"// (\w+): [^;]*?\n  (\w+) = \d+;", re.sub(
        r"//.*", lambda comment: comment[0].replace(";", ""),
        (SOURCE / "proto/transcode/v1/service.proto").read_text().split("enum ErrorReason")[1]))
    assert len(documented) == len(pb.ErrorReason.keys()) - 1
    for code, reason in documented:
        kind = type(errors.error_for(reason, code, ""))
        assert (kind.reason, kind.code) == (reason, code)

    server.script = lambda start, requests, context: abort(context, "UNAVAILABLE", "NEW", "later")
    with pytest.raises(errors.UnavailableError, match="later") as failure:
        client.run(b"in", io.BytesIO())
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (type(copy), copy.reason, copy.retryable) == (errors.UnavailableError, "NEW", True)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("target, name", [
    ("out.mp4", "../out.mp4"), ("out.mp4", "more.mp4"), ("out.mp4", "out-../../x.mp4"),
    ("out.mp4", "out.mp4\n"), ("a/%d.jpg", "../1.jpg"), ("a/out.m3u8", "out-/../../more.mp4"),
    ("a/out.m3u8", "out-run.sh"), ("a/out.m3u8", "other.m3u8"), ("a/out.m3u8", "")])
def test_a_server_cannot_name_other_files(server, client, folder, target, name):
    before = contents(folder)
    server.script = sends(chunk(os.path.basename(target), b"new"), chunk(name, b"new"), result())
    with pytest.raises(errors.InternalError, match="not asked for"):
        client.run("in.mp4", target)
    assert contents(folder) == before


def test_earlier_files_survive_every_failure(server, client, folder, monkeypatch):
    for name in "out.m3u8", "out-1.m4s", "out-init.mp4":
        (folder / name).write_text("old")
    (folder / "out.m3u8").chmod(0o600)
    before = contents(folder)
    ladder = [chunk(name, b"new") for name in ("out-1.m4s", "out-2.m4s", "out.m3u8")]

    def fails(kind, source="in.mp4"):
        with pytest.raises(kind):
            client.run(source, "out.m3u8")
        assert contents(folder) == before

    def break_off(start, requests, context):
        yield from ladder
        abort(context, "UNAVAILABLE", "DEVICE_LOST", "gone")

    server.script = break_off
    fails(errors.DeviceLostError)
    server.script = sends(*ladder)
    fails(errors.InternalError)
    server.script = sends(chunk("out-init.mp4", b"new"), *ladder, result())
    fails(errors.InvalidSpecError, source="out-init.mp4")

    def replace_all_but_the_playlist(staged, target):
        if staged.parts[-2:] == ("new", "out.m3u8"):
            raise OSError("the disk has failed")
        os.replace(staged, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(folder), "replace", replace_all_but_the_playlist)
        fails(errors.OutputFailedError)

    client.run("in.mp4", "out.m3u8")
    assert {path.read_text() for path in folder.glob("out*")} == {"new"}
    assert (folder / "out.m3u8").stat().st_mode & 0o777 == 0o600


def test_an_input_that_breaks_or_changes_is_not_passed_off_as_whole(server, client, folder):
    class Broken(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    with pytest.raises(ZeroDivisionError):
        client.run(Broken(b"half"), "out.mp4")

    def change_the_input(start, requests, context):
        list(requests)
        (folder / "in.mp4").write_text("another video")
        yield from (chunk("out.mp4", b"new"), result())

    server.script = change_the_input
    with pytest.raises(errors.InputChangedError):
        client.run("in.mp4", "out.mp4")
    assert not list(folder.glob("out*")) and not list(folder.glob(".*"))


def test_a_link_still_leads_to_the_output(server, client, folder):
    (folder / "link.mp4").symlink_to("more.mp4")
    server.script = sends(chunk("link.mp4", b"new"), result(files=[{"file_name": "link.mp4"}]))
    assert client.run(b"in", "link.mp4").files[0].path == folder / "more.mp4"
    assert (folder / "link.mp4").is_symlink() and (folder / "more.mp4").read_text() == "new"


@pytest.mark.parametrize("other", ["in.mp4", "logo.png", "."])
def test_a_path_that_means_another_file_to_the_daemon_is_refused(server, client, folder, other):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    server.stat = lambda path: pb.PathStatus(
        accessible=True, writable=True, boot_id=boot_id, device_number=os.stat(path).st_dev,
        inode=os.stat(path).st_ino + os.path.samefile(path, other))
    with pytest.raises(errors.PathNotAllowedError):
        client.submit("in.mp4", "out.mp4", overlay="logo.png")
    if other != ".":
        with pytest.raises(errors.PathNotAllowedError):
            client.play("in.mp4", overlay="logo.png")
    boot_id = "of another machine"
    with pytest.raises(errors.InternalError, match="lacks this call"):
        client.submit("in.mp4", "out.mp4", overlay="logo.png")


def test_a_stream_that_would_block_is_not_taken_for_finished(client):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    with open(reading, "rb", buffering=0) as empty, open(writing, "wb", buffering=0) as unread:
        with pytest.raises(errors.BadInputError, match="non-blocking"):
            client.run(empty, io.BytesIO())
        with pytest.raises(errors.OutputFailedError, match="non-blocking"):
            client.run(bytes(2 << 20), unread)


def test_an_exit_in_on_upload_reaches_the_caller(client):
    with pytest.raises(SystemExit):
        client.run(b"in", io.BytesIO(), on_upload=lambda *_: sys.exit(), timeout=PATIENCE)


def test_the_annotations_can_be_read_at_run_time(client):
    for function in client.run, client.submit, client.play, transcoded.Output.__init__:
        assert "options" in typing.get_type_hints(function)


def test_a_ladder_waits_its_turn_to_be_published(server, client, folder, monkeypatch):
    monkeypatch.setattr(output_lock, "_PATIENCE_SECONDS", 0)
    server.script = sends(chunk("out-1.m4s", b"new"), chunk("out.m3u8", b"new"), result())
    with output_lock.publishing([folder / "out.mpd"]), pytest.raises(errors.OutputBusyError):
        client.run("in.mp4", "out.m3u8")
    assert not list(folder.glob("out*"))
    client.run("in.mp4", "out.m3u8")
