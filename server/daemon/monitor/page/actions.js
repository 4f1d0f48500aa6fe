// Runs what the visitor asks for, and shows a failure beside the control that asked.

import { element, keyed, withAttributes } from "./dom.js";

// It sends "change" when the page should be drawn again at once.
export const changes = new EventTarget();
export const redraw = () => changes.dispatchEvent(new Event("change"));

// An empty message clears the alert.
export function showAlert(near, message) {
  const alert = near.closest("main > section, dialog").querySelector("[role=alert]");
  alert.textContent = message;
  alert.hidden = !message;
  if (message) alert.scrollIntoView({ block: "nearest" });
}

// A disabled control would lose the focus, so a busy one only ignores further presses.
export async function perform(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  const place = control.closest("main > section, dialog");
  showAlert(place, "");
  control.setAttribute("aria-busy", "true");
  try {
    await action();
  } catch (error) {
    showAlert(place, error.message);
  }
  control.removeAttribute("aria-busy");
  redraw();
}

export function control(className, children, action) {
  const node = withAttributes(element("button", className, ...children), { type: "button" });
  node.onclick = (event) => perform(event.currentTarget, action);
  return node;
}

// `subject` tells buttons of the same text apart, for a screen reader. Buttons with the same `key`
// are one control that changes its text, and keeps the focus.
export function button(text, subject, action, key = text) {
  return keyed(key, withAttributes(control("", [text], action), { "aria-label": `${text} ${subject}` }));
}
