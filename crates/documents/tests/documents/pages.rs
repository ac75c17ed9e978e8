use crate::support::*;

const STORY: &str = "<p>Hermit crabs queue by size when a shell washes up, and then they all move house at once.</p>";

async fn check(cases: &[(&str, &str)]) {
    for (html, expected) in cases {
        assert_eq!(page(html).await.main_text(), *expected, "{html}");
    }
}

#[tokio::test]
async fn what_a_reader_sees_as_apart_stays_apart() {
    check(&[
        ("10<sup>6</sup> cells, e<sup>i x</sup>, 10<sup>-3</sup>, the 2<sup>nd</sup>", "10^6 cells, e^(i x), 10^-3, the 2nd"),
        ("log<sub>2</sub>8 and x<sub>max</sub>", "log₂8 and x_max"),
        ("In 1990<sup><a href=#n>3</a></sup>", "In 1990[3]"),
        ("<del>$20</del> $15", "~~$20~~ $15"),
        ("10<span style='vertical-align: super'>6</span><p style=white-space:pre-wrap>a\nb<h2><img alt=Ebb></h2>", "10^6\n\na\nb\n\n## Ebb"),
        ("<div role=table><div role=row><span role=cell>a</span><span role=cell>b</span></div></div>", "| a | b |\n|---|---|"),
        ("<span class=a>Depth</span><span class=b>12</span> <a href=/a>one</a><a href=/b>two</a>", "Depth 12 one two"),
        ("<b>T</b>ide<i>s</i> and sea&shy;weed", "Tides and seaweed"),
        ("<div>one<div>two</div>three<br>four</div>", "one\n\ntwo\n\nthree\nfour"),
        ("<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac><mo>=</mo><msqrt><mi>b</mi></msqrt></math>", "(a+1)/2 = √b"),
        ("<math><semantics><msup><mi>x</mi><mn>2</mn></msup><annotation>x^{2}</annotation></semantics></math>", "x^2"),
        ("<p># not a heading<p>[page 2]<p>a\u{1b}[0m", "\\# not a heading\n\n\\[page 2]\n\na[0m"),
    ])
    .await;
}

