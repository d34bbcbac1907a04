// Usage: node web/bundle.mjs FOLDER
// Writes the page's files to FOLDER/assets, and the same bytes as C++ to FOLDER/assets.inc.

import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const CONTENT_TYPES = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".webmanifest": "application/manifest+json",
};

const web = dirname(fileURLToPath(import.meta.url));
const packages = join(web, "../build/web/node_modules");
const output = resolve(process.argv[2]);
const assets = join(output, "assets");

rmSync(assets, { recursive: true, force: true });
cpSync(join(web, "static"), assets, { recursive: true });
createRequire(import.meta.url)(join(packages, "esbuild")).buildSync({
  absWorkingDir: web,
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
    { in: "worker/notifications.ts", out: "sw" },
  ],
  outdir: assets,
  nodePaths: [packages],
  // The `paths` in tsconfig.json would bypass the packages' own lists of exports.
  tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact", strict: true } },
  bundle: true,
  minify: true,
  target: ["chrome111", "firefox121", "safari16.4"],
  logLevel: "warning",
});

function asCpp(name) {
  const type = CONTENT_TYPES[extname(name)];
  if (!type) throw new Error(`give ${name} a content type in web/bundle.mjs`);
  const octal = (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const bytes = readFileSync(join(assets, name), "latin1").replace(/[^ -~]|["\\?]/g, octal);
  return `{"${name}", "${type}", "${bytes}"sv},\n`;
}

const entries = readdirSync(assets).sort().map(asCpp).join("");
writeFileSync(join(output, "assets.inc"), `constexpr auto kAssets = std::to_array<Asset>({\n${entries}});\n`);
