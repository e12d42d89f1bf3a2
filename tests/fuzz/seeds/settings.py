"""The shipped settings, each of their keys alone, the manual's examples, and a token file."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
OTHER_FORMS = """\
--- # anchors, quotes, blocks and tags
cpus: 0-1, 3
publishers: [root, 1000]
listen: [unix:/a, 'tcp:[::1]:0']
models:
  a: &a {file: "./\\xe9", head: {kind: multi-discrete, sizes: [2, 3], log_std: -.inf}, max_batch: !!int 3}
  b: *a
  c:
    file: >-
      c d
    normalize: [{input: x, mean: 1e-3}]
    action: ~
"""
TOKENS = "\ufeff# old, then new\r\n0123456789abcdef\r\n\r\n  fedcba9876543210fedcba9876543210 \n"

shipped = (ROOT / "config/predictd.yaml").read_text()
seeds = [OTHER_FORMS, TOKENS, re.sub(r"(?m)^#.*\n", "", shipped), *re.findall(r"(?m)^# +(\w+: [^ ]+)", shipped)]
for page in sorted(ROOT.glob("docs/*.md")):
    seeds += re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())
for number, text in enumerate(seeds):
    Path(sys.argv[1], str(number)).write_text(text)
