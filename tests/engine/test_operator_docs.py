"""docs/operators.md is made from the operator table. To rewrite it, run this test with PREDICTD_WRITE_DOCS=1."""

import os
import textwrap
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
HEAD = """\
# ONNX operators

<!-- Made from the operator table: PREDICTD_WRITE_DOCS=1 pytest tests/engine/test_operator_docs.py -->

predictd runs these {count} operators, in opset 7 and later. A model with any other is refused when it is loaded.

- Tensors hold floats, integers or booleans, and have at most 8 axes. float16 and float64 are computed as float32; an
  output keeps its declared type.
- Shapes are fixed before a run. An input that sets a shape or an axis, such as the second of `Reshape`, must follow
  from constants and from the shapes of the request, not from its data.
- Weights that are denormal count as 0. A 3x3 convolution may turn an infinite input into NaN, in that sample only.

Of the 2,228 node tests in `onnx` 1.24, 1,612 pass and the other 616 are refused by name when they load. Those that
pass include all 1,339 for the operators below on float32, integer and boolean tensors. One, attention spelled out in
float16, is held to two last places, because the engine rounds only once. `pytest -s tests/engine/test_onnx_nodes.py`
counts them.
"""


def page(operators):
    public = [(name, domain, note) for name, domain, note, is_public in operators if is_public and domain != "predictd"]
    parts = [HEAD.format(count=len(public))]
    for domain in sorted({domain for _, domain, _ in public}):
        names = ", ".join(name for name, its_domain, _ in public if its_domain == domain)
        parts.append(f"## Domain `{domain or 'ai.onnx'}`\n\n{textwrap.fill(names, 120)}\n")
    rows = "".join(f"| `{name}` | {note} |\n" for name, _, note in public if note)
    return "\n".join([*parts, f"## Limits\n\n| Operator | Limit |\n|---|---|\n{rows}"])


def test_the_page_lists_the_operators_of_this_build(engine):
    text = page(engine.operators())
    if os.environ.get("PREDICTD_WRITE_DOCS"):
        PAGE.write_text(text)
    assert PAGE.read_text() == text, __doc__
