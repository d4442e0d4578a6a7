"""Hides the values of ten variables in a log of 1 GB, against decoding its lines."""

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
    env = [("MODE", "fast"), ("MODEL", "resnet50"), ("BYTES", "16777216"), ("TITLE", "a few words")]
    env += [("DATA", "imagenet/val-2012"), ("N", "1"), ("MY_PIN", "4711")]
    env += [(f"SERVICE_{n}_TOKEN", chance.randbytes(20).hex()) for n in range(3)]

    def seconds(take: Callable[[bytes], object]) -> float:
        start = time.process_time()
        for _ in range(PIECES):
            take(piece)
        return time.process_time() - start

    baseline = seconds(lambda data: data.decode().splitlines())
    ours = seconds(Secrets(env=env).stream().feed)
    yield Row("masking 10 variables, against decoding the lines", ours, baseline, 15)


MEASURES = (hiding,)
