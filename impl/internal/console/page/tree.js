// The tree of topics. It asks for one level at a time, so the number of topics does not matter.

import {get} from './api.js';
import {h, render} from './dom.js';
import {compact, plural} from './format.js';
import {badge, empty, problem} from './widgets.js';

const pageLength = 100;

// topicTree returns an element with the methods show(prefix) and reload(). It calls choose with a branch.
export function topicTree(signal, choose) {
  const element = h('div.tree', {onkeydown: moveFocus});
  // levels has, for the prefix that is searched for and for each open folder, what has been loaded.
  let root = '', levels = new Map(), chosen;

  async function load(prefix, more) {
    const mine = levels, level = mine.get(prefix) ?? {branches: []};
    mine.set(prefix, level);
    try {
      const query = more ? {after: level.branches.at(-1).name, limit: pageLength} : {limit: Math.min(10000, Math.max(pageLength, level.branches.length))};
      const page = await get('topics', {prefix, ...query}, signal);
      Object.assign(level, {branches: more ? [...level.branches, ...page.branches] : page.branches, more: page.more, loaded: true, error: undefined});
    } catch (error) {
      level.error = error;
    }
    if (mine !== levels || signal.aborted) return;
    draw();
    // A folder that stands alone is opened at once, since there is nothing else to choose.
    const [only, other] = level.branches;
    if (only?.below && !other && !level.entered) {
      level.entered = true;
      await load(only.name);
    }
  }

  function activate(branch) {
    if (branch.below && !levels.has(branch.name)) load(branch.name);
    else if (branch.below && chosen === keyOf(branch)) levels.delete(branch.name);
    chosen = keyOf(branch);
    draw();
    choose(branch);
  }

  function row(branch, parent) {
    const isOpen = Boolean(branch.below) && levels.has(branch.name);
    const label = parent && branch.name.startsWith(parent) ? branch.name.slice(parent.length) || '(empty)' : branch.name;
    const onkeydown = event => {
      if (event.key === 'ArrowRight' && branch.below && !isOpen) load(branch.name);
      if (event.key === 'ArrowLeft' && isOpen && levels.delete(branch.name)) draw();
    };
    const about = branch.publishers && `${plural(branch.publishers, 'publisher')}, ${plural(branch.subscriptions ?? 0, 'subscription')}`;
    return h('li', {key: keyOf(branch)},
      h('button.branch', {
        type: 'button', title: branch.name, onclick: () => activate(branch), onkeydown,
        'aria-expanded': branch.below && String(isOpen), 'aria-current': chosen === keyOf(branch) && 'true',
      }, h('bdi', label), !branch.below && branch.retained && badge('retained', 'note'),
      h('small.muted', {title: about}, branch.below ? compact(branch.below) : about && `${branch.publishers} → ${branch.subscriptions ?? 0}`)),
      isOpen && list(branch.name, branch.name));
  }

  function list(prefix, parent) {
    const level = levels.get(prefix);
    if (level.error) return problem(level.error);
    return h('ul', level.branches.map(branch => row(branch, parent)),
      level.more && h('li', h('button.branch.more', {type: 'button', onclick: () => load(prefix, true)}, 'Show more')));
  }

  function draw() {
    const level = levels.get(root);
    const none = root ? 'No topic begins with that.' : 'No topic has a publisher or a retained value yet.';
    render(element, level.loaded && !level.error && level.branches.length === 0 ? empty(none) : list(root, ''));
  }

  element.show = prefix => {
    root = prefix;
    levels = new Map();
    load(root);
  };
  element.reload = async () => {
    for (const prefix of [...levels.keys()]) {
      if (levels.has(prefix)) await load(prefix);
    }
  };
  return element;
}

// A topic that ends in a slash has the same name as the folder that it is in.
const keyOf = branch => (branch.below ? 'folder ' : 'topic ') + branch.name;

function moveFocus(event) {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...event.currentTarget.querySelectorAll('button')];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}
