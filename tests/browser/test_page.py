"""The page as a reader meets it: at a desk, on a phone, with only a keyboard, and on paper."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Page
from pypdf import PdfReader

from fleet import LONG_REASON, MARKUP

Visit = Callable[..., Page]


def names(page: Page) -> list[str]:
    return page.locator(".bucket h2").all_text_contents()


def unfold(page: Page) -> None:
    page.evaluate("document.querySelectorAll('.bucket').forEach((card) => (card.open = true))")


def test_it_says_what_judged_it_and_puts_a_loss_for_good_first(visit: Visit, sixty: Path, pictures: Path) -> None:
    page = visit(sixty)
    page.screenshot(path=pictures / "desktop.png")
    policy_hash = hashlib.sha256(sixty.with_name("policy.yaml").read_bytes()).hexdigest()
    assert f"policy.yaml (SHA-256 {policy_hash})" in page.inner_text("header")
    assert names(page)[:2] == ["zz-invoices", "prod-archive"]
    assert len(names(page)) == 60


def test_a_bucket_without_a_policy_does_not_look_like_one_that_passed(visit: Visit, sixty: Path) -> None:
    page = visit(sixty)
    unmatched, passed = (page.locator(f'.bucket:has(h2:text-is("{name}"))') for name in ("dev-scratch", "prod-logs"))
    assert unmatched.locator("summary .badge").all_inner_texts() == ["No policy"]
    assert passed.locator("summary .badge").all_inner_texts() == ["No findings"]
    colour = "(card) => getComputedStyle(card).borderLeftColor"
    assert unmatched.evaluate(colour) != passed.evaluate(colour)


def test_every_exemption_is_listed_whole_with_its_end(visit: Visit, sixty: Path, pictures: Path) -> None:
    page = visit(sixty)
    page.get_by_role("searchbox").fill("prod-import")
    unfold(page)
    page.screenshot(path=pictures / "exemptions.png", full_page=True)
    assert LONG_REASON in page.inner_text(".reason")
    endless, expired, dated = page.locator("#exemptions li").all_inner_texts()
    assert "no end" in endless
    assert re.search(f"{re.escape(MARKUP)}.*until 2020-01-31, expired", expired, re.DOTALL)
    assert re.search(f"{LONG_REASON}.*until 2099-06-30.*prod-import", dated, re.DOTALL)
    assert page.locator("img").count() == 0


def test_a_name_finds_its_bucket_first_and_no_bucket_that_only_mentions_it(visit: Visit, sixty: Path) -> None:
    page = visit(sixty)
    page.get_by_role("searchbox").fill(" Prod-Logs ")
    assert names(page) == ["prod-logs", "prod-logs-eu"]
    page.get_by_role("searchbox").fill("prod-lo")
    assert names(page)[-1] == "prod-archive", "a part of a name finds names, and then text"
    page.get_by_role("searchbox").fill("expires-too-soon payments")
    assert names(page) == ["zz-invoices"]


def test_teams_and_tiles_filter_together_and_say_so(visit: Visit, sixty: Path) -> None:
    page = visit(sixty)
    page.get_by_label("Team").select_option("search")
    page.get_by_role("button", name="Critical").click()
    assert names(page) == ["prod-archive"]
    assert page.inner_text("output") == "1 of 60: Critical, team search"


@pytest.mark.parametrize("width", [320, 390])
def test_nothing_is_cut_off_on_a_phone(visit: Visit, sixty: Path, pictures: Path, width: int) -> None:
    page = visit(sixty, width, 844)
    page.screenshot(path=pictures / f"phone-{width}.png")
    unfold(page)
    page.locator('.bucket:has(h2:text-is("prod-logs"))').screenshot(path=pictures / f"timeline-{width}.png")
    cut_off = """() => [...document.querySelectorAll('.bucket *, header *, search *, #exemptions *')]
        .filter((part) => {
            const frame = (part.closest('.bucket') ?? document.body).getBoundingClientRect();
            return part.getBoundingClientRect().right > frame.right + 0.5;
        }).map((part) => part.outerHTML.slice(0, 80))"""
    assert page.locator(".track li").count() > 100
    assert page.evaluate(cut_off) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_keyboard_reaches_everything_and_the_focus_shows(visit: Visit, sixty: Path, pictures: Path) -> None:
    page = visit(sixty)
    focus = """() => {
        const part = document.activeElement, style = getComputedStyle(part), box = part.getBoundingClientRect();
        return {tag: part.tagName, outline: style.outlineStyle == 'none' ? 0 : parseFloat(style.outlineWidth),
                covered: !part.contains(document.elementFromPoint(box.left + 12, box.top + 8))};
    }"""
    stops = []
    for key in ["Tab"] * 40 + ["Shift+Tab"] * 25:
        page.keyboard.press(key)
        stops.append(page.evaluate(focus))
    page.screenshot(path=pictures / "focus.png")
    assert {stop["tag"] for stop in stops} == {"A", "BUTTON", "INPUT", "SELECT", "SUMMARY"}
    assert [stop for stop in stops if stop["outline"] < 3 or stop["covered"]] == []

    unfolded = page.locator(".bucket[open]").count()
    page.keyboard.press("Enter")
    assert abs(page.locator(".bucket[open]").count() - unfolded) == 1
    page.get_by_role("button", name="No policy").press("Space")
    assert names(page) == ["dev-scratch"]


def test_paper_has_every_finding_and_no_bar_over_it(visit: Visit, sixty: Path, pictures: Path) -> None:
    page = visit(sixty)
    page.get_by_label("Team").select_option("payments")
    page.evaluate("document.querySelectorAll('.bucket').forEach((card) => (card.open = false)); scrollTo(0, 700)")
    page.pdf(path=pictures / "print.pdf", print_background=True)
    first, *rest = [" ".join(sheet.extract_text().split()) for sheet in PdfReader(pictures / "print.pdf").pages]
    assert first.index("20 of 60: team payments") < first.index("zz-invoices")
    assert "expires-too-soon" in first
    assert not any("of 60" in sheet for sheet in rest)
    assert page.locator(".bucket[open]").count() == 0, "the screen is as it was"
    page.emulate_media(media="print")
    assert page.locator("search").evaluate("(bar) => getComputedStyle(bar).position") == "static"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1100), ("dark", 390)])
def test_axe_finds_nothing(visit: Visit, sixty: Path, pictures: Path, scheme: str, width: int) -> None:
    page = visit(sixty, width, color_scheme=scheme)
    page.screenshot(path=pictures / f"{scheme}.png")
    page.evaluate("document.querySelectorAll('.bucket').forEach((card, place) => (card.open = place < 14))")
    results = Axe().run(page, options={"resultTypes": ["violations"]})
    assert results.violations_count == 0, results.generate_report()
    assert "color-contrast" in [rule["id"] for rule in results.response["passes"]]


def test_an_audit_with_a_gap_and_a_brake_fits_a_phone_and_passes_axe(visit: Visit, audit: Path, pictures: Path) -> None:
    page = visit(audit, 390, 844)
    unfold(page)
    page.screenshot(path=pictures / "audit.png", full_page=True)
    assert sorted(names(page)) == ["closed", "data"]
    assert "switched off" in page.inner_text('.bucket:has(h2:text-is("data"))')
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    results = Axe().run(page, options={"resultTypes": ["violations"]})
    assert results.violations_count == 0, results.generate_report()


def test_without_scripts_every_bucket_can_still_be_read(visit: Visit, sixty: Path) -> None:
    page = visit(sixty, java_script_enabled=False)
    assert page.locator(".bucket:visible").count() == 60
    assert not page.locator("search").is_visible()


def test_ten_thousand_buckets_come_a_page_at_a_time_and_all_can_be_found(visit: Visit, ten_thousand: Path) -> None:
    page = visit(ten_thousand)
    assert len(names(page)) == 200
    page.get_by_role("button", name="Show more (9,800 left)").click()
    assert len(names(page)) == 400
    assert page.evaluate("document.activeElement.querySelector('h2').textContent") == names(page)[200]
    page.get_by_role("searchbox").fill("prod-data-09992")
    assert names(page) == ["prod-data-09992"]
    page.get_by_role("searchbox").fill("team platform")
    assert page.inner_text("output").startswith("3,331 of 10,000")
