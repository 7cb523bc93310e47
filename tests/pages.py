"""The blocks of code in the project's pages."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def blocks(page, language):
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
