"""The page in Chromium."""

import hashlib
import json
import re
import shutil

import pytest
import yaml
from support.builds import Build, build, tokgraft
from support.folders import manifest
from support.reports import page_of, rows_of, summary_of

from tokgraft.formats import stored

pytestmark = pytest.mark.heavy
A4 = {"width": round((210 - 2 * 14) / 25.4 * 96), "height": 1000}
"""In pixels, inside the page's margins."""


@pytest.fixture
def browse():
    """Open a build's page. It may log nothing, open no dialog and request nothing but itself."""
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        browser, events = playwright.chromium.launch(executable_path=shutil.which("chromium")), []

        def open_page(built, **options):
            page, url = browser.new_page(**options), (built.results / "report.html").as_uri()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: events.append(str(what)))
            page.on("request", lambda request: request.url == url or events.append(request.url))
            page.goto(url)
            return page

        yield open_page
        browser.close()
    assert events == []


def found(page, query, column=2):
    page.fill("#search", query)
    return page.locator(f"#rows td:nth-child({column})").all_text_contents()


def test_sizes_search_and_the_plot(browse, on_smollm2):
    page = browse(on_smollm2)
    tokenizer = stored.load(on_smollm2[1200])
    texts = {id: tokenizer.text(tokenizer.tokens[id]) for id in range(49152, 49152 + 1200)}
    for size in (1200, 300):
        page.select_option("#tokens select.size", str(size))
        expected = [id for id, text in list(texts.items())[:size] if "患者".encode() in text]
        assert expected and sorted(map(int, found(page, "患者", 1))) == expected
        since = dict(zip(found(page, "患者", 1), found(page, "患者", 4), strict=True))
        assert since == {str(id): "300" if id < 49152 + 300 else "1,200" for id in expected}
        assert page.locator(f"#passages [data-size='{size}']:visible").count() == page.locator(".pair").count()
    assert found(page, "患者 ") == found(page, "患者") and found(page, "49160", 1) == ["49160"]
    assert found(page, "<|tool", 1) == [str(manifest(on_smollm2[300])["special_tokens"]["<|tool|>"])]
    assert not any("\\x" in text for text in found(page, "")[:50]) and "fragment" in found(page, "\\x")[0]

    page.fill("#search", "")
    page.select_option("#order", "unused")
    assert page.inner_text("#found") == f"{rows_of(on_smollm2)[0]['unused_new_tokens']} of 301 tokens"
    page.hover("#plot", position={"x": 1, "y": 50})
    assert page.inner_text("#readout") == f"{summary_of(on_smollm2)['base']['(all)']['tokens']:,} at 0 (measured)"


def test_back_shows_the_data_of_the_controls(browse, on_llama):
    page = browse(on_llama)
    other = ({"300", "1200"} - {page.input_value("#tokens select.size")}).pop()
    page.select_option("#tokens select.size", other)
    before = found(page, "患"), page.inner_text("#found")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("text => document.getElementById('found').textContent == text", arg=before[1])
    assert (page.input_value("#tokens select.size"), page.input_value("#search")) == (other, "患")
    assert page.locator("#rows td:nth-child(2)").all_text_contents() == before[0]
    assert page.locator(f"#passages [data-size='{other}']:visible").count() == page.locator(".pair").count()


@pytest.mark.parametrize("mode", ["add", "replace", "trim"])
def test_printed_on_a4_nothing_is_cut_and_new_tokens_are_marked(browse, mixed, removing, mode):
    page = browse(mixed if mode == "add" else removing("qwen", mode)[0], viewport=A4, color_scheme="dark")
    page.emulate_media(media="print")
    edges = page.eval_on_selector_all("th, td, pre, dd", "all => all.map(each => each.getBoundingClientRect().right)")
    assert max(edges) <= A4["width"] and page.is_visible("th:text('Protected texts changed')")
    assert page.eval_on_selector_all(".scroll", "all => all.every(each => each.scrollHeight <= each.clientHeight + 1)")
    assert page.is_visible("#config") and page.is_visible("#hashes")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    mark = "each => [getComputedStyle(each).fontWeight, getComputedStyle(each).borderBottomWidth]"
    new, old = (page.eval_on_selector(f"#passages .pair .tokens span{kind}", mark) for kind in (".new", "[class='']"))
    assert (new, old) == (["600", "2px"], ["400", "1px"])


