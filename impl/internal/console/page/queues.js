// The list of queues, and the form that creates one.

import {call, get, poll} from './api.js';
import {h, render} from './dom.js';
import {bytes, count, parseDuration} from './format.js';
import {
  ask, badge, button, card, checkbox, empty, field, heading, input, link, name, problem, remember, searchBox, select, table, toast,
} from './widgets.js';

export const needsQueues = title => [heading(title), card('', empty('This broker does live messaging only. Start it with ', name('--data DIR'), ' to have queues.'))];

export function describeBindings(queue) {
  const bindings = queue.bindings.map(({filter, dialect, attributes = {}, match}) => {
    const terms = Object.entries(attributes).map(([key, value]) => `${key}=${value}`).join(match === 'any' ? ' or ' : ' and ');
    return `${filter}${dialect === 'mqtt' ? '' : ` (${dialect})`}${terms && ` if ${terms}`}`;
  });
  return [...bindings, ...queue.catch_all ? ['(catch-all)'] : []].join(', ');
}

export function queues({signal, parameters, session}) {
  if (!session.has_queues) return needsQueues('Queues');
  let search = parameters.search ?? '';
  const notice = h('div'), content = h('div', empty('Loading…'));
  const sort = h('select', {'aria-label': 'Order', onchange: () => changed()}, h('option', {value: 'name'}, 'By name'), h('option', {value: 'backlog'}, 'Largest first'));
  sort.value = parameters.sort === 'backlog' ? 'backlog' : 'name';
  let total = 0;
  const refresh = poll(signal, () => 2000 + total, async turn => {
    const {queues: found, omitted} = await get('queues', {search, sort: sort.value}, turn);
    total = found.length + omitted;
    render(notice);
    render(content, found.length === 0 ? empty(search ? 'No queue matches.' : 'There are no queues yet.') : table([
      ['Queue', queue => [h('a', {href: link('queue', {name: queue.name})}, name(queue.name)), queue.exclusive && badge('exclusive', 'note')]],
      ['Bindings', queue => h('span.muted', name(describeBindings(queue)))],
      ['Messages', queue => count(queue.messages), 'number'],
      ['Size', queue => bytes(queue.bytes), 'number'],
      ['In flight', queue => count(queue.in_flight), 'number'],
      ['Consumers', queue => count(queue.consumers), 'number'],
      ['Acked', queue => count(queue.totals.acked), 'number'],
      ['Dead-lettered', queue => count(queue.totals.dead_lettered), 'number'],
    ], found, queue => queue.name), omitted > 0 && empty(`${count(omitted)} more are left out. Search to find them.`));
  }, error => render(notice, problem(error)));
  function changed(text = search) {
    search = text;
    remember('queues', {search, sort: sort.value});
    refresh();
  }
  return [
    heading('Queues', 'A queue keeps messages until a consumer acknowledges them.',
      searchBox('Search by name', search, changed), sort, session.may_administer && button('New queue', create, 'primary')),
    notice, card('', content),
  ];
}

function create() {
  const number = name => input(name, {type: 'number', min: 0, placeholder: 'no limit'});
  ask({
    title: 'New queue', action: 'Create',
    content: [
      field('Name', input('name', {required: true})),
      h('div.pair.wide',
        field('Bindings', h('textarea.name', {name: 'bindings', rows: 2, placeholder: 'orders/#', spellcheck: 'false'}), 'One filter on each line.'),
        field('Dialect', select('dialect', ['mqtt', 'amqp', 'prefix']))),
      checkbox('keep_acked', 'Keep acknowledged messages, so that a seek can replay them.'),
      h('details', h('summary', 'More settings'), h('div.pair',
        field('Ack deadline', input('ack_deadline', {placeholder: 'such as 30s'})),
        field('Retention', input('retention', {placeholder: 'such as 7d, or forever'})),
        field('Attempts before dead-lettering', number('max_attempts')),
        field('Dead-letter queue', input('dead_letter', {placeholder: 'NAME.dead'})),
        field('Most messages', number('max_messages')),
        field('When it is full', select('overflow', ['reject', 'drop-oldest']))),
      checkbox('exactly_once', 'Never redeliver while a lease is valid, even after a restart.')),
    ],
    submit: async values => {
      const filters = values.bindings.split(/\r?\n/).filter(line => line.trim());
      await call('POST', 'queues', {body: {
        name: values.name, bindings: filters.map(filter => ({filter, dialect: values.dialect})),
        keep_acked: 'keep_acked' in values, exactly_once: 'exactly_once' in values, dead_letter: values.dead_letter, overflow: values.overflow,
        ack_deadline_seconds: parseDuration(values.ack_deadline), retention_seconds: values.retention.trim() === 'forever' ? null : parseDuration(values.retention),
        max_attempts: Number(values.max_attempts), max_messages: Number(values.max_messages),
      }});
      toast(`Created the queue ${values.name}.`);
      location.hash = link('queue', {name: values.name});
    },
  });
}
