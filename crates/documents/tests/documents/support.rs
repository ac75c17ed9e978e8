use pagu_documents::{Document, Label, read};

pub async fn document(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    read(bytes.as_ref(), Label::file(name)).await.unwrap()
}

pub async fn text(name: &str, bytes: impl AsRef<[u8]>) -> String {
    document(name, bytes).await.main_text().into()
}

pub async fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read(bytes.as_ref(), Label::file(name)).await.unwrap_err().to_string()
}

pub async fn page(html: impl AsRef<[u8]>) -> Document {
    read(html.as_ref(), Label { name: "https://sea.test/a/b", content_type: "text/html" }).await.unwrap()
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
