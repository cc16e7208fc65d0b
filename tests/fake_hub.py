"""A stand-in for the Hub on loopback, with the routes that `huggingface_hub` uses to upload and download."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class FakeHub(ThreadingHTTPServer):
    """`repos` maps "owner/name" to {"private": bool, "files": {path: bytes}}."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repos = {}
        self.url = f"http://127.0.0.1:{self.server_port}"


def _sha(*contents):
    return hashlib.sha1(b"".join(contents)).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path).path
        if path == "/api/repos/create":
            wanted = json.loads(body)
            name = f"{wanted['organization']}/{wanted['name']}"
            private = wanted.get("private") or wanted.get("visibility") == "private"
            self.server.repos.setdefault(name, {"private": private, "files": {}})
            return self.send({"url": f"{self.server.url}/{name}"})
        if "/preupload/" in path:
            files = json.loads(body)["files"]
            return self.send(
                {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
            )
        if match := re.fullmatch(r"/api/models/(.+)/commit/.+", path):
            files = self.server.repos[match[1]]["files"]
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            commit = _sha(*files.values())
            return self.send({"commitUrl": f"{self.server.url}/{match[1]}/commit/{commit}", "commitOid": commit})
        return self.send({})

    def do_GET(self):
        match = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", unquote(urlsplit(self.path).path)
        )
        if not match or match[1] not in self.server.repos:
            return self.send({}, 404, X_Error_Code="RepoNotFound")
        name, route, path = match.groups()
        files, private = self.server.repos[name]["files"], self.server.repos[name]["private"]
        commit = _sha(*files.values())
        if route in (None, "revision"):
            return self.send(
                {"id": name, "sha": commit, "private": private, "siblings": [{"rfilename": f} for f in files]}
            )
        if route == "resolve" and path in files:
            return self.send(files[path], ETag=f'"{_sha(files[path])}"', X_Repo_Commit=commit)
        if route == "tree" and (inside := [file for file in files if file.startswith(path)]):
            return self.send(
                [{"type": "file", "path": f, "size": len(files[f]), "oid": _sha(files[f])} for f in inside]
            )
        return self.send({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)

    do_HEAD = do_GET
