// The live tail of a filter, newest first.

import {lines} from './api.js';
import {h, render} from './dom.js';
import {count, plural} from './format.js';
import {messageRow} from './message.js';
import {badge, button, empty, problem} from './widgets.js';

const mostRows = 200;

// liveTail returns an element with the methods start() and stop(). filter() gives the query.
export function liveTail(signal, filter) {
  const bar = h('div.toolbar'), notice = h('div'), rows = h('div.messages');
  let running, state = 'stopped', seen = 0, skipped = 0;

  function draw() {
    const counts = seen + skipped > 0 && plural(seen + skipped, 'message') + (skipped ? `, of which ${count(skipped)} came too fast to show` : '');
    render(bar, running ? button('Stop', stop) : button('Start', start, 'primary'), badge(state, state === 'live' ? 'good' : 'note'), h('span.muted', counts));
  }

  function stop() {
    running?.abort();
    running = undefined;
    state = 'stopped';
    draw();
  }

  async function start() {
    stop();
    const mine = running = new AbortController();
    [state, seen, skipped] = ['starting', 0, 0];
    rows.replaceChildren();
    render(notice);
    draw();
    try {
      for await (const line of lines('tail', filter(), AbortSignal.any([signal, mine.signal]))) {
        if (line.error) throw new Error(line.error);
        take(line);
      }
      throw new Error('The broker has ended the tail.');
    } catch (error) {
      if (running !== mine || signal.aborted) return;
      stop();
      render(notice, problem(error));
    }
  }

  function take({messages = [], notices = [], skipped: more = 0}) {
    [state, seen, skipped] = ['live', seen + messages.length, skipped + more];
    // The list stands still while a message is open, so that it can be read.
    if (rows.querySelector('details[open]')) state = 'paused while a message is open';
    else rows.prepend(...[...notices.map(text => h('p.notice.muted', text)), ...messages.map(messageRow)].reverse());
    while (rows.childElementCount > mostRows) rows.lastChild.remove();
    render(notice, rows.childElementCount === 0 && empty('Waiting for a message. If none comes, the Why tab looks for the reason.'));
    draw();
  }

  draw();
  render(notice, empty('Choose a topic or a folder, or start with the filter above. A tail drops what it cannot keep up with, so it never slows a publisher.'));
  return Object.assign(h('div', bar, notice, rows), {start, stop, isRunning: () => Boolean(running)});
}
