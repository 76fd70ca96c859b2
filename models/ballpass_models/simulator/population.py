"""Random machines, as varied as we can make them: what the shipped model learns from.

The line between sound and damaged is drawn here. A sound bearing modulates its noise smoothly as
the balls pass, hums at the first two ball-pass harmonics, and may tick faintly. A damaged one
strikes, which gives many harmonics.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ballpass_models.bearing import Bearing
from ballpass_models.defects import DEFECTS
from ballpass_models.simulator.excitation import strike_order
from ballpass_models.simulator.machine import Defect, Hiss, Knocking, Machine, Tones

# An inner race ticks more readily than an outer one: a bent shaft or a tight fit is enough.
STRONGEST_TICK = {"BPFI": 0.45, "BPFO": 0.2, "BSF": 0.3}
FAINTEST_DEFECT = {"BPFI": 0.3, "BPFO": 0.14, "BSF": 0.7}


class Dice:
    def __init__(self, rng: Generator) -> None:
        self.rng = rng

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def scale(self, low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return low * math.exp(math.log(high / low) * self.rng.random())

    def pick(self, *choices: float) -> float:
        return choices[int(self.rng.integers(len(choices)))]

    def heights_db(
        self, first: float, fall: float, count: int, scatter: float
    ) -> tuple[float, ...]:
        """Harmonics that fall by `fall` decibels a decade."""
        trend = first - fall * np.log10(np.arange(1, count + 1))
        return tuple((trend + self.rng.normal(0, scatter, count)).tolist())


def random_bearing(dice: Dice) -> Bearing:
    elements = int(dice.pick(7, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 14, 15, 16, 17, 19, 22))
    # The elements fill a half to nine tenths of the pitch circle.
    ratio = min(0.32, math.pi / elements * dice.between(0.5, 0.75 if elements < 11 else 0.9))
    return Bearing.from_geometry(elements, ratio, 1.0, dice.pick(0, 0, 0, 0, 10, 15, 25, 40))


def random_defect(dice: Dice, kind: str, strength: float) -> Defect:
    defect = Defect(
        kind=kind,
        strength=strength,
        jitter=dice.scale(0.001, 0.03),
        drift=dice.scale(0.0004, 0.012),
        scatter=dice.scale(0.05, 0.6),
        length=dice.scale(0.02, 0.35) if dice.chance(0.5) else 0.0,
        load_zone=dice.scale(0.12, 2.0),
        load_zones=2 if dice.chance(0.15) else 1,
        unloaded=dice.scale(0.01, 0.6),
        unevenness=dice.scale(0.02, 0.3),
    )
    if kind == "BPFO":
        unloaded = dice.between(0.6, 1) if dice.chance(0.7) else dice.between(0.1, 0.6)
        return replace(
            defect,
            load_zone=dice.scale(0.4, 3),
            unloaded=unloaded,
            unevenness=dice.scale(0.02, 0.7),
        )
    if kind == "BPFI":
        return defect
    defect = replace(
        defect,
        load_zone=dice.scale(0.25, 2.0),
        load_zones=2 if dice.chance(0.5) else 1,
        unevenness=dice.scale(0.05, 0.8),
        drift=dice.scale(0.001, 0.05),
    )
    if dice.chance(0.6):
        defect = replace(defect, spell_turns=dice.scale(0.7, 12), duty=dice.between(0.25, 0.85))
    if dice.chance(0.25):
        # A badly damaged ball tumbles: it rattles through each load zone with little rhythm.
        defect = replace(
            defect,
            drift=dice.scale(0.04, 0.25),
            jitter=dice.scale(0.02, 0.2),
            length=dice.between(0.2, 0.9),
            load_zone=dice.scale(0.2, 0.7),
            spell_turns=dice.scale(0.6, 4),
            duty=dice.between(0.4, 0.85),
            unloaded=dice.scale(0.01, 0.15),
            strength=max(defect.strength, dice.scale(1.2, 8)),
        )
    return defect


def _damage(dice: Dice, defects: frozenset[str], rate_hz: float) -> list[Defect]:
    shared = dice.scale(1, 200)
    flaws = []
    for kind in DEFECTS:
        if kind not in defects:
            if dice.chance(0.15 if kind == "BSF" else 0.4):
                tick = random_defect(dice, kind, STRONGEST_TICK[kind] * dice.scale(0.15, 1))
                strength = min(tick.strength, STRONGEST_TICK[kind])
                flaws.append(replace(tick, strength=strength, length=tick.length / 2))
            continue
        flaw = random_defect(
            dice, kind, FAINTEST_DEFECT[kind] * max(1, shared * dice.scale(0.4, 2.5))
        )
        if kind != "BSF" and dice.chance(0.4):
            flaw = replace(flaw, tones_db=dice.heights_db(dice.between(8, 30), 8, 10, 4))
        if defects == {"BPFO"} and rate_hz < 9000 and dice.chance(0.55):
            # The resonances lie above the band, so only the rotor's motion shows.
            flaw = replace(
                flaw,
                strength=dice.scale(0.005, 0.15),
                drift=dice.scale(0.0003, 0.002),
                tones_db=dice.heights_db(dice.scale(12, 30), 2, 10, 4),
            )
        flaws.append(flaw)
    return flaws


def _clear_of(order: float, bearing: Bearing) -> bool:
    """Another shaft at a defect's own rate cannot be told from the defect."""
    rates = (*bearing.fault_orders.values(), bearing.ftf, 2 * bearing.ftf)
    return all(abs(order / rate - 1) > 0.04 for rate in rates)


