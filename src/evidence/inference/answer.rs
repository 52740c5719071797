//! A model's answer in a form that no longer shows its protocol, and how two answers are compared.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Pacing;

/// Enough for the rounding between 32-bit and 64-bit floats, and between 16-bit ones and either.
const ROUNDING: f64 = 1e-5;
const HALF_ROUNDING: f64 = 1e-2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Answer {
    pub id: Option<String>,
    pub outputs: Vec<Output>,
    pub pacing: Option<Pacing>,
    /// Why a completion ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Output {
    pub name: String,
    /// Only the Open Inference Protocol states a datatype and a shape.
    pub datatype: Option<String>,
    pub shape: Option<Vec<i64>>,
    /// Flat, in row-major order.
    pub values: Vec<Value>,
}

/// The leaves of nested lists, in row-major order.
pub fn flatten(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(flatten).collect(),
        leaf => vec![leaf.clone()],
    }
}

impl Output {
    pub fn fills_its_shape(&self) -> bool {
        self.shape.as_ref().is_none_or(|shape| {
            shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size.try_into().ok()?))
                == Some(self.values.len())
        })
    }

    fn differs_from(&self, expected: &[Value], tolerance: Option<f64>) -> Option<String> {
        let rounding = if matches!(self.datatype.as_deref(), Some("FP16" | "BF16")) { HALF_ROUNDING } else { ROUNDING };
        let sides = || format!("expected {}, got {}", preview(expected), preview(&self.values));
        if expected.len() != self.values.len() {
            return Some(format!("{} ({} values, not {})", sides(), self.values.len(), expected.len()));
        }
        let at = expected.iter().zip(&self.values).position(|(want, got)| !same(want, got, tolerance, rounding))?;
        Some(match expected.len() {
            1 => sides(),
            _ => format!("{} (value {at} is {}, not {})", sides(), brief(&self.values[at]), brief(&expected[at])),
        })
    }
}

impl Answer {
    /// `expected` is the first output's values, a map from outputs' names to theirs, or `{contains: TEXT}`.
    pub fn differs_from(&self, expected: &Value, tolerance: Option<f64>) -> Option<String> {
        let Some(first) = self.outputs.first() else { return Some("the answer has no output".into()) };
        let named = match expected {
            Value::Object(named) if !named.contains_key("b64") => named,
            values => return first.differs_from(&flatten(values), tolerance),
        };
        named.iter().find_map(|(name, values)| match (self.output(name), values.as_str()) {
            (Some(output), _) => Some(format!("{name}: {}", output.differs_from(&flatten(values), tolerance)?)),
            (None, Some(text)) if name == "contains" => {
                let found = first.values.iter().filter_map(Value::as_str).any(|value| value.contains(text));
                (!found).then(|| format!("expected text that contains {values}, got {}", preview(&first.values)))
            }
            // V1 does not name a lone output.
            (None, _) if named.len() == 1 && first.name.is_empty() => first.differs_from(&flatten(values), tolerance),
            (None, _) => {
                let names: Vec<_> = self.outputs.iter().map(|output| output.name.as_str()).collect();
                Some(format!("no output is named {name}; the answer has {names:?}"))
            }
        })
    }

    /// Compares the outputs that both name alike or, if there are none, the first of each.
    pub fn disagrees_with(&self, other: &Self, tolerance: Option<f64>) -> Option<String> {
        let mut pairs: Vec<_> = self.outputs.iter().filter_map(|own| Some((own, other.output(&own.name)?))).collect();
        if pairs.is_empty() {
            pairs.extend(self.outputs.first().zip(other.outputs.first()));
        }
        pairs.into_iter().find_map(|(own, theirs)| own.differs_from(&theirs.values, tolerance))
    }

    fn output(&self, name: &str) -> Option<&Output> {
        self.outputs.iter().find(|output| output.name == name)
    }
}

fn same(want: &Value, got: &Value, tolerance: Option<f64>, rounding: f64) -> bool {
    match (want, got) {
        (Value::Number(a), Value::Number(b)) if tolerance.is_none() && !a.is_f64() && !b.is_f64() => a == b,
        (Value::Number(a), Value::Number(b)) => a
            .as_f64()
            .zip(b.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= tolerance.unwrap_or(rounding * a.abs().max(1.0))),
        (Value::String(a), Value::String(b)) => a.trim() == b.trim(),
        _ => want == got,
    }
}

fn brief(value: &Value) -> String {
    let text = value.to_string();
    text.char_indices().nth(200).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

fn preview(values: &[Value]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = values.iter().take(SHOWN).map(brief).collect();
    format!("[{}{}]", shown.join(", "), if values.len() > SHOWN { ", …" } else { "" })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!([1, 1]), json!([[1], [1.0]]), None, None)]
    #[case(json!([0.100_000_001]), json!(0.1), None, None)]
    #[case(json!([0.14]), json!([0.1]), Some(0.05), None)]
    #[case(json!([100.2]), json!([100]), Some(0.1), Some("expected [100], got [100.2]"))]
    #[case(json!([10_000_001]), json!([10_000_000]), None, Some("expected [10000000], got [10000001]"))]
    #[case(json!([1, 2]), json!([1, 1]), None, Some("expected [1, 1], got [1, 2] (value 1 is 2, not 1)"))]
    #[case(json!([1]), json!([1, 1]), None, Some("expected [1, 1], got [1] (1 values, not 2)"))]
    #[case(json!(["1"]), json!([1]), None, Some("expected [1], got [\"1\"]"))]
    #[case(json!([3]), json!({"label": [3]}), None, None)]
    #[case(json!([3]), json!({"score": [3]}), None, Some("no output is named score; the answer has [\"label\"]"))]
    #[case(json!(["a b c"]), json!({"contains": "b"}), None, None)]
    #[case(json!(["a"]), json!({"contains": "b"}), None, Some("expected text that contains \"b\", got [\"a\"]"))]
    fn answers_are_compared(
        #[case] got: Value,
        #[case] expected: Value,
        #[case] tolerance: Option<f64>,
        #[case] difference: Option<&str>,
    ) {
        let output = Output { name: "label".into(), values: flatten(&got), ..Output::default() };
        let answer = Answer { outputs: vec![output], ..Answer::default() };
        assert_eq!(answer.differs_from(&expected, tolerance).as_deref(), difference);
    }

    #[rstest]
    #[case(vec![2, 1], true)]
    #[case(vec![2, 2], false)]
    #[case(vec![-1, -2], false)]
    #[case(vec![i64::MAX, i64::MAX], false)]
    fn a_shape_counts_its_values(#[case] shape: Vec<i64>, #[case] filled: bool) {
        let output = Output { shape: Some(shape), values: vec![json!(1), json!(2)], ..Output::default() };
        assert_eq!(output.fills_its_shape(), filled);
    }
}
