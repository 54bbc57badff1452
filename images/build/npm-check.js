// Fails for an installed tree whose native code is missing, or was made for another node. npm reports neither.
// The argument says whether the packages' own code may run.
const fs = require("fs");
const path = require("path");
const { spawnSync } = require("child_process");

const mayRun = process.argv[2] === "true";
const read = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8").replace(/^\ufeff/, "")) : {});
const locked = read("package-lock.json").packages || {};
const installed = (place) => fs.existsSync(path.join(place, "package.json"));
const omitsOptional = /optional/.test(spawnSync("npm", ["config", "get", "omit"]).stdout);

// placeOf finds a dependency of the package at a place, as node does.
function placeOf(name, from) {
  for (let dir = from; ; dir = path.dirname(dir)) {
    const place = path.join(dir, "node_modules", name);
    if (locked[place] || dir === "." || dir.endsWith("..")) return place;
  }
}

function isBindingForUs(place) {
  const { os = [], cpu = [] } = locked[place] || {};
  return os.includes("linux") && cpu.includes(process.arch) && !/musl|android|ohos/.test(place);
}

function addons(dir) {
  return fs.readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const file = path.resolve(dir, entry.name);
    return entry.isDirectory() && entry.name !== "node_modules" ? addons(file) : file.endsWith(".node") ? [file] : [];
  });
}

const loads = (addon) => !mayRun || spawnSync(process.execPath, ["-e", "require(process.argv[1])", addon]).status === 0;

function faultOf(place) {
  const bindings = Object.keys(locked[place].optionalDependencies || {}).map((name) => placeOf(name, place)).filter(isBindingForUs);
  if (bindings.some(installed)) return;
  if (bindings.length > 0 && !omitsOptional) {
    const wants = (locked[bindings[0]].engines || {}).node;
    return `npm left out ${bindings[0]}, which ${place} needs. ` +
      (wants ? `That wants node ${wants}, and the image has ${process.version}: choose such a version in tools.node` : "Check that the registry has it");
  }
  // A package whose install may fail works without its addon.
  const mayFail = /\|\|\s*\(?(exit 0|true|echo)/.test((read(path.join(place, "package.json")).scripts || {}).install);
  if (fs.existsSync(path.join(place, "binding.gyp")) && !mayFail && !addons(place).some(loads)) {
    return `${place} has no compiled addon for node ${process.version}. ` +
      (mayRun ? "Choose a version of it that supports this node" : "Set scripts = true, and put build-essential and python3 in packages");
  }
}

const faults = Object.keys(locked)
  .filter((place) => place.includes("node_modules/") && !locked[place].optional && !locked[place].link && installed(place))
  .map(faultOf)
  .filter(Boolean);
for (const fault of faults.slice(0, 10)) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