def _with_drive(machine: Machine, dice: Dice, shaft_hz: float) -> Machine:
    """Add the shaft's own tones, the mains, an inverter, and tones of neighbours."""
    tones = []
    if dice.chance(0.8):
        count = int(dice.pick(3, 8, 20, 60))
        heights = dice.heights_db(dice.between(2, 45), dice.between(5, 30), count, 6)
        tones.append(Tones(heights_db=heights))
    if dice.chance(0.5):
        heights = dice.heights_db(dice.between(5, 30), 15, int(dice.pick(2, 6, 14)), 8)
        tones.append(Tones(heights_db=heights, fixed_hz=dice.pick(50, 60, 100, 120)))
    if dice.chance(0.3):
        beat = dice.pick(2, 4, 6) * dice.between(1.003, 1.05)
        tones.append(
            Tones(
                heights_db=dice.heights_db(dice.between(20, 45), 10, 3, 5),
                fixed_hz=dice.between(1500, 8000),
                modulation=((beat, dice.between(0.2, 1.5)), (2 * beat, dice.between(0, 0.8))),
            )
        )
    for _ in range(int(dice.pick(0, 1, 2, 4))):
        hz = shaft_hz * (dice.between(0.95, 1.05) if dice.chance(0.15) else dice.scale(0.3, 80))
        heights = dice.heights_db(dice.between(8, 35), 25, int(dice.pick(1, 1, 3)), 5)
        tones.append(Tones(heights_db=heights, fixed_hz=hz))
    for kind, often in (("BPFO", 0.5), ("BPFI", 0.3), ("BSF", 0.15)):
        if dice.chance(often):
            heights = (dice.between(0, 32), dice.between(-5, 23), *dice.heights_db(1, 5, 4, 4))
            tones.append(Tones(heights_db=heights, order=strike_order(machine, kind)))
    if dice.chance(0.35):
        # Waviness of the inner race: many harmonics, with sidebands, and no impacts.
        heights = dice.heights_db(dice.between(5, 20), dice.between(-5, 8), 12, 5)
        sidebands = tuple((k, dice.between(0, 1.5)) for k in (1, 2, 3))
        order = strike_order(machine, "BPFI")
        tones.append(Tones(heights_db=heights, order=order, modulation=sidebands))
    for _ in range(int(dice.pick(0, 0, 0, 1, 1, 2))):
        # A belt, another shaft or the cage can fill the spectrum with a forest of lines.
        cage = machine.bearing.ftf * (1 + machine.cage_slip)
        order = cage if dice.chance(0.2) else dice.scale(0.15, 2.5)
        heights = dice.heights_db(dice.between(-2, 14), dice.between(-5, 5), int(70 / order), 8)
        tones.append(Tones(heights_db=heights, order=order))
    if dice.chance(0.3):
        # Another bearing on the shaft has ball-pass tones of its own.
        order = machine.bearing.bpfo * dice.scale(0.7, 1.4)
        tones.append(Tones(heights_db=dice.heights_db(dice.between(10, 30), 25, 6, 7), order=order))
    return replace(machine, tones=tuple(tones))


