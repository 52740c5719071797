//! Puts a locally built image in the place of one that the stack names.

use std::collections::BTreeSet;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Prepared;

/// Finds one image in any text, under any tag unless it was given with one.
pub struct Replacement(Regex);

impl Replacement {
    pub fn of(image: &str) -> Result<Self, regex::Error> {
        let pinned = image.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let tag = if pinned { "" } else { r"(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]+)?" };
        let registry = r"(?:[\w-]+(?:(?:\.[\w-]+)+(?::\d+)?|:\d+)/)?";
        let pattern = format!(r#"(^|[\s"'=,\[])({registry}{}{tag})($|[\s"',\]}}\\])"#, regex::escape(image));
        Regex::new(&pattern).map(Self)
    }

    pub fn matches(&self, stages: &[Prepared]) -> bool {
        let mut objects = stages.iter().flat_map(|prepared| prepared.stage.renderings());
        objects.any(|object| !self.rewrite(&mut object.json().clone(), "", "").is_empty())
    }

    pub fn apply(&self, stages: &mut [Prepared], new: &str) {
        for Prepared { stage, .. } in stages {
            let mut olds = BTreeSet::new();
            stage.edit(|object| Some(object.edited(|json| olds.extend(self.rewrite(json, "", new)))));
            stage
                .chart
                .iter_mut()
                .for_each(|chart| chart.swaps.extend(olds.iter().map(|old| (old.clone(), new.into()))));
        }
    }

    /// Returns the references that it replaced.
    fn rewrite(&self, value: &mut Value, key: &str, new: &str) -> Vec<String> {
        let mut replaced = Vec::new();
        match value {
            Value::String(text) => {
                let rewritten = self.0.replace_all(text, |found: &Captures<'_>| {
                    // A bare word such as `nginx` is also a name or a label; only with a tag or a path is it surely an image.
                    if key != "image" && !found[2].contains([':', '/', '@']) {
                        return found[0].to_owned();
                    }
                    replaced.push(found[2].to_owned());
                    format!("{}{new}{}", &found[1], &found[3])
                });
                *text = rewritten.into_owned();
            }
            Value::Array(items) => replaced.extend(items.iter_mut().flat_map(|item| self.rewrite(item, key, new))),
            Value::Object(map) => {
                replaced.extend(map.iter_mut().flat_map(|(key, value)| self.rewrite(value, key, new)));
                if !replaced.is_empty()
                    && map.get("image").is_some_and(|image| image == new)
                    && map.contains_key("name")
                {
                    map.insert("imagePullPolicy".into(), "Never".into());
                }
            }
            _ => {}
        }
        replaced
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("shop/api", json!({"name": "a", "image": "registry.example:5000/shop/api:v1"}),
        json!({"name": "a", "image": "local:1", "imagePullPolicy": "Never"}))]
    #[case("shop/api", json!({"config": "{\"image\": \"shop/api:v1\"}"}), json!({"config": "{\"image\": \"local:1\"}"}))]
    #[case("shop/api", json!(["--image=shop/api", "shop/api-tools:v1"]), json!(["--image=local:1", "shop/api-tools:v1"]))]
    #[case("shop/api:v2", json!(["shop/api:v1"]), json!(["shop/api:v1"]))]
    #[case("api", json!({"app": "api", "image": "api"}), json!({"app": "api", "image": "local:1"}))]
    fn only_that_image_is_replaced(#[case] image: &str, #[case] mut value: Value, #[case] expected: Value) {
        Replacement::of(image).unwrap().rewrite(&mut value, "", "local:1");
        assert_eq!(value, expected);
    }
}
