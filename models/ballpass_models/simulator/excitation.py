"""The forces inside a machine, as functions of the shaft's angle."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from ballpass_models.arrays import Floats, Samples
from ballpass_models.simulator.machine import Defect, Hiss, Impacts, Knocking, Machine

_TAPS = np.arange(-5, 7)


@dataclass(frozen=True)
class Motion:
    """The shaft's course, and the two sources of chance that act on it."""

    turns: Floats
    """At each sample."""
    pace: Samples
    """Speed at each sample, over the highest."""
    fixed: Generator
    """Draws what belongs to the machine, and is the same in every recording of it."""
    chance: Generator


def wandering(at: Floats, scale: float, chance: Generator) -> Floats:
    """A random curve of about unit variance that changes over `scale`."""
    knots = np.arange(at.min(initial=0), at.max(initial=0) + 2 * scale, scale)
    knots -= chance.uniform(0, scale)
    return np.interp(at, knots, 1.2 * chance.standard_normal(knots.size))


def cosine(cycles: Floats) -> Samples:
    wave: Samples = np.cos((cycles - np.floor(cycles)).astype(np.float32) * np.float32(2 * np.pi))
    return wave


def strike_order(machine: Machine, kind: str) -> float:
    """Impacts a turn with slip: a lagging cage passes the inner race more often."""
    bearing, slip = machine.bearing, machine.cage_slip
    return {
        "BPFI": bearing.bpfi - bearing.bpfo * slip,
        "BPFO": bearing.bpfo * (1 + slip),
        "BSF": 2 * bearing.bsf * (1 + machine.spin_slip),
    }[kind]


def _schedule(order: float, drift: float, motion: Motion) -> Floats:
    """The shaft's angle at each impact, from before the recording to after it."""
    steps = 1 + drift * motion.chance.standard_normal(int(motion.turns[-1] * order * 1.05) + 8)
    angles: Floats = (np.cumsum(np.abs(steps)) - 2 - motion.chance.uniform()) / order
    return angles


def _strike(angles: Floats, forces: Floats, order: float, how: Impacts, motion: Motion) -> Samples:
    """Place band-limited impulses between samples, so that none aliases."""
    chance, frames = motion.chance, motion.turns.size
    angles = angles + how.jitter / order * chance.standard_normal(angles.size)
    forces = forces * np.exp(how.scatter * chance.standard_normal(angles.size))
    if how.length:
        # An entry and an exit edge, the same each time, and rubble between them.
        parts = np.column_stack([np.zeros(angles.size), np.ones(angles.size)])
        shares = np.tile([motion.fixed.uniform(-1, 1), 1], (angles.size, 1))
        rubble = (angles.size, 4)
        parts = np.hstack([parts, chance.uniform(size=rubble)])
        shares = np.hstack([shares, chance.normal(0, motion.fixed.uniform(0, 0.9), rubble)])
        angles = (angles[:, None] + parts * how.length / order).ravel()
        forces = (forces[:, None] * shares).ravel()
    at = np.interp(angles, motion.turns[::16], np.arange(0, frames, 16), left=-99, right=-99)
    inside = (at > 6) & (at < frames - 8)
    at, forces = at[inside], forces[inside]
    index = at.astype(np.intp)[:, None] + _TAPS
    offset = (index - at[:, None]).astype(np.float32)
    pulses = np.sinc(offset) * np.cos(offset * np.float32(np.pi / 12)) ** 2 * forces[:, None]
    return np.bincount(index.ravel(), pulses.ravel(), frames).astype(np.float32) * motion.pace


def defect_force(machine: Machine, defect: Defect, motion: Motion) -> tuple[Samples, Floats]:
    """The defect's impacts, and the shaft's angle at each before jitter."""
    order = strike_order(machine, defect.kind)
    angles = _schedule(order, defect.drift, motion)
    count = np.arange(angles.size)
    # An inner race carries its flaw through the load; unbalance carries the load past an outer one.
    carrier = machine.bearing.ftf * (1 + machine.cage_slip) if defect.kind == "BSF" else 1.0
    bearing_angle = defect.load_zones * carrier * angles + motion.chance.uniform()
    load = np.maximum(0, 1 - (1 - cosine(bearing_angle)) / (2 * defect.load_zone)) ** 1.1
    forces = defect.unloaded + (1 - defect.unloaded) * load
    period = 2 if defect.kind == "BSF" else round(machine.bearing.bpfi + machine.bearing.bpfo)
    forces = (
        forces * np.exp(defect.unevenness * motion.fixed.standard_normal(period))[count % period]
    )
    if defect.duty < 1:
        tilt = wandering(angles, defect.spell_turns, motion.chance) + ndtri(defect.duty)
        forces *= 0.03 + np.clip(tilt + 0.4, 0, 2)
    return _strike(angles, forces, order, defect, motion), angles


def knocking_force(knocking: Knocking, motion: Motion) -> Samples:
    angles = _schedule(knocking.order, 0, motion)
    # Vanes and teeth differ from each other, the same way each turn.
    period = max(1, round(knocking.order)) if knocking.order % 1 == 0 else 1
    uneven = np.exp(motion.fixed.uniform(0, 0.4) * motion.fixed.standard_normal(period))
    forces = uneven[np.arange(angles.size) % period]
    forces *= 1 + knocking.bunching * cosine(
        knocking.bunching_order * angles + motion.chance.uniform()
    )
    return _strike(angles, forces, knocking.order, knocking, motion)


def swing(modulation: tuple[tuple[float, float], ...], turns: Floats, rng: Generator) -> Samples:
    """The sum of cosines of the given orders and depths."""
    total = np.zeros(turns.size, np.float32)
    for order, depth in modulation:
        total += np.float32(depth) * cosine(order * turns + rng.uniform())
    return total


def hiss_force(machine: Machine, hiss: Hiss, motion: Motion) -> Samples:
    passing = tuple((strike_order(machine, kind), depth) for kind, depth in hiss.ball_pass)
    level = swing(hiss.modulation + passing, motion.turns, motion.fixed)
    if hiss.surge:
        level += hiss.surge * wandering(motion.turns, hiss.surge_turns, motion.chance)
    noise = motion.chance.standard_normal(level.size, np.float32)
    force: Samples = noise * np.exp(level) * motion.pace
    return force
