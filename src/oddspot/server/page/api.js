// Calls to the server, about the model that the page's address names.
export const modelName = new URLSearchParams(location.search).get("model");

export function urlOf(path, parameters = {}) {
  const given = Object.entries({ model: modelName, ...parameters }).filter(([, value]) => value !== null && value !== undefined);
  return `/api/${path}?${new URLSearchParams(given)}`;
}

export async function request(method, url, body) {
  const isJson = body?.constructor === Object;
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const response = await fetch(url, { method, headers, body: isJson ? JSON.stringify(body) : body })
    .catch(() => Promise.reject(new Error("The server does not answer. Is oddspot serve still running?")));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server failed (${response.status}).` }));
  throw Object.assign(new Error(detail[0]?.msg ?? detail), { status: response.status });
}

export const call = async (method, path, parameters, body) => (await request(method, urlOf(path, parameters), body)).json();

export function formOf(files) {
  const form = new FormData();
  for (const { file, name } of files) form.append("file", file, name);
  return form;
}
