"""What `torch.export` gets past under `assist()`, and whether its programs then equal eager."""

import argparse
import contextlib
import json
import logging
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from checked_programs import OUTCOMES, WRONG, claim_exports, outcome, random_case
from measuring import print_table

from shapegate.frontends.pytorch import assist


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=600, help="how many random ones; each fifth is strict")
    parser.add_argument("--claims", type=Path, help="a file of claims, one JSON object a line")
    arguments = parser.parse_args()
    logging.disable(logging.ERROR)
    if arguments.claims:
        claims = [json.loads(line) for line in arguments.claims.read_text().splitlines()]
        groups = {truth: [c for c in claims if c["truth"] == truth] for truth in ("implied", "not-implied")}
        rows = [
            [
                truth,
                len(group),
                *(sum(claim_exports(c, how()) for c in group) for how in (contextlib.nullcontext, assist)),
            ]
            for truth, group in groups.items()
        ]
        print_table("Claims", ["Truth", "Count", "Export alone", "Export under assist()"], rows)
    outcomes = [outcome(seed, strict=seed % 5 == 0) for seed in range(arguments.programs)]
    counts = Counter(outcomes)
    print_table("Random programs", ["Outcome", "Count"], [[text, counts[text]] for text in OUTCOMES])
    for seed in (seed for seed, text in enumerate(outcomes) if text == WRONG):
        print(f"seed {seed}\n{random_case(seed).source}")
    return 1 if counts[WRONG] else 0


if __name__ == "__main__":
    sys.exit(main())
