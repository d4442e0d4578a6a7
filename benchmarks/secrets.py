"""Hides the values of a hundred variables in a log of 1 GB, against decoding its lines."""

import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measuring import Row
from rocmports.system.secrets import Secrets
from rocmports.text import MIB

PIECES = 1024


def hiding(scratch: Path) -> Iterator[Row]:
    chance = random.Random(0)
    lines = (
        f"[ RUN ] Gemm/Fast.case_{n} M={n % 64} took {chance.random():.4f} ms, sum {n * 7919:x}\n"
        for n in range(20_000)
    )
    piece = "".join(lines).encode()[:MIB]
    values = ("1", "fast", "resnet50", "a few words")
    env = [(f"SETTING_{n}", values[n % 4]) for n in range(60)]
    env += [(f"SERVICE_{n}_TOKEN", chance.randbytes(20).hex()) for n in range(36)]
    env += [("N", "1"), ("MODE", "fast"), ("SEED", "7"), ("MY_PIN", "4711")]

    def seconds(take: Callable[[bytes], object]) -> float:
        start = time.process_time()
        for _ in range(PIECES):
            take(piece)
        return time.process_time() - start

    baseline = seconds(lambda data: data.decode().splitlines())
    ours = seconds(Secrets(env=env).stream().feed)
    yield Row("hiding 100 variables, against decoding the lines", ours, baseline, 15)


MEASURES = (hiding,)
