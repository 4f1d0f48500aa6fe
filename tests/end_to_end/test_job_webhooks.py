"""Webhooks, held to the Standard Webhooks specification."""

import base64
import hmac
import time

from harness import wait_until
from harness.api import pb
from harness.jobs import jobs_of, short_clip


def settled_webhooks(daemon, web, media, folder, paths):
    """{path: Webhook} of a job for each path, once none is pending."""
    jobs = jobs_of(daemon)
    ids = {path: jobs.submit(short_clip(media), folder / f"{path}.mp4",
                             webhook_url=f"{web.url}/{path}") for path in paths}
    ends = pb.Webhook.STATE_DELIVERED, pb.Webhook.STATE_ABANDONED
    wait_until(lambda: all(jobs.get(one).webhook.state in ends for one in ids.values()), "webhooks")
    return {path: jobs.get(one).webhook for path, one in ids.items()}


def test_every_failure_but_410_is_retried(start_daemon, web, media, tmp_path):
    times = {status: [] for status in (302, 400, 401, 404, 410, 429, 501)}

    def script(request):
        status = int(request.path[1:])
        times[status].append(time.monotonic())
        request.reply(status if len(times[status]) == 1 else 204,
                      headers={"Retry-After": 2} if status == 429 else {})
    web.script = script
    webhooks = settled_webhooks(start_daemon("--allow-host", web.host), web, media, tmp_path, times)
    assert [status for status, webhook in webhooks.items()
            if webhook.state == pb.Webhook.STATE_ABANDONED] == [410]
    assert all(len(tries) == (1 if status == 410 else 2) for status, tries in times.items())
    assert times[429][1] - times[429][0] > 1.9


def test_a_busy_receiver_is_not_taken_to_refuse_the_signature(start_daemon, web, media, tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef" * 4)
    web.script = lambda request: request.reply(204 if request.number else 429)
    daemon = start_daemon("--allow-host", web.host, "--webhook-secret-file", tmp_path / "secret")
    settled_webhooks(daemon, web, media, tmp_path, ["busy"])
    assert [len(seen.headers["webhook-signature"].split()) for seen in web.requests] == [1, 1]


def test_a_secret_without_its_prefix_suits_both_kinds_of_receiver(start_daemon, web, media,
                                                                  tmp_path):
    key = bytes(range(24))
    secret = base64.b64encode(key)
    (tmp_path / "secret").write_bytes(secret + b"\n")

    def script(request):
        headers = request.headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body

        def signature(key):
            return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        sent = headers["webhook-signature"]
        decodes = request.path == "/decodes"
        valid = signature(key) in sent.split(" ") if decodes else signature(secret) == sent
        request.reply(204 if valid else 401)
    web.script = script
    daemon = start_daemon("--allow-host", web.host, "--webhook-secret-file", tmp_path / "secret")
    webhooks = settled_webhooks(daemon, web, media, tmp_path, ["decodes", "takes-the-bytes"])
    assert {webhook.state for webhook in webhooks.values()} == {pb.Webhook.STATE_DELIVERED}
    assert [seen.path for seen in web.requests].count("/takes-the-bytes") == 1
    assert "whsec_" in daemon.warnings()
