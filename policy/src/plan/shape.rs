//! Refuses what serde's derived readers let through: a list in place of an object, whose items they take
//! by position, and a repeated key inside a free-form claim.

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use std::collections::BTreeSet;
use std::fmt;

/// What may stand at one place in a plan.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Object,
    ListOfObjects,
    Any,
}

impl Shape {
    fn under(self, key: &str) -> Self {
        match (self, key) {
            (Self::Object, "scope" | "limits" | "planDiff" | "invariants" | "evidence" | "roadmap") => Self::Object,
            (Self::Object, "plan" | "acceptance" | "answers" | "widens") => Self::ListOfObjects,
            _ => Self::Any,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Shape {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

/// The derived readers have judged these already.
macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {$(
        fn $method<E: Error>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Shape {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let item = match self {
            Self::Object => return Err(Error::custom("expected an object, found a list")),
            Self::ListOfObjects => Self::Object,
            Self::Any => Self::Any,
        };
        while items.next_element_seed(item)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if seen.contains(&key) {
                return Err(Error::custom(format_args!("duplicate field `{key}`")));
            }
            entries.next_value_seed(self.under(&key))?;
            seen.insert(key);
        }
        Ok(())
    }
}
