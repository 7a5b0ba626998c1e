// Places boxes in layers from the top down, and routes the edges between them.

import { ranks } from "./scene.js";

const ACROSS = 16;
const DOWN = 30;

/** Takes `{id, after, width, height}` in dependency order and gives each its `x` and `y`. */
export function arrange(boxes) {
  const { layers, links } = layered(boxes);
  for (const layer of layers) align(layer, "above");
  for (const layer of layers.toReversed()) align(layer, "below");
  for (const layer of layers.slice(1)) align(layer, "above");

  const slots = layers.flat();
  const left = slots.reduce((least, slot) => Math.min(least, slot.centre - slot.width / 2), Infinity);
  let top = 0;
  for (const layer of layers) {
    const bottom = top + Math.max(...layer.map((slot) => slot.box?.height ?? 0));
    for (const slot of layer) {
      Object.assign(slot, { centre: Math.round(slot.centre - left), top, bottom });
      if (slot.box) Object.assign(slot.box, { x: slot.centre - slot.width / 2, y: top });
    }
    top = bottom + DOWN;
  }
  return {
    width: slots.reduce((most, slot) => Math.max(most, slot.centre + slot.width / 2), 0),
    height: top - DOWN,
    edges: links.map(([from, to, box]) => ({ to: box, path: curve(from, to) })),
  };
}

/** An edge that skips layers gets a narrow slot in each, which all edges from the same box share. */
function layered(boxes) {
  const rank = ranks(boxes);
  const layers = [];
  const links = [];
  const lanes = new Map();
  const add = (depth, box) => {
    const slot = { box, width: box?.width ?? 0, centre: 0, above: [], below: [] };
    (layers[depth] ??= []).push(slot);
    return slot;
  };
  const link = (from, to, box) => {
    from.below.push(to);
    to.above.push(from);
    links.push([from, to, box]);
    return to;
  };
  for (const box of boxes) {
    const slot = add(rank.get(box.id), box);
    for (const id of box.after.filter((each) => lanes.has(each))) {
      const lane = lanes.get(id);
      const length = rank.get(box.id) - rank.get(id);
      while (lane.length < length) lane.push(link(lane.at(-1), add(rank.get(id) + lane.length), box));
      link(lane[length - 1], slot, box);
    }
    lanes.set(box.id, [slot]);
  }
  return { layers, links };
}

/** Moves each slot towards its neighbours on one side. Slots that would overlap move as one block. */
function align(layer, side) {
  for (const slot of layer) {
    const neighbours = slot[side];
    if (neighbours.length)
      slot.centre = neighbours.reduce((sum, each) => sum + each.centre, 0) / neighbours.length;
  }
  layer.sort((a, b) => a.centre - b.centre);
  const blocks = [];
  for (const slot of layer) {
    let block = { slots: [slot], width: slot.width + ACROSS, left: slot.centre - slot.width / 2 };
    while (blocks.length && blocks.at(-1).left + blocks.at(-1).width > block.left)
      block = joined(blocks.pop(), block);
    blocks.push(block);
  }
  for (let { slots, left } of blocks) {
    for (const slot of slots) {
      slot.centre = left + slot.width / 2;
      left += slot.width + ACROSS;
    }
  }
}

function joined(a, b) {
  const slots = [...a.slots, ...b.slots];
  const left = (a.left * a.slots.length + (b.left - a.width) * b.slots.length) / slots.length;
  return { slots, left, width: a.width + b.width };
}

function curve(from, to) {
  const middle = from.bottom + DOWN / 2;
  const start = from.top + (from.box?.height ?? 0);
  return `M${from.centre} ${start}V${from.bottom}C${from.centre} ${middle} ${to.centre} ${middle} ${to.centre} ${to.top}`;
}
