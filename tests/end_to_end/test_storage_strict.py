"""Uploads to servers that are as strict about signatures as Amazon's and Google's."""

import contextlib

import pytest

from harness.s3 import KEY_ID, SECRET
from harness.strict_s3 import StrictS3
from harness.web import ScriptedWeb

COPY = ("--codec", "copy")


@pytest.mark.parametrize("command", ["run", "submit"])
def test_amazon_takes_whole_and_multipart_uploads(start_daemon, cleanup, media, tmp_path, command):
    s3 = cleanup.enter_context(contextlib.closing(StrictS3()))
    daemon = start_daemon(*s3.flags, "--s3-part-size", "5MiB",
                          env={"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET})
    large = media.clip("large.mp4", "-vf", "noise=alls=100:allf=t", "-preset", "ultrafast",
                       "-qp", 1, seconds=4)
    for source in media.clip(size="160x90"), large:
        done = daemon.cli(command, source, "s3://media/é +.mp4", *COPY)
        if command == "submit":
            daemon.cli("watch", done.stdout.strip())
        daemon.cli("run", source, tmp_path / source.name, *COPY)
        assert s3.objects["/media/é +.mp4"] == (tmp_path / source.name).read_bytes()
        assert s3.types["/media/é +.mp4"] == "video/mp4"
    assert not s3.refusals and any("partNumber=3" in seen.path for seen in s3.requests)
    assert all("Content-MD5" in seen.headers for seen in s3.requests if seen.method == "PUT")


def test_an_older_signature_gets_the_content_type_that_it_covers(start_daemon, cleanup, media):
    web = cleanup.enter_context(contextlib.closing(ScriptedWeb()))
    daemon = start_daemon("--allow-host", web.host)
    for signer, covered in [
        ("GoogleAccessId=a", None), ("GoogleAccessId=a", "video/mp4"),
        ("AWSAccessKeyId=a", None), ("AWSAccessKeyId=a", "video/mp4"),
        ("AWSAccessKeyId=a&content-type=binary%2Foctet-stream", "binary/octet-stream"),
    ]:
        web.reset()
        web.script = lambda request: request.reply(
            200 if request.headers["Content-Type"] == covered else 403)
        daemon.cli("run", media.clip(size="160x90"),
                   f"{web.url}/out.mp4?{signer}&Expires=1&Signature=s", *COPY)
        assert web.requests[-1].headers["Content-Type"] == covered
