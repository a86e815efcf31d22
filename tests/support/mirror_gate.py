"""A mirror and a proxy that ask for a password."""

PASSWORD = "s3cret%2Fword"
# On the host's own loopback: serves the mirror to those who know the password, as a web server or as a proxy.
GATE = """
import base64, http.server, urllib.error, urllib.parse, urllib.request

class Gate(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        header, denied = ("Proxy-Authorization", 407) if self.path.startswith("http") else ("Authorization", 401)
        status, body = denied, b""
        if self.headers[header] == "Basic " + base64.b64encode(b"fleet:s3cret/word").decode():
            path = urllib.parse.urlsplit(self.path).path
            try:
                status, body = 200, urllib.request.urlopen("http://127.0.0.1" + path).read()
            except urllib.error.HTTPError as error:
                status = error.code
        self.send_response(status)
        self.send_header("WWW-Authenticate" if denied == 401 else "Proxy-Authenticate", 'Basic realm="mirror"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

http.server.ThreadingHTTPServer(("127.0.0.1", 8080), Gate).serve_forever()
"""


def start_gate(host):
    host.run("tee", "/root/gate.py", input=GATE)
    script = "systemd-run --quiet python3 /root/gate.py; until ss -Hltn | grep -q :8080; do sleep 0.05; done"
    host.run("sh", "-ec", script, check=True)
