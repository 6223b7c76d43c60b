// The topics: their tree, and for a filter the tail, the retained values, publishing and why.

import {call, get, poll} from './api.js';
import {h, render} from './dom.js';
import {plural} from './format.js';
import {messageRow} from './message.js';
import {liveTail} from './tail.js';
import {topicTree} from './tree.js';
import {
  badge, button, card, checkbox, empty, field, form, heading, input, name, pairs, problem, remember, searchBox, select, sentence, toast,
} from './widgets.js';

export function topics({signal, parameters, session, summary}) {
  let prefix = parameters.prefix ?? '', current;
  const pattern = input('filter', {value: parameters.filter ?? '#', 'aria-label': 'Filter', required: true, class: 'name'});
  const dialect = select('dialect', ['mqtt', 'amqp', 'prefix'], {'aria-label': 'The filter’s dialect'});
  dialect.value = parameters.dialect ?? 'mqtt';
  const filter = () => ({filter: pattern.value, dialect: dialect.value});
  const save = () => remember('topics', {prefix, filter: pattern.value, dialect: dialect.value !== 'mqtt' && dialect.value, tab: current});

  const tree = topicTree(signal, branch => {
    // Only the prefix dialect can match a name that has a wildcard in it, or that is not text.
    const isPlain = !/^"|[+#\0]/.test(branch.name);
    dialect.value = isPlain ? 'mqtt' : 'prefix';
    pattern.value = branch.name + (isPlain && branch.below ? '#' : '');
    panels.Publish.querySelector('[name=topic]').value = branch.name;
    apply();
  });
  const tail = liveTail(signal, filter);
  const panels = {'Live tail': tail, Retained: retained(signal, filter), Publish: publishForm(tree), Why: why(signal, filter)};
  const tabs = h('div.tabs', {role: 'tablist', onkeydown: event => {
    const titles = Object.keys(panels), step = {ArrowRight: 1, ArrowLeft: -1}[event.key];
    if (!step) return;
    open(titles.at((titles.indexOf(current) + step) % titles.length));
    tabs.querySelector('[aria-selected=true]').focus();
  }});

  function open(title) {
    current = title;
    render(tabs, Object.keys(panels).map(one =>
      h('button', {type: 'button', role: 'tab', 'aria-selected': String(one === title), tabindex: one === title ? 0 : -1, onclick: () => open(one)}, one)));
    for (const [one, panel] of Object.entries(panels)) Object.assign(panel, {hidden: one !== title, role: 'tabpanel', ariaLabel: one});
    panels[title].load?.();
    save();
  }

  // apply follows a change of filter. A tail goes on behind the other tabs, so that one can watch what one publishes.
  function apply() {
    if (session.may_subscribe && (current === 'Live tail' || tail.isRunning())) tail.start();
    open(current);
  }

  tree.show(prefix);
  let first = true;
  poll(signal, () => 2 * summary.surveyInterval(), async () => {
    if (!first) await tree.reload();
    first = false;
  }, () => {}); // The tree shows its own errors.
  open(Object.hasOwn(panels, parameters.tab) ? parameters.tab : 'Live tail');
  const search = searchBox('Topics that begin with…', prefix, value => {
    prefix = value;
    tree.show(prefix);
    save();
  });
  const onsubmit = event => {
    event.preventDefault();
    apply();
  };
  return [heading('Topics', 'A topic is listed while it has a publisher or a retained value.'),
    h('div.split', card('', search, tree), card('', h('form.filter', {onsubmit}, pattern, dialect, h('button', 'Apply')), tabs, Object.values(panels)))];
}

// loader returns a panel with a method load(), which replaces its content with what fill returns.
function loader(signal, waiting, fill) {
  const panel = h('div');
  let turn;
  panel.load = async () => {
    turn?.abort();
    const mine = turn = new AbortController();
    panel.replaceChildren(empty(waiting));
    const content = await fill(AbortSignal.any([signal, mine.signal])).catch(problem);
    if (!mine.signal.aborted) panel.replaceChildren(content);
  };
  return panel;
}

function retained(signal, filter) {
  return loader(signal, 'Loading…', async turn => {
    const rows = h('div.messages'), footer = h('div.buttons');
    const page = async after => {
      // The broker shares a page's bytes among its values, so a filter for one topic asks for one.
      const limit = filter().dialect === 'mqtt' && !/[+#]/.test(filter().filter) ? 1 : 50;
      const {values, more} = await get('retained', {...filter(), after, limit}, turn);
      rows.append(...values.map(value => messageRow({...value, payload: undefined, payload_base64: value.payload, time: value.unix_nanos / 1e6})));
      render(footer, more && button('Show more', () => page(values.at(-1).topic).catch(error => render(footer, problem(error)))));
    };
    await page();
    return rows.childElementCount ? h('div', rows, footer) : empty('No topic that matches has a retained value.');
  });
}

function why(signal, filter) {
  return loader(signal, 'Asking the clients…', async turn => {
    const diagnosis = await get('why', filter(), turn);
    const isClear = diagnosis.findings.every(finding => finding.reason === 'quiet');
    return h('div.findings',
      h('p', name(diagnosis.filter), ` matches ${plural(diagnosis.matching, 'topic')}`, isClear ? ', and nothing stands in the way.' : '.'),
      h('ul', diagnosis.findings.map(({reason, detail}) => h('li', badge(reason, reason === 'quiet' ? 'note' : 'warn'), h('span', sentence(detail))))));
  });
}

function publishForm(tree) {
  return form([
    field('Topic', input('topic', {required: true, class: 'name'})),
    field('Payload', h('textarea.name', {name: 'payload', rows: 6, spellcheck: 'false'})),
    h('div.pair',
      field('Content type', input('content_type', {placeholder: 'application/json'})),
      field('Attributes', h('textarea', {name: 'attributes', rows: 1, placeholder: 'name=value, one on each line', spellcheck: 'false'}))),
    checkbox('retain', 'Retain it as the topic’s value. An empty payload then clears the value.'),
  ], h('button.primary', 'Publish'), async values => {
    const payload = values.payload.replaceAll('\r\n', '\n'), attributes = pairs(values.attributes.replaceAll('\r\n', '\n'));
    const {confirmed} = await call('POST', 'publish', {body: {...values, payload, attributes, retain: 'retain' in values}});
    toast(confirmed ? `The broker has confirmed the message on ${values.topic}.` : `The message was published on ${values.topic}.`);
    tree.reload();
  });
}