#[tokio::test]
async fn a_number_keeps_its_value() {
    check(&[
        (
            "10<sup>6</sup>5, 10<sup>6</sup>.5, x<sub>i</sub>y, e<sup>2x</sup>, 5 m<sup>2</sup>.",
            "10^(6)5, 10^(6).5, x_(i)y, e^(2x), 5 m^2.",
        ),
        ("3<sup>1</sup>/<sub>2</sub> cups, <sup>3</sup>⁄<sub>4</sub>, m<sup>3</sup>/s", "3 1/2 cups, 3/4, m^3/s"),
        ("10<sup>-</sup><sup>3</sup>, 2<sup>2<sup>3</sup></sup>, 10 <sup>−12</sup>", "10^-3, 2^(2^3), 10 ^−12"),
        ("<span style=display:block>12</span><span style='display: block'>34</span>56", "12\n\n34\n\n56"),
        ("<p style=display:flex><b>12</b><b>34</b><p><b style=margin-right:4px>5</b>6<b>7</b>", "12 34\n\n5 67"),
        ("3<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>5", "3 1/2 5"),
    ])
    .await;
    let half = "<mfrac><mn>1</mn><mn>2</mn></mfrac>";
    for (formula, expected) in [
        ("<mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mrow><mn>2</mn><mi>b</mi></mrow></mfrac>", "(a+1)/(2b)"),
        ("<mfrac><mn>1</mn><mrow><mi>a</mi><mi>b</mi></mrow></mfrac>", "1/(ab)"),
        ("<msup>½<mn>3</mn></msup>", "(1/2)^3"),
        ("<msup><mrow><mo>(</mo>½<mo>)</mo></mrow><mn>3</mn></msup>", "(1/2)^3"),
        ("<msup><mn>-2</mn><mn>2</mn></msup>", "(-2)^2"),
        ("<msup><mi>sin</mi><mn>2</mn></msup><mi>x</mi>", "sin^2 x"),
        ("½<mi>x</mi>", "(1/2) x"),
        ("<mn>2</mn>½", "2 1/2"),
        ("<msqrt><mn>2</mn><mi>b</mi></msqrt>", "√(2b)"),
        ("<mroot><mi>x</mi><mrow><mi>n</mi><mo>+</mo><mn>1</mn></mrow></mroot>", "x^(1/(n+1))"),
        ("<mfrac linethickness=0><mn>5</mn><mn>2</mn></mfrac>", "[5; 2]"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>", "_6^14 C"),
    ] {
        check(&[(&format!("<math>{}</math>", formula.replace('½', half)), expected)]).await;
    }
    assert_eq!(text("a.rtf", r"{\rtf1 10{\super 6}5 and 3{\super 1}/{\sub 2}}").await, "10^(6)5 and 3 1/2");
}

#[tokio::test]
async fn what_the_eye_sees_is_kept_without_icons_and_copies() {
    check(&[
        ("<p>Depth <span aria-hidden=true>42 m</span>, <span aria-hidden=true>−</span>5", "Depth 42 m, −5"),
        ("<p><span class=material-icons aria-hidden=true>home</span>Oban<span aria-hidden=true> »</span>", "Oban"),
        ("<p><span class=sr-only>Costs $19.99</span><span aria-hidden=true>$19<sup>99</sup></span>", "Costs $19.99"),
        ("<p aria-hidden=true>Ebb<p aria-hidden=true>Ebb<div class=modal aria-hidden=true>Sign in</div>", "Ebb"),
        ("<span><math><mi>x</mi></math></span><span aria-hidden=true>x again</span>", "x"),
        ("Port<select><option>Oban<option selected>Mull</select>Boats<input value=17>", "Port Mull Boats 17"),
        ("<select multiple><option>Oban<option selected>Mull</select>", "Oban, ☑ Mull"),
        ("a<select><option value=''>Choose</select><input type=hidden value=b><input type=password value=c>", "a"),
        (
            "<p>a</p><iframe srcdoc='<title>t</title><p>Low &amp;amp; high'>b</iframe><iframe hidden srcdoc=c></iframe>",
            "a\n\nLow & high",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_refresh_replaces_no_article_and_is_never_the_text() {
    let refresh = |target: &str| format!("<meta http-equiv=refresh content='0{target}'>");
    let unscripted = format!("<noscript>{}</noscript>", refresh(";url=/plain"));
    let article = page(format!("{unscripted}{STORY}")).await;
    assert!(article.redirect.is_none() && article.text.starts_with("Hermit"), "{article:?}");
    assert_eq!(page(format!("{unscripted}<p>Loading…")).await.redirect.as_deref(), Some("https://sea.test/plain"));

    has(&refusal("a.html", refresh(";url=t.html") + "Redirecting…").await, "sends its reader on to `t.html`");
    for target in ["", ";url=b", ";url=/a/b#top"] {
        has(
            &refusal("https://sea.test/a/b", format!("<html>{}Redirecting…", refresh(target))).await,
            "only reloads itself",
        );
    }
    has(&page(refresh("") + STORY).await.text, "Hermit");
}

#[tokio::test]
async fn styles_that_are_never_closed_are_read() {
    for start in ["<font size=2>", "<b><i>", "<span class=a>", "<p><font color=#N>"] {
        let lines: String = (0..1_500).map(|n| format!("{}line {n}<br>", start.replace('N', &n.to_string()))).collect();
        let text = page(lines + "<span hidden>unseen</span>").await.text;
        assert!(text.lines().filter(|it| !it.is_empty()).eq((0..1_500).map(|n| format!("line {n}"))), "{start}");
    }
}

#[tokio::test]
async fn lists_keep_their_numbers_and_code_its_lines() {
    check(&[
        ("<ol start=3><li>a<li value=7>b<ul><li>c</ul><li>d</ol>", "3. a\n7. b\n   - c\n8. d"),
        ("<ol type=I reversed><li>a<li>b</ol>", "II. a\nI. b"),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n\n> b"),
        ("<pre><code class=language-py>if tide:<br>    swim()<br></code></pre>", "```py\nif tide:\n    swim()\n```"),
        ("<pre><div>a</div><div>b</div></pre>", "```\na\nb\n```"),
        ("<pre><span class=linenos>1</span>```\n# a</pre>", "````\n```\n# a\n````"),
    ])
    .await;
}

#[tokio::test]
async fn every_cell_stays_under_its_heading() {
    let head = "<table><tr><th>Port<th>Day<th>Boats";
    for (rows, expected) in [
        (
            "<tr><td rowspan=2>Oban<td>Monday<td>12<tr><td>Tuesday<td>17",
            "| Oban | Monday | 12 |\n| Oban | Tuesday | 17 |",
        ),
        ("<tr><td>Oban<td style=display:none>7<td hidden>8<td>Mon<td>12", "| Oban | Mon | 12 |"),
        ("<tr><td>Oban<td style=visibility:hidden>Mon<td>12", "| Oban | | 12 |"),
        ("<tr><td colspan=2>All<td>29<tr><td><td>a|b<td>0", "| All | All | 29 |\n| | a\\|b | 0 |"),
        ("<tr><td><p>Oban</p><td><p>Mon</p><p>Tue</p><td><ul><li>1<li>2</ul>", "| Oban | Mon; Tue | 1; 2 |"),
        (
            "<tr><td><img alt=Yes src=a><td><svg><title>No</title></svg><td><i class='fa fa-check'></i>",
            "| Yes | No | ✓ |",
        ),
        (
            "<tr><td><span aria-hidden=true>✗</span><td><i class=icon-times></i><td><input type=checkbox checked>",
            "| ✗ | ✗ | ☑ |",
        ),
    ] {
        assert_eq!(
            page(format!("{head}{rows}")).await.text,
            format!("| Port | Day | Boats |\n|---|---|---|\n{expected}")
        );
    }
    check(&[("<table><tr><td><h2>Tides</h2><p>Twice a day<td>Beside", "## Tides\n\nTwice a day\n\nBeside")]).await;
}

#[tokio::test]
async fn furniture_is_set_aside_and_no_section_is_taken_for_it() {
    let section = |id: &str| format!("<section id={id}><h2>On {id}</h2><p>All about {id}.</p></section>");
    let sections = ["related-work", "comments", "social-life", "navigation", "cookies"];
    let document = page(format!(
        "<title>Vacancy chains</title><header><a href=/>Home</a></header><nav><a href=/shop>Shop</a></nav><article>{}{}\
         <div class=share-bar>Share this</div></article><div class=sidebar>Subscribe today</div><footer>Imprint</footer>",
        STORY.repeat(20),
        sections.map(section).concat()
    ))
    .await;
    let (main, around) = document.text.split_at(document.main_text().len());
    assert!(main.starts_with("# Vacancy chains\n\nHermit crabs queue"), "{main}");
    sections.iter().for_each(|id| has(main, &format!("## On {id}\n\nAll about {id}.")));
    for furniture in ["Home", "Shop", "Share this", "Subscribe today", "Imprint"] {
        assert!(!main.contains(furniture) && around.contains(furniture), "{furniture}");
    }
}

#[tokio::test]
async fn a_body_is_kept_whatever_its_wrapper_is_called_and_however_uneven_its_parts() {
    for wrapper in ["div class=sidebar", "div class=comments", "div aria-hidden=true", "aside", "noscript", "form"] {
        assert_eq!(
            page(format!("<body><{wrapper}>{}", STORY.repeat(20))).await.main_text().matches("Hermit").count(),
            20,
            "{wrapper}"
        );
    }
    let manual = format!(
        "<div class=part><h2>Short</h2><p>One line.</div><div class=part><h2>Long</h2>{}</div>",
        STORY.repeat(99)
    );
    has(page(manual).await.main_text(), "## Short\n\nOne line.\n\n## Long");
}

#[tokio::test]
async fn hidden_text_is_left_out_but_folds_and_streamed_parts_are_not() {
    check(&[
        ("<p>Seen<p hidden>a<p style='display: none'>b<template>c</template><script>d</script>", "Seen"),
        ("<div role=tabpanel hidden>Tab</div><details><summary>More</summary>Fold</details>", "Tab\n\nMore\n\nFold"),
        (
            "<p>Before</p><!--$?--><template id=B:0></template><p>Loading…</p><!--/$--><p>After</p>\
             <div hidden id=S:0><p>Low water</p><template id=P:1></template></div><div hidden id=S:1>at six</div><script>$RC()</script>",
            "Before\n\nLow water\n\nat six\n\nAfter",
        ),
    ])
    .await;
    let unplaced = page("<p>Loading…</p><div hidden id=S:0><p>Low water is at six.</div><script>$RC()</script>").await;
    assert!(unplaced.text == "Low water is at six." && !unplaced.needs_browser, "{unplaced:?}");
}

#[tokio::test]
async fn a_placeholder_is_known_for_one() {
    for body in
        ["<div id=root></div>", "<p>Loading…", "<noscript>You need to enable JavaScript.</noscript>", "<h1>App</h1>"]
    {
        assert!(
            page(format!("<title>App</title><body>{body}<script src=a.js></script>")).await.is_placeholder,
            "{body}"
        );
    }
    for html in ["<p>The loading dock is shut.<script>a()</script>", "<p>Loading…"] {
        assert!(!page(html).await.needs_browser, "{html}");
    }
    let moved = page("<meta http-equiv=Refresh content=\"0; URL='../new?a=1'\">Redirecting…").await;
    assert_eq!(moved.redirect.as_deref(), Some("https://sea.test/new?a=1"));
    assert_eq!(page(format!("<meta http-equiv=refresh content='300; url=/next'>{STORY}")).await.redirect, None);
}

#[tokio::test]
async fn a_page_gives_its_title_date_authors_and_links() {
    let document = page(
        r#"<title>Tides - Sea</title><base href=/x/><meta property=og:title content=Tides><script type="application/ld+json">
        {"@graph": [{"datePublished": "2024-03-09T08:00:00Z", "author": [{"name": "A. Limpet"}, "B. Whelk"]}]}</script>
        <p>See <a href="y#z">the table</a>, <a href="mailto:a@sea.test">write</a> or <a href="/a/b#top">go up</a>."#,
    )
    .await;
    assert_eq!((document.title.as_deref(), document.date.as_deref()), (Some("Tides"), Some("2024-03-09")));
    assert_eq!(document.authors, ["A. Limpet", "B. Whelk"]);
    assert_eq!(
        document.links.iter().map(|it| (&*it.text, &*it.url)).collect::<Vec<_>>(),
        [("the table", "https://sea.test/x/y#z")]
    );
}

#[tokio::test]
async fn an_encoding_may_be_named_late_or_not_at_all() {
    let script = format!("<script>{}</script>", "var a;".repeat(1_000));
    for (named, encoding, words) in [
        ("<meta charset=windows-1251>", encoding_rs::WINDOWS_1251, "Да"),
        ("", encoding_rs::GBK, "寄居蟹排队换壳，从大到小。"),
    ] {
        assert_eq!(page(encoding.encode(&format!("{script}{named}<p>{words}")).0).await.text, words);
    }
}

#[tokio::test]
async fn endless_nesting_is_refused_by_its_limit() {
    for tag in ["<div>", "<b><div>", "<table><td>", "<svg>"] {
        has(&refusal("a.html", tag.repeat(200_000)).await, "nested over 1000 deep");
    }
    assert_eq!(page("<div><b>".repeat(490) + "deep").await.text, "deep");
}
