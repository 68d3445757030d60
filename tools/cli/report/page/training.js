// The results and curves of all the models.

const PALETTE_SIZE = 8;
const seriesColor = (index) =>
  index < PALETTE_SIZE ? `var(--series-${index + 1})` : `hsl(${(index * 137.5) % 360} 55% 52%)`;

// History has "train_KEY" and "val_KEY" for each.
const MEASURES = [
  { key: "loss", title: "Loss", label: "nats per token", spell: (loss) => decimal(loss, 4) },
  { key: "accuracy", title: "Accuracy", label: "tokens right", spell: percent, shares: true },
  { key: "exact_match", title: "Exact match", label: "whole answers right", spell: percent, shares: true },
];
const SPLITS = [
  { key: "train", name: "training", dashed: true },
  { key: "val", name: "held out", dashed: false },
];

const lastPoint = (model) => model.run?.history.at(-1) ?? {};

function progress({ run }) {
  if (!run) return MISSING;
  return run.step < run.settings.steps
    ? `${whole(run.step)} of ${whole(run.settings.steps)}`
    : whole(run.step);
}

// The scores that any of the models has: {name, of(model)}.
function scores(models) {
  const all = [
    ["Training loss", "train_loss", MEASURES[0]],
    ...MEASURES.map((measure) => [`Held-out ${measure.title.toLowerCase()}`, `val_${measure.key}`, measure]),
  ];
  return all
    .filter(([, key]) => models.some((model) => lastPoint(model)[key] != null))
    .map(([name, key, { spell }]) => ({ name, of: (model) => spell(lastPoint(model)[key]) }));
}

function unfinishedNote(models) {
  const stopped = models.filter(({ run }) => run?.history.length && run.step < run.settings.steps);
  const where = stopped.map((model) => `${model.name} at step ${whole(lastPoint(model).step)}`).join(", ");
  return (
    stopped.length > 0 &&
    note(`An unfinished run shows its latest scores, which come from a sample: ${where}.`)
  );
}

function headline(model) {
  const figures = scores([model]).map((score) => [score.name, score.of(model)]);
  if (model.run) figures.push(["Steps", progress(model)]);
  figures.push(["Parameters", whole(model.transformer.parameters)]);
  const tile = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "tiles" }, figures.map(tile));
}

// After the scores come the facts in which the models differ.
function comparison(models) {
  const facts = models.map((model) => new Map(factGroups(model).flatMap(([, entries]) => entries)));
  const differs = (name) => new Set(facts.map((known) => known.get(name)).filter(Boolean)).size > 1;
  const names = [...new Set(facts.flatMap((known) => [...known.keys()]))].filter(differs);
  const shown = scores(models);
  const row = (model, i) =>
    tableRow(
      "",
      [swatch({ color: seriesColor(i) }), model.name],
      ...shown.map((score) => html("b", {}, score.of(model))),
      ...names.map((name) => facts[i].get(name) ?? MISSING),
    );
  return table("results", ["Model", ...shown.map((score) => score.name), ...names], models.map(row));
}

const resultsSection = (models) => [
  models.length === 1 ? headline(models[0]) : comparison(models),
  unfinishedNote(models),
];

// One model has a colour for each split; several have one each.
function curvesOf(models, measure) {
  const curve = (model, index, split) => {
    const key = `${split.key}_${measure.key}`;
    const measured = (model.run?.history ?? []).filter((point) => Number.isFinite(point[key]));
    return {
      name: models.length === 1 ? split.name : `${model.name}, ${split.name}`,
      color: seriesColor(models.length === 1 ? Number(split.dashed) : index),
      dashed: split.dashed,
      points: measured.map((point) => [point.step, point[key]]),
    };
  };
  const curves = models.flatMap((model, index) => SPLITS.map((split) => curve(model, index, split)));
  return curves.filter(({ points }) => points.length > 0);
}

function curvesSection(models) {
  const measures = MEASURES.filter((measure) => curvesOf(models, measure).length > 0);
  if (measures.length === 0) return note("There are no curves: no history of training was saved here.");
  const width = columnWidth(measures.length, 300);
  const chart = (measure) =>
    figure(measure.title, lineChart(curvesOf(models, measure), { ...measure, width, xLabel: "step" }));
  const several = [
    ...models.map((model, i) => model.run && { name: model.name, color: seriesColor(i) }).filter(Boolean),
    ...SPLITS.map((split) => ({ ...split, color: "var(--quiet)" })),
  ];
  return [
    legend(models.length === 1 ? curvesOf(models, measures[0]) : several),
    columns(width, measures.map(chart)),
    quiet(
      "Training loss is the mean since the point before. Other scores come from a fixed sample, except ",
      "that those of the last step cover all the held-out data.",
    ),
  ];
}
