// A chart of a few series over the last minutes.

import {h, render, svg} from './dom.js';
import {clock, duration} from './format.js';

const width = 600, height = 100;

// spans are the seconds that a chart may cover. It takes the least that holds its points.
const spans = [15, 30, 60, 120, 300, 600];

// History keeps readings of counters and gauges, and works out the counters' rates.
export class History {
  points = [];
  #last;

  add(counters, gauges) {
    const now = Date.now(), last = this.#last;
    this.#last = {now, counters};
    if (!last) return;
    // A counter falls when the broker restarts, or another member takes the lead.
    const rates = Object.entries(counters).map(([name, value]) => [name, Math.max(0, value - last.counters[name]) * 1000 / (now - last.now)]);
    this.points = this.points.filter(point => point.time > now - spans.at(-1) * 1000);
    this.points.push({time: now, ...gauges, ...Object.fromEntries(rates)});
  }
}

// roundUp returns a round number that leaves some room above value.
function roundUp(value, base) {
  const scale = base ** Math.floor(Math.log(Math.max(value, 1)) / Math.log(base));
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1) / scale));
  return [2, 4, 6, 8, 10, 12].map(step => step * power * scale).find(top => top >= value * 1.1);
}

// chart takes series of [name in the points, label, colour], and returns an element with a
// method draw(points). The legend has the latest values, or those under the pointer.
export function chart(title, series, format, base = 10) {
  let points = [], pointer;
  const element = h('figure.card.chart');
  const draw = () => {
    const end = points.at(-1)?.time ?? Date.now(), covered = (end - (points[0]?.time ?? end)) / 1000;
    const span = spans.find(seconds => seconds >= covered) ?? spans.at(-1);
    const top = roundUp(Math.max(0, ...points.flatMap(point => series.map(([name]) => point[name]))), base);
    const x = point => width - (end - point.time) / 1000 / span * width;
    const distance = point => Math.abs(x(point) - pointer);
    const chosen = pointer === undefined ? points.at(-1) : points.toSorted((a, b) => distance(a) - distance(b))[0];
    const lines = points.length < 2 ? [] : series.toReversed().map(([name, , colour]) => {
      const line = points.map(point => `${x(point).toFixed(1)},${(height - point[name] / top * height).toFixed(1)}`).join(' ');
      return svg('g', {class: colour}, svg('polygon', {points: `${x(points[0])},${height} ${line} ${width},${height}`}), svg('polyline', {points: line}));
    });
    const point = event => {
      const box = event.currentTarget.getBoundingClientRect();
      pointer = event.type === 'pointerleave' ? undefined : (event.clientX - box.left) / box.width * width;
      draw();
    };
    render(element,
      h('figcaption', h('h2', title), h('div.legend', series.map(([name, label, colour]) =>
        h('span', {class: colour}, h('i'), h('span.muted', label), h('b', chosen ? format(chosen[name]) : '–'))))),
      h('div.plot',
        h('div.ticks.muted', {'aria-hidden': 'true'}, [top, top / 2, 0].map(value => h('span', format(value)))),
        svg('svg', {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true', onpointermove: point, onpointerleave: point},
          svg('path.grid', {d: [0, height / 2, height].map(y => `M0,${y}H${width}`).join('')}),
          lines,
          pointer !== undefined && chosen && svg('path.cursor', {d: `M${x(chosen)},0V${height}`})),
        h('div.times.muted', h('span', `${duration(span)} ago`), h('span', pointer !== undefined && chosen ? clock(chosen.time) : 'now'))));
  };
  element.draw = latest => {
    points = latest;
    draw();
  };
  draw();
  return element;
}
