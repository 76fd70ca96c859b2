from ballpass.service.health import ClockWatch


def test_a_step_of_the_clock_is_reported_for_a_while_and_a_slew_is_not():
    clock = ClockWatch()
    assert clock.problems(5000, 0) == clock.problems(5011, 10) == []
    assert clock.problems(1021, 20) == clock.problems(1601, 600)
    assert clock.problems(1602, 601) == ["the clock stepped back by 4000 s"]
    assert clock.problems(1701, 700) == []
    assert clock.problems(1802, 701) == ["the clock stepped forward by 100 s"]
