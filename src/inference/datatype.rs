//! The Open Inference Protocol's datatypes, and their little-endian raw form.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Datatype {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    Bytes,
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Datatype {
    pub fn parse(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into()).map_err(|_| format!("`{name}` is not a datatype"))
    }

    /// Neither JSON nor protobuf has a 16-bit float.
    pub fn is_raw_only(self) -> bool {
        matches!(self, Self::Fp16 | Self::Bf16)
    }

    /// The raw form of `values`, or which of them this datatype cannot hold.
    pub fn encode(self, values: &[Value]) -> Result<Vec<u8>, String> {
        let mut raw = Vec::new();
        for value in values {
            self.push(value, &mut raw).ok_or_else(|| format!("{value:.40} is not of the datatype {self}"))?;
        }
        Ok(raw)
    }

    fn push(self, value: &Value, raw: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Bool => raw.push(value.as_bool()?.into()),
            Self::Uint8 => raw.push(integer(value)?),
            Self::Uint16 => raw.extend(integer::<u16>(value)?.to_le_bytes()),
            Self::Uint32 => raw.extend(integer::<u32>(value)?.to_le_bytes()),
            Self::Uint64 => raw.extend(integer::<u64>(value)?.to_le_bytes()),
            Self::Int8 => raw.extend(integer::<i8>(value)?.to_le_bytes()),
            Self::Int16 => raw.extend(integer::<i16>(value)?.to_le_bytes()),
            Self::Int32 => raw.extend(integer::<i32>(value)?.to_le_bytes()),
            Self::Int64 => raw.extend(integer::<i64>(value)?.to_le_bytes()),
            Self::Fp16 => raw.extend(f16::from_f64(value.as_f64()?).to_le_bytes()),
            Self::Bf16 => raw.extend(bf16::from_f64(value.as_f64()?).to_le_bytes()),
            Self::Fp32 => raw.extend((value.as_f64()? as f32).to_le_bytes()),
            Self::Fp64 => raw.extend(value.as_f64()?.to_le_bytes()),
            Self::Bytes => {
                let bytes = bytes_of(value)?;
                raw.extend(u32::try_from(bytes.len()).ok()?.to_le_bytes());
                raw.extend(bytes);
            }
        }
        Some(())
    }

    pub fn decode(self, mut raw: &[u8]) -> Result<Vec<Value>, String> {
        let mut values = Vec::new();
        while !raw.is_empty() {
            values.push(self.pop(&mut raw).ok_or_else(|| format!("its raw data ends within a {self} value"))?);
        }
        Ok(values)
    }

    fn pop(self, raw: &mut &[u8]) -> Option<Value> {
        Some(match self {
            Self::Bool => (take(raw)? != [0]).into(),
            Self::Uint8 => u8::from_le_bytes(take(raw)?).into(),
            Self::Uint16 => u16::from_le_bytes(take(raw)?).into(),
            Self::Uint32 => u32::from_le_bytes(take(raw)?).into(),
            Self::Uint64 => u64::from_le_bytes(take(raw)?).into(),
            Self::Int8 => i8::from_le_bytes(take(raw)?).into(),
            Self::Int16 => i16::from_le_bytes(take(raw)?).into(),
            Self::Int32 => i32::from_le_bytes(take(raw)?).into(),
            Self::Int64 => i64::from_le_bytes(take(raw)?).into(),
            Self::Fp16 => from_float(f16::from_le_bytes(take(raw)?).into()),
            Self::Bf16 => from_float(bf16::from_le_bytes(take(raw)?).into()),
            Self::Fp32 => from_float(f32::from_le_bytes(take(raw)?).into()),
            Self::Fp64 => from_float(f64::from_le_bytes(take(raw)?)),
            Self::Bytes => {
                let length = usize::try_from(u32::from_le_bytes(take(raw)?)).ok()?;
                from_bytes(raw.split_off(..length)?)
            }
        })
    }
}

fn take<const N: usize>(raw: &mut &[u8]) -> Option<[u8; N]> {
    raw.split_off(..N)?.try_into().ok()
}

pub fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    // Servers written in Python hand back whole numbers as 1.0.
    let whole = || value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i128);
    value.as_number()?.as_i128().or_else(whole)?.try_into().ok()
}

/// JSON has no NaN and no infinity, so they become their names.
pub fn from_float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}

/// Text, or `{"b64": …}` as V1 writes bytes that are not text.
pub fn from_bytes(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({"b64": BASE64_STANDARD.encode(bytes)}), Value::from)
}

pub fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => Some(text.clone().into_bytes()),
        _ => BASE64_STANDARD.decode(value.get("b64")?.as_str()?).ok(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Datatype::Bool, json!(true), &[1])]
    #[case(Datatype::Int16, json!(-2), &[0xfe, 0xff])]
    #[case(Datatype::Uint64, json!(u64::MAX), &[0xff; 8])]
    #[case(Datatype::Fp16, json!(1.5), &[0x00, 0x3e])]
    #[case(Datatype::Bf16, json!(1.5), &[0xc0, 0x3f])]
    #[case(Datatype::Bytes, json!("hé"), &[3, 0, 0, 0, b'h', 0xc3, 0xa9])]
    #[case(Datatype::Bytes, json!({"b64": "/w=="}), &[1, 0, 0, 0, 0xff])]
    fn values_have_their_raw_form(#[case] datatype: Datatype, #[case] value: Value, #[case] raw: &[u8]) {
        let values = [value];
        assert_eq!(datatype.encode(&values).unwrap(), raw);
        assert_eq!(datatype.decode(raw).unwrap(), values);
    }

    #[rstest]
    #[case(Datatype::Uint8, json!(256))]
    #[case(Datatype::Int32, json!(1.5))]
    #[case(Datatype::Fp32, json!("1"))]
    #[case(Datatype::Bytes, json!(1))]
    fn a_value_that_does_not_fit_is_refused(#[case] datatype: Datatype, #[case] value: Value) {
        assert!(datatype.encode(&[value]).is_err());
    }

    #[rstest]
    #[case(Datatype::Fp32, &[0; 6])]
    #[case(Datatype::Bytes, &[0xff, 0xff, 0xff, 0xff, 1])]
    fn cut_raw_data_is_refused(#[case] datatype: Datatype, #[case] raw: &[u8]) {
        assert!(datatype.decode(raw).is_err());
    }
}
