// Calls the broker's JSON API. The token is kept for this tab only, and never in a cookie, so
// the browser cannot be made to send it on another site's behalf.

export const token = {
  get: () => sessionStorage.getItem('token'),
  set: value => value ? sessionStorage.setItem('token', value) : sessionStorage.removeItem('token'),
};

// events has "login" when the broker no longer takes the token.
export const events = new EventTarget();

export class APIError extends Error {
  constructor(message, kind) {
    super(message);
    this.kind = kind;
  }
}

async function send(method, path, {query = {}, body, signal} = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined && value !== ''));
  const headers = {};
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  if (body) headers['Content-Type'] = 'application/json';
  let response;
  try {
    response = await fetch(`api/${path}?${parameters}`, {method, headers, signal, body: body && JSON.stringify(body)});
  } catch (error) {
    throw signal?.aborted ? error : new APIError('The broker does not answer.', 'unreachable');
  }
  if (response.ok) return response;
  const {error, kind} = await response.json().catch(() => ({error: `${response.status} ${response.statusText}`}));
  if (kind === 'login' && path !== 'session') events.dispatchEvent(new Event('login'));
  throw new APIError(error, kind);
}

export const call = async (method, path, options) => (await send(method, path, options)).json();

export const get = (path, query, signal) => call('GET', path, {query, signal});

// lines yields the objects of an answer that has one on each line.
export async function* lines(path, query, signal) {
  const reader = (await send('GET', path, {query, signal})).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const {done, value} = await reader.read();
    if (done) return;
    const whole = (rest + value).split('\n');
    rest = whole.pop();
    yield* whole.map(line => JSON.parse(line));
  }
}

// poll calls load until signal ends, with a pause of interval() milliseconds between calls, and
// not while the tab is hidden. It returns a function that cuts the present call or pause short.
export function poll(signal, interval, load, failed) {
  let turn = new AbortController();
  (async () => {
    while (!signal.aborted) {
      turn = new AbortController();
      const either = AbortSignal.any([signal, turn.signal]);
      try {
        await load(either);
      } catch (error) {
        if (!either.aborted) failed(error);
      }
      await pause(interval(), either);
      while (document.hidden && !either.aborted) await pause(500, either);
    }
  })();
  return () => turn.abort();
}

function pause(milliseconds, signal) {
  return new Promise(resolve => {
    if (signal.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal.addEventListener('abort', end);
  });
}
