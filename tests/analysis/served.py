"""A made-up server with continuous batching, which names its steps as vLLM does."""

import math
import random

from made import MS, US, Trace


def name_of(prefills, decodes):
    """Each request is its new tokens and its context."""

    def group(requests):
        sq, sk = (sum(request[part] for request in requests) for part in (0, 1))
        sqsq, sqsk = (sum(request[0] * request[part] for request in requests) for part in (0, 1))
        return f"{len(requests)}(sq{sq}sk{sk}sqsq{sqsq}sqsk{sqsk})"

    tokens = sum(new for new, _ in prefills + decodes)
    return f"execute_{tokens}_context_{group(prefills)}_generation_{group(decodes)}"


def time_of(requests):
    """No straight line: tokens are padded to eights, and the weights hide the first 128."""
    padded = -(-sum(new for new, _ in requests) // 8) * 8
    attention = sum(40 * context + 4 * new * context for new, context in requests)
    return max(6 * MS + 20 * US * padded, 67 * US * padded) + attention


class Server:
    def __init__(self, seed, steps=3000, prompts=(16, 1500), arrivals=0.12, stalls=0, speed=1):
        self.trace, self.stalls, self.prompt_tokens, self.decoded = Trace(), {}, 0, 0
        rng, running, now = random.Random(seed), [], 0
        planted = set(rng.sample(range(20, steps), stalls))
        for step in range(steps):
            decodes = [(1, context + 1) for context, _ in running]
            running = [(context + 1, left - 1) for context, left in running if left > 1]
            prefills = []
            if not decodes or rng.random() < arrivals:
                length = round(math.exp(rng.uniform(*map(math.log, prompts))))
                prefills.append((length, length))
                running.append((length, rng.randint(20, 200)))
            if not decodes:
                now += 8000 * MS  # No traffic.
            time = round(time_of(prefills + decodes) * speed * rng.lognormvariate(0, 0.04))
            if step in planted and decodes:
                now, time = self.stall(step, now, time, round(time * rng.uniform(1, 3)))
            self.trace.range(name_of(prefills, decodes), now, time)
            self.prompt_tokens += sum(new for new, _ in prefills)
            self.decoded += len(decodes)
            now += time + 200 * US

    def stall(self, step, now, time, pause):
        """In turn, within the step and before it. Returns the step's start and its duration."""
        if len(self.stalls) % 2:
            self.stalls[step] = "the scheduler"
            stack = "/env/site-packages/vllm/v1/core/sched/scheduler.py:{}:schedule"
            for part in range(8):
                fields = {"thread": 1, "stack": stack.format(part + 1), "value": pause // 8}
                self.trace.add("python_sample", start=now + pause * (2 * part + 1) // 16, **fields)
            return now + pause, time
        self.stalls[step] = "garbage collection"
        self.trace.range("garbage collection", now + US, pause, domain="Python")
        return now, time + pause
