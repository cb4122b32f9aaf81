"""A training loop in miniature, annotated with NVTX. It needs no GPU: pip install nvtx

warpline profile --stats=true -- python pipeline.py
"""

import hashlib
import queue
import random
import threading
import zlib

import nvtx

STEPS = 40


def load(batches: "queue.Queue[bytes]") -> None:
    generator = random.Random(0)
    for _ in range(STEPS):
        with nvtx.annotate("load batch", domain="data"):
            batch = generator.randbytes(1 << 16) * 8
        batches.put(batch)


def main() -> None:
    batches: queue.Queue[bytes] = queue.Queue(maxsize=2)
    threading.Thread(target=load, args=(batches,), daemon=True).start()
    weights = hashlib.sha256()
    for _ in range(STEPS):
        with nvtx.annotate("step"):
            with nvtx.annotate("wait for data"):
                batch = batches.get()
            with nvtx.annotate("forward"):
                packed = zlib.compress(batch, 1)
            with nvtx.annotate("backward"):
                weights.update(zlib.decompress(packed))
    print(f"{STEPS} steps done; checksum {weights.hexdigest()[:12]}")


if __name__ == "__main__":
    main()
