// Whether the queue is paused, and the button that changes that.

import { button } from "./actions.js";
import { get, post } from "./api.js";
import { byId, element, update } from "./dom.js";

export async function drawQueue(status) {
  if (!status.database_up) return;
  const { paused } = await get("v1/queue");
  update(byId("queue"),
    paused && element("span", "state DRAINED", "the queue is paused"),
    status.admin && button(paused ? "Resume the queue" : "Pause the queue", "of durable jobs",
      () => post(paused ? "v1/queue:resume" : "v1/queue:pause"), "pause"));
}
