// Small parts that several views share.

import { element, withAttributes } from "./dom.js";
import { clock } from "./format.js";

export const pill = (state) => element("span", `state ${state}`, state.toLowerCase().replace("_", " "));
export const figure = (name, value) => value && element("div", "", element("dt", "", name), element("dd", "", value));
export const faint = (text) => text && element("div", "faint", text);

export function bar(fraction, caption) {
  const percent = Math.min(100, Math.floor(100 * fraction));
  return [withAttributes(element("progress"), { max: 100, value: percent, "aria-label": "Progress" }),
    faint(`${percent}% ${caption}`)];
}

export function progressOf({ state, position, duration }) {
  if (state !== "RUNNING") return [];
  return duration > 0 ? bar(position / duration, `of ${clock(duration)}`) : [faint(clock(position))];
}
