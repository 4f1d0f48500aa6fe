"""How the client handles files, pipes and interruptions, against a scripted server."""

import os
import random
import resource
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from harness.api import pb
from harness.scripted_server import abort, chunk, result

DATA = random.Random(1).randbytes(3_000_000)


@pytest.fixture
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "in.mp4"
    path.write_bytes(DATA)
    return path


@pytest.fixture
def stalled(server):
    """Makes the server send a part of the output, set this event, and wait."""
    sent = threading.Event()

    def script(start, requests, context):
        yield chunk(start.output_name, DATA[:500_000])
        sent.set()
        server.call_ended.wait(PATIENCE)

    server.script = script
    return sent


def true_status(path, **changes):
    status = os.stat(path)
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return pb.PathStatus(**{**dict(accessible=True, writable=True, boot_id=boot_id,
                                   device_number=status.st_dev, inode=status.st_ino), **changes})


def test_paths_go_by_name_when_the_server_sees_the_same_files(server, source, tmp_path):
    server.stat = true_status
    server.cli("run", os.path.relpath(source, tmp_path), "out.mp4", cwd=tmp_path)
    assert server.starts[0].input_path == str(source)
    assert server.starts[0].output_path == str(tmp_path / "out.mp4")


@pytest.mark.parametrize("change", [
    {"accessible": False}, {"inode": 0}, {"device_number": 0}, {"boot_id": "another machine"}])
def test_bytes_travel_when_it_sees_others(server, source, tmp_path, change):
    server.stat = lambda path: true_status(path, **change)
    server.cli("run", source, tmp_path / "out.mp4")
    assert (tmp_path / "out.mp4").read_bytes() == DATA


@pytest.mark.parametrize("writable, flags", [(False, []), (True, ["--live"])])
def test_output_comes_back_when_the_server_cannot_write_it(server, source, tmp_path, writable,
                                                           flags):
    server.stat = lambda path: true_status(path, writable=writable)
    server.cli("run", source, tmp_path / "out.mp4", *flags)
    assert (server.starts[0].input_path, server.starts[0].output_name) == (str(source), "out.mp4")


def test_output_equal_to_input_is_refused(server, source, tmp_path):
    os.link(source, tmp_path / "hard.mp4")
    (tmp_path / "soft.mp4").symlink_to(source)
    for output in (source, tmp_path / "hard.mp4", tmp_path / "soft.mp4"):
        assert b"same file" in server.cli("run", source, output, status=2).stderr
    with source.open("rb") as stdin:
        server.cli("run", "-", source, stdin=stdin, status=2)
    with source.open("ab") as stdout:
        server.cli("run", source, "-", "--format", "ts", stdout=stdout, status=2)
    assert source.read_bytes() == DATA and not server.starts


def test_an_impossible_output_is_refused_before_any_work(server, source, tmp_path):
    assert b"folder" in server.cli("run", source, tmp_path, status=2).stderr
    assert b"No such" in server.cli("run", source, tmp_path / "absent/out.mp4", status=1).stderr
    assert not server.starts


def test_replacing_keeps_a_link_and_permissions(server, source, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.mkv"
    real.touch(mode=0o600)
    link.symlink_to(real)
    server.cli("run", source, link)
    assert link.is_symlink() and real.read_bytes() == DATA
    assert real.stat().st_mode & 0o777 == 0o600
    assert server.starts[0].output_name == "link.mkv"


@pytest.mark.parametrize("name", ["../out.mp4", "FOLDER/other.mp4", ".profile", "out-../x.mp4",
                                  "out-1.sh", "out-.mp4", "out-\0.mp4", ""])
def test_a_name_that_was_not_asked_for_is_refused(server, tmp_path, name):
    (tmp_path / "inner").mkdir()
    name = name.replace("FOLDER", str(tmp_path))
    server.script = lambda *_: [chunk("out.mp4", b"x"), chunk(name, b"x"), result()]
    assert b"not asked for" in server.cli("run", "-", tmp_path / "inner/out.mp4", status=1).stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "inner"]


