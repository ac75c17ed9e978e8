use pagu_documents::Part;
use pagu_testkit::documents::{pdf, pdf_with};

use crate::support::*;

pub fn at(x: u32, y: u32, size: u32, text: &str) -> String {
    format!("BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n")
}

#[tokio::test]
async fn columns_are_read_one_after_the_other_in_whatever_order_they_were_drawn() {
    let left = [
        "The tide comes in over the sand and",
        "the crabs come out to feed on what",
        "the water has brought, until at last the",
    ];
    let right = [
        "sea goes out again and leaves them",
        "to dig themselves in under the weed",
        "and wait there for the next high water.",
    ];
    let line = |(x, lines): (u32, [&str; 3]), row: usize| at(x, 700 - 12 * row as u32, 10, lines[row]);
    let by_rows: String = (0..3).flat_map(|row| [line((50, left), row), line((240, right), row)]).collect();
    let backward: String =
        [(240, right), (50, left)].into_iter().flat_map(|side| (0..3).map(move |row| line(side, row))).collect();
    for body in [by_rows, backward] {
        let expected = format!("# A day on the shore, from dawn until dusk\n\n{} {}", left.join(" "), right.join(" "));
        assert_eq!(
            text("a", pdf(&[&(at(50, 740, 18, "A day on the shore, from dawn until dusk") + &body)])).await,
            expected
        );
    }
}

#[tokio::test]
async fn a_table_stays_a_table_and_a_power_a_power() {
    let rows = [["Port", "Day", "Boats"], ["Oban", "Monday", "12"], ["Mallaig", "", "17"]];
    let cells = rows
        .iter()
        .zip(0..)
        .flat_map(|(row, y)| row.iter().zip(0..).map(move |(cell, x)| at(50 + 90 * x, 700 - 16 * y, 10, cell)));
    let power = "BT /F 10 Tf 50 600 Td (Some 10) Tj /F 7 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts [( drops)-300(f )278(ell)] TJ ET";
    assert_eq!(
        text("a", pdf(&[&(cells.collect::<String>() + power)])).await,
        "| Port | Day | Boats |\n|---|---|---|\n| Oban | Monday | 12 |\n| Mallaig | | 17 |\n\nSome 10^6 drops fell"
    );
}

#[tokio::test]
async fn a_hyphen_goes_only_if_the_typesetter_put_it_there() {
    let lines =
        ["Barnacles are well-known, and most bar-", "nacles on this shore are just as well-", "known as any others."];
    let page: String = lines.iter().zip(0..).map(|(line, row)| at(50, 700 - 12 * row, 10, line)).collect();
    has(&text("a", pdf(&[&page])).await, "most barnacles on this shore are just as well-known as");
}

#[tokio::test]
async fn a_word_cut_inside_a_cell_is_whole_again() {
    let rows = [
        (700, "Item", "Use"),
        (680, "Scraper", "for bar-"),
        (669, "", "nacles only"),
        (650, "Brush", "on sun-"),
        (639, "", "dried barnacles"),
    ];
    let page = rows.map(|(y, item, usage)| at(50, y, 10, item) + &at(200, y, 10, usage)).concat();
    has(&text("a", pdf(&[&page])).await, "| Scraper | for barnacles only |\n| Brush | on sun-dried barnacles |");
}

#[tokio::test]
async fn a_form_shows_its_values_beside_its_labels() {
    let fields = [
        "<</Subtype/Widget/Rect[150 695 300 712]/Parent 5 0 R>>",
        "<</FT/Tx/T(name)/V(Kittiwake)>>",
        "<</Subtype/Widget/FT/Btn/AS/Yes/Rect[150 675 162 690]>>",
    ];
    let file =
        pdf_with(&[&(at(50, 700, 10, "Vessel") + &at(50, 678, 10, "Insured"))], "", "/Annots[4 0 R 6 0 R]", &fields);
    assert_eq!(text("a", file).await, "| Vessel | Kittiwake |\n|---|---|\n| Insured | ☑ |");
}

