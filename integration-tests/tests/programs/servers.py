"""The far side of the network tests. Logs what reaches it to the file `log`, and serves the folder `www`."""

import base64, hashlib, http.server, socket, socketserver, ssl, struct, threading, time, urllib.parse, urllib.request

ADDRESSES = {"loop.test": ["127.0.0.1"], "six.test": ["2001:db8::1"], "far.test": ["203.0.113.1"],
             "evil.test": ["192.0.2.66"], "both.test": ["192.0.2.1", "2001:db8::1"], "gone.test": [],
             "db.team.svc.cluster.local": ["192.0.2.1"], "cache.other.svc.cluster.local": ["192.0.2.1"]}


def log(line: str) -> None:
    with open("log", "a") as file:
        print(line, file=file)


class Names(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        if isinstance(self.request, tuple):
            self.request[1].sendto(self.answer(self.request[0]), self.client_address)
            return
        stream = self.request.makefile("rb")
        while length := stream.read(2):
            reply = self.answer(stream.read(int.from_bytes(length, "big")))
            self.request.sendall(struct.pack(">H", len(reply)) + reply)

    def answer(self, query: bytes) -> bytes:
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
            at += query[at] + 1
        name, kind = ".".join(labels), query[at + 2]
        log(f"dns {name}")
        known = ADDRESSES.get(name, ["192.0.2.1"] if name.endswith(".test") else [])
        found = [socket.inet_pton(socket.AF_INET6 if kind == 28 else socket.AF_INET, address)
                 for address in known if kind in (1, 28) and (":" in address) == (kind == 28)]
        answers = b"".join(struct.pack(">HHHIH", 0xC00C, kind, 1, 60, len(data)) + data for data in found)
        header = query[:2] + struct.pack(">5H", 0x8180 if known else 0x8183, 1, len(found), 0, 0)
        return header + query[12 : at + 5] + answers


class Web(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_) -> None:
        log(f"http {self.headers.get('Host')} {self.path}")

    def do_GET(self) -> None:
        self.directory = "www"
        if self.path == "/redirect":
            self.send_response(302)
            self.send_header("Location", "https://cdn.test/hello")
            self.end_headers()
        elif self.path == "/socket":
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
            self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                             b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n\x81\x05hello")
            self.rfile.read(1)
        else:
            super().do_GET()


class Echo(socketserver.StreamRequestHandler):
    """Speaks first, echoes at once, and has the last word after the client's half-close."""

    def handle(self) -> None:
        self.wfile.write(b"hello\n")
        while data := self.request.recv(65536):
            self.wfile.write(data)
        self.wfile.write(b"bye\n")


class Sink(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        time.sleep(0.2)
        log(f"sink {len(self.rfile.read())}")


class Database(socketserver.StreamRequestHandler):
    """Enough of the MySQL protocol, whose server speaks first, to log in and ping."""

    def send(self, number: int, payload: bytes) -> None:
        self.wfile.write(struct.pack("<I", len(payload) | number << 24) + payload)

    def handle(self) -> None:
        self.send(0, b"\n5.7.0\0" + bytes(4) + b"12345678\0" + struct.pack("<HBHHB", 0xA205, 33, 2, 8, 21)
                  + bytes(10) + b"123456789012\0mysql_native_password\0")
        while header := self.rfile.read(4):
            self.rfile.read(int.from_bytes(header[:3], "little"))
            self.send(header[3] + 1, b"\0\0\0\2\0\0\0")


class Proxy(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self) -> None:
        log(f"proxy {self.path} {self.headers.get('Proxy-Authorization')}")
        far = socket.create_connection(("192.0.2.1", int(self.path.split(":")[1])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=self.copy, args=(self.connection, far), daemon=True).start()
        self.copy(far, self.connection)

    @staticmethod
    def copy(source: socket.socket, target: socket.socket) -> None:
        while data := source.recv(65536):
            target.sendall(data)


class StrictProxy(Proxy):
    """As in a company: it wants a password, keeps connections alive, and tunnels to port 443 alone."""

    protocol_version = "HTTP/1.1"

    def parse_request(self) -> bool:
        log(f"asked {self.raw_requestline!r}")
        if not super().parse_request():
            return False
        if self.headers.get("Proxy-Authorization") != "Basic " + base64.b64encode(b"user:p@ss").decode():
            self.send_error(407)
            return False
        return True

    def do_CONNECT(self) -> None:
        if self.path.endswith(":443") and not self.path.startswith("denied"):
            super().do_CONNECT()
        else:
            self.send_error(403)

    def do_GET(self) -> None:
        log(f"proxy GET {self.path}")
        url = urllib.parse.urlsplit(self.path)
        self.answer(urllib.request.urlopen(f"http://192.0.2.1:{url.port or 80}{url.path}").read())

    def do_POST(self) -> None:
        length = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            length += len(self.rfile.read(size + 2)) - 2
        self.answer(b"%d\n" % length)

    def answer(self, body: bytes) -> None:
        closing = b"Connection: close\r\n" if self.close_connection else b""
        self.wfile.write(b"HTTP/1.1 200 OK\r\n%bContent-Length: %d\r\n\r\n%b" % (closing, len(body), body))


class Socks(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        name, port = self.rfile.read(self.rfile.read(5)[4]).decode(), int.from_bytes(self.rfile.read(2), "big")
        log(f"proxy socks {name}:{port}")
        far = socket.create_connection(("192.0.2.1", port))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        threading.Thread(target=Proxy.copy, args=(self.connection, far), daemon=True).start()
        Proxy.copy(far, self.connection)


class Server(socketserver.ThreadingTCPServer):
    address_family, daemon_threads, request_queue_size = socket.AF_INET6, True, 2048

    def verify_request(self, request: socket.socket, _) -> bool:
        host, port = request.getsockname()[:2]
        log(f"tcp {host.removeprefix('::ffff:')} {port}")
        return True

    def handle_error(self, *_) -> None:
        pass


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
tls.sni_callback = lambda _, name, __: log(f"sni {name}")
handlers = {53: Names, 80: Web, 443: Web, 8080: Web, 7: Echo, 9: Sink, 3306: Database, 3128: Proxy,
            3129: StrictProxy, 1080: Socks}
servers = {port: Server(("::", port), handler) for port, handler in handlers.items()}
servers[443].socket = tls.wrap_socket(servers[443].socket, server_side=True, do_handshake_on_connect=False)
for server in [*servers.values(), socketserver.UDPServer(("192.0.2.53", 53), Names)]:
    threading.Thread(target=server.serve_forever).start()
log("ready")
