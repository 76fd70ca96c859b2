// Builds and updates elements. Text only ever becomes text nodes, never markup.

const HANDLERS = ["onclick", "onchange", "onsubmit", "onkeydown"];

/** h("a.button", {href}, "text"). Null and false leave out an attribute or a child. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

function present(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "");
}

/** Give `parent` these children, changing only what differs, so that focus and selection stay. */
export function patch(parent, ...children) {
  const wanted = present(children).map((child) =>
    child instanceof Node ? child : new Text(child),
  );
  wanted.forEach((fresh, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof Element) adopt(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function adopt(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  if (old.type === "checkbox") old.checked = fresh.checked;
  patch(old, ...fresh.childNodes);
}

const ICONS = {
  alarm: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM8 4.8v3.7M8 11v.1",
  warning: "M8 1.8l6.7 12H1.3zM8 6.3v3.2M8 11.7v.1",
  ok: "M2.8 8.6l3.4 3.4 7-7.6",
  unknown: "M5.2 5.4C5.2 1.8 11 1.8 11 5.3c0 2.3-3 2.2-3 4.7M8 13.2v.1",
  stale: "M8 1.7a6.3 6.3 0 100 12.6A6.3 6.3 0 008 1.7zM8 4.6V8l2.3 1.6",
  theme: "M8 1.7a6.3 6.3 0 100 12.6A6.3 6.3 0 008 1.7zM8 2v12M10 2.5v11M11.5 3v10M13 5v6",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** A row of buttons of which one is chosen. `options` holds [value, label] pairs. */
export function choice(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    h("button", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
  );
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** With the style `blocks`, on a narrow screen each cell shows its column's heading. */
export function table(style, headings, rows) {
  for (const row of rows) {
    [...row.cells].forEach((cell, at) => (cell.dataset.label = headings[at]));
  }
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  return h("div.card.flush", h(`table.${style}`, head, h("tbody", rows)));
}

let toastTimer;

export function toast(text, { failed = false } = {}) {
  const place = document.getElementById("toast");
  patch(place, h("p", icon(failed ? "warning" : "ok"), text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(place), failed ? 12000 : 4000);
}

/** Do an action, and say how it went. */
export async function attempt(action) {
  try {
    toast(await action());
  } catch (error) {
    toast(error.message, { failed: true });
  }
}

/** A button's handler for an action. The second click of a double click does nothing. */
export const onceOnClick = (action) => (event) => {
  if (event.detail < 2) attempt(action);
};

/** A form that stays open, with the cause, until `submit` succeeds or the user cancels. */
export function ask(title, content, verb, submit) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h("button.primary", verb);
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      toast(await submit());
      dialog.close();
    } catch (error) {
      patch(problem, error.message);
      confirm.disabled = false;
    }
  }
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h(
    "form",
    { onsubmit },
    h("h2", title),
    content,
    problem,
    h("footer", cancel, confirm),
  );
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
}