#[tokio::test]
async fn a_link_has_the_words_that_it_covers_at_their_place() {
    let link = "<</Subtype/Link/Rect[45 656 200 670]/A<</URI(https://tides.example/oban)>>>>";
    let page = [(700, "See the table"), (680, "For high water:"), (660, "the table")].map(|(y, it)| at(50, y, 10, it));
    let file = pdf_with(&[&page.concat()], "", "/Annots[4 0 R]", &[link]);
    let read = pagu_documents::read(&file, pagu_documents::Label::file("a")).await.unwrap();
    assert_eq!((&*read.links[0].text, &read.text[read.links[0].at..]), ("the table", "the table"));
}

#[tokio::test]
async fn asian_fonts_need_no_map_of_their_own() {
    for (encoding, ordering, codes, expected) in [
        ("UniGB-UCS2-H", "GB1", "5BC45C4587F9", "寄居蟹"),
        ("90ms-RKSJ-V", "Japan1", "8A4982CC", "蟹の"),
        ("UniKS-UCS2-H", "Korea1", "AC8C", "게"),
    ] {
        let font = format!(
            "/A<</Subtype/Type0/Encoding/{encoding}/DescendantFonts[<</CIDSystemInfo<</Ordering({ordering})>>>>]>>"
        );
        assert_eq!(
            text("a", pdf_with(&[&format!("BT /A 12 Tf 50 700 Td <{codes}> Tj ET")], &font, "", &[])).await,
            expected
        );
    }
}

#[tokio::test]
async fn a_turned_page_reads_like_an_upright_one() {
    let page = format!("0 1 -1 0 600 0 cm {}{}", at(50, 500, 10, "First."), at(50, 450, 10, "Second."));
    for entries in ["/Rotate 90", ""] {
        assert_eq!(text("a", pdf_with(&[&page], "", entries, &[])).await, "First.\n\nSecond.");
    }
}

#[tokio::test]
async fn a_scanned_page_is_a_picture_and_says_so() {
    let picture =
        "<</Subtype/Image/Width 2/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray/Length 2>>\nstream\n z\nendstream";
    let scan = "600 0 0 800 0 0 cm /X Do";
    let mixed = document("a", pdf_with(&[&at(50, 700, 10, "Cover"), scan], "", "", &[picture])).await;
    let page = |name| mixed.show(&Part { section: Some(name), ..Part::default() }, 999);
    assert_eq!((page("page 1").images.len(), &*page("page 2").images[0].media_type), (0, "image/png"));
    assert!(
        !mixed.is_only_pictures() && mixed.notes[0].ends_with("only a model that sees can read: 2."),
        "{:?}",
        mixed.notes
    );
    assert!(document("a", pdf_with(&[scan], "", "", &[picture])).await.is_only_pictures());
}

#[tokio::test]
async fn damage_costs_only_what_is_damaged_and_is_told() {
    let file = pdf(&[&at(50, 700, 10, "Spring tides"), "BT /Missing 12 Tf (lost) Tj ET"]);
    let without_index = &file[..file.windows(5).position(|it| it == b"xref\n").unwrap()];
    for bytes in [&file[..], without_index] {
        let document = document("a", bytes).await;
        assert_eq!(document.text, "[page 1]\n\nSpring tides\n\n[page 2]\n\n[part of this page could not be read]");
        assert_eq!(document.notes, ["These pages could not be read in full: 2."]);
    }
    has(&refusal("a", &file[..40]).await, "damaged");
    has(&refusal("a", pdf(&["0 0 9 9 re f"])).await, "no text");
    let endless = "<</Subtype/Form/Length 5>>\nstream\n/X Do\nendstream";
    has(&refusal("a", pdf_with(&["/X Do"], "", "", &[endless])).await, "damaged");
}
