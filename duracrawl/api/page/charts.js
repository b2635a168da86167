// Progress bars, and pages per second over time.

import { element, number } from "./dom.js";

export function progressBar({ counts, queued }) {
  const total = counts.completed + counts.failed + queued || 1;
  const part = (kind, amount) => {
    const node = element(`span.${kind}`);
    node.style.width = `${(100 * amount) / total}%`;
    return node;
  };
  const values = { role: "progressbar", "aria-label": "Progress", "aria-valuemax": total, "aria-valuenow": total - queued };
  return element("div.bar", values, part("completed", counts.completed), part("failed", counts.failed));
}

export function sparkline(speeds, top = peak(speeds)) {
  const chart = element("svg.chart", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Pages per second" });
  if (!speeds.length) return chart;
  const [first, last] = [Date.parse(speeds[0].start), Date.parse(speeds.at(-1).end)];
  const x = (iso) => (100 * (Date.parse(iso) - first)) / (last - first || 1);
  const y = (speed) => 100 - (98 * speed.pages_per_second) / top;
  const middles = speeds.map((speed) => `L${(x(speed.start) + x(speed.end)) / 2} ${y(speed)}`);
  const line = `M0 ${y(speeds[0])} ${middles.join(" ")} L100 ${y(speeds.at(-1))}`;
  chart.append(element("path.area", { d: `${line} V100 H0 Z` }), element("path.line", { d: line }));
  return chart;
}

export function speedChart(speeds) {
  const scale = 10 ** Math.floor(Math.log10(peak(speeds)));
  const top = scale * [1, 2, 4, 6, 8, 10].find((step) => step * scale >= peak(speeds));
  const time = (iso) => element("span", iso && new Date(iso).toLocaleTimeString());
  return element(
    "figure",
    element("figcaption", "Pages per second"),
    element("div.scale", [top, top / 2, 0].map((value) => element("span", number(value)))),
    element("div.plot", sparkline(speeds, top)),
    element("div.times", time(speeds[0]?.start), time(speeds.at(-1)?.end)),
  );
}

const peak = (speeds) => Math.max(1, ...speeds.map((speed) => speed.pages_per_second));
