"""Faults of a machine other than the three bearing defects, as the textbooks describe them."""

from dataclasses import replace

from ballpass_models.errors import ModelError
from ballpass_models.simulator.machine import Hiss, Knocks, Machine, Shake

FAULTS = ("unbalance", "misalignment", "looseness", "lubrication", "cage", "gear", "vanes")
VANE_PASS_MM_S, GEAR_MESH_MM_S = 0.5, 0.15  # of a sound pump and of sound gears
SOUND_SIDEBANDS = 0.03  # as a share of their line

Additions = tuple[Shake | Hiss | Knocks, ...]


def _passing(order: int, velocity_mm_s: float, sidebands: float) -> Additions:
    """A line, its second harmonic, and two sidebands on either side."""
    shares = {order + step: sidebands / abs(step) for step in (-2, -1, 1, 2) if order + step > 0}
    shares |= {order: 1.0, 2 * order: 0.2}
    return tuple(Shake(at, share * velocity_mm_s) for at, share in shares.items())


def _additions(fault: str | None, size: float, machine: Machine, rate_hz: float) -> Additions:
    match fault:
        case "unbalance":
            return Shake(1, 9 * size), Shake(2, 0.6 * size)
        case "misalignment":
            return Shake(1, 2.5 * size), Shake(2, 5.5 * size), Shake(3, 2.5 * size)
        case "looseness":
            # The play cuts off one side of each swing, and the knock repeats every second turn.
            whole = (Shake(k, 4 * size / k**0.7) for k in range(1, 13))
            halves = (Shake(k + 0.5, 0.9 * size / (k + 1) ** 0.7) for k in range(4))
            return *whole, *halves, Knocks(order=1, strength=size, jitter=0.01, scatter=0.3)
        case "lubrication":
            return (Hiss(strength=20 * size**2, from_hz=min(3000, rate_hz / 6)),)
        case "cage":
            # A broken pocket lets its element strike once in each turn of the cage.
            strength = 4 * size**2
            return (Knocks(order=machine.cage_order, strength=strength, jitter=0.01, length=0.08),)
    return ()


def with_fault(
    machine: Machine,
    fault: str | None,
    rate_hz: float,
    *,
    vanes: int | None = None,
    teeth: int | None = None,
    size: float = 1.0,
) -> Machine:
    """With an impeller or a gear if they are counted. A fault of `size` 1 is well developed."""
    if fault is not None and fault not in FAULTS:
        raise ModelError(f"no fault is named {fault!r}; choose from {', '.join(FAULTS)}")
    additions: Additions = ()
    for name, key, order, velocity_mm_s in (
        ("vanes", "vanes", vanes, VANE_PASS_MM_S),
        ("gear", "teeth", teeth, GEAR_MESH_MM_S),
    ):
        if fault == name and not order:
            raise ModelError(f"the fault {name} needs the number of {key}")
        if order and fault == name:
            additions += _passing(order, (1 + 3 * size) * velocity_mm_s, 6 * SOUND_SIDEBANDS)
        elif order:
            additions += _passing(order, velocity_mm_s, SOUND_SIDEBANDS)
    return replace(machine, additions=additions + _additions(fault, size, machine, rate_hz))
