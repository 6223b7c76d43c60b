// The members of the cluster.

import {get, poll} from './api.js';
import {h, render} from './dom.js';
import {count, plural} from './format.js';
import {badge, card, empty, facts, heading, name, problem, tile} from './widgets.js';

export function cluster({signal, session}) {
  const title = heading('Cluster', 'A cluster serves while most of its voters can reach one another.');
  if (!session.has_cluster) return [title, card('', empty('This broker runs by itself. It is not a member of a cluster.'))];
  const notice = h('div'), content = h('div.stack');
  poll(signal, () => 2000, async turn => {
    const view = await get('cluster', {}, turn);
    render(notice, !view.leader && problem({message: `There is no leader, as far as ${view.from} knows${view.trouble ? `: ${view.trouble}` : ''}`}));
    render(content,
      h('div.tiles', tile('Leader', view.leader || 'none'), tile('Term', count(view.term)), tile('Entries committed', count(view.committed)), tile('Data format', view.format)),
      h('div.members', view.members.map(one => member(one, view))));
  }, error => render(notice, problem(error)));
  return [title, notice, content];
}

function member(one, view) {
  // Only a leader knows how far the others have got.
  const progress = view.from === view.leader && (one.behind > 0 ? `${plural(one.behind, 'entry', 'entries')} behind` : 'up to date');
  return h('section.card.member', {key: one.name, class: one.connected ? one.role : 'bad'},
    h('h2', h('bdi', one.name), one.connected ? badge(one.role, one.role === 'leader' ? 'good' : 'note') : badge('unreachable', 'bad')),
    facts([['Address', name(one.address)], ['Role', one.role], ['Log', progress], ['Newest format', one.format || 'unknown']]));
}
