"""How the simulator's random machines are judged when their speed moves, or is only a range.

    python benchmarks/moving_speed.py [MACHINES] [SEED]

Only machines that are judged rightly at a steady, stated speed count.
"""

import sys
from collections import Counter, defaultdict

import numpy as np
from geometry import ANSWERS, TURNS, answer, draw_case

from ballpass import diagnose
from ballpass_models.simulator.render import render

COLUMNS = (*ANSWERS[:-1], "no speed", "wrong speed")
SPEED_WITHIN = 0.03


def main(machines: int = 600, seed: int = 2028) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for number in range(machines):
        rng = np.random.default_rng([seed, number])
        defects, bearing, rate_hz, shaft_hz, machine = draw_case(rng)
        seconds = np.arange(int(TURNS / shaft_hz * rate_hz)) / rate_hz
        steady = render(machine, np.full(seconds.size, shaft_hz), rate_hz, rng)
        if answer(diagnose(steady, rate_hz, shaft_hz, bearing), defects) != "right":
            continue
        course = 1 + 0.03 * np.sin(2 * np.pi * (rng.uniform(0.3, 0.8) * seconds + rng.uniform()))
        wandering = render(machine, shaft_hz * course / course.mean(), rate_hz, rng)
        low_hz = shaft_hz / 2 ** rng.uniform(0.1, 0.9)
        for title, samples, stated_hz, given in (
            ("wanders 3 %", wandering, shaft_hz, bearing),
            ("range", steady, (low_hz, 2 * low_hz), bearing),
            ("range, no geometry", steady, (low_hz, 2 * low_hz), None),
        ):
            result = diagnose(samples, rate_hz, stated_hz, given)
            count = counts[title, "damaged" if defects else "sound"]
            count.update(["machines", answer(result, defects)])
            count["no speed"] += result.shaft_hz is None
            count["wrong speed"] += abs((result.shaft_hz or shaft_hz) / shaft_hz - 1) > SPEED_WITHIN
    print(f"{'':<28}{'machines':>9}" + "".join(f"{name:>14}" for name in COLUMNS))
    for (title, state), count in sorted(counts.items()):
        shares = "".join(f"{count[name] / count['machines']:14.3f}" for name in COLUMNS)
        print(f"{title:<20}{state:<8}{count['machines']:>9}{shares}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
