// Transcodes over the REST API, with nothing but Node.js 18 or later. See README.md.
/* eslint-env node */

import { createReadStream, createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { extname, resolve } from "node:path";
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
  const query = new URLSearchParams({ format: extname(output).slice(1), height });
  // A fetch that may be redirected keeps the whole upload in memory.
  const response = await call(`/v1/transcode?${query}`,
    { method: "POST", body: createReadStream(input), duplex: "half", redirect: "error" });
  const draft = `${output}.part`;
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
  await work(input, output, height);
}

main(process.argv.slice(2)).catch((error) => {
  console.error((error.cause || error).message);
  process.exitCode = 1;
});
