//! JSON that borrows, so that a long history is copied once: into the bytes that are sent.

use std::sync::Arc;

use pagu_protocol::Image;
use serde::{Serialize, Serializer};
use serde_json::{Value, value::RawValue};

use crate::schema_text::schema_text;

#[derive(Default)]
pub(super) enum Json<'a> {
    /// A field with this value is left out of its object.
    #[default]
    Absent,
    Text(&'a str),
    Borrowed(&'a Value),
    Owned(Value),
    Written(Arc<RawValue>),
    /// The value's JSON, as a string.
    Encoded(&'a Value),
    DataUrl(&'a Image),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::remote::json::Json::Object(vec![$(($key, $crate::remote::json::Json::from($value))),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// An array, or nothing if it would be empty.
    pub fn any(items: impl IntoIterator<Item = Self>) -> Self {
        Some(Vec::from_iter(items)).filter(|items| !items.is_empty()).into()
    }

    /// The text, or nothing if it is empty.
    pub fn filled(text: &'a str) -> Self {
        Some(text).filter(|text| !text.is_empty()).into()
    }

    /// Adds the fields of `more` to an object.
    pub fn with(mut self, more: &'a Value) -> Self {
        if let (Self::Object(fields), Value::Object(more)) = (&mut self, more) {
            fields.extend(more.iter().map(|(key, value)| (key.as_str(), value.into())));
        }
        self
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Borrowed(value) => value.serialize(serializer),
            Self::Owned(value) => value.serialize(serializer),
            Self::Written(text) => text.serialize(serializer),
            Self::Encoded(value) => serializer.serialize_str(&value.to_string()),
            Self::DataUrl(Image { media_type, base64 }) => {
                serializer.collect_str(&format_args!("data:{media_type};base64,{base64}"))
            }
            Self::Array(items) => items.serialize(serializer),
            Self::Object(fields) => {
                let present = fields.iter().filter(|(_, value)| !matches!(value, Self::Absent));
                serializer.collect_map(present.map(|(key, value)| (key, value)))
            }
        }
    }
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Json<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
convert!(&'a Value => Borrowed, Vec<Json<'a>> => Array, &'a str => Text);
convert!(Value => Owned, String => Owned, bool => Owned, u32 => Owned, f64 => Owned);

impl<'a> From<&'a Arc<Value>> for Json<'a> {
    fn from(schema: &'a Arc<Value>) -> Self {
        Self::Written(schema_text(schema))
    }
}

impl<'a> From<&'a String> for Json<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}
