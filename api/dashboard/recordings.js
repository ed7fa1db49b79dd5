// The list of recordings, which is also where a new user starts.
import { call } from "./api.js";
import { h } from "./dom.js";
import { bytes, compact, duration, size } from "./format.js";
import { BY_NAME, CREATED, nameColumn, pagedList } from "./list.js";
import { uploadButton } from "./uploads.js";
import { actionButton, emptyState, errorSlot, heading } from "./widgets.js";

/** @type {import("./list.js").Column<import("./types.js").Recording>[]} */
const COLUMNS = [
  nameColumn("recordings"),
  ["Format", (item) => item.format, "minor"],
  ["Sensor", size, "minor number"],
  ["Events", (item) => compact(item.events), "number"],
  ["Length", (item) => duration(item.t_last_us - item.t_first_us), "number"],
  ["Size", (item) => bytes(item.bytes), "minor number"],
  CREATED,
];

function welcome() {
  const slot = errorSlot();
  const simulate =
    async () => (location.hash = `#/recordings/${(await call("samples", { json: {} })).id}`);
  return emptyState(
    "Drop a recording anywhere",
    "RAW, DAT, AEDAT, HDF5, ROS bags, NumPy, MATLAB and text are all read. An archive of many becomes a dataset.",
    h(
      "div",
      { class: "row" },
      actionButton("Try a simulated sample", slot, simulate, "primary"),
      uploadButton("Choose files"),
    ),
    slot,
  );
}

/** @type {import("./types.js").View} */
export const recordingsView = async (route) => [
  heading("Recordings", {
    about: "What an event camera saw, ready to encode or to train on.",
    actions: uploadButton("Upload"),
  }),
  await pagedList(route, {
    path: "recordings",
    columns: COLUMNS,
    filters: [BY_NAME],
    empty: welcome(),
    reloadOn: ["stored"],
  }),
];
