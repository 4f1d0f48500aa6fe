"""Who may use the REST API: tokens, roles, and web sites in a visitor's browser."""

import base64
import signal
import ssl

import pytest

from harness import PATIENCE, wait_until
from harness.browser import chromium
from harness.guarded import ALICE, BOB, ROOT, TOKENS, Authority, start_guarded
from harness.rest import ask, submit

ADMIN_ONLY = {"DrainDevice", "CheckDevices", "PauseQueue", "ResumeQueue"}
REFUSED = 403, "ORIGIN_NOT_ALLOWED"
SITE = "https://site.example"


@pytest.fixture
def guarded(start_daemon, tmp_path):
    return lambda *flags, **options: start_guarded(start_daemon, tmp_path, *flags, **options)


def operations(daemon, job="0123", tls=None):
    """{request line: name} of every route that the daemon says it has."""
    paths = ask(daemon, "GET /openapi.json", tls=tls).json["paths"]
    fields = dict(id=job, device="gpu:9", name="tv")
    found = {f"{method.upper()} {path.format(**fields)}": operation["operationId"]
             for path, methods in paths.items() for method, operation in methods.items()}
    assert ADMIN_ONLY | {"CreateJob", "Transcode"} < set(found.values())
    return found


def login(token):
    return {"Authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}


def test_every_route_needs_a_right_token(guarded):
    odd = "100%41+x"
    daemon = guarded(tokens=TOKENS + f"revoked carol\n{odd} dave\n")
    assert ask(daemon, "GET /v1/jobs", token="revoked").status == 200
    assert ask(daemon, "GET /v1/jobs", token=odd).status == 200
    daemon.token_file.write_text(TOKENS)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: ask(daemon, "GET /v1/jobs", token="revoked").status == 401, "the reload")
    for line, name in operations(daemon).items():
        for wrong in [{}, *(dict(token=token) for token in ["wrong", "revoked", ALICE[:-1]]),
                      dict(headers=login("revoked")), dict(headers={"Authorization": ALICE})]:
            refusal = ask(daemon, line, **wrong)
            assert refusal.outcome == (401, "UNAUTHENTICATED"), line
            assert "WWW-Authenticate" in refusal.headers
        for right in [dict(token=ALICE), dict(headers=login(ALICE))]:
            reply = ask(daemon, line, **right)
            assert reply.status != 401 and reply.outcome[1] != "NO_SUCH_PATH", line
            assert (reply.outcome == (403, "ADMIN_ONLY")) == (name in ADMIN_ONLY), line
        assert ask(daemon, line, token=ROOT).status in (200, 400, 404), line
    assert "token-of" not in daemon.log()


def test_every_route_hides_a_job_from_another_client(guarded, media, tmp_path):
    daemon = guarded("--max-running-jobs", 0)
    job = submit(daemon, media.clip(), tmp_path / "out.mp4", ALICE, labels={"a": "b"})
    job_id = job.rpartition("/")[2]
    for line in operations(daemon, job_id):
        reply = ask(daemon, line, token=BOB)
        if job_id in line:
            assert reply.outcome == (404, "JOB_NOT_FOUND"), line
        else:
            assert job_id.encode() not in reply.body, line
    labels = {"labels": {"a": "b"}}
    assert ask(daemon, "POST /v1/jobs:cancel", labels, BOB).json == {"cancelled": 0}
    for reply in [ask(daemon, "POST /v1/jobs:cancel", {**labels, "owner": "alice"}, BOB),
                  ask(daemon, "GET /v1/jobs?owner=alice", token=BOB)]:
        assert reply.outcome == (403, "ADMIN_ONLY")
    assert ask(daemon, f"GET {job}", token=ALICE).json["job"]["state"] == "QUEUED"
    assert ask(daemon, "POST /v1/jobs:cancel", labels, ROOT).json == {"cancelled": 1}


