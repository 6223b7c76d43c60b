// The map: senders on the left, receivers on the right, and queues between them.

import {get, poll} from './api.js';
import {h, render, svg} from './dom.js';
import {compact, count, peerName, plural, rate} from './format.js';
import {badge, card, empty, heading, link, name, problem, remember, searchBox, table, tones} from './widgets.js';

// The columns' edges are in hundredths of the width, and the rows in pixels.
const columns = {sender: [0, 22], queue: [40, 60], receiver: [78, 100]};
const rowHeight = 54, nodeHeight = 44;

// unnamed has the labels of the nodes that are not clients.
const unnamed = {broker: 'the broker', confirmed: 'confirmed publishes'};

// mostMoving is how many flows may be animated. More would keep the processor busy.
const mostMoving = 60;

export function map({signal, parameters, summary}) {
  let filter = parameters.filter ?? '', latest, chosen;
  const notice = h('div'), drawing = h('div', empty('Asking the clients…')), list = h('div');
  const choose = key => {
    chosen = key;
    // A box that a drawing moves loses the focus, which must not start another drawing inside that one.
    queueMicrotask(() => render(drawing, draw(latest, chosen, choose)));
  };
  const refresh = poll(signal, summary.surveyInterval, async turn => {
    latest = prepare(await get('map', {filter}, turn));
    render(notice);
    choose(chosen);
    render(list, latest.flows.length > 0 && card('Flows', flowTable(latest), latest.omitted > 0 && empty(`${plural(latest.omitted, 'quieter flow')} left out. A filter narrows the map.`)));
  }, error => render(notice, problem(error)));
  const search = searchBox('Filter, such as orders/#', filter, value => {
    filter = value;
    remember('map', {filter});
    refresh();
  });
  return [heading('Map', 'Who sends to whom. Point at a client or a queue to pick out its flows.', search), notice, card('', drawing), list];
}

// prepare gives each node a label and a row. Those that only use queues go below the live
// traffic, with the queues, so that no line passes behind a box.
function prepare(answer) {
  const {nodes, flows} = answer;
  for (const node of nodes) {
    node.key = JSON.stringify([node.role, node.peer, node.kind, node.user, node.name]);
    node.label = node.name || (node.peer ? peerName('', node.peer) : node.count > 1 ? 'others' : unnamed[node.kind] ?? node.kind);
    node.neighbours = [];
  }
  for (const flow of flows) {
    Object.assign(flow, {from: nodes[flow.from], to: nodes[flow.to]});
    flow.from.neighbours.push(flow.to);
    flow.to.neighbours.push(flow.from);
  }
  const isLive = node => node.role !== 'queue' && !(node.neighbours.length && node.neighbours.every(other => other.role === 'queue'));
  // Each column is in the order of its neighbours in the one before, which keeps crossings few.
  const level = node => {
    const rows = node.neighbours.map(other => other.row).filter(row => row !== undefined);
    return rows.length ? rows.reduce((a, b) => a + b) / rows.length : Number.MAX_SAFE_INTEGER;
  };
  const place = (role, live, first) => {
    const column = nodes.filter(node => node.role === role && isLive(node) === live).map(node => [node, level(node)]);
    column.sort(([a, x], [b, y]) => x - y || !a.neighbours.length - !b.neighbours.length || a.label.localeCompare(b.label));
    column.forEach(([node], i) => node.row = first + i);
    return first + column.length;
  };
  const below = Math.max(place('sender', true, 0), place('receiver', true, 0));
  return {...answer, rows: Math.max(place('sender', false, below), place('queue', false, below), place('receiver', false, below))};
}

