"""A CMAC learns a two-link arm's feed-forward torque on line, in closed loop with a PD controller.

The same loop runs on the fixed-point model and on the simulated core:

    python examples/arm.py -o arm
"""

import argparse
import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mnemogate.model import Cmac
from mnemogate.model.output import OutputDirectory
from mnemogate.sim import simulate

TICK = 0.005  # seconds
TICKS_PER_LAP = 400
LENGTHS, MASSES, FRICTION, GRAVITY = (0.5, 0.4), (2.0, 1.5), 0.2, 9.81  # a point mass ends each link
STIFFNESS, DAMPING = np.array([120.0, 40.0]), np.array([16.0, 4.0])


def acceleration(angle: Any, speed: Any, torque: Any) -> Any:
    """The arm's dynamics, which the controller does not know."""
    (upper, lower), (elbow_mass, hand_mass) = LENGTHS, MASSES
    coupling = hand_mass * upper * lower
    outer = hand_mass * lower**2
    mixed = outer + coupling * np.cos(angle[1])
    inertia = [[(elbow_mass + hand_mass) * upper**2 + 2 * mixed - outer, mixed], [mixed, outer]]
    coriolis = coupling * np.sin(angle[1]) * np.array([-speed[1] * (2 * speed[0] + speed[1]), speed[0] ** 2])
    hand_load = hand_mass * GRAVITY * lower * np.cos(angle.sum())
    load = np.array([(elbow_mass + hand_mass) * GRAVITY * upper * np.cos(angle[0]) + hand_load, hand_load])
    return np.linalg.solve(inertia, torque - coriolis - load - FRICTION * speed)


def wanted(time: float) -> tuple[Any, Any, Any]:
    """Angle, speed and acceleration along a figure of eight."""
    frequency = np.array([1, 2]) * 2 * np.pi / (TICK * TICKS_PER_LAP)
    swing, centre = np.array([0.6, 0.4]), np.array([0.3, 1.0])
    sine, cosine = np.sin(frequency * time), np.cos(frequency * time)
    return centre + swing * sine, swing * frequency * cosine, -swing * frequency**2 * sine


def new_memory() -> Cmac:
    """From two angles, two speeds and two accelerations to two torques."""
    bounds = [(-0.8, 1.2), (0.2, 1.8), (-3, 3), (-4, 4), (-10, 10), (-24, 24)]
    torques = [(-40, 40), (-15, 15)]
    return Cmac(tilings=16, levels=25, bounds=bounds, target_bounds=torques, rate=1 / 16)


def track(cmac: Cmac, laps: int) -> Any:
    """The angle errors in radians, shaped (laps, ticks, joints)."""
    angle, speed, _ = wanted(0)
    errors = []
    for tick in range(laps * TICKS_PER_LAP):
        goal_angle, goal_speed, goal_acceleration = wanted(tick * TICK)
        errors.append(goal_angle - angle)
        feedback = STIFFNESS * (goal_angle - angle) + DAMPING * (goal_speed - speed)
        torque = feedback + cmac.predict_one([*goal_angle, *goal_speed, *goal_acceleration])
        measured = acceleration(angle, speed, torque)
        # This torque gave this motion, whatever was wanted: one true sample of the inverse dynamics.
        cmac.learn_one([*angle, *speed, *measured], torque)
        speed = speed + measured * TICK
        angle = angle + speed * TICK
    return np.reshape(errors, (laps, TICKS_PER_LAP, 2))


def lap_errors(errors: Any) -> Any:
    return np.degrees(np.sqrt(np.mean(errors**2, axis=(1, 2))))


def plot(runs: dict[str, Any]) -> bytes:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, errors), style in zip(runs.items(), (":", "-", "o"), strict=True):
        axes.semilogy(np.arange(len(errors)) + 1, lap_errors(errors), style, label=name)
    axes.set(xlabel="lap", ylabel="RMS tracking error, degrees")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    figure.savefig(image := io.BytesIO(), format="png", dpi=120)
    return image.getvalue()


def main(arguments: list[str] | None = None) -> dict[str, Any]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default="arm", help="folder for tracking.png")
    parser.add_argument("--laps", type=int, default=20)
    options = parser.parse_args(arguments)

    runs = {
        "PD alone": track(new_memory().configure(learning=False), options.laps),
        "PD and CMAC, model": track(new_memory(), options.laps),
    }
    with simulate(new_memory()) as chip:
        runs["PD and CMAC, simulated core"] = track(chip, options.laps)

    for name, errors in runs.items():
        print(f"{name}: {lap_errors(errors)[-1]:.3f} degrees RMS in lap {options.laps}")
    OutputDirectory(options.output).write({"tracking.png": plot(runs)})
    return runs


if __name__ == "__main__":
    main()
