// Runs the WebAssembly build of Perfetto's trace processor, which expects to be a web worker.
//   node trace_processor.js FOLDER REQUESTS > REPLIES
const fs = require("fs"), path = require("path"), vm = require("vm");
const [folder, requests] = process.argv.slice(2);

const worker = {
  console: { log: console.error, warn: console.error, error: console.error },
  WorkerGlobalScope: class {},
  location: { href: "file:///" },
  XMLHttpRequest: class {
    open(_, name) {
      this.response = fs.readFileSync(path.join(folder, path.basename(name)));
    }
    send() {}
  },
  TextDecoder, Uint8Array, performance, setTimeout,
  crypto: require("crypto").webcrypto,
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
setImmediate(() => {
  worker.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(requests) });
});
