// The overview: trouble, rates, backlogs and the largest queues.

import {get, poll} from './api.js';
import {chart} from './chart.js';
import {h, render} from './dom.js';
import {bytes, compact, count, duration, rate} from './format.js';
import {concernsClients, troubles} from './trouble.js';
import {badge, card, empty, facts, heading, link, name, table, tile} from './widgets.js';

export function overview({signal, session, summary}) {
  const about = h('span'), trouble = h('div'), tiles = h('div.tiles'), queues = h('div'), services = h('div');
  const charts = [
    chart('Messages', [['published', 'published', 'blue'], ['delivered', 'delivered', 'green'], ...session.has_queues ? [['acked', 'acked', 'violet']] : []], rate),
    session.has_queues
      ? chart('Backlog', [['backlog', 'in queues', 'violet'], ['inFlight', 'with consumers', 'green']], compact)
      : chart('Backlog', [['queuedBytes', 'for subscribers', 'violet']], bytes, 1024),
    chart('Drops', [['dropped', 'dropped', 'red'], ['dead', 'dead-lettered', 'amber'], ['refused', 'refused', 'violet']], rate),
    chart('Volume', [['bytes', 'published', 'blue']], value => `${bytes(value)}/s`, 1024),
  ];

  let survey, wanted = false;
  const showTrouble = () => summary.latest && render(trouble, troubleList(troubles(summary, survey), session));
  const surveyNow = poll(signal, summary.surveyInterval, async turn => {
    survey = wanted ? await get('clients', {limit: 20}, turn) : undefined;
    showTrouble();
  }, () => {}); // The summary fails too, and the page says so.

  summary.watch(signal, () => {
    if (!summary.latest) return;
    const {mode, uptime_seconds: uptime, totals, sections} = summary.latest;
    if (!wanted && concernsClients(summary)) queueMicrotask(surveyNow);
    wanted = concernsClients(summary);
    showTrouble();
    render(about, `${mode} mode · up ${duration(Math.floor(uptime))}`);
    render(tiles, totals && [
      tile('Clients', count(totals.peers), link('clients')),
      tile('Topics', count(totals.topics), link('topics')),
      tile('Subscriptions', count(totals.subscriptions), link('clients')),
      tile('Live backlog', bytes(totals.queued_bytes)),
      session.has_queues && [tile('Queues', count(summary.figure('queues', 'declared')), link('queues')),
        tile('Queue backlog', bytes(summary.figure('queues', 'backlog_bytes')))],
    ]);
    for (const one of charts) one.draw(summary.history.points);
    render(queues, largestQueues(summary.section('queues')?.rows ?? []));
    render(services, sections.filter(section => section.figures?.length).map(service));
  });

  return [
    heading('Overview', about), trouble, tiles,
    session.may_administer ? h('div.charts', charts) : card('', empty('Totals and charts need an admin permission. Topics and queues show what you may see.')),
    session.has_queues && card('Largest queues', queues), services,
  ];
}

function troubleList(found, session) {
  if (found.length === 0) return h('p.calm', badge('ok'), session.may_administer ? 'Nothing needs attention.' : 'Nothing of yours needs attention.');
  return h('section.card.trouble', {class: found[0].tone, 'aria-label': 'Trouble'}, h('ul', found.map(({label, tone, text, href}) =>
    h('li', h(href ? 'a' : 'div', {href}, badge(label, tone), h('span', text))))));
}

function largestQueues(rows) {
  if (rows.length === 0) return empty('There are no queues yet. ', h('a', {href: link('queues')}, 'Create one.'));
  const most = Math.max(1, rows[0][1]);
  return table([
    ['Queue', row => h('a', {href: link('queue', {name: row[0]})}, name(row[0]))],
    [' Share', row => h('div.bar', {style: {width: `${row[1] / most * 100}%`}}), 'share'],
    ['Messages', row => count(row[1]), 'number'],
    ['Size', row => bytes(Number(row[2])), 'number'],
    ['In flight', row => count(row[3]), 'number'],
    ['Consumers', row => count(row[4]), 'number'],
    ['Dead-lettered', row => count(row[5]), 'number'],
  ], rows, row => row[0]);
}

// service shows the figures of one of the broker's parts, such as a gateway.
function service({name: title, figures}) {
  return h('details.card.service', {key: title}, h('summary', 'All figures of ', h('b', title)),
    facts(figures.map(figure => [h('span', {title: figure.help}, figure.name.replaceAll('_', ' ')), count(figure.value)])));
}
