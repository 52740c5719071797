//! The matrix of a suite, and its cells.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::scalar::Word;

/// The values of one run, by axis.
pub type Cell = BTreeMap<String, String>;

/// The axes that are not variables of the suite.
pub const CLUSTER_AXES: [&str; 4] = ["provider", "kubernetes", "profile", "apply"];

const MOST_CELLS: usize = 1024;

/// Each key is an axis with its values: `provider`, `kubernetes`, `profile`, `apply`, or any variable.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(default)]
pub struct Matrix {
    /// More cells. An axis that one leaves out keeps the suite's own value.
    #[schemars(with = "Vec<BTreeMap<String, Word>>")]
    pub include: Vec<Cell>,
    /// Combinations that have all the values of one of these are left out.
    #[schemars(with = "Vec<BTreeMap<String, Word>>")]
    pub exclude: Vec<Cell>,
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Vec<Word>>")]
    pub axes: BTreeMap<String, Vec<String>>,
}

/// By hand, since a flattened field would lose the path to a wrong value.
impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Keys;
        impl<'de> de::Visitor<'de> for Keys {
            type Value = Matrix;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a map from axes to lists of values")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Matrix, A::Error> {
                let mut matrix = Matrix::default();
                while let Some(key) = map.next_key::<String>()? {
                    match key.as_str() {
                        "include" => matrix.include = map.next_value()?,
                        "exclude" => matrix.exclude = map.next_value()?,
                        _ => _ = matrix.axes.insert(key, map.next_value()?),
                    }
                }
                Ok(matrix)
            }
        }
        deserializer.deserialize_map(Keys)
    }
}

impl Matrix {
    /// The cells, in a stable order. A value in `pinned` replaces that axis's own. With no matrix
    /// there is one empty cell.
    pub fn cells(&self, pinned: &Cell) -> Result<Vec<Cell>, String> {
        if let Some(axis) = self.exclude.iter().flat_map(Cell::keys).find(|axis| !self.axes.contains_key(*axis)) {
            return Err(format!("`exclude` names `{axis}`, which is no axis of the matrix"));
        }
        let mut cells = if self.axes.is_empty() && !self.include.is_empty() { Vec::new() } else { vec![Cell::new()] };
        for (axis, values) in &self.axes {
            let values = pinned.get(axis).map_or(values.as_slice(), std::slice::from_ref);
            if values.is_empty() {
                return Err(format!("the axis `{axis}` has no values"));
            }
            if cells.len() * values.len() + self.include.len() > MOST_CELLS {
                return Err(format!("the matrix has more than the limit of {MOST_CELLS} cells"));
            }
            let with =
                |cell: &Cell, value: &String| cell.clone().into_iter().chain([(axis.clone(), value.clone())]).collect();
            cells = cells.iter().flat_map(|cell| values.iter().map(|value| with(cell, value))).collect();
        }
        cells.retain(|cell| !self.exclude.iter().any(|rule| rule.iter().all(|(axis, value)| cell[axis] == *value)));
        let agrees = |cell: &&Cell| cell.iter().all(|(axis, value)| pinned.get(axis).is_none_or(|pin| pin == value));
        cells.extend(self.include.iter().filter(agrees).take(MOST_CELLS).cloned());
        let mut seen = std::collections::BTreeSet::new();
        cells.retain(|cell| seen.insert(cell.clone()));
        if cells.is_empty() { Err("no cell of the matrix is left to run".into()) } else { Ok(cells) }
    }

    /// Every axis that some cell has.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.axes.keys().chain(self.include.iter().flat_map(Cell::keys))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cells(matrix: serde_json::Value, pinned: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let pinned = pinned.iter().map(|&(axis, value)| (axis.into(), value.into())).collect();
        let cells = Matrix::deserialize(matrix).unwrap().cells(&pinned)?;
        Ok(cells.into_iter().map(|cell| cell.into_values().collect()).collect())
    }

    fn sample() -> serde_json::Value {
        json!({"a": ["1", "2"], "b": ["x", "y"], "exclude": [{"a": "2", "b": "y"}], "include": [{"a": "3"}, {"a": "1", "b": "x"}]})
    }

    #[test]
    fn cells_are_the_product_less_exclude_plus_include() {
        assert_eq!(cells(sample(), &[]).unwrap(), ["1x", "1y", "2x", "3"]);
    }

    #[test]
    fn a_flag_pins_its_axis() {
        assert_eq!(cells(sample(), &[("a", "2")]).unwrap(), ["2x"]);
    }

    #[test]
    fn a_huge_matrix_is_refused_before_it_is_built() {
        let axes: serde_json::Map<_, _> = (0..64).map(|n| (format!("axis{n}"), json!(["a", "b"]))).collect();
        assert!(cells(axes.into(), &[]).unwrap_err().contains("limit of 1024 cells"));
    }
}
