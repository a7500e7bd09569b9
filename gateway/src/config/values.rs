//! Kinds of value that several tables use.

use std::{fmt, marker::PhantomData, ops::Deref};

use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, value},
};
use url::Url;

/// One value or a list of them. An empty list is refused, because it could mean "all" or "none".
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(entries: [T; N]) -> Self {
        Self(entries.into())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("one entry or a list of them")
            }

            fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<T>, E> {
                T::deserialize(one.into_deserializer()).map(|one| vec![one])
            }

            fn visit_map<A: de::MapAccess<'de>>(self, one: A) -> Result<Vec<T>, A::Error> {
                T::deserialize(value::MapAccessDeserializer::new(one)).map(|one| vec![one])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, many: A) -> Result<Vec<T>, A::Error> {
                let many = Vec::deserialize(value::SeqAccessDeserializer::new(many))?;
                if many.is_empty() {
                    return Err(de::Error::custom(
                        "this is an empty list; add an entry or remove the key",
                    ));
                }
                Ok(many)
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

/// Reads a table as `Fields` and converts it. Unlike serde's `try_from`, this converts while the
/// parser is still on the table, so an error gets that table's line and not its parent's.
pub(crate) fn checked_table<'de, D, Fields, T>(
    deserializer: D,
    convert: fn(Fields) -> anyhow::Result<T>,
) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    Fields: Deserialize<'de>,
{
    struct Table<Fields, T>(fn(Fields) -> anyhow::Result<T>);

    impl<'de, Fields: Deserialize<'de>, T> de::Visitor<'de> for Table<Fields, T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a table")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            let fields = Fields::deserialize(value::MapAccessDeserializer::new(map))?;
            self.0(fields).map_err(|error| de::Error::custom(format!("{error:#}")))
        }
    }

    deserializer.deserialize_map(Table(convert))
}

/// An `http` or `https` URL without a user name or password.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HttpUrl(pub(crate) Url);

impl TryFrom<String> for HttpUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        service::parse_http_url(&text).map(Self)
    }
}

/// A scheme, host and port, spelled as browsers send them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Origin(pub(crate) String);

impl TryFrom<String> for Origin {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let url = service::parse_http_url(&text)?;
        let origin = url.origin().ascii_serialization();
        anyhow::ensure!(
            url.as_str().strip_suffix('/') == Some(&origin),
            "give the address without a path, such as `{origin}`"
        );
        Ok(Self(origin))
    }
}
