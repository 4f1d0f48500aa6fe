// A card for each device, and their totals.

import { button } from "./actions.js";
import { post } from "./api.js";
import { chart, speedOf, sum } from "./chart.js";
import { byId, element, keyed, update } from "./dom.js";
import { count, gibibytes } from "./format.js";
import { faint, figure, pill } from "./widgets.js";

function drainButton({ id, state }) {
  const undo = state === "DRAINING" || state === "DRAINED";
  return button(undo ? "Undo drain" : "Drain", id, () => post(`v1/devices/${id}:drain`, { undo }), "drain");
}

function deviceCard(device, status) {
  const used = device.memory_bytes - device.free_memory_bytes;
  return keyed(device.id, element("section", "card stack device",
    element("div", "spread",
      element("div", "", element("div", "row", element("h3", "", device.id), pill(device.state)), faint(device.name)),
      status.admin && device.id !== "cpu" && drainButton(device)),
    ...chart(device, status),
    element("dl", "",
      figure("tasks", count(device.tasks)),
      device.encoders > 0 && figure("sessions", count(device.sessions)),
      device.free_memory_bytes > 0 && figure("GiB", `${gibibytes(used)}/${Math.round(gibibytes(device.memory_bytes))}`),
      figure("restarts", count(device.restarts))),
    faint(device.detail)));
}

export function drawDevices(status) {
  const [cpu, ...gpus] = status.devices;
  update(byId("totals"),
    figure("GPUs ready", `${gpus.filter((gpu) => gpu.state === "READY").length}/${gpus.length}`),
    figure("frames a second", count(sum(status.devices.map(speedOf)))),
    figure("tasks running", count(sum(status.devices.map((device) => device.tasks)))),
    figure("tasks waiting", count(status.queued_tasks)),
    figure("jobs queued", status.database_up ? count(status.queued_jobs) : "–"));
  update(byId("devices"), ...[...gpus, cpu].map((device) => deviceCard(device, status)));
}
