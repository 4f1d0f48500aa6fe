// Transcodes over the REST API, with nothing but Node.js 18 or later. See README.md.
/* eslint-env node */

import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { open, rename, rm, stat } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

const { TRANSCODE_URL = "http://127.0.0.1:9090", TRANSCODE_TOKEN } = process.env;
const login = TRANSCODE_TOKEN ? { authorization: `Bearer ${TRANSCODE_TOKEN}` } : {};
const failure = ({ reason, message }) => new Error(`${reason}: ${message}`);

async function call(path, { headers, ...options } = {}) {
  const response = await fetch(TRANSCODE_URL + path, { ...options, headers: { ...login, ...headers } });
  if (!response.ok) throw failure((await response.json()).error);
  return response;
}

// Both files travel over the request, so the daemon may be on another machine.
async function stream(input, output, height) {
  const [from, to] = [await stat(input), await stat(output).catch(() => ({}))];
  if (from.dev === to.dev && from.ino === to.ino) throw new Error("the output is the same file as the input");
  const body = (await open(input)).createReadStream();
  const query = new URLSearchParams({ name: basename(output), height });
  // A fetch that may be redirected keeps the whole upload in memory.
  const response = await call(`/v1/transcode?${query}`, { method: "POST", body, duplex: "half", redirect: "error" });
  const draft = `${output}.${randomUUID()}.part`;
  try {
    await pipeline(response.body, createWriteStream(draft));
    await rename(draft, output);
  } finally {
    await rm(draft, { force: true });
  }
}

// Both paths are under one of the daemon's media roots. The job outlives this program.
async function submit(input, output, height) {
  const transcode = { inputPath: resolve(input), outputPath: resolve(output), spec: { renditions: [{ height }] } };
  let { job } = await (await call("/v1/jobs", {
    method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ transcode }),
  })).json();
  while (!job.endTime) {
    await sleep(500);
    ({ job } = await (await call(`/v1/jobs/${job.id}`)).json());
    console.log(job.id, job.state);
  }
  if (job.state !== "SUCCEEDED") throw failure(job.error);
}

async function main([command, input, output, height = "360"]) {
  const work = { stream, submit }[command];
  if (!work || !output) throw new Error("usage: node transcode.mjs stream|submit IN OUT [HEIGHT]");
  const { protocol, hostname } = new URL(TRANSCODE_URL);
  if (TRANSCODE_TOKEN && protocol !== "https:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname)) {
    throw new Error(`the token would go to ${hostname} in clear text; use https://`);
  }
  await work(input, output, height);
}

main(process.argv.slice(2)).catch((error) => {
  console.error((error.cause || error).message);
  process.exitCode = 1;
});
