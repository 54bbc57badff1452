// Rewrites the index of the npm cache in the first argument, so that it follows from the lockfile in the second alone.
const crypto = require("crypto");
const fs = require("fs");
const path = require("path");

const [cache, lockfile] = process.argv.slice(2);
const time = process.env.SOURCE_DATE_EPOCH * 1000;
const hash = (algorithm, data, encoding) => crypto.createHash(algorithm).update(data).digest(encoding);
const only = (object, keep) => Object.fromEntries(Object.entries(object || {}).filter(([key]) => keep(key)));

const { packages = {} } = JSON.parse(fs.readFileSync(lockfile, "utf8").replace(/^\ufeff/, ""));
const locked = new Set(Object.entries(packages).map(([place, entry]) => `${entry.name || place.split("node_modules/").pop()}@${entry.version}`));

const replaced = new Set();

function contentOf(integrity) {
  const [algorithm, sum] = integrity.split(" ")[0].split("-");
  return path.join(cache, "content-v2", algorithm, Buffer.from(sum, "base64").toString("hex").replace(/^(..)(..)/, "$1/$2/"));
}

// npm keeps a package's list of versions only for a lockfile that does not say where the files are.
function keepLockedVersions(entry) {
  const file = contentOf(entry.integrity);
  const { name, versions } = JSON.parse(fs.readFileSync(file, "utf8"));
  const kept = only(versions, (version) => locked.has(`${name}@${version}`));
  for (const manifest of Object.values(kept)) {
    delete manifest.deprecated;
    manifest.dist = only(manifest.dist, (key) => ["integrity", "shasum", "tarball"].includes(key));
  }
  const content = Buffer.from(JSON.stringify({ name, "dist-tags": {}, versions: kept }));
  replaced.add(file);
  Object.assign(entry, { integrity: `sha512-${hash("sha512", content, "base64")}`, size: content.length });
  fs.mkdirSync(path.dirname(contentOf(entry.integrity)), { recursive: true });
  fs.writeFileSync(contentOf(entry.integrity), content);
}

const filesIn = (dir) => fs.readdirSync(dir, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? filesIn : Array.of)(path.join(dir, entry.name)));
const index = path.join(cache, "index-v5");
for (const bucket of fs.existsSync(index) ? filesIn(index) : []) {
  const entries = fs.readFileSync(bucket, "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line.slice(line.indexOf("\t") + 1)));
  const lines = entries.map((entry) => {
    entry.time = time;
    if (entry.metadata && entry.metadata.resHeaders) {
      Object.assign(entry.metadata, { time, resHeaders: only(entry.metadata.resHeaders, (name) => ["content-type", "vary", "location"].includes(name)) });
      const isList = entry.integrity && /json/.test(entry.metadata.resHeaders["content-type"]) && !/\.tgz/.test(entry.key);
      if (isList && process.env.MSB_ALONE && locked.size > 0) keepLockedVersions(entry);
    }
    const text = JSON.stringify(entry);
    return `\n${hash("sha1", text, "hex")}\t${text}`;
  });
  fs.writeFileSync(bucket, [...new Set(lines)].sort().join(""));
}
for (const file of replaced) fs.unlinkSync(file);
