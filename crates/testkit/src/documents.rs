//! Small documents, made from their parts.

use std::io::Write;

use flate2::{Compression, Crc, write::DeflateEncoder};

pub fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let (mut zip, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in files {
        let (content, mut sum, mut packer) =
            (content.as_ref(), Crc::new(), DeflateEncoder::new(Vec::new(), Compression::fast()));
        sum.update(content);
        packer.write_all(content).unwrap();
        let packed = packer.finish().unwrap();
        let numbers = [sum.sum(), packed.len() as u32, content.len() as u32, name.len() as u32].map(u32::to_le_bytes);
        let header = [&[20, 0, 0, 0, 8, 0, 0, 0, 33, 0][..], &numbers.concat()].concat();
        directory.extend(
            [b"PK\x01\x02\x14\0", &header[..], &[0; 10], &(zip.len() as u32).to_le_bytes(), name.as_bytes()].concat(),
        );
        zip.extend([b"PK\x03\x04", &header[..], name.as_bytes(), &packed].concat());
    }
    let (count, places) =
        ((files.len() as u16).to_le_bytes(), [directory.len(), zip.len()].map(|it| (it as u32).to_le_bytes()));
    [&zip[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &places.concat(), b"\0\0"].concat()
}

/// An Office file whose main part is in the language `kind`. Each other part is named for its relation, which is also its id.
pub fn package(kind: &str, main: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let relation = |id: &str, target: &str| format!("<Relationship Id='{id}' Type='x/{id}' Target='{target}'/>");
    let relations: String = parts.iter().map(|(name, _)| relation(name, name)).collect();
    let own = [
        ("_rels/.rels", format!("<Relationships>{}</Relationships>", relation("officeDocument", "main.xml"))),
        ("main.xml", format!("<main xmlns='x/{kind}/main'>{main}</main>")),
        ("_rels/main.xml.rels", format!("<Relationships>{relations}</Relationships>")),
    ];
    zip(&own.into_iter().chain(parts.iter().map(|(name, part)| (*name, part.to_string()))).collect::<Vec<_>>())
}

pub fn word_file(paragraphs: &[&str]) -> Vec<u8> {
    let body: String = paragraphs.iter().map(|text| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")).collect();
    package("wordprocessingml", &format!("<w:body>{body}</w:body>"), &[])
}

/// A PDF with one page for each list of drawing operators. The font `/F` is Helvetica.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    pdf_with(pages, "", "", &[])
}

/// `fonts` and `entries` go in each page. `more` are the objects from number 4 on, of which the first may be drawn as `/X`.
pub fn pdf_with(pages: &[&str], fonts: &str, entries: &str, more: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + more.len() + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".into(),
    ];
    objects.extend(more.iter().map(ToString::to_string));
    for page in pages {
        let (resources, content) = (format!("/Font<</F 3 0 R{fonts}>>/XObject<</X 4 0 R>>"), objects.len() + 2);
        objects.push(format!("<</Type/Page/Parent 2 0 R/Resources<<{resources}>>/Contents {content} 0 R{entries}>>"));
        objects.push(format!("<</Length {}>>\nstream\n{page}\nendstream", page.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let (size, at) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{at}\n%%EOF\n").into()
}