def _with_load(machine: Machine, dice: Dice) -> Machine:
    """Add friction, looseness, gears, a pump and knocks."""
    tones, knocking = list(machine.tones), []
    wobble = tuple((k, dice.scale(0.02, 0.7) / k**0.5) for k in (1, 2, 3, 4) if dice.chance(0.55))
    surge = dice.scale(0.05, 0.7) if dice.chance(0.4) else 0.0
    hiss = [
        Hiss(
            strength=dice.scale(0.2, 6),
            modulation=(*wobble, (machine.bearing.ftf, dice.scale(0.01, 0.08))),
            surge=surge,
            surge_turns=dice.scale(0.15, 8),
        )
    ]
    if dice.chance(0.5):
        passing = [("BPFO", dice.scale(0.06, 0.34))] if dice.chance(0.8) else []
        passing += [("BPFI", dice.scale(0.03, 0.15))] if dice.chance(0.35) else []
        hiss.append(Hiss(strength=dice.scale(0.5, 6), ball_pass=tuple(passing)))

    def knock(order: float, strength: float) -> Knocking:
        return Knocking(
            order=order,
            strength=strength,
            jitter=dice.scale(0.001, 0.04),
            scatter=dice.scale(0.03, 0.7),
            length=dice.scale(0.02, 0.5) if dice.chance(0.6) else 0.0,
        )

    if dice.chance(0.35):
        knocking.append(knock(dice.pick(1, 1, 1, 1, 2, 0.5), dice.scale(0.05, 20)))
    if dice.chance(0.2):
        # An element with play clicks in its pocket as it enters and leaves the load.
        click = knock(machine.bearing.ftf * (1 + machine.cage_slip) * dice.pick(1, 2), 1)
        strength, length = dice.scale(0.03, 1), dice.scale(0.005, 0.2)
        knocking.append(replace(click, strength=strength, length=length, jitter=3 * click.jitter))
    if dice.chance(0.25):
        teeth, other = round(dice.between(13, 60)), dice.scale(0.15, 3)
        sidebands = [(float(k), dice.between(0, 0.7)) for k in (1, 2, 3) if dice.chance(0.6)]
        if _clear_of(other, machine.bearing):
            sidebands.append((other, dice.between(0, 0.6)))
            if dice.chance(0.5):
                knocking.append(knock(other, dice.scale(0.05, 4)))
        heights = dice.heights_db(dice.between(25, 50), 12, 5, 6)
        tones.append(Tones(heights_db=heights, order=teeth, modulation=tuple(sidebands)))
        if dice.chance(0.5):
            hiss.append(Hiss(strength=dice.scale(0.3, 4), modulation=tuple(sidebands)))
    vanes = dice.pick(2, 3, 3, 4, 5, 5, 6, 7)
    if dice.chance(0.25):
        heights = dice.heights_db(dice.between(20, 45), 18, 8, 5)
        tones.append(Tones(heights_db=heights, order=vanes))
        pulsing = ((vanes, dice.scale(0.1, 0.8)), (2 * vanes, dice.scale(0.02, 0.3)))
        hiss.append(Hiss(strength=dice.scale(0.3, 6), modulation=pulsing))
        if dice.chance(0.35):
            knocking.append(knock(vanes, dice.scale(0.05, 3)))
    if dice.chance(0.3):
        # Cavitation at the high end of the rates, and stray knocks at the low end.
        bursts = Knocking(
            order=dice.scale(0.03, 30),
            strength=dice.scale(0.1, 15),
            jitter=1.0,
            scatter=dice.between(0.3, 1.1),
            length=dice.scale(0.002, 0.2) if dice.chance(0.3) else 0.0,
            bunching=dice.between(0, 1) * dice.chance(0.5),
            bunching_order=dice.pick(1, vanes),
        )
        knocking.append(bursts)
    return replace(machine, tones=tuple(tones), hiss=tuple(hiss), knocking=tuple(knocking))


def random_machine(
    rng: Generator, defects: frozenset[str], shaft_hz: float, rate_hz: float, bearing: Bearing
) -> Machine:
    dice = Dice(rng)
    modes = []
    for _ in range(int(dice.pick(4, 7, 12, 20))):
        hz = dice.scale(400, max(6000, 0.55 * rate_hz))
        modes.append((hz, min(dice.scale(3, 50), hz / 25)))
    slip = dice.pick(0.002, 0.004, 0.009)
    machine = Machine(
        bearing=bearing,
        modes=tuple(modes),
        seed=int(rng.integers(2**63)),
        channels=int(dice.pick(1, 1, 1, 1, 1, 2, 3, 3)),
        background_g=dice.scale(0.02, 1),
        sensor_noise=dice.scale(0.001, 0.5),
        sensor_hz=dice.scale(2000, 15_000) if dice.chance(0.25) else math.inf,
        cage_slip=float(np.clip(rng.normal(-0.25 * slip, slip), -0.02, 0.018)),
        spin_slip=float(np.clip(rng.normal(-0.25 * slip, slip), -0.02, 0.018)),
        wander=dice.scale(0.00005, 0.004),
        defects=tuple(_damage(dice, defects, rate_hz)),
    )
    return _with_load(_with_drive(machine, dice, shaft_hz), dice)
