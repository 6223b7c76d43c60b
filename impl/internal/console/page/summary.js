// Follows the broker's totals for as long as the page is open, so that the charts have a past
// whichever screen was on show. The totals cost the broker no survey of its clients.

import {get, poll} from './api.js';
import {History} from './chart.js';

export class Summary extends EventTarget {
  history = new History();
  // latest is the last answer, and error is why there is no newer one.
  latest;
  error;

  constructor(signal) {
    super();
    const changed = () => this.dispatchEvent(new Event('change'));
    // The charts fill quickly at first. A large deployment's totals cost more, so they are asked for less often.
    const interval = () => (this.history.points.length < 30 ? 1000 : 2000) + (this.latest?.totals?.peers ?? 0) / 5;
    poll(signal, interval, async turn => {
      this.latest = await get('summary', {limit: 8}, turn);
      this.error = undefined;
      this.#record();
      changed();
    }, error => {
      this.error = error;
      changed();
    });
  }

  // watch calls show now, and after each change until signal ends.
  watch(signal, show) {
    this.addEventListener('change', show, {signal});
    show();
  }

  section(name) {
    return this.latest?.sections.find(section => section.name === name);
  }

  figure(section, name) {
    return this.section(section)?.figures?.find(figure => figure.name === name)?.value;
  }

  // surveyInterval is the pause between questions that make the broker ask every client. It grows with their cost.
  surveyInterval = () => {
    const {peers = 0, topics = 0} = this.latest?.totals ?? {};
    return Math.min(15000, 2000 + peers + topics / 20);
  };

  #record() {
    const totals = this.latest.totals, queues = name => this.figure('queues', name) ?? 0;
    if (!totals) {
      this.history.add({}, {});
      return;
    }
    this.history.add({
      published: totals.published + totals.confirmed, delivered: totals.delivered, acked: queues('acked'), bytes: totals.published_bytes,
      dropped: totals.dropped + queues('dropped') + queues('unstored'), dead: queues('dead_lettered'), refused: totals.refused + queues('refused'),
    }, {backlog: queues('backlog_messages'), inFlight: queues('in_flight_messages'), queuedBytes: totals.queued_bytes});
  }
}
