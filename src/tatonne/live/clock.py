"""Time, as something that the sandbox can speed up."""

import asyncio
import time


class Clock:
    """Real time, as the daemon reads it and waits for it."""

    def now(self) -> float:
        """Seconds that never jump."""
        return time.monotonic()

    def date(self) -> float:
        """Seconds since 1970."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def passing_in(self, real_seconds: float) -> float:
        """How far this clock moves while a person waits that long."""
        return real_seconds


class SimulatedClock(Clock):
    """A clock that moves only while someone sleeps on it, `speed` times faster than real time."""

    def __init__(self, speed: float = float("inf")) -> None:
        self.speed, self.elapsed, self.epoch = speed, 0.0, time.time()

    def now(self) -> float:
        return self.elapsed

    def date(self) -> float:
        return self.epoch + self.elapsed

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds / self.speed)
        self.elapsed += seconds

    def passing_in(self, real_seconds: float) -> float:
        return real_seconds * self.speed
