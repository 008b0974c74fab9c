//! The page on a narrow screen, under a finger.

use serde_json::json;
use sinter_harness::{project, wait_until};

use super::visit;
use crate::browser::Browser;
use crate::client::{body, converge};

const STACK: &str = "customer-facing-services-in-the-northern-region-production";

#[test]
fn a_phone_can_read_the_page_hit_its_buttons_and_scroll_its_timeline() {
    let Some(browser) = Browser::phone() else { return };
    let project = project!();
    let server = project.serve("");
    let group = |count: u32, member| json!({"type": "stack::Group", "properties": {"count": count, "resource_def": member}});
    let members = group(12, json!({"type": "test::Value", "properties": {"value": 1}}));
    converge(
        &server,
        STACK,
        &body(json!({"a_very_long_name_for_the_group_of_primary_database_replicas": members})),
    );
    visit(&browser, &server, STACK);
    browser.wait_for_count(".node.ready", 13);
    browser.screenshot("phone.png");

    let all = |selector: &str, test: &str| {
        let shown =
            format!("[...document.querySelectorAll('{selector}')].filter(it => it.checkVisibility())");
        assert_eq!(
            browser.evaluate(&format!("{shown}.length > 0 && {shown}.every(it => {test})")),
            true,
            "{selector}"
        );
    };
    all("button", "Math.min(it.offsetWidth, it.offsetHeight) >= 44");
    all("html, h1, h2, .row b", "it.scrollWidth <= it.clientWidth");
    all(".node text:not(.type)", "it.getBoundingClientRect().height >= 10");
    all(".row", "it.title.startsWith('a_very_long_name_for_the_group_of_primary_database_replicas')");
    let mut names = browser.texts(".row b");
    let count = names.len();
    names.sort();
    names.dedup();
    assert!(count > 5 && names.len() == count, "{names:?}");

    browser.evaluate("document.getElementById('timeline').scrollIntoView({block: 'center'})");
    let page = browser.evaluate("scrollY");
    browser.swipe_up("#timeline");
    wait_until("the timeline to scroll", || {
        browser.evaluate("document.getElementById('timeline').scrollTop") != 0
    });
    assert_eq!(browser.texts("#details h2"), ["Outputs"]);
    assert_eq!(browser.evaluate("scrollY"), page);
}

#[test]
fn every_badge_has_the_contrast_that_small_text_needs() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    browser.open(&server.url);
    let contrast = |state: &str| {
        browser.evaluate(&format!(
            "(() => {{
                const badge = document.body.appendChild(document.createElement('span'));
                badge.className = 'badge {state}';
                const canvas = new OffscreenCanvas(1, 1).getContext('2d');
                const luminance = (...colours) => {{
                    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
                    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(it => ((it / 255 + 0.055) / 1.055) ** 2.4);
                    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
                }};
                const [style, page] = [badge, document.body].map(it => getComputedStyle(it));
                return luminance(page.backgroundColor, style.backgroundColor) / luminance(style.color);
            }})()"
        ))
    };
    for state in ["waiting", "ready", "running", "failed", "undecided"] {
        assert!(contrast(state).as_f64() >= Some(4.5), "{state}: {}", contrast(state));
    }
}
