use std::fmt;

/// A value of a model file's metadata. Those of safetensors are all text.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Setting {
    /// A flag.
    Bool(bool),
    /// A whole number of any width.
    Integer(i128),
    /// A 32-bit or 64-bit float.
    Real(f64),
    /// Text. Bytes that are not UTF-8 become U+FFFD.
    Text(String),
    /// Values of one type.
    Array(Vec<Setting>),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Real(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Array(items) => write!(f, "an array of {}", items.len()),
        }
    }
}

/// A type that a [`Setting`] can be read as: `bool`, an integer that it fits, a float, `&str`,
/// `String`, or a `Vec` of those.
pub trait FromSetting<'a>: Sized {
    /// What a setting must be, for an error: "a whole number from 0 to 255".
    fn expected() -> String;

    /// The value, if it has this type.
    fn from_setting(setting: &'a Setting) -> Option<Self>;
}

macro_rules! conversions {
    ($($type:ty, $expected:expr, { $($pattern:pat => $value:expr),* };)*) => {$(
        impl<'a> FromSetting<'a> for $type {
            fn expected() -> String {
                $expected.into()
            }

            fn from_setting(setting: &'a Setting) -> Option<Self> {
                match setting {
                    $($pattern => Some($value),)*
                    _ => None,
                }
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {
        conversions! {$(
            $type, format!("a whole number from {} to {}", Self::MIN, Self::MAX), {
                &Setting::Integer(number) => number.try_into().ok()?
            };
        )*}
    };
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64);

conversions! {
    bool, "true or false", { &Setting::Bool(flag) => flag };
    f32, "a number", { &Setting::Real(x) => x as f32, &Setting::Integer(n) => n as f32 };
    f64, "a number", { &Setting::Real(x) => x, &Setting::Integer(n) => n as f64 };
    &'a str, "text", { Setting::Text(text) => text };
    String, "text", { Setting::Text(text) => text.clone() };
}

impl<'a, T: FromSetting<'a>> FromSetting<'a> for Vec<T> {
    fn expected() -> String {
        format!("an array in which each is {}", T::expected())
    }

    fn from_setting(setting: &'a Setting) -> Option<Self> {
        let Setting::Array(items) = setting else { return None };
        items.iter().map(T::from_setting).collect()
    }
}
