// Envelope spectrum, spectrum and waveform, with each defect's harmonics and sidebands marked.

import { feed, query } from "./api.js";
import { Chart, colour, paint, rule } from "./chart.js";
import { choice, h, patch, table } from "./dom.js";
import * as words from "./words.js";

const OVERALL_POINTS = 4096;
const ZOOMED_POINTS = 65536;
const SNAP_PIXELS = 6;
const DECADES = 5;
const ticks = { values: (_, splits) => splits.map((value) => (value == null ? "" : words.significant(value, 6))) };
const decadeTicks = {
  ...ticks,
  splits: (_, __, low, high) => Array.from({ length: 40 }, (_, at) => 10 ** (at - 20)).filter((value) => value >= low && value <= high),
  filter: (_, splits) => splits,
};

/** `now()` gives the diagnosis that goes with the signal under `path`. */
export function signalView(path, now, { live }) {
  const [controls, lines] = [h("div.toolbar"), h("div")];
  const state = { defect: null, channel: null, orders: false, paused: false };
  let signal, problem, wanted = true;

  const inOrders = () => state.orders && Boolean(signal?.shaft_hz);
  const perHz = () => (inOrders() ? 1 / signal.shaft_hz : 1);
  const marked = () => (state.defect ? [state.defect] : words.DEFECTS.filter((defect) => now()?.message?.defects[defect]));
  const frequency = (unit) => (at, [xs, ys]) => {
    const hz = xs[at] / perHz();
    const order = signal.shaft_hz ? ` · ${words.fixed(hz / signal.shaft_hz, 3)}×` : "";
    return `${words.fixed(hz, 1)} Hz${order} · ${words.significant(ys[at])} ${unit()}`;
  };
  const common = { series: [{ colour: "curve", width: 1 }], x: { axis: ticks }, onzoom: sharpen };
  const spectral = { ...common, snap, over: (plot) => signal && drawMarkers(plot, signal.markers, perHz(), marked()) };
  const envelope = new Chart({
    ...spectral,
    title: "Envelope spectrum",
    height: 250,
    y: { scale: { range: (_, __, top) => [0, 1.1 * top || 1] }, axis: ticks },
    readout: frequency(() => ""),
  });
  const spectrum = new Chart({
    ...spectral,
    title: "Spectrum",
    height: 210,
    y: { scale: { distr: 3, range: (_, low, top) => [Math.max(low, top / 10 ** DECADES) || 1e-6, 2 * top || 1] }, axis: decadeTicks },
    under: shadeBand,
    readout: frequency(() => signal.unit),
  });
  const waveform = new Chart({
    ...common,
    title: "Waveform",
    height: 210,
    y: { axis: ticks },
    readout: (at, [xs, ys]) => `${words.fixed(xs[at], 4)} s · ${words.significant(ys[at])} ${signal.unit}`,
  });
  const charts = [envelope, spectrum, waveform];
  const cards = h("div.signal", charts.map((chart) => chart.element));

  const source = feed(request, live ? 900 : Infinity, (data, error) => {
    problem = error?.message;
    if (data) (signal = data), (wanted = false), plot();
    draw();
  });

  /** Zooming a signal that stands still needs all its points at hand. */
  function request() {
    if (state.paused && !wanted) return null;
    const fine = !live || state.paused || charts.some((chart) => chart.zoom);
    const { defect, channel } = state;
    return `${path}/signal${query({ defect, channel, most: fine ? ZOOMED_POINTS : OVERALL_POINTS })}`;
  }

  let zoomed = false;
  function sharpen() {
    const was = zoomed;
    zoomed = charts.some((chart) => chart.zoom);
    if (zoomed && !was && live && !state.paused) source.reload();
  }

  function shadeBand(chart) {
    if (!signal) return;
    paint(chart, (ctx, width, height) => {
      const [left, right] = signal.band_hz.map((hz) => Math.max(0, Math.min(width, chart.valToPos(hz * perHz(), "x"))));
      ctx.fillStyle = colour("band");
      ctx.fillRect(left, 0, right - left, height);
    });
  }

  function plot() {
    const show = (chart, { start, step, values }, scale, note) => {
      const xs = values.map((_, at) => (start + at * step) * scale);
      chart.show([xs, values], [0, xs.at(-1)], note);
    };
    const across = inOrders() ? "orders" : "Hz";
    const band = signal.band_hz.map((hz) => words.fixed(hz, 0)).join(" to ");
    const floor = signal.spectrum.values.reduce((a, b) => Math.max(a, b)) / 10 ** DECADES || 1e-12;
    const floored = { ...signal.spectrum, values: signal.spectrum.values.map((value) => Math.max(value, floor)) };
    show(envelope, signal.envelope, perHz(), `Modulation of ${band} Hz, over ${across}`);
    show(spectrum, floored, perHz(), `${signal.unit} RMS over ${across}; the envelope's band is shaded`);
    show(waveform, signal.waveform, 1, `${signal.unit} over seconds`);
  }

  function set(change) {
    Object.assign(state, change);
    wanted = true;
    source.reload();
    draw();
  }

  function setOrders(orders) {
    const before = perHz();
    state.orders = orders;
    for (const chart of [envelope, spectrum]) chart.zoom = chart.zoom?.map((x) => (x * perHz()) / before) ?? null;
    plot();
    draw();
  }

  function draw() {
    const found = now();
    const old = live && (found?.stale || found?.sensor === "source_lost" || Boolean(problem));
    cards.hidden = !signal;
    cards.classList.toggle("old", old);
    if (!signal) return patch(controls, h("p.card.empty", problem ?? "Waiting for the signal."));
    const names = Array.from({ length: signal.channels }, (_, at) => [at, `Ch ${found?.channels?.[at] ?? at}`]);
    const when = `${old ? "Not live. Last signal" : state.paused ? "Paused at" : "Live"} ${words.moment(signal.time)}`;
    patch(
      controls,
      choice("Markers", [[null, "Auto"], ...words.DEFECTS.map((defect) => [defect, defect])], state.defect, (defect) => set({ defect })),
      signal.shaft_hz && choice("Frequency axis", [[false, "Hz"], [true, "Orders"]], state.orders, setOrders),
      names.length > 1 && choice("Channel", names, signal.channel, (channel) => set({ channel })),
      h("span.subtitle.end", live ? when : problem),
      live && h("button", { onclick: () => set({ paused: !state.paused }) }, state.paused ? "Resume" : "Pause"),
    );
    patch(lines, !state.paused && linesTable(found?.message?.evidence ?? {}, marked()));
  }

  const hint = h("p.subtitle", "Drag or pinch to zoom. Solid lines mark harmonics and dotted lines sidebands; dashed lines mark the other defects.");
  return {
    element: h("div.stack", controls, cards, hint, lines),
    draw,
    ...source,
    close: () => charts.forEach((chart) => chart.close()),
  };
}

