//! An e-mail with its attachments.

use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use crate::{Label, Result, html, writer::Writer};

/// Of messages inside messages.
const MAX_NESTING: usize = 8;

pub(crate) fn write(bytes: &[u8], out: &mut Writer) -> Result {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    write_message(&MessageParser::default().parse(bytes).ok_or("it is not an e-mail")?, out)
}

fn people(address: Option<&Address>) -> Vec<String> {
    let person = |person: &mail_parser::Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    address.iter().flat_map(|address| address.iter()).map(person).collect()
}

fn write_message(message: &Message, out: &mut Writer) -> Result {
    if out.nesting > MAX_NESTING {
        return Err(format!("it has attachments nested over {MAX_NESTING} deep"));
    }
    let (subject, date) = (message.subject().unwrap_or_default(), message.date().map(|date| date.to_rfc3339()));
    out.title(subject);
    out.date(date.as_deref().unwrap_or_default());
    people(message.from()).iter().for_each(|sender| out.author(sender));
    out.heading(1, subject);
    let headers = [("From", people(message.from())), ("To", people(message.to())), ("Cc", people(message.cc()))];
    let headers = headers.into_iter().chain([("Date", date.into_iter().collect())]).filter(|(_, all)| !all.is_empty());
    out.paragraph(&headers.map(|(name, all)| format!("{name}: {}\n", all.join(", "))).collect::<String>());

    // Of two versions, the one in HTML has the tables, and the plain one may only say to look at that.
    for part in message.html_bodies() {
        match &part.body {
            PartType::Html(page) => html::write_whole(html::parse(page)?.root(), out)?,
            PartType::Text(text) => out.lines(&text.replace("\r\n", "\n")),
            _ => {}
        }
    }
    for (part, number) in message.attachments().zip(1..) {
        let is_decoration = part.content_id().is_some() && part.content_disposition().is_none_or(|it| it.is_inline());
        if is_decoration && part.content_type().is_some_and(|kind| kind.ctype() == "image") {
            continue;
        }
        out.heading(2, &format!("Attachment: {}", part.attachment_name().unwrap_or("unnamed")));
        out.nesting += 1;
        let written = attachment(part, out);
        out.nesting -= 1;
        if let Err(why) = written {
            out.block(&format!("[not read: {why}]"));
            out.note(format!("Attachment {number} could not be read."));
        }
        out.check_size(0)?;
    }
    Ok(())
}

fn attachment(part: &MessagePart, out: &mut Writer) -> Result {
    let name = part.attachment_name().unwrap_or_default();
    let kind = part.content_type().map(|kind| format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()));
    let content_type = match &part.body {
        PartType::Message(message) => return write_message(message, out),
        // These are decoded already.
        PartType::Text(_) | PartType::Html(_) => kind.unwrap_or_default() + "; charset=utf-8",
        _ => kind.unwrap_or_default(),
    };
    crate::write(part.contents(), Label { name, content_type: &content_type }, out).map(drop)
}
