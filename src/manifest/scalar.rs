//! Unquoted scalars, read as Kubernetes reads them: by the rules of YAML 1.1.

use serde_json::{Number, Value};

/// How unquoted scalars such as `2.0` are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// As the whole number that kubectl would send.
    AsKubernetes,
    /// As the fraction that it is written as.
    AsWritten,
    /// As text, like every other scalar but null, so that the version 1.30 is not 1.3.
    Text,
}

pub fn resolve(text: &str, numbers: Numbers) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        _ if numbers == Numbers::Text => text.into(),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text, numbers).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str, numbers: Numbers) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let (radix, rest) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, &digits[1..]),
        _ => (10, digits.as_str()),
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if !rest.starts_with(['-', '+'])
        && let Ok(whole) = i128::from_str_radix(rest, radix)
        && let Some(whole) = Number::from_i128(whole * sign)
    {
        return Some(whole);
    }
    let float = digits.parse::<f64>().ok()? * sign as f64;
    match numbers {
        // On its way to the server as JSON, `1.0` becomes `1`, which an integer field takes.
        Numbers::AsKubernetes if float.fract() == 0.0 && float.abs() < 9e18 => Some((float as i64).into()),
        _ => Number::from_f64(float),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("0644", json!(420))]
    #[case("0x1F", json!(31))]
    #[case("-1_000", json!(-1000))]
    #[case("089", json!(89))]
    #[case("0.5", json!(0.5))]
    #[case("2.0", json!(2))]
    #[case("yes", json!(true))]
    #[case("Off", json!(false))]
    #[case("~", json!(null))]
    #[case("1.2.3", json!("1.2.3"))]
    #[case("100m", json!("100m"))]
    #[case("12:30", json!("12:30"))]
    #[case("2024-01-01", json!("2024-01-01"))]
    #[case("1e999", json!("1e999"))]
    fn scalars_are_read_as_kubectl_reads_them(#[case] text: &str, #[case] expected: Value) {
        assert_eq!(resolve(text, Numbers::AsKubernetes), expected);
    }
}
