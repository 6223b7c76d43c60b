// AMQP's exchanges and their bindings.

import {call, get, poll} from './api.js';
import {h, render} from './dom.js';
import {count, plural} from './format.js';
import {needsQueues} from './queues.js';
import {
  ask, badge, button, card, checkbox, empty, field, heading, input, link, name, pairs, problem, remember, searchBox, select, table, toast,
} from './widgets.js';

const mostRows = 200;

// Every virtual host has these, and they cannot be deleted.
const isBuiltIn = exchange => exchange.name === '' || exchange.name.startsWith('amq.');

export function exchanges({signal, parameters, session}) {
  if (!session.has_queues) return needsQueues('Exchanges');
  let search = parameters.search ?? '', latest = {};
  const notice = h('div'), content = h('div.stack', card('', empty('Loading…')));
  const refresh = poll(signal, () => 3000 + (latest.bindings?.length ?? 0), async turn => {
    latest = await get('exchanges', {}, turn);
    render(notice);
    draw();
  }, error => render(notice, problem(error)));

  const change = async (method, path, body, done) => {
    await call(method, path, {body});
    toast(done);
    refresh();
  };
  const create = () => ask({
    title: 'New exchange', action: 'Create',
    content: [
      field('Name', input('name', {required: true})),
      h('div.pair', field('Type', select('type', ['direct', 'topic', 'fanout', 'headers'])), field('Virtual host', input('vhost', {value: '/', required: true}))),
      checkbox('durable', 'Durable: it outlasts a restart.', true),
      checkbox('auto_delete', 'Delete it when its last binding goes.'),
      checkbox('internal', 'Internal: only other exchanges may send to it.'),
    ],
    submit: values => change('POST', 'exchanges',
      {...values, durable: 'durable' in values, auto_delete: 'auto_delete' in values, internal: 'internal' in values}, `Created the exchange ${values.name}.`),
  });
  const remove = (exchange, bindings) => ask({
    title: ['Delete ', name(exchange.name), '?'], action: 'Delete', destroys: true,
    content: h('p', `This deletes the exchange and its ${plural(bindings, 'binding')}. Queues and their messages stay.`),
    submit: () => change('DELETE', 'exchanges', {vhost: exchange.vhost, name: exchange.name}, `Deleted the exchange ${exchange.name}.`),
  });
  const bind = exchange => ask({
    title: ['Bind to ', name(exchange.name)], action: 'Bind',
    content: [
      h('div.pair.wide', field('Destination', input('destination', {required: true})), field('Kind', select('destination_type', ['queue', 'exchange']))),
      field('Routing key', input('routing_key')),
      exchange.type === 'headers' && field('Arguments', h('textarea', {name: 'arguments', rows: 3, placeholder: 'x-match=all'}), 'One name=value on each line.'),
    ],
    submit: values => change('POST', 'bindings',
      {...values, vhost: exchange.vhost, source: exchange.name, arguments: pairs((values.arguments ?? '').replaceAll('\r', ''))}, `Bound ${values.destination}.`),
  });
  const unbind = binding => ask({
    title: ['Unbind ', name(binding.destination), '?'], action: 'Unbind', destroys: true,
    content: h('p', 'It stops getting messages from ', name(binding.source), ' by this binding.'),
    submit: () => change('DELETE', 'bindings', binding, `Unbound ${binding.destination}.`),
  });

  function draw() {
    const has = (...texts) => texts.some(text => text.toLowerCase().includes(search.toLowerCase()));
    const from = Map.groupBy(latest.bindings ?? [], binding => JSON.stringify([binding.vhost, binding.source]));
    const bindingsOf = exchange => from.get(JSON.stringify([exchange.vhost, exchange.name]))?.length ?? 0;
    const list = (title, rows, columns) => card([title, h('span.total', count(rows.length))],
      rows.length === 0 ? empty(search ? 'None matches.' : 'There are none.') : table(columns, rows.slice(0, mostRows), row => JSON.stringify(row)),
      rows.length > mostRows && empty(`${count(rows.length - mostRows)} more are left out. Search to find them.`));
    const action = (label, subject, act, kind = '') => session.may_administer && h('button.small', {type: 'button', class: kind, 'aria-label': `${label} ${subject}`, onclick: act}, label);
    render(content,
      list('Exchanges', (latest.exchanges ?? []).filter(row => has(row.name, row.vhost)).sort((a, b) => isBuiltIn(a) - isBuiltIn(b)), [
        ['Exchange', row => row.name ? name(row.name) : h('span.muted', '(default)')],
        ['Virtual host', row => name(row.vhost)],
        ['Type', row => row.type],
        ['Features', row => ['durable', 'auto_delete', 'internal'].filter(flag => row[flag]).map(flag => badge(flag.replace('_', '-'), 'note'))],
        ['Bindings', row => count(bindingsOf(row)), 'number'],
        [' Actions', row => [row.name && action('Bind', row.name, () => bind(row)), !isBuiltIn(row) && action('Delete', row.name, () => remove(row, bindingsOf(row)), 'risky')], 'actions'],
      ]),
      list('Bindings', (latest.bindings ?? []).filter(row => has(row.source, row.destination, row.routing_key, row.vhost)), [
        ['From', row => name(row.source)],
        ['Virtual host', row => name(row.vhost)],
        ['Routing key', row => [name(row.routing_key), Object.keys(row.arguments ?? {}).length > 0 && h('small.muted.cause', JSON.stringify(row.arguments))]],
        ['To', row => row.destination_type === 'queue'
          ? h('a', {href: link('queues', {search: row.destination})}, name(row.destination)) : [name(row.destination), badge('exchange', 'note')]],
        [' Actions', row => action('Unbind', row.destination, () => unbind(row), 'risky'), 'actions'],
      ]));
  }

  const box = searchBox('Search by name or key', search, value => {
    search = value;
    remember('exchanges', {search});
    draw();
  });
  return [heading('Exchanges', 'AMQP routes through these. amq.topic is Tandem’s own topics.',
    box, session.may_administer && button('New exchange', create, 'primary')), notice, content];
}
