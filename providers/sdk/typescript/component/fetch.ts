/** Counts the writes of `fetch`. It comes before the provider, since a library may keep `fetch` for itself. */

const real = globalThis.fetch;
let unrefused = 0;

/** Its errors do not say whether a request was sent, so a write counts unless it has been turned down. */
export const mayHaveWritten = (): boolean => unrefused > 0;

globalThis.fetch = async (input, init) => {
  const method = init?.method ?? (input instanceof Request ? input.method : "GET");
  if (/^(GET|HEAD|OPTIONS)$/i.test(method)) return real(input, init);
  unrefused++;
  const response = await real(input, init);
  if (response.status >= 400 && response.status < 500 && !response.redirected) unrefused--;
  return response;
};
