"""The page's sections for a server and for a start-up."""

from made import MS, Trace
from playwright.sync_api import expect


def test_a_servers_page_marks_its_slow_step_and_shows_its_start_up(show):
    trace, now = Trace().add("process", pid=1), 400 * MS
    load = "a.py:1:f;<frozen importlib._bootstrap>:1:_find_and_load;heavy.py:1:<module>"
    for at in range(0, 400, 10):
        stack = load if at < 300 else "a.py:2:f"
        trace.add("python_sample", start=at * MS, thread=1, value=10 * MS, stack=stack)
    for step in range(40):
        size = 1 + step % 4 * 10
        time = (100 if step == 21 else 10 + size // 10) * MS
        trace.range(f"step[DECODE bs={size}]", now, time)
        now += time
    page = show(trace.save())
    expect(page.locator("#serving .point")).to_have_count(40)
    slow = page.locator("#serving .point.slow").get_attribute("title").replace("\xa0", " ")
    assert slow.startswith("Step 21, decode: 11 tokens in 100 ms, expected 11.0 ms")
    imports = page.locator("#startup .part").first.get_attribute("title").replace("\xa0", " ")
    assert imports.startswith("Imports: 300 ms, 75")