@pytest.mark.parametrize("mode", ["replace", "trim"])
def test_the_page_of_a_mode_that_removes(browse, removing, mode):
    built, _ = removing("qwen", mode)
    page, summary = browse(built), summary_of(built)
    assert re.fullmatch(
        f"{mode.title()} (to )?(about )?{summary['recommended']['size']:,} tokens", page.inner_text("h1")
    )
    assert all(0 <= float(dot.get_attribute("cy")[:-1]) <= 100 for dot in page.locator("#plot circle[cy]").all())
    for size in summary["sizes"]:
        page.select_option("#removed select.size", str(size["size"]))
        assert f"{size['removed']} of the base's tokens are gone" in page.inner_text("#removed")
        tokenizer = stored.load(built[size["size"]])
        listed = dict(zip(found(page, "", 1), found(page, ""), strict=True))
        whole = {id: text for id, text in listed.items() if not text.endswith(("fragment", "special"))}
        assert whole and all(tokenizer.text(tokenizer.tokens[int(id)]).decode() == text for id, text in whole.items())


def test_a_normalising_base_that_loses_text_and_no_passages(browse, on_lossy):
    page = browse(on_lossy)
    page.select_option("#tokens select.size", "1500")
    assert found(page, "，") == found(page, ",") != []
    assert "unknown" in found(page, "患者", 3)[0]
    assert page.locator("#passages").count() == 0 and "medical-zh" not in page.content()


def test_the_page_of_the_unigram_method(browse, by_unigram):
    page = browse(by_unigram)
    changed = summary_of(by_unigram)["sizes"][0]["other_changed"]
    assert page.locator(".figures").first.locator("tr > :last-child").all_inner_texts()[::2] == [
        "Other texts changed",
        f"{changed:,}",
    ]
    assert "Given up" in page.inner_text(".promises:visible")


def test_from_scratch_the_plot_counts_as_the_headline_does(browse, scratch_unigram):
    page = browse(scratch_unigram)
    page.locator("#plot circle:not(#cursor)").hover(force=True)
    assert " at 2,000 (measured" in page.inner_text("#readout")


def test_the_config_and_the_command_on_the_page_build_the_same(browse, tmp_path, llama_style, mixed):
    shutil.copy(llama_style, tmp_path / "base.model")
    shutil.copy(mixed.folder / "=1+1.txt", tmp_path / "text.txt")
    built = build(tmp_path, base="base.model", corpus="text.txt", new_tokens=20, special_tokens=["<|a|>"])
    page, version = browse(built), manifest(built[20])["version"]
    assert hashlib.sha256((tmp_path / "text.txt").read_bytes()).hexdigest() in page.inner_text("#hashes")
    rebuilt = tokgraft(*page.inner_text("#rebuild").replace('"', "").split()[1:], cwd=tmp_path)
    assert rebuilt.returncode == 0, rebuilt.stderr
    shutil.rmtree(built.results)
    assert manifest(build(tmp_path, **yaml.safe_load(page.inner_text("#config")))[20])["version"] == version


def test_hostile_text_on_a_dark_phone(browse, mixed, scratch_unigram):
    for built in (scratch_unigram, mixed):
        page = browse(built, viewport={"width": 360, "height": 700}, color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 28)"
    assert "</script" in found(page, "</script")[0]
    assert "</script><img src=x onerror=alert(1)>" in page.text_content("#passages")


def test_a_long_list_makes_rows_only_on_demand(browse, on_llama, tmp_path):
    ids, copy = [*range(100_000)], Build(tmp_path, 0, "")
    columns = {"texts": [f"word{id}" for id in ids], "parts": [[] for _ in ids], "learned": len(ids)}
    sizes = {size: {"ranks": ids, "ids": ids, "uses": ids} for size in ("300", "1200")}
    before, data, after = re.split(r'(?<=application/json">)(.*?)(?=</script>)', page_of(on_llama))
    copy.results.mkdir(parents=True)
    long = before + json.dumps(json.loads(data) | columns | {"sizes": sizes}) + after
    (copy.results / "report.html").write_text(long, "utf-8")
    page = browse(copy)
    assert page.inner_text("#found") == "100,000 of 100,000 tokens"
    assert page.locator("#rows tr").count() == 100
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    page.locator("#rows tr").nth(199).wait_for(state="attached")
    page.select_option("#order", "uses")
    assert page.locator("#rows td").first.inner_text() == "99999"
