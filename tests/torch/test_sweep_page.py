"""A sweep's page, in a browser."""

import browser
import pytest
from finding import REGEX

pytestmark = pytest.mark.sim_only("needs several kinds of card")

MARKUP = "<img src=x onerror=alert(1)>&amp;'\"<!--" + " long" * 40
WIDTHS = "bars => bars.map(bar => bar.getBoundingClientRect().width)"


def test_the_bars_compare_the_rows_and_values_stay_text(gpu, sweep):
    flags = ["--sim", "64M,128M", "--vary", "f=8,100", "--vary", f"v={MARKUP}", "--headroom", 0]
    program = sweep.trainee("fixed={f}", "print=steps", "note={v}")
    sweep.report(*flags, *REGEX, "--html", "page.html", *program)
    with browser.opened() as chromium:
        page, surprises = chromium.new_page(viewport={"width": 420, "height": 800}), []
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda happened: surprises.append(str(happened)))
        page.goto((gpu.folder / "page.html").as_uri())
        sizes, memory = (
            page.locator(f'svg[aria-label^="{title}"] .area').evaluate_all(WIDTHS)
            for title in ("Largest batch", "Memory")
        )
        assert [60 * width / max(sizes) for width in sizes] == pytest.approx([28, 60, 0, 14], 0.01)
        assert [128 * w / max(memory) for w in memory] == pytest.approx([64, 128, 102, 128], 0.01)
        assert page.locator("td").all_text_contents().count(MARKUP) == 4
        assert page.locator("img").count() == 0 and surprises == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
