// Logs in, and shows the screen that the address names.
//
// A screen is a function that is given {signal, parameters, session, summary} and returns
// its elements. The signal ends when the user leaves the screen.

import {events, get, token} from './api.js';
import {clients} from './clients.js';
import {cluster} from './cluster.js';
import {h, render, svg} from './dom.js';
import {exchanges} from './exchanges.js';
import {map} from './map.js';
import {overview} from './overview.js';
import {queue} from './queue.js';
import {queues} from './queues.js';
import {Summary} from './summary.js';
import {topics} from './topics.js';
import {troubles} from './trouble.js';
import {button, field, form, input, link, problem} from './widgets.js';

const screens = {overview, map, topics, queues, queue, exchanges, clients, cluster};

// Each entry of the menu is a screen, its title, its icon's outline, and what a session must have for it.
const menu = [
  ['overview', 'Overview', 'M2 10h3l2.5-6 4 12 2.5-6h4'],
  ['map', 'Map', 'M2 8h4v4H2zM14 2.5h4v4h-4zM14 13.5h4v4h-4zM6 10c4 0 4-5.5 8-5.5M6 10c4 0 4 5.5 8 5.5', 'may_administer'],
  ['topics', 'Topics', 'M3 3.5h9M5 3.5V16h12M5 9.75h12'],
  ['queues', 'Queues', 'M2.5 5h15v10h-15zM7.5 5v10M12.5 5v10'],
  ['exchanges', 'Exchanges', 'M2 10h7l5-6h4M9 10h9M9 10l5 6h4'],
  ['clients', 'Clients', 'M2.5 4h15v9.5h-15zM7 17h6M10 13.5V17'],
  ['cluster', 'Cluster', 'M3 3h14v5.5H3zM3 11.5h14V17H3zM6 5.75h1M6 14.25h1', 'may_administer_all'],
];

const app = document.getElementById('app');
const brand = () => h('div.brand', h('img', {src: 'console/icon.svg', alt: '', width: 26, height: 26}), 'Tandem');

// visit ends when the user logs out, or the broker stops taking the token.
let visit = new AbortController();

async function begin() {
  visit.abort();
  visit = new AbortController();
  try {
    showConsole(await get('session'), visit.signal);
  } catch (error) {
    if (error.kind === 'login') showLogin(token.get() && error);
    else app.replaceChildren(h('main.login', h('div.card', brand(), problem(error), button('Try again', begin))));
  }
}

function showLogin(earlier) {
  token.set(null);
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  const secret = input('token', {type: 'password', required: true, autocomplete: 'current-password'});
  app.replaceChildren(h('main.login', h('div.card', brand(), h('h1', 'Log in'), earlier && problem({message: 'The broker no longer takes your token.'}),
    form(field('Token', secret, 'It is kept in this tab only.'), h('button.primary', 'Log in'), async values => {
      if (!/^[!-~]+$/.test(values.token.trim())) throw new Error('A token is one word of printable ASCII.');
      token.set(values.token.trim());
      try {
        await get('session');
      } catch (error) {
        token.set(null);
        throw error;
      }
      await begin();
    }))));
  secret.focus();
}

function showConsole(session, signal) {
  const summary = new Summary(signal), entries = menu.filter(([, , , need]) => !need || session[need]);
  const nav = h('nav', {'aria-label': 'Screens'}), main = h('main', {tabindex: -1}), outage = h('div.outage');
  let current, stay;

  const drawMenu = () => {
    const serious = troubles(summary).filter(trouble => trouble.tone !== 'note');
    render(nav, entries.map(([screen, title, outline], i) =>
      h('a', {href: link(screen), 'aria-current': (screen === current || screen === `${current}s`) && 'page', 'aria-keyshortcuts': i + 1},
        svg('svg', {viewBox: '0 0 20 20', 'aria-hidden': 'true'}, svg('path', {d: outline})), h('span', title),
        screen === 'overview' && serious.length > 0 && h('i.alarm', {class: serious[0].tone, role: 'img', 'aria-label': 'There is trouble'}), h('kbd', {'aria-hidden': 'true'}, i + 1))));
    render(outage, summary.error && problem({message: `The figures are out of date, and the page keeps trying. ${summary.error.message}`}));
  };
  const route = event => {
    const [, screen, query] = /^(?:#\/)?([^?]*)\??(.*)$/.exec(location.hash);
    current = Object.hasOwn(screens, screen) ? screen : 'overview';
    stay?.abort();
    stay = new AbortController();
    for (const dialog of document.querySelectorAll('dialog')) dialog.close();
    const parameters = Object.fromEntries(new URLSearchParams(query));
    main.replaceChildren(h('div.stack', screens[current]({signal: AbortSignal.any([signal, stay.signal]), parameters, session, summary})));
    document.title = `${main.querySelector('h1').textContent} · Tandem`;
    drawMenu();
    if (!event) return;
    scrollTo(0, 0);
    main.querySelector('h1').focus();
  };
  const shortcut = event => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, textarea, select, dialog')) return;
    const entry = /^\d$/.test(event.key) && entries[event.key - 1], search = event.key === '/' && main.querySelector('.search');
    if (entry) location.hash = link(entry[0]);
    if (search) search.select();
    if (entry || search) event.preventDefault();
  };
  const logOut = () => {
    visit.abort();
    showLogin();
  };

  app.replaceChildren(h('div.shell',
    h('aside', button('Skip to the content', () => main.focus(), 'skip'), brand(), nav,
      h('footer', h('p.muted', session.open ? 'This broker has no users.' : h('bdi', session.user || 'Anonymous')),
        themeButton(), !session.open && button(token.get() ? 'Log out' : 'Use a token', logOut, 'small'))),
    h('div.page', outage, main)));
  addEventListener('hashchange', route, {signal});
  addEventListener('keydown', shortcut, {signal});
  events.addEventListener('login', begin, {signal});
  route();
  summary.watch(signal, drawMenu);
}

const themes = ['system', 'light', 'dark'];

function themeButton() {
  const label = () => `Theme: ${document.documentElement.dataset.theme}`;
  return button(label(), event => {
    localStorage.setItem('theme', themes[(themes.indexOf(document.documentElement.dataset.theme) + 1) % themes.length]);
    applyTheme();
    render(event.currentTarget, label());
  }, 'small');
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem('theme') ?? themes[0];
}

applyTheme();
begin();
