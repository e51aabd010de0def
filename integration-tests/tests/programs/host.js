// A host that wants a key: HTTP/1.1, HTTP/2 and WebSockets on port 8443, and cleartext on 8081.
// Each request is a line of the file `requests`. The folder `www` is served, with git's repositories in `www/git`.
const [crypto, fs, http, http2, zlib] = ['crypto', 'fs', 'http', 'http2', 'zlib'].map(require);
const { spawn } = require('child_process');
const KEY = process.argv[2];
let release = () => {};

function shownKey(headers) {
  const [scheme, rest] = (headers.authorization ?? '').split(' ');
  return headers['x-api-key'] ?? (scheme === 'Basic' ? Buffer.from(rest, 'base64').toString() : rest ?? scheme);
}

function log({ httpVersion, method, url, headers }) {
  fs.appendFileSync('requests', `${httpVersion} ${method} ${url} ${shownKey(headers)}\n`);
}

function git(request, response, url) {
  const { headers } = request;
  const backend = spawn('git', ['http-backend'], { env: {
    PATH: process.env.PATH, GIT_PROJECT_ROOT: 'www', GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'test', PATH_INFO: url.pathname,
    QUERY_STRING: url.search.slice(1), REQUEST_METHOD: request.method, CONTENT_TYPE: headers['content-type'],
    HTTP_CONTENT_ENCODING: headers['content-encoding'], GIT_PROTOCOL: headers['git-protocol'],
  } });
  const parts = [];
  request.pipe(backend.stdin).on('error', () => {});
  backend.stdout.on('data', (part) => parts.push(part)).on('end', () => {
    const all = Buffer.concat(parts), end = all.indexOf('\r\n\r\n');
    const head = Object.fromEntries(all.subarray(0, end).toString().split('\r\n').map((line) => line.split(': ')));
    response.writeHead(parseInt(head.Status ?? '200'), head).end(all.subarray(end + 4));
  });
}

const open = {
  '/public': (_, response) => response.end('public\n'),
  '/headers': (request, response) => response.end(request.rawHeaders.join('\n') + '\n'),
  '/cookie': (_, response) => response.writeHead(200, { 'set-cookie': 'node=7; Path=/' }).end(),
};

const keyed = {
  '/whoami': (_, response) => response.end('signed in\n'),
  '/echo': (request, response) => response.writeHead(200, { 'x-echo': shownKey(request.headers) }).end(`${request.headers.authorization}\n`),
  '/echo/base64': (_, response) => response.end(Buffer.from(`a${KEY}`).toString('base64')),
  '/echo/gzip': (_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(`${KEY}\n`)),
  '/echo/br': (_, response) => response.writeHead(200, { 'content-encoding': 'br' }).end(zlib.brotliCompressSync(KEY)),
  '/echo/slowly': async (_, response) => {
    for (const letter of `${KEY}\n`) await new Promise((done) => response.write(letter, () => setTimeout(done, 2)));
    response.end();
  },
  '/echo/part': (request, response) => {
    const all = `<${KEY}>`, [, from, to] = request.headers.range.split(/[=-]/);
    const [first, last] = from ? [+from, Math.min(to || Infinity, all.length - 1)] : [Math.max(all.length - to, 0), all.length - 1];
    if (first > last) return response.writeHead(416).end();
    response.writeHead(206, { 'content-range': `bytes ${first}-${last}/${all.length}` }).end(all.slice(first, last + 1));
  },
  '/echo/name': (_, response) => response.writeHead(200, { [KEY]: 'yes' }).end(),
  '/echo/deflate': (_, response) => response.writeHead(200, { 'content-encoding': 'deflate' }).end(zlib.deflateRawSync(`${KEY}\n`)),
  '/early': (_, response) => response.writeHead(413).end('too large\n'),
  '/signed': (_, response) => response.writeHead(302, { location: '/public?jwt=signed%2Blink' }).end(),
  '/archive': (_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(fs.readFileSync('www/archive.gz')),
  '/events': (_, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: first\n\n');
    release = () => response.end('data: second\n\n');
  },
  '/release': (_, response) => { release(); response.end(); },
  '/upload': (request, response) => {
    const hash = crypto.createHash('sha256');
    request.on('data', (part) => hash.update(part)).on('end', () => response.end(`${hash.digest('hex')}\n`));
  },
  '/trailers': (_, response) => {
    response.writeHead(200, { trailer: 'x-status' }).write('body\n');
    response.addTrailers({ 'x-status': `done ${KEY}` });
    response.end();
  },
};

function serve(request, response) {
  log(request);
  const url = new URL(`https://host${request.url}`), file = `www${decodeURIComponent(url.pathname)}`;
  if (open[url.pathname]) return open[url.pathname](request, response);
  if (!shownKey(request.headers).split(':').includes(KEY)) {
    return response.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end('who are you?\n');
  }
  if (keyed[url.pathname]) return keyed[url.pathname](request, response);
  if (url.pathname.startsWith('/git/')) return git(request, response, url);
  if (url.pathname.startsWith('/v1/') && fs.existsSync('model')) {
    const options = { method: request.method, headers: { 'content-length': request.headers['content-length'] ?? 0 } };
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, { 'content-type': 'text/event-stream' }));
    return request.pipe(http.request(`http://${fs.readFileSync('model')}${request.url}`, options, relay));
  }
  if (request.method !== 'GET') return request.resume().on('end', () => response.end('{}\n'));
  const found = [file, `${file}index.html`].find((path) => fs.statSync(path, { throwIfNoEntry: false })?.isFile());
  if (!found) return response.writeHead(404).end();
  fs.createReadStream(found).pipe(response.writeHead(200, found.endsWith('.html') ? { 'content-type': 'text/html' } : {}));
}

// Greets with the key that it was shown, in two frames with a ping between them, and then echoes one message.
function webSocket(request, socket) {
  log(request);
  const accept = crypto.createHash('sha1').update(`${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
  const frame = (first, payload) => Buffer.concat([Buffer.from([first, payload.length]), Buffer.from(payload)]);
  const key = shownKey(request.headers);
  socket.write(`HTTP/1.1 101 OK\r\nUpgrade: ${request.headers.upgrade}\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept.digest('base64')}\r\n\r\n`);
  socket.write(Buffer.concat([frame(0x01, key.slice(0, 20)), frame(0x89, ''), frame(0x80, key.slice(20))]));
  socket.on('error', () => {}).once('data', (sent) => socket.end(frame(0x81, sent.subarray(6).map((byte, at) => byte ^ sent[2 + (at % 4)]))));
}

const tls = { key: fs.readFileSync('host.key'), cert: fs.readFileSync('host.pem'), allowHTTP1: true };
const secure = http2.createSecureServer(tls, serve).on('upgrade', webSocket).on('connect', log).listen(8443);
secure.setTimeout(60_000);
http.createServer(serve).listen(8081);
secure.on('listening', () => fs.writeFileSync('requests', ''));
