// One queue: its state, its messages, and what can be done to it.

import {call, get, poll} from './api.js';
import {History, chart} from './chart.js';
import {h, render} from './dom.js';
import {bytes, compact, count, duration, plural, rate} from './format.js';
import {messageRow} from './message.js';
import {describeBindings, needsQueues} from './queues.js';
import {ask, button, card, empty, facts, field, heading, input, link, name, problem, tile, toast} from './widgets.js';

const peeked = 20, mostPeeked = 200;

export function queue({signal, parameters, session}) {
  if (!session.has_queues) return needsQueues('Queues');
  const query = {name: parameters.name}, history = new History();
  const notice = h('div'), tiles = h('div.tiles'), settings = h('div'), messages = h('div.messages'), content = h('div.stack', {hidden: true}), tools = h('div.tools', {hidden: true});
  const charts = [
    chart('Backlog', [['backlog', 'in the queue', 'violet'], ['inFlight', 'with consumers', 'green']], compact),
    chart('Messages', [['queued', 'queued', 'blue'], ['acked', 'acked', 'green'], ['dead_lettered', 'dead-lettered', 'amber']], rate),
  ];
  let latest;
  const refresh = poll(signal, () => history.points.length < 30 ? 1000 : 2000, async turn => {
    latest = await get('queue', query, turn);
    content.hidden = tools.hidden = false;
    history.add(latest.totals, {backlog: latest.messages, inFlight: latest.in_flight});
    for (const one of charts) one.draw(history.points);
    render(notice);
    render(tiles, tile('Messages', count(latest.messages)), tile('Size', bytes(latest.bytes)), tile('In flight', count(latest.in_flight)),
      tile('Consumers', count(latest.consumers)), tile('Acked', count(latest.totals.acked)), tile('Dead-lettered', count(latest.totals.dead_lettered)));
    render(settings, describe(latest));
  }, error => {
    content.hidden = tools.hidden = !latest || error.kind === 'not-found';
    render(notice, problem(error));
  });

  async function peek(limit = peeked) {
    try {
      const found = (await get('queue/messages', {...query, limit}, signal)).messages;
      messages.replaceChildren(...found.length ? found.map(messageRow) : [empty('The queue has no message to show.')]);
      if (found.length === peeked) messages.append(h('div.buttons', button(`Show up to ${mostPeeked}`, () => peek(mostPeeked))));
    } catch (error) {
      messages.replaceChildren(problem(error));
    }
  }

  // act asks for a confirmation, and then makes a call whose answer is a number of messages.
  const act = (verb, method, path, destroys, explain, done) => button(verb, () => ask({
    title: [`${verb} `, name(query.name), '?'], content: explain(), action: verb, destroys,
    submit: async values => {
      const answer = await call(method, path, {query, body: values.to && values});
      toast(done(plural(answer.messages, 'message')));
      if (method === 'DELETE') {
        location.hash = link('queues');
      } else {
        refresh();
        peek();
      }
    },
  }), destroys && 'risky');
  const backlog = () => plural(latest.messages, 'message');

  if (session.may_administer) {
    tools.append(
      act('Redrive', 'POST', 'queue/redrive', false,
        () => h('p', 'Dead letters go back to the queues that they came from, with their attempts reset. That is those in this queue, or else those that came from it.'),
        sent => `Sent ${sent} back.`),
      act('Seek', 'POST', 'queue/seek', true, () => [
        h('p', 'Messages before the position count as acknowledged, and those from there on are delivered. ',
          latest.keep_acked ? 'This queue keeps acknowledged messages, so it can go back.' : 'This queue does not keep acknowledged messages, so those that it skips are gone for good.'),
        field('Position', input('to', {required: true, autofocus: true}), 'start, end, a duration ago such as 10m, a time such as 2026-01-05T09:30:00Z, a message’s ID, or a snapshot’s name.'),
      ], left => `The queue now has ${left}.`),
      act('Purge', 'POST', 'queue/purge', true,
        () => h('p', `This deletes its ${backlog()}, even those that consumers hold. It cannot be undone.`), gone => `Purged ${gone}.`),
      act('Delete', 'DELETE', 'queue', true,
        () => h('p', `This deletes the queue and its ${backlog()}, and ends its ${plural(latest.consumers, 'consumer')}. It cannot be undone.`),
        gone => `Deleted ${query.name}, with ${gone}.`));
  }
  peek();
  content.append(tiles, h('div.charts', charts),
    card(['Oldest messages', h('span.muted.aside', 'A peek takes nothing from the queue.'), button('Peek again', () => peek(), 'small')], messages), card('Settings', settings));
  return [heading([h('a', {href: link('queues')}, 'Queues'), h('span.muted', ' / '), h('bdi', query.name)], '', tools), notice, content];
}

function describe(queue) {
  const yes = flag => flag && 'yes';
  return facts([
    ['Bindings', name(describeBindings(queue) || 'none')], ['Where', queue.where && name(queue.where)],
    ['Ack deadline', duration(queue.ack_deadline_seconds)],
    ['Back-off', `${duration(queue.min_backoff_seconds)} to ${duration(queue.max_backoff_seconds)}`],
    ['Attempts', queue.max_attempts || 'no limit'],
    ['Dead letters go to', queue.dead_letter && h('a', {href: link('queue', {name: queue.dead_letter})}, name(queue.dead_letter))],
    ['Retention', queue.retention_seconds === null ? 'forever' : duration(queue.retention_seconds)],
    ['Most messages', queue.max_messages > 0 && count(queue.max_messages)], ['Most bytes', queue.max_bytes > 0 && bytes(queue.max_bytes)],
    ['When full', queue.max_messages + queue.max_bytes > 0 && queue.overflow], ['Pushes to', queue.push],
    ['Kept for a seek', queue.keep_acked && plural(queue.retained, 'message')], ['Delayed', queue.delayed > 0 && plural(queue.delayed, 'message')],
    ['Exactly once', yes(queue.exactly_once)], ['Exclusive', yes(queue.exclusive)], ['Key batches', yes(queue.key_batches)], ['Auto-delete', yes(queue.auto_delete)],
    ['Deleted if unused for', queue.delete_unused_seconds > 0 && duration(queue.delete_unused_seconds)],
    ['Retried', count(queue.totals.retried)], ['Dropped', count(queue.totals.dropped)], ['Refused', count(queue.totals.refused)],
  ]);
}