function draw({nodes, flows, rows}, chosen, choose) {
  if (nodes.length === 0) return empty('Nobody is publishing on these topics.');
  const picked = nodes.find(node => node.key === chosen);
  const fastest = Math.max(1, ...flows.map(flow => flow.rate));
  const middle = node => node.row * rowHeight + nodeHeight / 2;
  const ends = flow => [columns[flow.from.role][1], middle(flow.from), columns[flow.to.role][0], middle(flow.to)];
  const isFaded = flow => picked && flow.from !== picked && flow.to !== picked;

  const lines = flows.toReversed().map(flow => {
    const [x1, y1, x2, y2] = ends(flow), bend = (x1 + x2) / 2;
    const d = `M${x1},${y1}C${bend},${y1} ${bend},${y2} ${x2},${y2}`;
    const thickness = flow.state === 'ok' ? 1.25 + 5 * Math.log1p(flow.rate) / Math.log1p(fastest) : 4;
    return svg('g', {key: flow.from.key + flow.to.key, class: `${flow.state} ${isFaded(flow) ? 'faded' : ''}`},
      svg('path', {d, 'stroke-width': thickness}),
      flow.rate > 0 && flow.state === 'ok' && flows.length <= mostMoving && svg('path.moving', {d}));
  });
  const labels = flows.filter(flow => picked ? !isFaded(flow) : flow.state !== 'ok').map(flow => {
    // A label sits toward the end that is not picked, where the lines have fanned out.
    const [x1, y1, x2, y2] = ends(flow), t = !picked ? 0.5 : flow.from === picked ? 0.75 : 0.25;
    const x = x1 + (x2 - x1) * (1.5 * t - 1.5 * t ** 2 + t ** 3), y = y1 + (y2 - y1) * (3 * t ** 2 - 2 * t ** 3);
    return h('span.mark', {style: {left: `${x}%`, top: `${y}px`}},
      flow.state === 'ok' ? badge(rate(flow.rate), 'note') : badge(flow.state === 'down' ? 'link down' : flow.state, tones[flow.state]));
  });
  const boxes = nodes.toSorted((a, b) => columns[a.role][0] - columns[b.role][0] || a.row - b.row).map(node => {
    const [left, right] = columns[node.role], faded = picked && node !== picked && !picked.neighbours.includes(node);
    const enter = () => choose(node.key), leave = () => choose(undefined);
    return h('a.node', {
      key: node.key, href: addressOf(node), title: node.label, class: `${node.role} ${tones[node.state]} ${faded ? 'faded' : ''} ${node.count > 1 ? 'several' : ''}`,
      style: {left: `${left}%`, width: `${right - left}%`, top: `${node.row * rowHeight}px`, height: `${nodeHeight}px`},
      onpointerenter: enter, onfocus: enter, onpointerleave: leave, onblur: leave,
    }, h('div', h('bdi', node.label), h('small.muted', describe(node))), node.state !== 'ok' && badge(node.state));
  });
  const height = rows * rowHeight;
  return h('div.scroll', h('div.map',
    h('div.roles.muted', h('span', 'Senders'), nodes.some(node => node.role === 'queue') && h('span', 'Queues'), h('span', 'Receivers')),
    h('div.canvas', {style: {height: `${height}px`}},
      svg('svg', {viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true'}, lines), boxes, h('div', labels))));
}

function describe(node) {
  if (node.role === 'queue') return [node.count > 1 && `${count(node.count)} queues`, `${compact(node.backlog ?? 0)} waiting`].filter(Boolean).join(' · ');
  if (node.kind === 'broker') return node.role === 'sender' ? 'for a gateway' : 'for pulls and pushes';
  return [node.count > 1 && `${count(node.count)} clients`, node.kind, node.user].filter(Boolean).join(' · ');
}

function addressOf(node) {
  const search = (node.name ?? '').split('*')[0];
  if (node.role === 'queue') return node.count > 1 ? link('queues', {search}) : link('queue', {name: node.name});
  return link('clients', {search: node.peer ?? (search || node.kind)});
}

function flowTable({flows}) {
  const end = node => [h('a', {href: addressOf(node)}, name(node.label)), node.count > 1 && h('span.muted', ` × ${count(node.count)}`)];
  const topics = ({topics, prefix = ''}) => topics > 0 &&
    [h('a', {href: link('topics', {prefix})}, name(topics > 1 ? `${prefix}…` : prefix)), topics > 1 && h('span.muted', ` ${plural(topics, 'topic')}`)];
  return table([
    ['State', flow => [badge(flow.state), flow.cause && h('small.muted.cause', flow.cause)]],
    ['From', flow => end(flow.from)],
    ['To', flow => end(flow.to)],
    ['Topics', topics],
    ['Sent', flow => rate(flow.rate), 'number'],
  ], flows, flow => flow.from.key + flow.to.key);
}
