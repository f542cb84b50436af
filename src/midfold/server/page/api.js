// Talks to the server. A failure is an Error whose message is fit to show.

export const get = (path, query, signal) => json(path, query, { signal });
export const post = (path, query, body) => json(path, query, { method: "POST", body });
export const remove = (path, query) => json(path, query, { method: "DELETE" });

/** Returns a `get` that abandons its previous call, so that a slow reply cannot overtake a newer. */
export function latest() {
  let controller;
  return (path, query) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    return new Promise((resolve, reject) => {
      get(path, query, signal).then(resolve, (error) => signal.aborted || reject(error));
    });
  };
}

/** Each line of a JSON Lines reply, as it arrives. */
export async function* lines(path, query, options) {
  const response = await send(path, query, options);
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

export function queryString(values = {}) {
  return String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
}

async function json(path, query, options) {
  return (await send(path, query, options)).json();
}

async function send(path, query, options) {
  const response = await fetch(`api/${path}?${queryString(query)}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is `midfold serve` still running?");
  });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  const error = new Error(
    message ?? `The server failed with status ${response.status}. See its log.`,
  );
  throw Object.assign(error, { isRefusal: response.status < 500, isGone: response.status === 410 });
}
