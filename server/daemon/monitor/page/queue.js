// Whether the queue is paused, and the button that changes that.

import { button } from "./actions.js";
import { post } from "./api.js";
import { byId, element, update } from "./dom.js";

export function drawQueue(status) {
  if (!status.database_up) return;
  const paused = status.queue_paused;
  update(byId("queue"),
    paused && element("span", "state DRAINED", "the queue is paused"),
    status.admin && button(paused ? "Resume the queue" : "Pause the queue", "of durable jobs",
      () => post(paused ? "v1/queue:resume" : "v1/queue:pause"), "pause"));
}
