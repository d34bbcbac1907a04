// Usage: node browser.mjs PLAYWRIGHT
// Lends Playwright's objects to browser.py: one call on each line of stdin, and its result on a line of stdout.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium } = createRequire(import.meta.url)(process.argv[2]);
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
const objects = [browser];

function revive(_name, value) {
  if (value?.$object !== undefined) return objects[value.$object];
  return value?.$pattern === undefined ? value : new RegExp(value.$pattern);
}

function lend(value) {
  if (Buffer.isBuffer(value)) return { $bytes: value.toString("base64") };
  if (Array.isArray(value)) return value.map(lend);
  if (typeof value !== "object" || value === null || value.constructor === Object) return value ?? null;
  return value instanceof Error ? String(value.stack) : { $object: objects.push(value) - 1 };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { target, member, args } = JSON.parse(line, revive);
  try {
    const result = typeof target[member] === "function" ? await target[member](...args) : target[member];
    console.log(JSON.stringify({ result: lend(result) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();
