// The clients of every protocol, with their subscriptions and direct links.

import {get, poll} from './api.js';
import {h, render} from './dom.js';
import {bytes, count, peerName, rate} from './format.js';
import {badge, card, empty, heading, link, name, problem, remember, searchBox, table} from './widgets.js';

const rows = 100;

const client = (label, id) => h('a', {href: link('clients', {search: id}), title: id}, name(peerName(label, id)));

const filters = row => name((row.filters ?? []).join('  '));

const lists = {
  peers: ['Clients', row => row.id + row.address, [
    ['State', row => [badge(row.state), row.cause && h('small.muted.cause', row.cause)]],
    ['Name', row => client(row.name, row.id)],
    ['Protocol', row => row.kind],
    ['User', row => row.user],
    ['Address', row => name(row.address)],
    ['Topics', row => count(row.topics), 'number'],
    ['Live sent', row => count(row.published), 'number'],
    ['Live received', row => count(row.delivered), 'number'],
  ]],
  subscriptions: ['Subscriptions', row => `${row.subscriber}/${row.number}`, [
    ['State', row => [badge(row.state), row.holds && h('small.muted.cause', 'holds ', row.holds.map((id, i) => peerName(row.holds_names[i], id)).join(', '))]],
    ['Subscriber', row => client(row.name, row.subscriber)],
    ['Filters', filters],
    ['When full', row => row.overflow],
    ['Queued', row => bytes(row.queued_bytes), 'number'],
    ['Rate', row => rate(row.rate), 'number'],
    ['Delivered', row => count(row.delivered), 'number'],
    ['Dropped', row => count(row.dropped), 'number'],
  ]],
  links: ['Direct links', row => `${row.publisher}/${row.subscriber}/${row.subscription}`, [
    ['State', row => [badge(row.state), row.cause && h('small.muted.cause', row.cause)]],
    ['From', row => client(row.publisher_name, row.publisher)],
    ['To', row => client(row.subscriber_name, row.subscriber)],
    ['Filters', filters],
    ['Address', row => name(row.address)],
    ['Queued', row => bytes(row.queued_bytes), 'number'],
    ['Dropped', row => count(row.dropped), 'number'],
  ]],
};

export function clients({signal, parameters, session, summary}) {
  let search = parameters.search ?? '';
  const notice = h('div'), content = h('div.stack.lists', card('', empty('Asking the clients…')));
  const refresh = poll(signal, summary.surveyInterval, async turn => {
    const status = await get('clients', {search, limit: rows}, turn);
    const cards = Object.entries(lists).filter(([list]) => status[list].length > 0).map(([list, [title, keyOf, columns]]) => {
      const omitted = status.omitted?.[list] ?? 0;
      return card([title, h('span.total', count(status[list].length + omitted))],
        table(columns, status[list], keyOf), omitted > 0 && empty(`${count(omitted)} more are left out. Search to find them.`));
    });
    render(notice);
    render(content, cards.length ? cards : card('', empty(search ? 'No client matches.' : 'There is nothing to show.')));
  }, error => render(notice, problem(error)));
  const about = session.may_administer ? 'Those in trouble come first.' : 'Your own subscriptions. Other clients need an admin permission.';
  return [heading('Clients', about, searchBox('Name, user, address, protocol or filter', search, value => {
    search = value;
    remember('clients', {search});
    refresh();
  })), notice, content];
}
