// The saved waveforms of one point or of all: label them, and download them for training.

import { capturePath, feed, query, send } from "./api.js";
import { ask, h, patch, table } from "./dom.js";
import * as words from "./words.js";

const PAGE = 100;
export const CAUSES = { flag: "A flag rose", daily: "Routine", manual: "Taken by hand" };

export function labelText(label) {
  return label === "normal"
    ? "No defect"
    : label
        .split("+")
        .map((defect) => words.PARTS[defect])
        .join(" + ");
}

/** Ask what inspection found, and record it on each of these captures. */
export function askLabel(captures, done) {
  const shared = (key) =>
    (captures.every((capture) => capture[key] === captures[0][key]) && captures[0][key]) || "";
  const ticked = shared("label").split("+");
  function onchange({ target }) {
    for (const box of boxes.querySelectorAll("input")) {
      if ((box.value === "normal") !== (target.value === "normal")) box.checked = false;
    }
  }
  const box = (value) =>
    h(
      "label.tick",
      h("input", {
        type: "checkbox",
        name: "found",
        value,
        checked: ticked.includes(value),
        onchange,
      }),
      labelText(value),
    );
  const boxes = h(
    "fieldset",
    h("legend", "The bearing's condition at the time of the capture"),
    ["normal", ...words.DEFECTS].map(box),
  );
  const content = [
    boxes,
    h(
      "p.subtitle",
      "Record what was seen on the bearing, not what ballpass said. Tick nothing to leave it unlabelled.",
    ),
    h(
      "label.field",
      "Bearing's serial or tag",
      h("input", { name: "group", maxlength: 200, value: shared("group") }),
    ),
    h(
      "label.field",
      "Note",
      h("textarea", { name: "note", maxlength: 2000, rows: 3 }, shared("note")),
    ),
  ];
  const title = `What did inspection find?${captures.length > 1 ? ` (${captures.length} captures)` : ""}`;
  ask(title, content, "Save", async (form) => {
    const label = form.getAll("found").join("+") || null;
    for (const capture of captures) {
      // A field that was left alone keeps each capture's own text.
      const text = (key) => (form.get(key) === shared(key) ? capture[key] : form.get(key).trim());
      await send("PUT", `${capturePath(capture.id)}/label`, {
        label,
        note: text("note"),
        group: text("group") || null,
      });
    }
    await done();
    return "Saved.";
  });
}

export function capturesView(point) {
  const element = h("div.stack");
  const chosen = new Set();
  let captures,
    problem,
    shown = PAGE;

  const source = feed(
    () => `api/captures${query({ point })}`,
    5000,
    (data, error) => {
      [captures, problem] = [data ?? captures, error?.message];
      draw();
    },
  );

  function label(some) {
    askLabel(some, () => {
      chosen.clear();
      return source.reload();
    });
  }

  function showMore() {
    shown += PAGE;
    draw();
  }

  function row(capture) {
    function onchange() {
      if (!chosen.delete(capture.id)) chosen.add(capture.id);
      draw();
    }
    const time = words.moment(capture.time);
    const box = h("input", {
      type: "checkbox",
      checked: chosen.has(capture.id),
      onchange,
      "aria-label": `Select ${time}`,
    });
    return h(
      "tr",
      h(
        "th.number",
        { scope: "row" },
        h("span.tick", box, h("a", { href: words.captureLink(capture.id) }, time)),
      ),
      !point &&
        h(
          "td.wide.bare",
          h("a", { href: words.pointLink(capture.point, "captures") }, capture.point),
        ),
      h("td", CAUSES[capture.cause] ?? capture.cause),
      h(
        "td.number",
        words.measure(words.fixed(capture.shaft_hz && 60 * capture.shaft_hz, 0), "rpm"),
      ),
      h(
        "td.found.wide",
        capture.label ? h("b", labelText(capture.label)) : h("span.subtitle", "Not labelled"),
        h("small", [capture.group, capture.note].filter(Boolean).join(" · ")),
      ),
      h("td.last.corner", h("button", { onclick: () => label([capture]) }, "Label…")),
    );
  }

  function draw() {
    if (!captures?.length)
      return patch(
        element,
        h(
          "p.card.empty",
          problem ?? "No captures yet. One is saved when a flag rises, and one a day.",
        ),
      );
    const picked = captures.filter((capture) => chosen.has(capture.id));
    const labelled = captures.filter((capture) => capture.label).length;
    const zip = (text, only, style = "a.button") =>
      h(
        style,
        { href: `api/captures.zip${query({ point, labelled: only })}`, download: true },
        text,
      );
    patch(
      element,
      h(
        "div.toolbar",
        h("button", { disabled: !picked.length, onclick: () => label(picked) }, "Label selected…"),
        h("span.subtitle.end", problem ?? `${labelled} of ${captures.length} labelled`),
        zip("Download all", false),
        labelled > 0 && zip("Download for training", true, "a.button.primary"),
      ),
      table(
        "captures.blocks",
        ["Time", ...(point ? [] : ["Point"]), "Cause", "Speed", "Inspection found", ""],
        captures.slice(0, shown).map(row),
      ),
      captures.length > shown && h("div.actions", h("button", { onclick: showMore }, "Show more")),
    );
  }

  return { element, ...source };
}
