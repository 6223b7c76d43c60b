// The parts that several screens use.

import {h, render} from './dom.js';

// link returns the address of a screen, with its parameters.
export function link(screen, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return `#/${screen}${query && `?${query}`}`;
}

// remember puts a screen's parameters in the address, so that a reload or a colleague sees the same.
export const remember = (screen, parameters) => history.replaceState(null, '', link(screen, parameters));

export const heading = (title, about, ...tools) =>
  h('header.heading', h('div', h('h1', {tabindex: -1}, title), about && h('p.muted', about)), h('div.tools', tools));

export const card = (title, ...content) => h('section.card', title && h('h2', title), content);

export const empty = (...text) => h('p.empty', text);

export const problem = error => h('p.problem', {role: 'alert'}, sentence(error.message));

export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.');

export const button = (label, onclick, kind) => h('button', {type: 'button', onclick, class: kind}, label);

export const name = text => h('bdi.name', text);

export const tile = (label, value, href) => h(href ? 'a.tile' : 'div.tile', {href}, h('span.muted', label), h('strong', value));

// tones says how bad each state is.
export const tones = {ok: 'good', held: 'warn', silent: 'warn', holding: 'warn', stalled: 'bad', down: 'bad'};

export const badge = (text, tone = tones[text]) => h('span.badge', {class: tone}, text);

export const facts = pairs =>
  h('dl.facts', pairs.filter(([, value]) => value || value === 0).map(([label, value]) => h('div', h('dt', label), h('dd', value))));

// table takes columns of [title, cell, class]. A title that begins with a space is only for screen readers.
export function table(columns, rows, keyOf) {
  const title = text => text.startsWith(' ') ? h('span.unseen', text) : text;
  return h('div.scroll', h('table',
    h('thead', h('tr', columns.map(([text, , kind]) => h('th', {scope: 'col', class: kind}, title(text))))),
    h('tbody', rows.map(row => h('tr', {key: keyOf(row)}, columns.map(([, cell, kind]) => h('td', {class: kind}, cell(row))))))));
}

// searchBox calls changed once the typing has paused. The key / goes to a screen's first one.
export function searchBox(label, value, changed) {
  let timer;
  const input = h('input.search', {type: 'search', placeholder: label, 'aria-label': label, value, spellcheck: 'false', autocomplete: 'off'});
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && changed(input.value), 200);
  };
  return input;
}

export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small.muted', hint));

export const input = (name, properties) => h('input', {name, autocomplete: 'off', spellcheck: 'false', ...properties});

export const select = (name, options, properties) => h('select', {name, ...properties}, options.map(option => h('option', option)));

export const checkbox = (name, label, checked) => h('label.check', h('input', {type: 'checkbox', name, checked}), label);

// pairs reads lines of name=value.
export function pairs(text) {
  return Object.fromEntries(text.split('\n').filter(line => line.trim()).map(line => {
    const equals = line.indexOf('=');
    if (equals < 1) throw new Error(`“${line}” is not of the form name=value.`);
    return [line.slice(0, equals).trim(), line.slice(equals + 1)];
  }));
}

export function toast(text) {
  const note = h('p.toast', text);
  document.getElementById('toasts').append(note);
  setTimeout(() => note.remove(), 6000);
}

// form gives its fields' values to submit, and shows what that throws.
export function form(content, buttons, submit) {
  const outcome = h('div');
  const element = h('form', content, outcome, h('div.buttons', buttons));
  element.onsubmit = async event => {
    event.preventDefault();
    if (element.ariaBusy === 'true') return;
    element.ariaBusy = 'true';
    render(outcome);
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      render(outcome, problem(error));
    }
    element.ariaBusy = 'false';
  };
  return element;
}

// ask shows a form in a dialog, which stays open until submit has succeeded or the user gives up.
// With destroys, the focus begins on Cancel, so that a stray Enter does no harm.
export function ask({title, content, action, destroys, submit}) {
  const cancel = h('button', {type: 'button', onclick: () => dialog.close(), autofocus: destroys}, 'Cancel');
  const dialog = h('dialog', {'aria-labelledby': 'dialog-title', onclose: () => dialog.remove()},
    h('h2', {id: 'dialog-title'}, title),
    form(content, [cancel, h('button', {class: destroys ? 'danger' : 'primary'}, action)], async values => {
      await submit(values);
      dialog.close();
    }));
  document.body.append(dialog);
  dialog.showModal();
}