/** The cursor takes the highest value near it: a line is narrower than a finger. */
function snap(plot, _, nearest) {
  const [from, to] = [-SNAP_PIXELS, SNAP_PIXELS].map((offset) => plot.posToIdx(plot.cursor.left + offset));
  const values = plot.data[1];
  let best = nearest;
  for (let at = from; at <= to; at++) if (values[at] > values[best]) best = at;
  return best;
}

function drawMarkers(plot, markers, perHz, marked) {
  paint(plot, (ctx, width, height) => {
    const turn = (marker) => 2 * marker.harmonic - 100 * marked.includes(marker.defect);
    const labels = [];
    // Unzoomed, a spectrum crowds them all into its first pixels.
    const roomy = plot.valToPos(markers[0]?.hz * perHz, "x") - plot.valToPos(0, "x") > 30;
    for (const marker of [...markers].sort((a, b) => turn(a) - turn(b))) {
      const { defect, harmonic, sideband } = marker;
      const x = plot.valToPos(marker.hz * perHz, "x");
      const chosen = marked.includes(defect);
      const faint = !chosen && (sideband || (marked.length && harmonic > 1));
      if (x < 0 || x > width || faint || (!roomy && (sideband || harmonic > 1))) continue;
      const dash = sideband ? [1.5, 3] : chosen ? [] : [5, 4];
      rule(ctx, [x, 0, x, height], { stroke: colour(defect), dash, width: chosen ? 1.5 : 1, alpha: 0.55 });
      const text = harmonic > 1 ? `${harmonic}× ${defect}` : defect;
      const half = ctx.measureText(text).width / 2 + 3;
      if (sideband || x + half > width + 14 || labels.some(([at, other]) => Math.abs(at - x) < half + other)) continue;
      labels.push([x, half]);
      ctx.fillText(text, x, -3);
    }
  });
}

function linesTable(evidence, defects) {
  const rows = defects.flatMap((defect) =>
    (evidence[defect]?.lines ?? []).map((line) => {
      const step = `${Math.abs(line.sideband)}× ${defect === "BSF" ? "cage" : "shaft"}`;
      const name = `${line.harmonic}× ${defect}${line.sideband ? ` ${line.sideband > 0 ? "+" : "−"} ${step}` : ""}`;
      const cell = (value, decimals, unit) => h("td.number", words.measure(words.fixed(value, decimals), unit));
      return h("tr", h("th", { scope: "row" }, name), cell(line.expected_hz, 1, "Hz"), cell(line.measured_hz, 1, "Hz"), cell(line.height_db, 0, "dB"));
    }),
  );
  return rows.length > 0 && [h("h2", "Lines found"), table("lines", ["Line", "Expected", "Measured", "Over the floor"], rows)];
}
