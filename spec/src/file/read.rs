//! The entries that YAML may give in a short form or a long one.

use std::fmt;

use cannbot_base::{Error, Phrase, Result};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{CaseEntry, DTypeLists, Description, TensorEntry, Tolerance};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LongTensorEntry {
    r#type: String,
    range: Option<[String; 2]>,
    default: Option<f64>,
    count: Option<String>,
    like: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Closeness {
    #[serde(default)]
    rtol: f64,
    #[serde(default)]
    atol: f64,
}

/// A scalar, or a mapping. Unlike an untagged enum, it keeps the errors of the mapping.
pub(super) enum ShortOr<T> {
    Short(String),
    Long(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ShortOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = ShortOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value or a mapping")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(ShortOr::Short(text.to_owned()))
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(entries)).map(ShortOr::Long)
            }
        }

        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}

impl From<ShortOr<Phrase>> for Description {
    fn from(form: ShortOr<Phrase>) -> Self {
        match form {
            ShortOr::Short(text) => Self(Phrase::new(text.clone(), text)),
            ShortOr::Long(phrase) => Self(phrase),
        }
    }
}

impl From<&str> for TensorEntry {
    fn from(type_text: &str) -> Self {
        Self { type_text: type_text.to_owned(), ..Self::default() }
    }
}

impl From<ShortOr<LongTensorEntry>> for TensorEntry {
    fn from(form: ShortOr<LongTensorEntry>) -> Self {
        match form {
            ShortOr::Short(type_text) => Self { type_text, ..Self::default() },
            ShortOr::Long(LongTensorEntry { r#type, range, default, count, like }) => {
                Self { type_text: r#type, range, default, count, like }
            }
        }
    }
}

impl TryFrom<ShortOr<Closeness>> for Tolerance {
    type Error = Error;

    fn try_from(form: ShortOr<Closeness>) -> Result<Self> {
        match form {
            ShortOr::Long(Closeness { rtol, atol }) => Ok(Self::Close { rtol, atol }),
            ShortOr::Short(text) => (text.parse().map(Self::Relative))
                .map_err(|_| Error::input(format!("the tolerance `{text}` is neither a number nor {{rtol, atol}}"))),
        }
    }
}

impl<'de> Deserialize<'de> for DTypeLists {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "UPPERCASE")]
        struct Both {
            #[serde(default)]
            t: Vec<String>,
            #[serde(default)]
            u: Vec<String>,
        }

        struct Lists;

        impl<'de> Visitor<'de> for Lists {
            type Value = DTypeLists;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of dtypes, or {T: [...], U: [...]}")
            }

            fn visit_unit<E: de::Error>(self) -> Result<DTypeLists, E> {
                Ok(DTypeLists::default())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<DTypeLists, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(|t| DTypeLists { t, u: Vec::new() })
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<DTypeLists, A::Error> {
                Both::deserialize(MapAccessDeserializer::new(entries)).map(|Both { t, u }| DTypeLists { t, u })
            }
        }

        deserializer.deserialize_any(Lists)
    }
}

impl<'de> Deserialize<'de> for CaseEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = CaseEntry;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a shape for each input, such as {x: [4, 2048]}")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<CaseEntry, A::Error> {
                let mut case = CaseEntry::default();
                while let Some(name) = entries.next_key::<String>()? {
                    match name.as_str() {
                        "attrs" => case.attrs = entries.next_value()?,
                        _ => drop(case.shapes.insert(name, entries.next_value()?)),
                    }
                }
                Ok(case)
            }
        }

        deserializer.deserialize_map(Entries)
    }
}