def test_a_certificate_is_a_login_but_not_for_another_site(guarded, tmp_path):
    ca = Authority(tmp_path)
    nobody, admin = (ssl.create_default_context(cafile=ca.cert) for _ in range(2))
    admin.load_cert_chain(*ca.issue("ops"))
    daemon = guarded(*ca.server_flags(), "--tls-client-ca", ca.cert, "--tls-admin", "ops",
                     tokens=None, tls=nobody)
    for line in operations(daemon, tls=nobody):
        assert ask(daemon, line, tls=nobody).outcome == (401, "UNAUTHENTICATED"), line
    own = f"127.0.0.1:{daemon.http_port}"
    for origin, status in [(SITE, 403), (f"http://{own}", 403), (f"https://{own}", 200)]:
        reply = ask(daemon, "POST /v1/queue:pause", headers={"Origin": origin}, tls=admin)
        assert reply.status == status


@pytest.mark.parametrize("tokens", [None, TOKENS], ids=["open", "tokens"])
def test_every_route_refuses_another_site(guarded, tokens):
    daemon = guarded(tokens=tokens)
    own = f"http://127.0.0.1:{daemon.http_port}"
    foreign = [{"Origin": SITE}, {"Origin": "null"}, {"Origin": own + "0"},
               {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
               {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1"}]
    if not tokens:
        foreign += [{"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
                    for host in ["site.example", "localhost.site.example", "localhost!.example"]]
    for line in operations(daemon):
        for headers in foreign:
            reply = ask(daemon, line, headers={**login(ROOT), **headers})
            assert reply.outcome == REFUSED, (line, headers)
            assert "Access-Control-Allow-Origin" not in reply.headers
    assert ask(daemon, "GET /v1/queue", token=ROOT).json == {"paused": False}
    # The last comes through a proxy that ends TLS.
    for headers in [{"Origin": own}, {"Sec-Fetch-Site": "none"},
                    {"Origin": SITE, "Sec-Fetch-Site": "same-origin"}]:
        assert ask(daemon, "POST /v1/queue:resume", None, ROOT, headers).status == 200
    for place, status in [("document", 200), ("iframe", 403), ("script", 403)]:
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": place}
        assert ask(daemon, "GET /", None, ROOT, link).status == status


def test_an_insecure_daemon_answers_to_no_public_name_unasked(guarded):
    daemon = guarded("--insecure", "--http-allow-origin", "http://video.example", tokens=None)
    for host, status in [("site.example", 403), ("transcoded:8080", 200), ("192.0.2.1", 200),
                         ("[2001:db8::1]:80", 200), ("video.example:8080", 200)]:
        assert ask(daemon, "GET /v1/jobs", headers={"Host": host}).status == status
        assert ask(daemon, "GET /metrics", headers={"Host": host}).status == 200


def test_an_allowed_origin_still_needs_a_token(guarded, start_daemon):
    daemon = guarded("--http-allow-origin", "https://Site.example:443/")
    site = {"Origin": SITE, "Sec-Fetch-Site": "cross-site"}
    preflight = {"Access-Control-Request-Method": "DELETE"}
    for line, token, headers, status in [("OPTIONS /v1/jobs/1", None, preflight, 204),
                                         ("GET /v1/jobs", None, {}, 401),
                                         ("GET /v1/jobs", ALICE, {}, 200)]:
        reply = ask(daemon, line, None, token, {**site, **headers})
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, SITE)
    assert ask(daemon, "OPTIONS /v1/jobs", headers={"Origin": SITE + ":8443", **preflight}
               ).outcome == REFUSED
    wildcard = start_daemon("--http", "127.0.0.1:0", "--http-allow-origin", "*", wait=False)
    assert wildcard.process.wait(PATIENCE) == 2 and "expected one origin" in wildcard.log()


def test_a_real_browser_acts_only_for_an_allowed_site(guarded, web):
    web.script = lambda request: request.reply(200, b"<p>", {"Content-Type": "text/html"})
    closed, allowing = guarded(tokens=None), guarded("--http-allow-origin", web.url)
    script = """const [url, options, done] = arguments;
        fetch(url, {method: 'POST', ...options})
            .then(r => r.text()).then(done, () => done(null));"""
    with chromium() as browser:
        browser.get(web.url)

        def pause(daemon, **options):
            return browser.execute_async_script(
                script, f"http://127.0.0.1:{daemon.http_port}/v1/queue:pause", options)

        assert (pause(closed, mode="no-cors"), pause(closed)) == ("", None)
        assert "true" in pause(allowing, headers={"Authorization": f"Bearer {ROOT}"})
    assert ask(closed, "GET /v1/queue").json == {"paused": False}
