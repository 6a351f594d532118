//! The page, in a real headless Chromium.

use super::{CHAIN_TIMES, chain, with_log};
use crate::space::Space;
use serde_json::{Value, json};

const HOSTILE: &str = "<!--<script><img src=x onerror=alert(1)>&amp;'\".f90";

/// Uses the page as a reader would, and puts what it saw in the place of the page.
const VISIT: &str = r##"<script>{
const all = (selector) => [...document.querySelectorAll(selector)];
const column = (place, number) => all(`${place} td:nth-child(${number})`).map((cell) => cell.textContent);
const canvas = document.querySelector("canvas");
const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
const key = getComputedStyle(document.querySelector(".key.critical"), "::before").backgroundColor;
const [red, green, blue] = key.match(/\d+/g).map(Number);
const marked = (red | green << 8 | blue << 16 | 255 << 24) >>> 0;
const seen = {
  bySeconds: column("#files", 1),
  marksThePath: pixels.filter((pixel) => pixel === marked).length > 1000,
  background: getComputedStyle(document.body).backgroundColor,
};
all("#files th button")[0].click();
seen.byName = column("#files", 1);
const search = document.querySelector("#search");
search.value = "B";
search.dispatchEvent(new Event("input"));
seen.uses = column("#found .columns > :first-child", 2);
seen.rebuilds = column("#found .columns > :last-child", 1);
seen.fetched = all("img").length + performance.getEntriesByType("resource").length;
document.body.textContent = `SEEN${encodeURIComponent(JSON.stringify(seen))}SEEN`;
}</script>"##;

/// Chromium numbers the dark scheme 0, and the light one 1.
fn visit(space: &Space, scheme: u8) -> Value {
    let page = space.fortmod("report --format html").ok().stdout;
    space.write("page.html", page + VISIT);
    let browser = format!(
        "unset LD_LIBRARY_PATH; chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync $( ((EUID)) || echo --no-sandbox) --user-data-dir=../profile \
         --blink-settings=preferredColorScheme={scheme} --dump-dom page.html"
    );
    let dom = space.output(&browser);
    let mut parts = dom.split("SEEN").nth(1).unwrap().split('%');
    let mut text = String::from(parts.next().unwrap());
    for part in parts {
        text.push(u8::from_str_radix(&part[..2], 16).unwrap().into());
        text += &part[2..];
    }
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[test]
fn the_page_sorts_searches_and_treats_names_as_text() {
    let space = chain();
    // With its folder, the name ends a script element.
    let hostile = format!("</script>{HOSTILE}");
    space.write(&hostile, "subroutine s\nend\n");
    with_log(&space, &[&CHAIN_TIMES[..], &[(&hostile, 1)]].concat());
    let seen = visit(&space, 1);
    assert_eq!(
        seen["bySeconds"],
        json!(["lone.f90", "b.f90", "a.f90", "main.f90", hostile])
    );
    assert_eq!(
        seen["byName"],
        json!([hostile, "a.f90", "b.f90", "lone.f90", "main.f90"])
    );
    assert_eq!(
        (&seen["uses"], &seen["rebuilds"]),
        (&json!(["a"]), &json!(["b.f90", "main.f90"]))
    );
    assert_eq!(
        (&seen["marksThePath"], &seen["fetched"]),
        (&json!(true), &json!(0))
    );
    assert_eq!(seen["background"], "rgb(255, 255, 255)");
    let dark = visit(&space, 0);
    assert_eq!(
        (&dark["background"], &dark["marksThePath"]),
        (&json!("rgb(18, 22, 28)"), &json!(true))
    );
}
