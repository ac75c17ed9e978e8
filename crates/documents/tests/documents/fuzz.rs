use pagu_documents::{Document, Label, Part, read};
use pagu_testkit::{documents::pdf, fuzz};

use crate::{office::*, others::*};

/// A parser that crashes is only an error to its caller, but one with these words.
async fn survives(name: &str, bytes: &[u8]) {
    match read(bytes, Label::file(name)).await {
        Ok(document) => drop(document.show(&Part::default(), 500)),
        Err(error) => assert!(!error.to_string().contains("or needs over"), "{name}: {error}"),
    }
}

#[tokio::test]
async fn formats() {
    let page = "<title>A</title><ol start=2><li>a<sup>2</sup></ol><table><tr><td rowspan=2 colspan=2>é<td>b<tr><td>c</table><pre>x</pre>\
                <template id=B:0></template><div hidden id=S:0><math><mfrac><mn>1<mn>2</math></div><nav><a href=//a id=b>c</a></nav>";
    let drawing = "BT /F 10 Tf 50 700 Td 12 TL (a b) Tj [(c) -900 (d)] TJ (e-) ' 90 0 Td 4 Ts (f) Tj ET 2 0 0 2 0 0 cm";
    type Wrap = fn(&str) -> Vec<u8>;
    let samples: [(&str, &str, Wrap); 7] = [
        ("a.html", page, |text| text.into()),
        ("a.rtf", RTF, |text| text.into()),
        ("a.rss", FEED, |text| text.into()),
        ("a.eml", &mail(), |text| text.into()),
        ("a.docx", WORD, word),
        ("a.xlsx", SHEET, excel),
        ("a.pdf", drawing, |text| pdf(&[text])),
    ];
    for (name, sample, wrap) in samples {
        for input in fuzz(60, &[sample]) {
            survives(name, &wrap(&String::from_utf8_lossy(&input))).await;
        }
    }
}

#[test]
fn passages_hold_all_the_text() {
    let sample = format!(
        "# A\n\n[page 1]\n\n| a |\n|---|\n| b |\n\n```\n# c\n```\n## é\n{}\n\n[around the main text]\n\nd",
        "word. ".repeat(300)
    );
    for input in fuzz(500, &[sample]) {
        let document = Document::markdown(String::from_utf8_lossy(&input));
        let joined: String = document.passages().iter().flat_map(|passage| passage.text.split_whitespace()).collect();
        assert_eq!(joined, document.text.split_whitespace().collect::<String>());
        for (find, section, offset) in
            [(None, None, 1), (Some("word a"), Some("page 1"), 0), (None, Some("é"), usize::MAX)]
        {
            document.show(&Part { find, section, offset }, 200);
        }
    }
}
