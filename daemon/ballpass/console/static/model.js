// From labelled captures to a new model at work, without a restart.

import { feed, pointPath, query, send } from "./api.js";
import { attempt, h, onceOnClick, patch, table } from "./dom.js";
import * as words from "./words.js";

// Base64 adds a third, and the daemon takes 16 MiB.
const MOST_UPLOAD_BYTES = 12e6;

async function base64(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve, reject) =>
    Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) }),
  );
  return reader.result.split(",")[1] ?? "";
}

export function modelView(name, now) {
  const element = h("div.stack");
  let shelf, labelled;

  const feeds = [
    feed(
      () => "api/models",
      3000,
      (data) => (shelf = data ?? shelf),
    ),
    feed(
      () => `api/captures${query({ point: name, labelled: true })}`,
      30000,
      (data) => (labelled = data ?? labelled),
    ),
  ];

  async function load(folder) {
    const { message } = await send("PUT", `${pointPath(name)}/model`, { folder });
    return `${name} now uses ${message.model}.`;
  }

  function upload({ target }) {
    const chosen = [...target.files];
    target.value = "";
    if (!chosen.length) return;
    attempt(async () => {
      if (chosen.reduce((sum, file) => sum + file.size, 0) > MOST_UPLOAD_BYTES) {
        throw new Error(
          `An upload may hold 12 MB. Copy a larger model's folder into ${shelf.models_dir}.`,
        );
      }
      const files = Object.fromEntries(
        await Promise.all(chosen.map(async (file) => [file.name, await base64(file)])),
      );
      const { folder } = await send("POST", "api/models", { files });
      feeds[0].reload();
      return load(folder);
    });
  }

  function row(model, current) {
    const counts = Object.entries(model.trained_on.recordings ?? {}).map(
      ([state, count]) => `${count} ${state}`,
    );
    const use = h("button", { onclick: onceOnClick(() => load(model.folder)) }, "Use");
    const cells = [model.folder, counts.join(", ") || words.NONE].map((text) => h("td.wide", text));
    return h(
      "tr",
      h("th", { scope: "row" }, model.name),
      cells,
      h("td.last.corner", model.name === current ? h("b", "In use") : use),
    );
  }

  function draw() {
    if (!shelf) return;
    const current = now()?.message.model;
    const sound = labelled?.filter((capture) => capture.label === "normal").length;
    const tally =
      labelled && ` So far: ${sound} with no defect, ${labelled.length - sound} with one.`;
    const zip =
      labelled?.length > 0 &&
      h(
        "a.button",
        { href: `api/captures.zip${query({ point: name, labelled: true })}`, download: true },
        "Download for training",
      );
    const picker = h(
      "label.button",
      "Upload and use…",
      h("input.unseen", { type: "file", multiple: true, accept: ".json,.onnx", onchange: upload }),
    );
    const copy = [
      "copy the folder into ",
      h("code", shelf.models_dir),
      " on the daemon's host, where it will be listed below.",
    ];
    const step = (title, text, action) => h("li", h("div", h("b", title), h("p", text)), action);
    patch(
      element,
      h(
        "div.toolbar",
        h("span", "In use: ", h("b", current ?? "not known")),
        h(
          "button.end",
          { onclick: onceOnClick(() => load(null)) },
          "Go back to the configured model",
        ),
      ),
      h(
        "ol.card.steps",
        step(
          "Label",
          ["Record what inspection found, on sound bearings as well as damaged ones.", tally],
          h("a.button", { href: words.pointLink(name, "captures") }, "Open captures"),
        ),
        step("Download", "One ZIP file holds the labelled captures and their manifest.", zip),
        step("Train", [
          "Unpack it on any computer that has ballpass, and run ",
          h("code", "ballpass train manifest.csv --out model"),
        ]),
        step(
          "Load",
          shelf.takes_uploads
            ? ["Choose all the files in that folder. Or ", copy]
            : ["Uploads need a console password. Without one, ", copy],
          shelf.takes_uploads && picker,
        ),
      ),
      shelf.models.length > 0 &&
        table(
          "models.blocks",
          ["Model", "Folder", "Trained on", ""],
          shelf.models.map((model) => row(model, current)),
        ),
    );
  }

  return { element, draw, tick: () => feeds.forEach((each) => each.tick()) };
}
