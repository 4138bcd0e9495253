"""An OpenID Connect provider on loopback. It believes whoever types an address, and checks the client."""

import json
import secrets
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID, CLIENT_SECRET = "vetloop", "client-secret"
_FORM = """<form method="post"><input name="email" placeholder="email">
<label><input type="checkbox" name="verified" checked>Verified</label><button>Authorize</button>
<button name="deny" value="1">Deny</button></form>"""


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "1"})
        self.claims_by_code = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        if self.path == "/.well-known/openid-configuration":
            endpoints = {"authorization_endpoint": f"{url}/authorize", "token_endpoint": f"{url}/token"}
            self._reply(json.dumps({"issuer": url, "jwks_uri": f"{url}/keys"} | endpoints))
        elif self.path == "/keys":
            self._reply(json.dumps(KeySet([self.server.key]).as_dict(private=False)))
        else:
            self._reply(_FORM, {"Content-Type": "text/html"})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self._give_token(form["code"])
        else:
            self._authorize(dict(parse_qsl(urlsplit(self.path).query)), form)

    def _authorize(self, asked, form):
        code, now = secrets.token_hex(), int(time.time())
        who = {"sub": form.get("email"), "email": form.get("email"), "email_verified": "verified" in form}
        about = {"iss": self.server.url, "aud": asked["client_id"], "nonce": asked["nonce"]}
        self.server.claims_by_code[code] = who | about | {"iat": now, "exp": now + 600}
        result = {"error": "access_denied"} if "deny" in form else {"code": code}
        back = f"{asked['redirect_uri']}?{urlencode(result | {'state': asked['state']})}"
        self._reply("", {"Location": back}, 302)

    def _give_token(self, code):
        if (
            self.headers["Authorization"]
            != f"Basic {b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
        ):
            self._reply('{"error": "invalid_client"}', status=401)
            return
        token = jwt.encode(
            {"alg": "RS256", "kid": "1"}, self.server.claims_by_code.pop(code), self.server.key
        )
        self._reply(json.dumps({"access_token": "unused", "token_type": "Bearer", "id_token": token}))

    def _reply(self, body, headers=None, status=200):
        self.send_response(status)
        for name, value in (headers or {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
