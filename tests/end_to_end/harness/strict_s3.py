"""An S3 server that is as strict as Amazon's, and a source of its credentials. Both on loopback."""

import base64
import hashlib
import hmac
import itertools
import json
import time
from urllib.parse import parse_qsl, quote, unquote, urlencode
from xml.etree import ElementTree

from harness.s3 import KEY_ID, SECRET
from harness.web import ScriptedWeb

LEAST_PART = 5 << 20
LONGEST_LIFE = 7 * 24 * 3600


class Refusal(Exception):
    """Its arguments are the status and S3's code."""


def etag_of(data):
    return f'"{hashlib.md5(data).hexdigest()}"'


class StrictS3(ScriptedWeb):
    """Takes presigned requests only. `objects` is {"/BUCKET/KEY": bytes}.

    `keys` is {key id: (secret, session token)}, and those in `expired` have run out. `refusals`
    lists the codes that it has answered with, and `before(request)` sees each request first.
    """

    def __init__(self):
        super().__init__()
        self.script = self._answer
        self.before = lambda request: None
        self.keys, self.expired = {KEY_ID: (SECRET, None)}, set()
        self.objects, self.types, self.refusals = {}, {}, []
        self._uploads, self._upload_ids = {}, itertools.count(1)
        self.flags = "--allow-host", self.host, "--s3-endpoint", self.url

    def issue(self):
        """A new key id, secret and session token. The earlier ones expire."""
        number = len(self.keys)
        self.expired.update(self.keys)
        self.keys[f"key-{number}"] = f"secret-{number}", f"token/{number}+"
        return f"key-{number}", *self.keys[f"key-{number}"]

    def _answer(self, request):
        self.before(request)
        path, _, text = request.path.partition("?")
        query = dict(parse_qsl(text, keep_blank_values=True))
        try:
            self._check_signature(request, path, query)
            self._act(request, unquote(path), query)
        except Refusal as refusal:
            status, code = refusal.args
            self.refusals.append(code)
            request.reply(status, f"<Error><Code>{code}</Code></Error>".encode())

    def _check_signature(self, request, path, query):
        if "X-Amz-Signature" not in query:
            raise Refusal(403, "AccessDenied")
        key_id, scope = query["X-Amz-Credential"].split("/", 1)
        if key_id not in self.keys:
            raise Refusal(403, "InvalidAccessKeyId")
        secret, token = self.keys[key_id]
        if query.get("X-Amz-Security-Token") != token:
            raise Refusal(400, "InvalidToken")
        if key_id in self.expired:
            raise Refusal(400, "ExpiredToken")
        if int(query["X-Amz-Expires"]) > LONGEST_LIFE:
            raise Refusal(400, "AuthorizationQueryParametersError")
        names = query["X-Amz-SignedHeaders"].split(";")
        if any((name in ("host", "content-md5") or name.startswith("x-amz-")) and name not in names
               for name in map(str.lower, request.headers)):
            raise Refusal(403, "HeadersNotSigned")
        signed = sorted(item for item in query.items() if item[0] != "X-Amz-Signature")
        canonical = "\n".join([
            request.command, quote(unquote(path)), urlencode(signed, quote_via=quote),
            *(f"{name}:{request.headers[name]}" for name in sorted(names)), "",
            ";".join(sorted(names)), "UNSIGNED-PAYLOAD"])
        digest = f"AWS4{secret}".encode()
        for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n"
                     + hashlib.sha256(canonical.encode()).hexdigest()]:
            digest = hmac.digest(digest, step.encode(), "sha256")
        if digest.hex() != query["X-Amz-Signature"]:
            raise Refusal(403, "SignatureDoesNotMatch")

    def _act(self, request, path, query):
        if request.command in ("PUT", "POST") and "Content-Length" not in request.headers:
            raise Refusal(411, "MissingContentLength")
        md5 = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.headers.get("Content-MD5", md5) != md5:
            raise Refusal(400, "BadDigest")
        if "uploads" in query:
            upload = f"id/{next(self._upload_ids)}+"
            self._uploads[upload], self.types[path] = {}, request.headers["Content-Type"]
            request.reply(200, f"<Result><UploadId>{upload}</UploadId></Result>".encode())
        elif "uploadId" in query:
            self._continue_upload(request, path, query)
        elif request.command == "PUT":
            self.objects[path], self.types[path] = request.body, request.headers["Content-Type"]
            request.reply(200, headers={"ETag": etag_of(request.body)})
        elif path in self.objects:
            request.serve(self.objects[path])
        else:
            raise Refusal(404, "NoSuchKey")

    def _continue_upload(self, request, path, query):
        if (parts := self._uploads.get(query["uploadId"])) is None:
            raise Refusal(404, "NoSuchUpload")
        if request.command == "PUT":
            parts[int(query["partNumber"])] = request.body
            return request.reply(200, headers={"ETag": etag_of(request.body)})
        if request.command == "POST":
            listed = [(int(part.findtext("PartNumber")), part.findtext("ETag"))
                      for part in ElementTree.fromstring(request.body)]
            if listed != sorted(listed):
                raise Refusal(400, "InvalidPartOrder")
            if any(number not in parts or etag_of(parts[number]) != tag for number, tag in listed):
                raise Refusal(400, "InvalidPart")
            if any(len(parts[number]) < LEAST_PART for number, _ in listed[:-1]):
                raise Refusal(400, "EntityTooSmall")
            self.objects[path] = b"".join(parts[number] for number, _ in listed)
        del self._uploads[query["uploadId"]]
        request.reply(200)


class RoleService(ScriptedWeb):
    """Plays both a container's credentials endpoint and version 2 of EC2's metadata service."""

    def __init__(self, s3):
        super().__init__()
        self.current, self.life = s3.issue(), 3600
        self.script = self._answer
        self.container_env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/container",
                              "AWS_CONTAINER_AUTHORIZATION_TOKEN": "pod-token"}
        self.instance_env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url}

    def _answer(self, request):
        roles = "/latest/meta-data/iam/security-credentials"
        path = request.path.rstrip("/")
        if (request.command, path) == ("PUT", "/latest/api/token"):
            return request.reply(200, b"session")
        header, value = (("Authorization", "pod-token") if path == "/container" else
                         ("X-aws-ec2-metadata-token", "session"))
        if request.headers[header] != value:
            return request.reply(401)
        if path == roles:
            return request.reply(200, b"video")
        assert path in ("/container", f"{roles}/video")
        end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.life))
        fields = dict(zip(["AccessKeyId", "SecretAccessKey", "Token"], self.current))
        request.reply(200, json.dumps(dict(fields, Code="Success", Expiration=end)).encode())