def test_renditions_appear_beside_the_output(server, tmp_path):
    server.script = lambda *_: [chunk("out-a.mp4", b"1"), chunk("out-b.mp4", b"2"),
                                chunk("out-a.mp4", b"3"), result()]
    server.cli("run", "-", tmp_path / "out.mp4")
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        "out-a.mp4": b"13", "out-b.mp4": b"2"}


@pytest.mark.parametrize("ending", ["error", "no result", "no output", "disk full"])
def test_a_failure_keeps_the_earlier_output(server, tmp_path, ending):
    def script(start, requests, context):
        if ending != "no output":
            yield chunk("out.mp4", DATA[:100_000])
        if ending == "error":
            abort(context, "INTERNAL", "INTERNAL", "failed late")
        if ending != "no result":
            yield result()

    def limit_file_size():
        if ending == "disk full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    server.script = script
    (tmp_path / "out.mp4").write_text("earlier")
    server.cli("run", "-", tmp_path / "out.mp4", status=1, preexec_fn=limit_file_size)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["earlier"]


def test_an_input_that_cannot_be_read_is_not_taken_for_a_short_one(server, tmp_path):
    write_only = os.open(tmp_path / "in", os.O_WRONLY | os.O_CREAT)
    done = server.cli("run", "-", tmp_path / "out.mp4", stdin=write_only, status=3)
    os.close(write_only)
    assert b"cannot read" in done.stderr and os.listdir(tmp_path) == ["in"]


def test_a_refusal_ends_the_client_while_its_input_is_open(server):
    server.script = lambda start, requests, context: abort(context, "NOT_FOUND", "BAD_INPUT", "no")
    assert server.cli.start("run", "-", os.devnull, stdin=subprocess.PIPE).wait(PATIENCE) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_and_leaves_nothing(server, stalled, tmp_path, number):
    process = server.cli.start("run", "-", tmp_path / "out.mp4", stdin=subprocess.PIPE)
    assert stalled.wait(PATIENCE)
    assert not (tmp_path / "out.mp4").exists()
    process.send_signal(number)
    assert process.wait(PATIENCE) == -number
    assert b"cancelled" in process.stderr.read()
    assert server.call_ended.wait(PATIENCE) and not os.listdir(tmp_path)


def test_ctrl_c_works_while_nobody_reads_stdout(server, stalled):
    process = server.cli.start("run", "-", "-", "--format", "ts")
    assert process.stdout.read(1)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT


@pytest.mark.parametrize("output", ["out.mp4", "fifo.mp4"])
def test_timeout(server, stalled, tmp_path, output):
    os.mkfifo(tmp_path / "fifo.mp4")
    answer = server.cli.json("run", "-", tmp_path / output, "--timeout", "300ms", status=1)
    assert answer["error"]["reason"] == "TIMED_OUT" and os.listdir(tmp_path) == ["fifo.mp4"]


def test_a_server_that_goes_away_is_exit_4(server, stalled, tmp_path):
    process = server.cli.start("run", "-", tmp_path / "out.mp4")
    assert stalled.wait(PATIENCE)
    server.stop()
    assert process.wait(PATIENCE) == 4 and not os.listdir(tmp_path)


def test_stdout_closing_early_ends_the_call(server, stalled):
    process = server.cli.start("run", "-", "-", "--format", "ts")
    assert process.stdout.read(10) == DATA[:10]
    process.stdout.close()
    assert process.wait(PATIENCE) == 1
    assert process.stderr.read() == b"transcode-cli: cannot write the output: Broken pipe\n"
    assert server.call_ended.wait(PATIENCE)


def test_fifos_that_are_opened_late(server, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out.mkv"
    os.mkfifo(source)
    os.mkfifo(output)
    process = server.cli.start("run", source, output, "--timeout", PATIENCE)
    wait_until(lambda: server.starts, "the call")
    threading.Thread(target=source.write_bytes, args=[DATA], daemon=True).start()
    assert subprocess.check_output(["cat", output], timeout=PATIENCE) == DATA
    assert process.wait(PATIENCE) == 0
    assert output.is_fifo() and server.starts[0].output_name == "out.mkv"
