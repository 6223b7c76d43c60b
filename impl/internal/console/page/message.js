// Shows one message, from a tail, a queue or the retained values.

import {h} from './dom.js';
import {bytes, clock, plural} from './format.js';
import {badge, facts, name} from './widgets.js';

// previewLength is how much of a payload its row shows, and dumpLength how many bytes of a binary one are spelt out.
const previewLength = 200, dumpLength = 1024;

// payloadOf returns the text or the bytes of a payload, and how many bytes that is.
function payloadOf(message) {
  if (message.payload !== undefined) return {text: message.payload, size: new Blob([message.payload]).size};
  const data = Uint8Array.from(atob(message.payload_base64 ?? ''), c => c.charCodeAt(0));
  try {
    return {text: new TextDecoder('utf-8', {fatal: true}).decode(data, {stream: data.length < message.payload_bytes}), size: data.length};
  } catch {
    return {data: data.subarray(0, dumpLength), size: Math.min(data.length, dumpLength)};
  }
}

const hex = data => [...data].map(byte => byte.toString(16).padStart(2, '0')).join(' ');

// indented lays JSON out, unless parsing it would change something, such as a large number.
function indented(text) {
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text.trim() ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

// messageRow returns a line that opens to show everything. The inside is made only then, since a tail makes many.
export function messageRow(message) {
  const {text, data, size} = payloadOf(message), dead = message.dead_letter;
  const row = h('details.message', h('summary',
    h('time.muted', clock(message.queued ?? message.time)), h('bdi.topic', message.topic),
    h('span.preview', dead && badge(dead.reason, 'warn'), data ? hex(data.subarray(0, 32)) : text.slice(0, previewLength)),
    h('span.muted.number', bytes(message.payload_bytes))));
  row.addEventListener('toggle', () => row.append(h('div.inside',
    h('pre', {tabindex: 0}, data ? hex(data).replace(/(.{47}) /g, '$1\n') : indented(text) || h('span.muted', '(empty)')),
    size < message.payload_bytes && h('p.muted', `Only the first ${bytes(size)} of ${bytes(message.payload_bytes)} is shown.`),
    facts([
      ['Topic', name(message.topic)], ['ID', message.id], ['Sender', message.sender], ['Content type', message.content_type],
      ['Ordering key', message.ordering_key], ['Priority', message.priority], ['Reply to', message.reply_to], ['Correlation ID', message.correlation_id],
      ['Attempt', message.attempt], ['Dead letter', dead && `${dead.reason} in ${dead.queue}, after ${plural(dead.attempts, 'attempt')}`],
      ...Object.entries(message.attributes ?? {}).map(([key, value]) => [name(key), value || '(empty)']),
    ]))), {once: true});
  return row;
}
