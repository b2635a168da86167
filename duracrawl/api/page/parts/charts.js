// Progress, and pages per second over time.

import { html } from "../lib/ui.js";
import { number } from "../lib/words.js";

export function Progress({ of: { counts, queued } }) {
  const total = counts.completed + counts.failed + queued || 1;
  const part = (kind) => html`<span class=${kind} style=${{ width: `${(100 * counts[kind]) / total}%` }} />`;
  return html`<div
    class="bar"
    role="progressbar"
    aria-label="Progress"
    aria-valuemax=${total}
    aria-valuenow=${total - queued}
  >
    ${["completed", "failed", "retrying"].map(part)}
  </div>`;
}

export function SpeedChart({ speeds }) {
  const peak = Math.max(1, ...speeds.map((speed) => speed.pages_per_second));
  const scale = 10 ** Math.floor(Math.log10(peak));
  const top = scale * [1, 2, 4, 6, 8, 10].find((step) => step * scale >= peak);
  const [first, last] = [Date.parse(speeds[0].start), Date.parse(speeds.at(-1).end)];
  const x = (iso) => (100 * (Date.parse(iso) - first)) / (last - first || 1);
  const y = (speed) => 100 - (99 * speed.pages_per_second) / top;
  const middles = speeds.map((speed) => `L${(x(speed.start) + x(speed.end)) / 2} ${y(speed)}`);
  const line = `M0 ${y(speeds[0])} ${middles.join(" ")} L100 ${y(speeds.at(-1))}`;
  return html`<div class="chart">
    <div class="scale" aria-hidden="true">${[top, top / 2, 0].map((value) => html`<span>${number(value)}</span>`)}</div>
    <svg
      viewBox="0 0 100 100"
      preserveAspectRatio="none"
      role="img"
      aria-label="Pages per second over time, at most ${number(peak)}"
    >
      <path class="grid" d="M0 1H100M0 50.5H100M0 100H100" />
      <path class="area" d="${line} V100 H0 Z" />
      <path class="line" d=${line} />
    </svg>
    <div class="times">${[first, last].map((time) => html`<span>${new Date(time).toLocaleTimeString()}</span>`)}</div>
  </div>`;
}
