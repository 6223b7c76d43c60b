// Says in sentences what is wrong, worst first.

import {bytes, count, peerName, plural, rate} from './format.js';
import {link, name} from './widgets.js';

// mostOfAKind is how many troubles of one kind are named. The rest are counted.
const mostOfAKind = 3;

// concernsClients reports whether the totals show trouble that only a survey can put names to.
export function concernsClients(summary) {
  const totals = summary.latest?.totals;
  return !totals || totals.holding + totals.stalled + totals.down_links + totals.silent_peers > 0;
}

// troubles returns a list of {label, tone, text, href}. The survey of clients may be missing.
export function troubles(summary, survey) {
  const found = [];
  const add = (label, tone, href, ...text) => found.push({label, tone, href, text});
  const totals = summary.latest?.totals ?? {}, latest = summary.history.points.at(-1) ?? {};

  if (summary.latest && !summary.latest.serving) add('not serving', 'bad', undefined, 'The broker is starting or stopping.');
  if (summary.figure('queues', 'serving') === 0) add('queues', 'bad', undefined, 'The queues are not being served. The broker’s log says why.');
  if (summary.figure('queues', 'disk_low')) add('disk', 'bad', link('queues', {sort: 'backlog'}), 'The disk is nearly full, so publishes to queues are refused.');
  const absent = summary.figure('cluster', 'voters') - summary.figure('cluster', 'voters_connected');
  if (absent > 0) add('cluster', 'bad', link('cluster'), `The leader cannot reach ${plural(absent, 'member')}.`);

  const each = (label, tone, total, noun, rows, describe) => {
    const named = rows.slice(0, mostOfAKind), more = (total ?? rows.length) - named.length;
    for (const row of total === 0 ? [] : named) add(label, tone, link('clients', {search: row.subscriber ?? row.id}), describe(row));
    if (more > 0) add(label, tone, link('clients'), `${plural(more, named.length ? `more ${noun}` : noun)}.`);
  };
  const subscriptions = state => survey?.subscriptions.filter(row => row.state === state) ?? [];
  const subscriber = row => [name(peerName(row.name, row.subscriber)), ' on ', name(row.filters.join(' '))];
  each('holding', 'warn', totals.holding, 'subscription', subscriptions('holding'), row => [
    subscriber(row), ` is slow, with ${bytes(row.queued_bytes)} queued`,
    row.holds ? [', and makes ', row.holds.map((id, i) => [i > 0 && ', ', name(peerName(row.holds_names[i], id))]), ' wait.'] : '.']);
  each('stalled', 'bad', totals.stalled, 'subscription', subscriptions('stalled'), row =>
    [subscriber(row), ` has stopped reading, and has lost ${plural(row.dropped, 'message')}.`]);
  each('link down', 'bad', totals.down_links, 'link', survey?.links.filter(row => row.state === 'down') ?? [], row => [
    name(peerName(row.subscriber_name, row.subscriber)), ' has no connection to ', name(peerName(row.publisher_name, row.publisher)),
    ' at ', name(row.address), row.cause ? `: ${row.cause}.` : '.']);
  each('silent', 'warn', totals.silent_peers, 'client', survey?.peers.filter(row => ['silent', 'down'].includes(row.state)) ?? [], row =>
    [name(row.name || row.address || peerName('', row.id)), row.state === 'down' ? ' has lost its connection.' : ' does not answer, and may be frozen.']);

  if (latest.dropped > 0) add('dropping', 'warn', link('clients'), `Messages are being dropped, at ${rate(latest.dropped)}.`);
  const unattended = summary.section('queues')?.rows?.filter(([, messages, , , consumers]) => messages > 0 && consumers === '0') ?? [];
  for (const [queue, messages] of unattended.slice(0, mostOfAKind)) {
    add('no consumer', 'note', link('queue', {name: queue}), name(queue), ` holds ${count(messages)} ${messages === '1' ? 'message' : 'messages'}, and nobody consumes it.`);
  }
  const rank = trouble => ['bad', 'warn', 'note'].indexOf(trouble.tone);
  return found.sort((a, b) => rank(a) - rank(b));
}
