// The far side of the cleartext tests: HTTP/1 on port 80 and HTTP/2 on 81. Logs each request's host to the file `log`.
const [fs, http, http2] = ['fs', 'http', 'http2'].map(require);
const log = line => fs.appendFileSync('log', line + '\n');

function serve(request, response) {
  log(request.headers[':authority'] ?? request.headers.host);
  let size = 0;
  request.on('data', part => size += part.length).on('end', () => response.end(`got ${size}\n`));
}

const second = http2.createServer(serve);
const first = http.createServer(serve).on('upgrade', (request, socket) => {
  socket.on('error', () => {});
  if (request.url == '/refuse') {
    socket.write('HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n');
  } else {
    socket.write(`HTTP/1.1 101 OK\r\nUpgrade: ${request.headers.upgrade}\r\n\r\n`);
  }
  socket.on('data', part => { log(part.toString('latin1')); socket.write(part); });
});
first.listen(80, () => second.listen(81, () => log('ready')));
