// The daemon's REST API. The browser adds the login.

const PATIENCE_MS = 15000;
export const NO_ANSWER = "The daemon does not answer.";

// Browsers refuse to fetch a URL with a login in it, which a relative one might inherit.
export function urlOf(path, query = {}) {
  const url = new URL(path, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.append(name, value);
  }
  return url.href;
}

// A proxy's refusal is not JSON.
export function refusal(status, body) {
  try {
    const { reason, message } = JSON.parse(body).error;
    return Object.assign(new Error(`${message} (${reason})`), { reason });
  } catch {
    return Object.assign(new Error(`HTTP ${status}: ${body.slice(0, 200)}`), { reason: "HTTP" });
  }
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(NO_ANSWER)));
  if (!response.ok) throw refusal(response.status, await response.text());
  return response.json();
}

export const get = (path, query) => request(urlOf(path, query), { signal: AbortSignal.timeout(PATIENCE_MS) });
export const remove = (path) => request(urlOf(path), { method: "DELETE" });
export const probe = (inputPath) => request(urlOf("v1/probe", { inputPath }), { method: "POST" });

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(urlOf(path), { method: "POST", headers, body: JSON.stringify(body) });
}

export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

// The file itself, or else an HLS ladder of it that is made as it is watched.
export async function signedUrl(inputPath, asIs) {
  return urlOf((await post("v1/play", { inputPath, asIs })).path);
}
