// A device's load over time.

import { element, shape } from "./dom.js";
import { clock, count } from "./format.js";

const SMOOTHING = 5;

const last = (values) => values[values.length - 1];
export const sum = (values) => values.reduce((total, value) => total + value, 0);

// Work comes in bursts, so each sample that is known becomes the mean of the last few.
function smooth(values) {
  return values.map((value, i) => {
    const recent = values.slice(Math.max(0, i + 1 - SMOOTHING), i + 1).filter((one) => one !== null);
    return value === null ? null : sum(recent) / recent.length;
  });
}

// The newest sample is at the right edge, and an unknown one leaves a gap.
function trace({ className, values }, top, width) {
  const runs = [[]];
  values.forEach((value, i) => {
    if (value === null) runs.push([]);
    else last(runs).push([width - values.length + 1 + i, 100 - 100 * value / top]);
  });
  const drawn = runs.filter((run) => run.length > 1);
  const line = (run) => `M${run.join("L")}`;
  const area = (run) => `${line(run)}V100H${run[0][0]}Z`;
  return shape("g", { class: className },
    shape("path", { class: "area", d: drawn.map(area).join("") }),
    shape("path", { class: "trace", d: drawn.map(line).join("") }));
}

export const speedOf = (device) => last(smooth(device.fps)) || 0;

function seriesOf(device) {
  const loads = [
    { className: "decoder", name: "NVDEC", engines: device.decoders, values: smooth(device.decoder_load) },
    { className: "encoder", name: "NVENC", engines: device.encoders, values: smooth(device.encoder_load) },
  ].filter(({ engines, values }) => engines > 0 && values.some((value) => value !== null));
  if (loads.length > 0) return { series: loads, top: 100, unit: "%" };
  const values = smooth(device.fps);
  return { series: [{ className: "speed", name: "Speed", values }], top: Math.max(1, ...values), unit: " fps" };
}

export function chart(device, status) {
  const { series, top, unit } = seriesOf(device);
  // The axis grows with the history, so that a young daemon's chart is not mostly empty.
  const samples = Math.min(status.samples, Math.max(60, device.fps.length));
  const width = samples - 1;
  const now = ({ className, name, values }) =>
    element("span", className, `${name} ${Number.isFinite(last(values)) ? count(last(values)) + unit : "–"}`);
  return [
    shape("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img",
                   "aria-label": `The load of ${device.id} over time` },
      shape("path", { class: "grid", d: [0, 50, 100].map((y) => `M0 ${y}H${width}`).join("") }),
      ...series.map((one) => trace(one, top, width))),
    element("div", "spread", element("div", "legend", ...series.map(now)),
      element("span", "faint", `last ${clock(samples * status.interval)}`)),
  ];
}
